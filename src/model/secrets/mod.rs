//! Keeps passwords, tokens and keys out of results, traces and messages.
//!
//! A secret of the whole run is given to [`register`] once, which reading a profile does. One bot's
//! own, its account and the tokens that it captured, are gathered in a [`Secrets`] only when that bot
//! has something to tell, so they cost no memory meanwhile. A server may tell one bot what another
//! sent, so every account also leaves a digest with [`register_digest`]. Text then leaves through one of two calls:
//!
//! - [`Secrets::hide`] is for a server's words. The driver and the result writer call it.
//! - [`scrub`] is for our own words. The terminal and `run.json` call it.

mod search;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::{PoisonError, RwLock};

/// What stands in place of a secret that has no name.
pub const HIDDEN: &str = "(hidden)";

#[cfg(not(test))]
static REGISTERED: RwLock<Secrets> = RwLock::new(Secrets {
    entries: Vec::new(),
    digests: None,
});
// Tests share a process, and one test's password is a word in another's message.
#[cfg(test)]
thread_local!(static REGISTERED: RwLock<Secrets> = RwLock::default());

fn registered<T>(work: impl FnOnce(&RwLock<Secrets>) -> T) -> T {
    #[cfg(not(test))]
    return work(&REGISTERED);
    #[cfg(test)]
    REGISTERED.with(work)
}

/// Makes this a secret for the rest of the process.
pub fn register(secret: &str) {
    registered(|all| (all.write().unwrap_or_else(PoisonError::into_inner)).add(secret.trim()));
}

/// For the many secrets of a swarm's accounts: eight bytes each, and found only in a server's words.
pub fn register_digest(secret: &str) {
    registered(|all| {
        let mut all = all.write().unwrap_or_else(PoisonError::into_inner);
        all.digests.get_or_insert_default().add(secret.as_bytes());
    });
}

#[cfg(any(test, fuzzing))]
pub fn forget_registered() {
    registered(|all| *all.write().unwrap() = Secrets::default());
}

/// A server's words, where no one bot heard them, without any registered secret.
pub fn hide(text: &str) -> String {
    Secrets::default().hide(text)
}

/// Our own words without any registered secret that got into them. One that reads like a word or a
/// number stays: with the password `minecraft`, the protocol's name must still be printed.
pub fn scrub(text: &str) -> String {
    Secrets::default().replace(text, Speaker::Us)
}

/// Whether a field, a header or a key of this name is likely to hold a secret.
pub fn sounds_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    let words = "token pass pwd secret ticket session cookie credential auth key";
    words.split(' ').any(|word| name.contains(word)) && !name.contains("pub")
}

/// Whether this is unlike any word, number or address that a message holds by chance.
pub fn is_distinctive(text: &[u8]) -> bool {
    let has = |kind: fn(&u8) -> bool| text.iter().skip(1).any(kind);
    text.len() >= 8
        && has(u8::is_ascii_alphabetic)
        && (has(u8::is_ascii_digit) || has(u8::is_ascii_uppercase))
}

/// Whose words a text holds.
#[derive(Clone, Copy, PartialEq)]
enum Speaker {
    Server,
    Us,
}

struct Entry {
    label: String,
    /// The secret as it is, and in its other encodings.
    forms: Vec<Vec<u8>>,
    is_distinctive: bool,
}

/// Secrets beside the registered ones.
#[derive(Default)]
pub struct Secrets {
    entries: Vec<Entry>,
    /// Only among the registered ones.
    digests: Option<search::Digests>,
}

impl Secrets {
    pub fn add(&mut self, secret: impl AsRef<[u8]>) {
        self.add_as(HIDDEN.to_owned(), secret.as_ref());
    }

    /// `label` stands in the secret's place.
    pub fn add_as(&mut self, label: String, secret: &[u8]) {
        if !secret.is_empty() && !self.entries.iter().any(|known| known.forms[0] == secret) {
            self.entries.push(Entry {
                label,
                forms: search::forms(secret),
                is_distinctive: is_distinctive(secret),
            });
        }
    }

    /// The text without these secrets and without the registered ones.
    pub fn hide(&self, text: &str) -> String {
        self.replace(text, Speaker::Server)
    }

    /// Stars the same out of a packet. Lengths stay, so that the rest still decodes.
    pub fn mask(&self, bytes: &mut [u8]) {
        for (place, _) in self.find(bytes, Speaker::Server) {
            // In a varint, the top bit of each byte says whether it goes on.
            let is_text = str::from_utf8(&bytes[place.clone()]).is_ok();
            let kept = if is_text { 0 } else { 0x80 };
            for byte in &mut bytes[place] {
                *byte = *byte & kept | b'*';
            }
        }
    }

    fn replace(&self, text: &str, speaker: Speaker) -> String {
        let (mut clean, mut copied) = (String::new(), 0);
        for (place, label) in self.find(text.as_bytes(), speaker) {
            let start = text.floor_char_boundary(place.start).max(copied);
            clean.extend([&text[copied..start], &label]);
            copied = text.ceil_char_boundary(place.end);
        }
        clean + &text[copied..]
    }

    /// Where secrets are, in order and with their labels. Those that overlap are one.
    fn find(&self, text: &[u8], speaker: Speaker) -> Vec<(Range<usize>, String)> {
        registered(|all| {
            let all = all.read().unwrap_or_else(PoisonError::into_inner);
            let secrets = Vec::from_iter(
                self.entries
                    .iter()
                    .chain(&all.entries)
                    .filter(|it| speaker == Speaker::Server || it.is_distinctive),
            );
            let digests = all.digests.as_ref().filter(|_| speaker == Speaker::Server);
            let forms = Vec::from_iter(secrets.iter().map(|it| &it.forms[..]));
            let mut found = search::find(text, &forms, digests);
            found.sort_by_key(|(place, index)| (place.start, !place.end, *index));
            let mut joined: Vec<(Range<usize>, String)> = Vec::new();
            for (place, index) in found {
                match joined.last_mut() {
                    Some((last, _)) if place.start < last.end => last.end = last.end.max(place.end),
                    _ => joined.push((
                        place,
                        secrets.get(index).map_or(HIDDEN, |it| &it.label).to_owned(),
                    )),
                }
            }
            joined
        })
    }
}
