//! Public-key operations, as jobs that run off the worker.

use curve25519_dalek::MontgomeryPoint;
use curve25519_dalek::constants::X25519_BASEPOINT;
use mlua::{Error, LuaString};
use rsa::PublicKey;
use rsa::pkcs1::DecodeRsaPublicKey;
use rsa::pkcs8::DecodePublicKey;

use super::unknown;
use crate::model::{Job, job};
use crate::protocol::described::lua::bot::Bot;

/// What each job returns.
pub type Outcome = Result<Vec<u8>, String>;

/// Four times the longest key as PEM.
const MOST_ARGUMENT_BYTES: usize = 8 << 10;

pub fn x25519(bot: &Bot, (secret, public): (LuaString, Option<LuaString>)) -> mlua::Result<Job> {
    let key = |it: LuaString| {
        <[u8; 32]>::try_from(&*it.as_bytes())
            .map_err(|_| Error::runtime("x25519 takes keys of 32 bytes"))
    };
    let (secret, public) = (key(secret)?, public.map(key).transpose()?);
    bot.note_key(&secret);
    Ok(job::<Outcome>(move || {
        Ok(public
            .map_or(X25519_BASEPOINT, MontgomeryPoint)
            .mul_clamped(secret)
            .0
            .to_vec())
    }))
}

fn public_key(key: &[u8]) -> Option<PublicKey> {
    match str::from_utf8(key).map(str::trim) {
        Ok(pem) => PublicKey::from_public_key_pem(pem)
            .ok()
            .or_else(|| PublicKey::from_pkcs1_pem(pem).ok()),
        Err(_) => PublicKey::from_public_key_der(key)
            .ok()
            .or_else(|| PublicKey::from_pkcs1_der(key).ok()),
    }
}

pub fn rsa_encrypt(
    bot: &Bot,
    (padding, key, bytes): (String, LuaString, LuaString),
) -> mlua::Result<Job> {
    let encrypt: fn(&PublicKey, &[u8]) -> rsa::Result<Vec<u8>> = match &*padding {
        "pkcs1" => PublicKey::pkcs1v15_encrypt,
        "oaep-sha1" => PublicKey::oaep_encrypt::<sha1::Sha1>,
        "oaep-sha256" => PublicKey::oaep_encrypt::<sha2::Sha256>,
        other => {
            return Err(unknown(
                "padding",
                other,
                &["pkcs1", "oaep-sha1", "oaep-sha256"],
            ));
        }
    };
    let (key, bytes) = (key.as_bytes().to_vec(), bytes.as_bytes().to_vec());
    if key.len().max(bytes.len()) > MOST_ARGUMENT_BYTES {
        return Err(Error::runtime("rsa_encrypt takes no string over 8 KiB"));
    }
    bot.note_key(&bytes);
    Ok(job::<Outcome>(move || {
        let key = public_key(&key)
            .ok_or("rsa_encrypt needs a public key of 1024 to 8192 bits, as DER or PEM")?;
        encrypt(&key, &bytes).map_err(|error| format!("rsa_encrypt: {error}"))
    }))
}
