//! One client's connection: its keys, and frames as the real server writes them.

use rsa::pkcs8::EncodePublicKey;
use rsa::{BoxedUint, PrivateKey};
use sha1::Sha1;
use std::sync::Arc;

use super::game::Player;
use crate::practice::{Peer, Replies};
use crate::protocol::mms::VERSION;
use crate::protocol::mms::cipher::{Credentials, Decryptor, Encryptor};
use crate::protocol::mms::frame::{self, Deframer};

/// Both are the defaults of Crypto++, which the real server uses.
const EXPONENT: u32 = 17;
const LINE_LENGTH: usize = 72;

pub struct ServerKey {
    private: PrivateKey,
    pub credentials: Credentials,
}

impl ServerKey {
    pub fn new(bits: usize) -> Self {
        let private = PrivateKey::new_with_exp(&mut rand::rng(), bits, BoxedUint::from(EXPONENT));
        let private = private.expect("the size is one that RSA allows");
        let public_key = private.as_public_key().to_public_key_der();
        let signature = private.pss_sign::<Sha1>(VERSION.as_bytes());
        let credentials = Credentials {
            public_key: public_key.expect("a new key can be encoded").into_vec(),
            signature: signature.expect("the key is longer than a hash"),
        };
        Self {
            private,
            credentials,
        }
    }

    pub fn open(&self, sealed: &[u8]) -> Option<Vec<u8>> {
        // Blinding would only slow a storm of joins: this key guards nothing.
        self.private.decrypt(rsa::Oaep::<Sha1>::new(), sealed).ok()
    }
}

#[derive(Default)]
pub struct Connection {
    peer: Peer,
    pub deframer: Deframer,
    pub key: Option<Arc<ServerKey>>,
    pub encryptor: Option<Encryptor>,
    /// `None` also after `HELP`, until a new key comes.
    pub decryptor: Option<Decryptor>,
    /// What the flood guard has counted since the last lists.
    pub round_bytes: usize,
    pub refusals: u8,
    pub player: Option<Player>,
}

impl Connection {
    pub fn new(peer: Peer) -> Self {
        Self {
            peer,
            ..Self::default()
        }
    }

    pub fn send_public_key(&mut self, key: Arc<ServerKey>, replies: &mut Replies) {
        self.send(frame::PLAIN, "KEY", &key.credentials.public_key, replies);
        self.send(frame::RSA, "SIGN", &key.credentials.signature, replies);
        self.key = Some(key);
    }

    /// Sends a message under AES, unless the connection has no key yet.
    pub fn send_encrypted(&mut self, name: &str, data: impl AsRef<[u8]>, replies: &mut Replies) {
        if self.encryptor.is_some() {
            self.send(frame::AES, name, data.as_ref(), replies);
        }
    }

    pub fn send(&mut self, id: u8, name: &str, data: &[u8], replies: &mut Replies) {
        let cipher = self.encryptor.as_mut().filter(|_| id == frame::AES);
        let mut text = Vec::new();
        frame::write(&mut text, id, name, data, cipher);
        text.pop();
        replies.send(self.peer, |wire| {
            for line in text.chunks(LINE_LENGTH) {
                wire.extend_from_slice(line);
                wire.push(b'\n');
            }
            wire.push(0);
        });
    }
}
