//! Finds a secret in the ways that it is sent or echoed: in any letter case, as hex or Base64, cut
//! short, and escaped for a URL, for JSON or for HTML, also one escaping inside another.

use std::collections::{BTreeSet, HashSet};
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use regex::bytes::{Regex, RegexBuilder};

/// Anything shorter is a secret only where it stands as a word of its own.
const SHORTEST_IN_A_WORD: usize = 4;
/// A shorter encoding would match by chance.
const SHORTEST_ENCODING: usize = 5;
/// This much of the start of a token gives too much away, wherever a server cut it.
const SHORTEST_START: usize = 16;
/// As in a JSON body that is quoted in a JSON error, on an HTML page.
const MOST_ESCAPINGS: usize = 3;

/// The secret first. A key that is written in hex or Base64 is sent as the bytes that it stands for.
pub fn forms(secret: &[u8]) -> Vec<Vec<u8>> {
    let unpadded = &secret[..secret
        .iter()
        .rposition(|&it| it != b'=')
        .map_or(0, |it| it + 1)];
    let decoded = [
        hex::decode(secret).ok(),
        STANDARD_NO_PAD.decode(unpadded).ok(),
        URL_SAFE_NO_PAD.decode(unpadded).ok(),
    ];
    let mut forms = vec![secret.to_vec()];
    for bytes in decoded.into_iter().flatten().chain([secret.to_vec()]) {
        // Inside longer Base64, as after `user:`, a secret starts at any of three offsets. The
        // characters at its ends then depend on its neighbours too.
        let in_base64 = (0..3).map(|offset| {
            let encoded = STANDARD_NO_PAD.encode([&[0, 0][..offset], &bytes].concat());
            let own = (offset * 4).div_ceil(3)..(offset + bytes.len()) * 4 / 3;
            encoded.get(own).unwrap_or_default().into()
        });
        for form in in_base64.chain([hex::encode(&bytes).into(), bytes.clone()]) {
            if form.len() >= SHORTEST_ENCODING && !forms.contains(&form) {
                forms.push(form);
            }
        }
    }
    forms
}

/// Secrets that are known only by their hashes, so that searching costs the same for any number.
#[derive(Default)]
pub struct Digests {
    lengths: BTreeSet<usize>,
    hashes: HashSet<u64>,
}

impl Digests {
    fn hash(folded: &[u8]) -> u64 {
        foldhash::quality::FixedState::default().hash_one(folded)
    }

    pub fn add(&mut self, secret: &[u8]) {
        if secret.len() >= SHORTEST_IN_A_WORD {
            self.lengths.insert(secret.len());
            self.hashes.insert(Self::hash(&fold(secret)));
        }
    }

    fn find(&self, folded: &[u8]) -> impl Iterator<Item = Range<usize>> {
        self.lengths.iter().flat_map(move |&length| {
            let windows = folded.windows(length).enumerate();
            let known = windows.filter(|(_, window)| self.hashes.contains(&Self::hash(window)));
            known.map(move |(start, _)| start..start + length)
        })
    }
}

/// Each place in the text that holds a form of one of the secrets, with that secret's index. A
/// digest's index is past the last.
pub fn find(
    text: &[u8],
    secrets: &[&[Vec<u8>]],
    digests: Option<&Digests>,
) -> Vec<(Range<usize>, usize)> {
    if secrets.is_empty() && digests.is_none() {
        return Vec::new();
    }
    find_escaped(text, secrets, digests, MOST_ESCAPINGS)
}

fn find_escaped(
    text: &[u8],
    secrets: &[&[Vec<u8>]],
    digests: Option<&Digests>,
    depth: usize,
) -> Vec<(Range<usize>, usize)> {
    let (mut found, folded) = (Vec::new(), fold(text));
    for (index, forms) in secrets.iter().enumerate() {
        for form in *forms {
            found.extend(find_plain(&folded, &fold(form)).map(|place| (place, index)));
        }
    }
    let digested = digests
        .into_iter()
        .flat_map(|digests| digests.find(&folded));
    found.extend(digested.map(|place| (place, secrets.len())));
    for escaping in ESCAPINGS.iter().filter(|_| depth > 0) {
        if let Some((plain, origins)) = escaping.undo(text) {
            let inner = find_escaped(&plain, secrets, digests, depth - 1).into_iter();
            found.extend(inner.map(|(at, index)| (origins[at.start]..origins[at.end], index)));
        }
    }
    found
}

/// Makes alike what differs between letter cases, between the two alphabets of Base64, and between a
/// space and what a form or `printable` makes of it.
fn fold(text: &[u8]) -> Vec<u8> {
    let folded = text.iter().map(|byte| match byte {
        b'-' | b' ' | b'\t' | b'\n' | b'\r' => b'+',
        b'_' => b'/',
        _ => byte.to_ascii_lowercase(),
    });
    folded.collect()
}

fn find_plain(text: &[u8], form: &[u8]) -> impl Iterator<Item = Range<usize>> {
    // The start of a URL or of a whole body is no secret.
    let is_token = (form.iter()).all(|it| it.is_ascii_alphanumeric() || b"+/=.".contains(it));
    let is_in_word = |at: usize| text.get(at).is_some_and(u8::is_ascii_alphanumeric);
    let starts = (0..text.len()).filter(|&start| text[start] == form[0]);
    starts.filter_map(move |start| {
        let length = (text[start..].iter().zip(form))
            .take_while(|(ours, theirs)| ours == theirs)
            .count();
        let rest = &text[start + length..];
        let is_found = if length < SHORTEST_IN_A_WORD {
            length == form.len()
                && !is_in_word(start.wrapping_sub(1))
                && !is_in_word(start + length)
        } else {
            let is_cut = rest.starts_with("…".as_bytes()) || rest.starts_with(b"...");
            length == form.len() || is_cut || (is_token && length >= SHORTEST_START)
        };
        is_found.then_some(start..start + length)
    })
}

/// Encoders disagree on which characters to escape, so the text is unescaped and the secret is not.
struct Escaping {
    sequence: Regex,
    decode: fn(&str) -> Option<Vec<u8>>,
}

static ESCAPINGS: LazyLock<[Escaping; 3]> = LazyLock::new(|| {
    let escaping = |pattern, decode| Escaping {
        sequence: (RegexBuilder::new(pattern).unicode(false).build())
            .expect("it is a valid pattern"),
        decode,
    };
    [
        escaping("%[[:xdigit:]]{2}", |it| hex::decode(&it[1..]).ok()),
        escaping(
            r"\\u[dD][89abAB]\w\w\\u\w{4}|\\u\w{4}|\\x\w\w|\\[[:print:]]",
            |it| match it.as_bytes()[1] {
                // Python and others write these two, which JSON lacks.
                b'\'' => Some(b"'".to_vec()),
                b'x' => hex::decode(&it[2..]).ok(),
                _ => (serde_json::from_str::<String>(&format!("\"{it}\"")).ok()).map(Vec::from),
            },
        ),
        escaping(r"&#?\w{1,8};", |it| {
            Some(quick_xml::escape::unescape(it).ok()?.as_bytes().to_vec())
        }),
    ]
});

impl Escaping {
    /// The text unescaped, and where each of its bytes and its end came from; `None` if it is the same.
    fn undo(&self, text: &[u8]) -> Option<(Vec<u8>, Vec<usize>)> {
        let (mut plain, mut origins, mut copied) = (Vec::new(), Vec::new(), 0);
        for found in self.sequence.find_iter(text) {
            if let Some(decoded) = str::from_utf8(found.as_bytes()).ok().and_then(self.decode) {
                plain.extend(text[copied..found.start()].iter().chain(&decoded));
                origins
                    .extend((copied..found.start()).chain(decoded.iter().map(|_| found.start())));
                copied = found.end();
            }
        }
        (copied > 0).then(|| {
            plain.extend(&text[copied..]);
            origins.extend(copied..=text.len());
            (plain, origins)
        })
    }
}
