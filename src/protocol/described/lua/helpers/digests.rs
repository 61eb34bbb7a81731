//! Hashes, HMAC and CRCs.

use crc::Crc;
use hmac::digest::Digest;
use hmac::digest::common::BlockSizeUser;
use hmac::{KeyInit, Mac, SimpleHmac};
use mlua::{Lua, LuaString};

use super::{Library, note_key, unknown};
use crate::protocol::described::lua::sandbox::Limits;

/// With a key, it gives the HMAC.
type Hash = fn(Option<&[u8]>, &[u8]) -> Vec<u8>;
type Checksum = fn(&[u8]) -> u32;

const HASHES: [(&str, Hash); 4] = [
    ("md5", hash::<md5::Md5>),
    ("sha1", hash::<sha1::Sha1>),
    ("sha256", hash::<sha2::Sha256>),
    ("sha512", hash::<sha2::Sha512>),
];
const CHECKSUMS: [(&str, Checksum); 6] = [
    ("crc32", crc32fast::hash),
    ("crc32c", |bytes| {
        const { &Crc::<u32>::new(&crc::CRC_32_ISCSI) }.checksum(bytes)
    }),
    ("crc16-arc", |bytes| {
        const { &Crc::<u16>::new(&crc::CRC_16_ARC) }
            .checksum(bytes)
            .into()
    }),
    ("crc16-ccitt-false", |bytes| {
        const { &Crc::<u16>::new(&crc::CRC_16_IBM_3740) }
            .checksum(bytes)
            .into()
    }),
    ("crc16-modbus", |bytes| {
        const { &Crc::<u16>::new(&crc::CRC_16_MODBUS) }
            .checksum(bytes)
            .into()
    }),
    ("crc16-xmodem", |bytes| {
        const { &Crc::<u16>::new(&crc::CRC_16_XMODEM) }
            .checksum(bytes)
            .into()
    }),
];

fn hash<D: Digest + BlockSizeUser>(key: Option<&[u8]>, bytes: &[u8]) -> Vec<u8> {
    let Some(key) = key else {
        return D::digest(bytes).to_vec();
    };
    let hmac = SimpleHmac::<D>::new_from_slice(key).expect("HMAC takes any key");
    hmac.chain_update(bytes).finalize().into_bytes().to_vec()
}

fn find<T: Copy, const N: usize>(all: &[(&str, T); N], what: &str, name: &str) -> mlua::Result<T> {
    let found = all.iter().find(|it| it.0 == name);
    found
        .map(|it| it.1)
        .ok_or_else(|| unknown(what, name, &all.map(|it| it.0)))
}

fn digest(
    lua: &Lua,
    limits: &Limits,
    name: &str,
    key: Option<&[u8]>,
    bytes: &[u8],
) -> mlua::Result<LuaString> {
    limits.spend(lua, (bytes.len() + key.map_or(0, <[u8]>::len)) as u64)?;
    lua.create_string(find(&HASHES, "hash", name)?(key, bytes))
}

pub fn add(crypto: &Library<'_>) -> mlua::Result<()> {
    crypto.add("hash", |lua, limits, (name, bytes): (String, LuaString)| {
        digest(lua, limits, &name, None, &bytes.as_bytes())
    })?;
    crypto.add(
        "hmac",
        |lua, limits, (name, key, bytes): (String, LuaString, LuaString)| {
            note_key(&key.as_bytes());
            digest(lua, limits, &name, Some(&key.as_bytes()), &bytes.as_bytes())
        },
    )?;
    crypto.add("crc", |lua, limits, (name, bytes): (String, LuaString)| {
        limits.spend(lua, bytes.as_bytes().len() as u64)?;
        Ok(find(&CHECKSUMS, "CRC", &name)?(&bytes.as_bytes()))
    })
}
