//! Registration and login, with the defence against guessed passwords. Accounts live in memory.

use std::collections::{HashMap, HashSet};

use super::game::START;
use super::{HangUp, Kind, MmsServer};
use crate::practice::{Peer, Replies};
use crate::protocol::mms::text::PlayerId;

const MOST_REFUSALS: u8 = 3;

struct Account {
    id: PlayerId,
    password: String,
    name: String,
}

#[derive(Default)]
pub struct Accounts {
    by_email: HashMap<String, Account>,
    online: HashSet<PlayerId>,
}

impl Accounts {
    fn register(&mut self, text: &str) -> Option<(PlayerId, String)> {
        let (email, rest) = text.split_once(' ')?;
        let (password, name) = rest.split_once(' ')?;
        let starts_well = |text: &str| text.starts_with(|c: char| c.is_ascii_alphanumeric());
        if !starts_well(email) || !starts_well(password) || self.by_email.contains_key(email) {
            return None;
        }
        let account = Account {
            id: self.by_email.len() as PlayerId + 1,
            password: password.to_owned(),
            name: name.to_owned(),
        };
        self.by_email.insert(email.to_owned(), account);
        self.log_in(&format!("{email} {password}"))
    }

    fn log_in(&mut self, text: &str) -> Option<(PlayerId, String)> {
        let (email, password) = text.split_once(' ')?;
        let account = self.by_email.get(email)?;
        (account.password == password && self.online.insert(account.id))
            .then(|| (account.id, account.name.clone()))
    }

    pub fn log_out(&mut self, id: PlayerId) {
        self.online.remove(&id);
    }
}

impl MmsServer {
    /// Answers `REGST` or `LOGIN`.
    pub(super) fn admit(
        &mut self,
        peer: Peer,
        registers: bool,
        data: &[u8],
        replies: &mut Replies,
    ) -> Result<(), HangUp> {
        let connection = self.connections.get_mut(&peer).ok_or(HangUp)?;
        let message = if registers { "REGST" } else { "LOGIN" };
        if connection.refusals == MOST_REFUSALS {
            connection.send_encrypted(message, "MISTAKE_TOO_MUCH ", replies);
            return Ok(());
        }
        let text = str::from_utf8(data)
            .ok()
            .filter(|_| connection.player.is_none());
        let admitted = text.and_then(|text| {
            if registers {
                self.accounts.register(text)
            } else {
                self.accounts.log_in(text)
            }
        });
        let verdict = match &admitted {
            Some((id, _)) if registers => format!("SUCCESS {id}"),
            Some((id, name)) => format!("SUCCESS {id} {name} {}", self.options.model_of(*id)),
            None => "FAILURE ".to_owned(),
        };
        connection.send_encrypted(message, verdict, replies);
        if registers || admitted.is_some() {
            connection.send_encrypted("SETPOS", START, replies);
        }
        match admitted {
            Some((id, name)) => self.add_player(peer, id, name, replies),
            None => {
                connection.refusals += 1;
                if connection.refusals == MOST_REFUSALS && self.options.kind == Kind::Talk {
                    return Err(HangUp);
                }
            }
        }
        Ok(())
    }
}
