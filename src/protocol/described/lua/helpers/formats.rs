//! Base64, hex, varints, JSON and compression.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use mlua::{Error, LuaString, Value};
use prost::encoding::{decode_varint, encode_varint};

use super::{Library, unknown};
use crate::protocol::described::codec::packed::Compressor;
use crate::protocol::described::lua::convert::{Reader, from_json};

/// What a byte of slower work counts as, so that the steps of a call bound its time and memory.
const STEPS_PER_BYTE: usize = 4;

type Conversion = fn(&[u8]) -> Result<Vec<u8>, String>;

const CONVERSIONS: [(&str, &str, Conversion); 4] = [
    ("base64", "encode", |bytes| {
        Ok(STANDARD.encode(bytes).into())
    }),
    ("base64", "decode", |text| {
        let letters = Vec::from_iter(
            text.iter()
                .copied()
                .filter(|it| !it.is_ascii_whitespace() && *it != b'='),
        );
        STANDARD_NO_PAD
            .decode(letters)
            .map_err(|_| "this is not Base64".to_owned())
    }),
    ("hex", "encode", |bytes| Ok(hex::encode(bytes).into())),
    ("hex", "decode", |text| {
        let digits = Vec::from_iter(text.iter().copied().filter(|it| !it.is_ascii_whitespace()));
        hex::decode(digits).map_err(|_| "this is not hex".to_owned())
    }),
];

fn compressor(name: Option<String>) -> mlua::Result<Compressor> {
    match name.as_deref() {
        None | Some("zlib") => Ok(Compressor::Zlib),
        Some("gzip") => Ok(Compressor::Gzip),
        Some("deflate") => Ok(Compressor::Deflate),
        Some(other) => Err(unknown("format", other, &["zlib", "gzip", "deflate"])),
    }
}

pub fn add(globals: &Library<'_>) -> mlua::Result<()> {
    for (library, name, convert) in CONVERSIONS {
        globals
            .at(library)?
            .add(name, move |lua, limits, bytes: LuaString| {
                limits.spend(lua, bytes.as_bytes().len() as u64)?;
                lua.create_string(convert(&bytes.as_bytes()).map_err(Error::runtime)?)
            })?;
    }
    let varint = globals.at("varint")?;
    varint.add("encode", |lua, _, number: i64| {
        let mut bytes = Vec::new();
        encode_varint(number.cast_unsigned(), &mut bytes);
        lua.create_string(bytes)
    })?;
    varint.add("decode", |_, _, (bytes, at): (LuaString, Option<usize>)| {
        let bytes = bytes.as_bytes();
        let mut rest = bytes
            .get(at.unwrap_or(1).saturating_sub(1)..)
            .unwrap_or_default();
        Ok(decode_varint(&mut rest)
            .ok()
            .map(|number| (number.cast_signed(), bytes.len() - rest.len() + 1))
            .unzip())
    })?;
    let json = globals.at("json")?;
    json.add("encode", |lua, limits, value: Value| {
        Ok(Reader::new(lua, limits).json(&value)?.to_string())
    })?;
    json.add("decode", |lua, limits, text: LuaString| {
        limits.spend(lua, (text.as_bytes().len() * STEPS_PER_BYTE) as u64)?;
        let json = serde_json::from_slice(&text.as_bytes());
        from_json(
            lua,
            &json.map_err(|error| Error::runtime(format!("this is not JSON: {error}")))?,
        )
    })?;
    let zlib = globals.at("zlib")?;
    zlib.add(
        "compress",
        |lua, limits, (bytes, format): (LuaString, Option<String>)| {
            limits.spend(lua, (bytes.as_bytes().len() * STEPS_PER_BYTE) as u64)?;
            let mut packed = Vec::new();
            compressor(format)?.pack(&bytes.as_bytes(), &mut packed);
            lua.create_string(packed)
        },
    )?;
    zlib.add(
        "decompress",
        |lua, limits, (packed, format): (LuaString, Option<String>)| {
            let bytes = compressor(format)?
                .unpack(&packed.as_bytes())
                .map_err(Error::runtime)?;
            limits.spend(lua, bytes.len() as u64)?;
            lua.create_string(bytes)
        },
    )
}
