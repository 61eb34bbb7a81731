//! The handshake's RSA, and the AES-128-CFB streams that follow it.

use aes::Aes128Enc;
use aes::cipher::KeyIvInit;
use rand::RngExt;
use rsa::PublicKey;
use rsa::pkcs8::DecodePublicKey;
use sha1::Sha1;

use crate::model::Failure;

pub type Encryptor = cfb_mode::BufEncryptor<Aes128Enc>;
pub type Decryptor = cfb_mode::BufDecryptor<Aes128Enc>;

/// Both directions start from the same key and IV.
pub struct SessionKey {
    key: [u8; 16],
    iv: [u8; 16],
}

impl SessionKey {
    /// The server splits key from IV at the first space, so neither may hold one.
    fn random() -> Self {
        let mut random = rand::rng();
        let mut half = || loop {
            let bytes: [u8; 16] = random.random();
            if !bytes.contains(&b' ') {
                return bytes;
            }
        };
        Self {
            key: half(),
            iv: half(),
        }
    }

    pub fn parse(text: &[u8]) -> Option<Self> {
        let space = text.iter().position(|&byte| byte == b' ')?;
        Some(Self {
            key: text[..space].try_into().ok()?,
            iv: text[space + 1..].try_into().ok()?,
        })
    }

    pub fn encryptor(&self) -> Encryptor {
        Encryptor::new(&self.key.into(), &self.iv.into())
    }

    pub fn decryptor(&self) -> Decryptor {
        Decryptor::new(&self.key.into(), &self.iv.into())
    }
}

/// A new key, and that key under RSA for the `AES` message.
pub struct Offer {
    pub key: SessionKey,
    pub sealed: Vec<u8>,
}

/// The server's `KEY` and `SIGN` messages.
#[derive(Clone, Default)]
pub struct Credentials {
    pub public_key: Vec<u8>,
    pub signature: Vec<u8>,
}

impl Credentials {
    /// Checks that the server signed `version`, and makes a key for it. Slow: run it as a job.
    pub fn offer(&self, version: &str) -> Result<Offer, Failure> {
        let unusable = |cause: &dyn std::fmt::Display| {
            Failure::new(
                "bad_key",
                format!("the server's RSA key cannot be used: {cause}"),
            )
            .with_hint("It must be a DER SubjectPublicKeyInfo of 1024 to 8192 bits.")
        };
        let public = PublicKey::from_public_key_der(&self.public_key);
        let public = public.map_err(|error| unusable(&error))?;
        if (public.pss_verify::<Sha1>(version.as_bytes(), &self.signature)).is_err() {
            let message = format!("the server's signature is not one of the version {version:?}");
            return Err(Failure::new("bad_signature", message)
                .with_hint("Set mms.version to the version text that the server was built with.")
                .without_retry());
        }
        let key = SessionKey::random();
        let sealed = public.oaep_encrypt::<Sha1>(&[&key.key[..], b" ", &key.iv].concat());
        let sealed = sealed.map_err(|error| unusable(&error))?;
        Ok(Offer { key, sealed })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_holds_a_space() {
        for key in std::iter::repeat_with(SessionKey::random).take(1000) {
            assert!(!key.key.contains(&b' ') && !key.iv.contains(&b' '));
        }
    }
}
