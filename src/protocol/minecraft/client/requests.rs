//! What a server asks of a client now and then, answered as the game's own client would.

use super::Handler;
use crate::protocol::minecraft::dialect::PackName;
use crate::protocol::minecraft::ids::Serverbound;
use crate::protocol::minecraft::wire::{Fields, Malformed, Put};

/// The game's own limit.
const MOST_COOKIE_BYTES: usize = 5120;
const MOST_COOKIE_KEY_BYTES: usize = 1024;
/// Beyond this many, the oldest is forgotten.
const MOST_COOKIES: usize = 64;

impl Handler<'_> {
    /// A client has the game's own data packs, so the server need not send what is in them.
    pub fn confirm_data_packs(&mut self, mut fields: Fields<'_>) -> Result<(), Malformed> {
        let (mut count, mut known) = (0, Vec::new());
        for _ in 0..fields.length()? {
            let (namespace, id, version) = (fields.string()?, fields.string()?, fields.string()?);
            if namespace == "minecraft" {
                known.string(namespace).string(id).string(version);
                count += 1;
            }
        }
        self.writer.send(Serverbound::SelectKnownPacks, |body| {
            body.length(count).raw(&known);
        });
        Ok(())
    }

    /// Like a player who has the pack cached: nothing is downloaded.
    pub fn accept_resource_pack(&mut self, mut fields: Fields<'_>) -> Result<(), Malformed> {
        const LOADED: u8 = 0;
        const ACCEPTED: u8 = 3;
        const DOWNLOADED: u8 = 4;
        let mut name = Vec::new();
        let steps: &[u8] = match self.writer.dialect.pack_name {
            PackName::Hash => {
                let (_url, hash) = (fields.bytes()?, fields.bytes()?);
                name.bytes(hash);
                &[ACCEPTED, LOADED]
            }
            PackName::Nothing => &[ACCEPTED, LOADED],
            PackName::Uuid => {
                name.u128(fields.u128()?);
                &[ACCEPTED, DOWNLOADED, LOADED]
            }
        };
        for &step in steps {
            self.writer.send(Serverbound::ResourcePackReceive, |body| {
                body.raw(&name).u8(step);
            });
        }
        Ok(())
    }

    pub fn store_cookie(&mut self, mut fields: Fields<'_>) -> Result<(), Malformed> {
        let (key, value) = (fields.string()?, fields.bytes()?);
        if key.len() > MOST_COOKIE_KEY_BYTES || value.len() > MOST_COOKIE_BYTES {
            return Err(Malformed("a cookie is over 5 KiB, or its key over 1 KiB"));
        }
        let cookies = &mut self.player.login.cookies;
        cookies.retain(|(known, _)| known != key);
        if cookies.len() == MOST_COOKIES {
            cookies.remove(0);
        }
        cookies.push((key.to_owned(), value.to_vec()));
        Ok(())
    }

    pub fn show_cookie(&mut self, mut fields: Fields<'_>) -> Result<(), Malformed> {
        let key = fields.string()?;
        let cookie = self
            .player
            .login
            .cookies
            .iter()
            .find(|(known, _)| known == key);
        self.writer.send(Serverbound::CookieResponse, |body| {
            body.string(key).bool(cookie.is_some());
            if let Some((_, value)) = cookie {
                body.bytes(value);
            }
        });
        Ok(())
    }

    /// Before 1.17, plugins ping a client by rejecting an inventory click that it never made.
    pub fn confirm_transaction(&mut self, mut fields: Fields<'_>) -> Result<(), Malformed> {
        let (click, was_accepted) = (fields.take(3)?, fields.bool()?);
        if !was_accepted {
            self.writer.send(Serverbound::Transaction, |body| {
                body.raw(click).bool(true);
            });
        }
        Ok(())
    }
}
