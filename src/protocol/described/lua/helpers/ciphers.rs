//! Symmetric ciphers, each as a Lua function that keeps its state from call to call.

use std::rc::Rc;

use aes::cipher::consts::U16;
use aes::cipher::{
    Array, BlockCipherDecrypt, BlockCipherEncrypt, BlockModeDecrypt, BlockModeEncrypt, KeyInit,
    KeyIvInit, StreamCipher,
};
use aes::{Aes128, Aes128Enc, Aes192, Aes192Enc, Aes256, Aes256Enc};
use mlua::{Error, Function, Lua, LuaString};
use ring::aead;

use super::{Library, note_key, unknown};
use crate::protocol::described::cipher::Operation;
use crate::protocol::described::lua::sandbox::Limits;
use crate::protocol::described::scratch::Scratch;
use crate::protocol::described::transport::MOST_MESSAGE_BYTES;

const BLOCK_BYTES: usize = 16;
/// Each with the sizes that it takes.
const CIPHERS: [(&str, &str); 8] = [
    ("aes-ctr", "a key of 16, 24 or 32 bytes and an IV of 16"),
    ("aes-cfb", "a key of 16, 24 or 32 bytes and an IV of 16"),
    ("aes-cbc", "a key of 16, 24 or 32 bytes and an IV of 16"),
    ("aes-ecb", "a key of 16, 24 or 32 bytes"),
    ("aes-gcm", "a key of 16 or 32 bytes"),
    ("chacha20", "a key of 32 bytes and an IV of 12"),
    ("chacha20-poly1305", "a key of 32 bytes"),
    ("rc4", "a key of 1 to 256 bytes"),
];

/// Changes the bytes in place, given a nonce and associated data. `None` if they cannot be.
type Transform = Box<dyn FnMut(&mut Vec<u8>, &[u8], &[u8]) -> Option<()>>;

fn stream(mut cipher: impl StreamCipher + 'static) -> Transform {
    Box::new(move |bytes, _, _| cipher.try_apply_keystream(bytes).ok())
}

fn in_place(mut change: impl FnMut(&mut [u8]) + 'static) -> Transform {
    Box::new(move |bytes, _, _| {
        change(bytes);
        Some(())
    })
}

/// PKCS #7 padding around a cipher of whole blocks.
fn padded(
    operation: Operation,
    mut change: impl FnMut(&mut [Array<u8, U16>]) + 'static,
) -> Transform {
    Box::new(move |bytes, _, _| {
        if operation == Operation::Encrypt {
            let count = BLOCK_BYTES - bytes.len() % BLOCK_BYTES;
            bytes.resize(bytes.len() + count, count as u8);
        }
        let (blocks, []) = Array::slice_as_chunks_mut(bytes) else {
            return None;
        };
        change(blocks);
        if operation == Operation::Decrypt {
            let count = bytes
                .last()
                .copied()
                .filter(|count| (1..=BLOCK_BYTES as u8).contains(count))?;
            let start = bytes.len() - usize::from(count);
            bytes.drain(start..).all(|it| it == count).then_some(())?;
        }
        Some(())
    })
}

/// `Forward` is the same cipher without the tables for decrypting, which halves a stream's memory.
fn aes<Both, Forward>(name: &str, operation: Operation, key: &[u8], iv: &[u8]) -> Option<Transform>
where
    Both: BlockCipherDecrypt<BlockSize = U16> + KeyInit + 'static,
    Forward: BlockCipherEncrypt<BlockSize = U16> + KeyInit + 'static,
{
    Some(match (name, operation) {
        ("aes-ctr", _) => stream(ctr::Ctr128BE::<Forward>::new_from_slices(key, iv).ok()?),
        ("aes-cfb", Operation::Encrypt) => {
            let mut cipher = cfb_mode::BufEncryptor::<Forward>::new_from_slices(key, iv).ok()?;
            in_place(move |bytes| cipher.encrypt(bytes))
        }
        ("aes-cfb", Operation::Decrypt) => {
            let mut cipher = cfb_mode::BufDecryptor::<Forward>::new_from_slices(key, iv).ok()?;
            in_place(move |bytes| cipher.decrypt(bytes))
        }
        ("aes-cbc", Operation::Encrypt) => {
            let mut cipher = cbc::Encryptor::<Forward>::new_from_slices(key, iv).ok()?;
            padded(operation, move |blocks| cipher.encrypt_blocks(blocks))
        }
        ("aes-cbc", Operation::Decrypt) => {
            let mut cipher = cbc::Decryptor::<Both>::new_from_slices(key, iv).ok()?;
            padded(operation, move |blocks| cipher.decrypt_blocks(blocks))
        }
        (_, Operation::Encrypt) => {
            let cipher = Forward::new_from_slice(key).ok()?;
            padded(operation, move |blocks| cipher.encrypt_blocks(blocks))
        }
        (_, Operation::Decrypt) => {
            let cipher = Both::new_from_slice(key).ok()?;
            padded(operation, move |blocks| cipher.decrypt_blocks(blocks))
        }
    })
}

fn authenticated(
    algorithm: &'static aead::Algorithm,
    operation: Operation,
    key: &[u8],
) -> Option<Transform> {
    let key = aead::LessSafeKey::new(aead::UnboundKey::new(algorithm, key).ok()?);
    Some(Box::new(move |bytes, nonce, associated| {
        let (nonce, associated) = (
            aead::Nonce::try_assume_unique_for_key(nonce).ok()?,
            aead::Aad::from(associated),
        );
        if operation == Operation::Encrypt {
            return key.seal_in_place_append_tag(nonce, associated, bytes).ok();
        }
        let length = key.open_in_place(nonce, associated, bytes).ok()?.len();
        bytes.truncate(length);
        Some(())
    }))
}

fn transform(name: &str, operation: Operation, key: &[u8], iv: &[u8]) -> Option<Transform> {
    match (name, key.len()) {
        ("rc4", _) => Some(stream(rc4::Rc4::new_from_slice(key).ok()?)),
        ("chacha20", _) => Some(stream(chacha20::ChaCha20::new_from_slices(key, iv).ok()?)),
        ("chacha20-poly1305", _) => authenticated(&aead::CHACHA20_POLY1305, operation, key),
        ("aes-gcm", 16) => authenticated(&aead::AES_128_GCM, operation, key),
        ("aes-gcm", _) => authenticated(&aead::AES_256_GCM, operation, key),
        (_, 16) => aes::<Aes128, Aes128Enc>(name, operation, key, iv),
        (_, 24) => aes::<Aes192, Aes192Enc>(name, operation, key, iv),
        _ => aes::<Aes256, Aes256Enc>(name, operation, key, iv),
    }
}

/// A cipher whose memory is counted, since it lies outside Lua's heap.
struct Counted {
    transform: Transform,
    limits: Rc<Limits>,
}

impl Counted {
    fn new(lua: &Lua, limits: &Rc<Limits>, transform: Transform) -> mlua::Result<Self> {
        let is_full = || limits.native_bytes.get() > limits.most_bytes();
        if is_full() {
            // One round runs the finalizers, and the next frees what they leave.
            lua.gc_collect().and_then(|()| lua.gc_collect())?;
        }
        if is_full() {
            return Err(Error::MemoryError(String::new()));
        }
        limits
            .native_bytes
            .update(|bytes| bytes + size_of_val(&*transform));
        Ok(Self {
            transform,
            limits: Rc::clone(limits),
        })
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.limits
            .native_bytes
            .update(|bytes| bytes - size_of_val(&*self.transform));
    }
}

fn cipher(
    lua: &Lua,
    limits: &Rc<Limits>,
    operation: Operation,
    (name, key, iv): (String, LuaString, Option<LuaString>),
) -> mlua::Result<Function> {
    let known = CIPHERS.iter().find(|it| it.0 == name);
    let (name, sizes) = known.ok_or_else(|| unknown("cipher", &name, &CIPHERS.map(|it| it.0)))?;
    let (key, iv) = (key.as_bytes(), iv.map(|it| it.as_bytes()));
    note_key(&key);
    let transform = transform(name, operation, &key, iv.as_deref().unwrap_or_default());
    let mut cipher = Counted::new(
        lua,
        limits,
        transform.ok_or_else(|| Error::runtime(format!("{name} needs {sizes}")))?,
    )?;
    let needs_nonce = matches!(*name, "aes-gcm" | "chacha20-poly1305");
    lua.create_function_mut(move |lua, (given, nonce, associated): (LuaString, Option<LuaString>, Option<LuaString>)| {
        let (nonce, associated) = (nonce.map(|it| it.as_bytes()), associated.map(|it| it.as_bytes()));
        let nonce = nonce.as_deref().unwrap_or_default();
        if needs_nonce && nonce.len() != aead::NONCE_LEN {
            return Err(Error::runtime("this cipher needs a nonce of 12 bytes after the message"));
        }
        let mut bytes = Scratch::take();
        bytes.extend_from_slice(&given.as_bytes());
        cipher.limits.spend(lua, (bytes.len() / BLOCK_BYTES) as u64)?;
        let outcome = (cipher.transform)(&mut bytes, nonce, associated.as_deref().unwrap_or_default());
        outcome.map(|()| lua.create_string(&*bytes)).transpose()
    })
}

pub fn add(crypto: &Library<'_>) -> mlua::Result<()> {
    crypto.add("encryptor", |lua, limits, arguments| {
        cipher(lua, limits, Operation::Encrypt, arguments)
    })?;
    crypto.add("decryptor", |lua, limits, arguments| {
        cipher(lua, limits, Operation::Decrypt, arguments)
    })?;
    crypto.add(
        "xor",
        |lua, limits, (bytes, key): (LuaString, LuaString)| {
            let (bytes, key) = (bytes.as_bytes(), key.as_bytes());
            if key.is_empty() {
                return Err(Error::runtime("xor needs a key of at least one byte"));
            }
            note_key(&key);
            limits.spend(lua, bytes.len() as u64)?;
            lua.create_string(Vec::from_iter(
                bytes.iter().zip(key.iter().cycle()).map(|(a, b)| a ^ b),
            ))
        },
    )?;
    crypto.add("random", |lua, _, count: usize| {
        let mut bytes = vec![
            0;
            Some(count)
                .filter(|&it| it <= MOST_MESSAGE_BYTES)
                .ok_or_else(|| Error::runtime("over the limit of 1 MiB"))?
        ];
        rand::fill(&mut bytes[..]);
        lua.create_string(bytes)
    })
}
