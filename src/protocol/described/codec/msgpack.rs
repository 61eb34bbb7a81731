//! MessagePack payloads.

use rmp::{Marker, decode, encode};
use rmpv::ValueRef;
use serde_json::Value as Json;

use super::document::bytes_as_json;
use super::{Codec, Document, Encoder, Key, Path, Scope, Seeker};
use crate::profile::{self, Node, Problem};
use crate::protocol::described::template::{Text, Value};

/// The library counts two for each level.
const MOST_DEPTH: usize = 2 * 128;

pub struct MessagePack;

impl Codec for MessagePack {
    fn compile(&self, fields: &Node, scope: &Scope<'_>) -> Result<Encoder, Problem> {
        let mut encoder = Encoder::default();
        add(&mut encoder, fields, scope)?;
        Ok(encoder)
    }

    fn decode(&self, mut payload: &[u8]) -> Result<Box<dyn Document>, String> {
        if payload.is_empty() {
            return Ok(Box::new(Json::Null));
        }
        let value = rmpv::decode::read_value_ref_with_max_depth(&mut payload, MOST_DEPTH);
        Ok(Box::new(to_json(
            &value.map_err(|error| error.to_string())?,
        )))
    }

    fn seeker(&self, path: &Path) -> Result<Box<dyn Seeker>, String> {
        Ok(Box::new(PackSeeker(path.clone())))
    }
}

fn to_json(value: &ValueRef<'_>) -> Json {
    match value {
        ValueRef::Nil | ValueRef::Ext(..) => Json::Null,
        ValueRef::Boolean(flag) => (*flag).into(),
        ValueRef::Integer(whole) => whole.as_i64().map_or(whole.as_u64().into(), Json::from),
        ValueRef::F32(real) => (*real).into(),
        ValueRef::F64(real) => (*real).into(),
        ValueRef::String(text) => String::from_utf8_lossy(text.as_bytes()).into(),
        ValueRef::Binary(bytes) => bytes_as_json(bytes),
        ValueRef::Array(items) => items.iter().map(to_json).collect(),
        ValueRef::Map(entries) => {
            let name = |key: &ValueRef<'_>| match key {
                // As text, each level of such keys would double the escapes of the last.
                ValueRef::Array(_) | ValueRef::Map(_) => String::new(),
                _ => Value::of_json(&to_json(key)).map_or(String::new(), |it| it.to_string()),
            };
            entries
                .iter()
                .map(|(key, item)| (name(key), to_json(item)))
                .collect()
        }
    }
}

fn add(encoder: &mut Encoder, node: &Node, scope: &Scope<'_>) -> Result<(), Problem> {
    let mut constant = Vec::new();
    match (scope.embedded(node)?, &node.value) {
        (Some((content, true)), _) => encoder.append(content),
        (Some((content, false)), _) => {
            encoder.add_prefixed(content, |length, wire| {
                _ = encode::write_bin_len(wire, length as u32)
            });
        }
        (None, profile::Value::Table(entries)) => {
            _ = encode::write_map_len(&mut constant, entries.len() as u32);
            for (name, node) in entries {
                _ = encode::write_str(&mut constant, name);
                encoder.add_constant(&std::mem::take(&mut constant));
                add(encoder, node, scope)?;
            }
            encoder.add_constant(&constant);
        }
        (None, profile::Value::List(items)) => {
            _ = encode::write_array_len(&mut constant, items.len() as u32);
            encoder.add_constant(&constant);
            items
                .iter()
                .try_for_each(|node| add(encoder, node, scope))?;
        }
        (None, profile::Value::Scalar { .. }) => {
            encoder.add_value(
                (node, &node.key),
                Text::read_typed(node, scope.variables)?,
                put,
            )?;
        }
    }
    Ok(())
}

/// Writing to memory cannot fail.
fn put(value: &Value, wire: &mut Vec<u8>) -> Result<(), String> {
    match (value, value.exact_whole()) {
        (_, Some(whole)) => _ = encode::write_sint(wire, whole),
        (Value::Whole(whole), _) => {
            _ = encode::write_uint(
                wire,
                (*whole).try_into().map_err(|_| "needs 64 bits at most")?,
            )
        }
        (Value::Real(real), _) => _ = encode::write_f64(wire, *real),
        (Value::Flag(flag), _) => _ = encode::write_bool(wire, *flag),
        (Value::Text(text), _) if !(text.starts_with("hex:") || text.starts_with("base64:")) => {
            _ = encode::write_str(wire, text)
        }
        _ => _ = encode::write_bin(wire, &value.bytes().ok_or("is not valid hex or Base64")?),
    }
    Ok(())
}

struct PackSeeker(Path);

fn take_value<'a>(pack: &mut &'a [u8]) -> Option<&'a [u8]> {
    // `rmp`'s `MessageLen` would not allocate, but panics on an extension type.
    let mut rest = *pack;
    rmpv::decode::read_value_ref_with_max_depth(&mut rest, MOST_DEPTH).ok()?;
    pack.split_off(..pack.len() - rest.len())
}

fn key(mut pack: &[u8]) -> Option<Key<'_>> {
    match decode::read_str_from_slice(pack) {
        Ok((text, _)) => Some(Key::of_text(text.into())),
        Err(_) => decode::read_int(&mut pack).ok().map(Key::Number),
    }
}

/// What follows the start of a map's value or an array's item.
fn child<'a>(mut pack: &'a [u8], name: &str) -> Option<&'a [u8]> {
    if let Marker::FixArray(_) | Marker::Array16 | Marker::Array32 = Marker::from_u8(*pack.first()?)
    {
        let length = decode::read_array_len(&mut pack).ok()?;
        let index = name.parse().ok().filter(|&index| index < length)?;
        (0..index).try_for_each(|_| take_value(&mut pack).map(drop))?;
        return Some(pack);
    }
    let wanted = Some(Key::of_text(name.into()));
    for _ in 0..decode::read_map_len(&mut pack).ok()? {
        if key(take_value(&mut pack)?) == wanted {
            return Some(pack);
        }
        take_value(&mut pack)?;
    }
    None
}

impl Seeker for PackSeeker {
    fn bytes<'a>(&self, payload: &'a [u8]) -> Option<&'a [u8]> {
        take_value(&mut self.0.descend(payload, child)?)
    }

    fn key<'a>(&self, payload: &'a [u8]) -> Option<Key<'a>> {
        key(self.bytes(payload)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_found_after_one_of_any_type() {
        let extensions: [&[u8]; 3] = [&[0xd4, 0, 0], &[0xd6, 0xff, 0, 0, 0, 1], &[0xc7, 1, 5, 9]];
        for value in extensions {
            let pack = [&[0x92], value, &[7]].concat();
            assert_eq!(child(&pack, "1"), Some(&[7][..]));
        }
        for marker in 0..=u8::MAX {
            let pack = [&[marker][..], &[0; 40]].concat();
            assert!(
                take_value(&mut &pack[..]).is_some() || marker == 0xc1,
                "{marker:#x}"
            );
        }
    }
}
