//! The encrypted login: a new key sealed with the server's RSA key, and the session server's part.

use std::mem::take;

use rsa::pkcs8::DecodePublicKey;
use serde_json::json;
use sha1::{Digest, Sha1};

use super::{Handler, Outcome};
use crate::model::{Computed, Failure, Metric, Moment, Output, WebRequest, WebResponse, job};
use crate::protocol::minecraft::ids::Serverbound;
use crate::protocol::minecraft::refusal;
use crate::protocol::minecraft::wire::{Fields, Malformed, Put};

pub struct Sealed {
    secret: [u8; 16],
    sealed_secret: Vec<u8>,
    sealed_token: Vec<u8>,
    /// What the client and the server each tell the session server, to show that they are talking.
    server_id: String,
}

fn seal(name: &[u8], public_key: &[u8], token: &[u8]) -> Option<Sealed> {
    let key = rsa::PublicKey::from_public_key_der(public_key).ok()?;
    let secret: [u8; 16] = rand::random();
    let digest = Sha1::digest([name, &secret, public_key].concat());
    Some(Sealed {
        secret,
        sealed_secret: key.pkcs1v15_encrypt(&secret).ok()?,
        sealed_token: key.pkcs1v15_encrypt(token).ok()?,
        server_id: signed_hex(digest.into()),
    })
}

/// As Java prints a `BigInteger`: a sign, and no leading zeros.
fn signed_hex(mut digest: [u8; 20]) -> String {
    let is_negative = digest[0] >= 0x80;
    if is_negative {
        let mut carry = true;
        for byte in digest.iter_mut().rev() {
            (*byte, carry) = (!*byte).overflowing_add(carry.into());
        }
    }
    let digits = hex::encode(digest);
    let sign = if is_negative { "-" } else { "" };
    format!("{sign}{}", digits.trim_start_matches('0'))
}

#[derive(Default)]
pub enum Cipher {
    #[default]
    NotAsked,
    /// RSA is at work on another thread.
    Sealing {
        authenticates: bool,
    },
    Authenticating {
        since: Moment,
        sealed: Box<Sealed>,
    },
    /// The server has the key, and its next packet will show that it uses it.
    Sent {
        authenticates: bool,
    },
    InForce,
}

impl Handler<'_> {
    pub fn exchange_keys(&mut self, mut fields: Fields<'_>) -> Result<(), Malformed> {
        if !matches!(self.player.login.progress.cipher, Cipher::NotAsked) {
            return Err(Malformed("the server asks for encryption twice"));
        }
        let name = fields.bytes()?.to_vec();
        let (key, token) = (fields.bytes()?.to_vec(), fields.bytes()?.to_vec());
        self.player.login.progress.cipher = Cipher::Sealing {
            authenticates: !self.writer.dialect.says_whether_to_authenticate || fields.bool()?,
        };
        self.reach("encryption");
        let sealing = job(move || seal(&name, &key, &token));
        self.writer.outbox.push(Output::Compute(sealing));
        Ok(())
    }

    pub fn key_sealed(&mut self, computed: Computed) -> Outcome {
        let Cipher::Sealing { authenticates } = self.player.login.progress.cipher else {
            return Ok(());
        };
        let sealed = computed.downcast::<Option<Sealed>>().ok();
        let Some(sealed) = sealed.and_then(|sealed| *sealed) else {
            let flaw = Malformed("its RSA key or token cannot be used");
            return Err(refusal::malformed(flaw, self.writer.dialect.release).into());
        };
        match &self.writer.shared.settings.session_server {
            Some(url) if authenticates => self.authenticate(url, sealed),
            _ => self.send_key(&sealed, authenticates),
        }
        Ok(())
    }

    fn authenticate(&mut self, url: &str, sealed: Sealed) {
        let identity = &self.player.login.identity;
        let body = json!({
            // `serve session` takes any token, so an account need not have one.
            "accessToken": identity.column("token").map_or("none", str::trim),
            "selectedProfile": format!("{:032x}", self.player.login.uuid),
            "serverId": sealed.server_id,
        });
        let url = format!("{url}/session/minecraft/join");
        self.writer.outbox.trace(|| format!("-> POST {url}"));
        let request = WebRequest {
            method: "POST".to_owned(),
            headers: vec![("content-type".to_owned(), "application/json".to_owned())],
            body: body.to_string().into_bytes(),
            ..WebRequest::get(url, self.writer.shared.needs.join_timeout)
        };
        self.player.login.progress.cipher = Cipher::Authenticating {
            since: self.writer.now,
            sealed: Box::new(sealed),
        };
        self.reach("auth");
        self.writer.outbox.push(Output::Fetch(0, Box::new(request)));
    }

    pub fn authenticated(&mut self, response: Result<WebResponse, Failure>) -> Outcome {
        let Cipher::Authenticating { since, sealed } = take(&mut self.player.login.progress.cipher)
        else {
            return Ok(());
        };
        let response =
            response.inspect_err(|failure| self.writer.outbox.lose(Metric::AUTH, failure));
        let status = response?.status;
        if !(200..300).contains(&status) {
            // The body is left out, since it may repeat the token.
            let message = format!("the session server answered with status {status}");
            let failure = Failure::new("session_refused", message).with_hint(
                "Check minecraft.session_server, and the token and uuid columns of the accounts.",
            );
            return Err(Box::new(match status {
                401 | 403 => failure.without_retry(),
                _ => failure,
            }));
        }
        self.measure(Metric::AUTH, since);
        self.reach("encryption");
        self.send_key(&sealed, true);
        Ok(())
    }

    fn send_key(&mut self, sealed: &Sealed, authenticates: bool) {
        let has_flag = self.writer.dialect.flag_precedes_token;
        self.writer.send(Serverbound::EncryptionBegin, |body| {
            body.bytes(&sealed.sealed_secret);
            if has_flag {
                body.bool(true);
            }
            body.bytes(&sealed.sealed_token);
        });
        self.writer.connection.codec.encrypt_with(&sealed.secret);
        self.player.login.progress.cipher = Cipher::Sent { authenticates };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn server_ids_are_the_well_known_ones() {
        for (name, id) in [
            ("Notch", "4ed1f46bbe04bc756bcb17c0c7ce3e4632f06a48"),
            ("jeb_", "-7c9d5b0044c130109a5d7b5fb5c317c02b4e28c1"),
            ("simon", "88e16a1019277b15d58faf0541e11910eb756f6"),
        ] {
            assert_eq!(signed_hex(Sha1::digest(name).into()), id);
        }
    }
}
