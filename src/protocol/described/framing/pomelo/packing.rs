//! The payloads that Pinus packs by the schemas in its handshake.
//!
//! They look like Protobuf, but `int32` is zigzag, and a list of numbers and a map start with a count.

use prost::encoding::{decode_varint, encode_varint};
use serde_json::{Map, Value as Json};

use crate::protocol::described::codec::numbers::{from_zigzag, put_delimited, to_zigzag};
use crate::protocol::described::template::Value;

const MOST_DEPTH: usize = 64;
/// Each value that is unpacked gets a copy of its name.
const MOST_NAME_BYTES: usize = 255;
const CUT_SHORT: &str = "it is cut short";

/// One message's schema.
#[derive(Clone, Copy)]
pub struct Schema<'a> {
    own: &'a Json,
    /// Those of all routes in this direction, beside the messages that they share.
    all: &'a Json,
    depth: usize,
}

#[derive(Clone, Copy)]
struct Field<'a> {
    option: &'a str,
    type_name: &'a str,
    tag: u64,
}

impl Field<'_> {
    fn wire_type(&self) -> u64 {
        match self.type_name {
            "uInt32" | "uInt64" | "int32" | "sInt32" | "sInt64" | "bool" => 0,
            "double" => 1,
            "float" => 5,
            _ => 2,
        }
    }

    fn is_counted_list(&self) -> bool {
        self.option == "repeated" && self.wire_type() != 2
    }
}

fn varint(bytes: &mut &[u8]) -> Result<u64, String> {
    decode_varint(bytes).map_err(|_| CUT_SHORT.to_owned())
}

fn take<'a>(bytes: &mut &'a [u8], count: u64) -> Result<&'a [u8], String> {
    Ok(bytes.split_off(..count as usize).ok_or(CUT_SHORT)?)
}

fn fixed<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N], String> {
    Ok(take(bytes, N as u64)?
        .try_into()
        .expect("it has that length"))
}

impl<'a> Schema<'a> {
    pub fn of_route(all: &'a Json, route: &str) -> Option<Self> {
        let own = all.get(route).filter(|it| it["__tags"].is_object())?;
        Some(Self { own, all, depth: 0 })
    }

    fn field(&self, name: &str) -> Result<Field<'a>, String> {
        let field = &self.own[name];
        match (
            field["option"].as_str(),
            field["type"].as_str(),
            field["tag"].as_u64(),
        ) {
            (Some(option), Some(type_name), Some(tag)) => Ok(Field {
                option,
                type_name,
                tag,
            }),
            _ => Err(format!("the server's schema has no field `{name}`")),
        }
    }

    fn inner(&self, type_name: &str) -> Result<Self, String> {
        if self.depth == MOST_DEPTH {
            return Err(format!("it is nested over {MOST_DEPTH} deep"));
        }
        let own = self.own["__messages"]
            .get(type_name)
            .or_else(|| self.all.get(format!("message {type_name}")));
        let own = own.ok_or_else(|| format!("the server's schema has no type `{type_name}`"))?;
        Ok(Self {
            own,
            all: self.all,
            depth: self.depth + 1,
        })
    }

    /// The types of a map's keys and values.
    fn pair(&self, map: Field<'a>) -> Result<(&'a str, &'a str), String> {
        let pair = self.inner(map.type_name)?;
        Ok((pair.field("key")?.type_name, pair.field("value")?.type_name))
    }

    pub fn pack(&self, json: &Json, wire: &mut Vec<u8>) -> Result<(), String> {
        for (name, value) in json.as_object().ok_or("needs a table")? {
            self.pack_field(self.field(name)?, value, wire)
                .map_err(|cause| format!("{name}: {cause}"))?;
        }
        Ok(())
    }

    fn pack_field(&self, field: Field<'a>, value: &Json, wire: &mut Vec<u8>) -> Result<(), String> {
        let head = field.tag << 3 | field.wire_type();
        let items = match (field.option, value) {
            ("map" | "obj", Json::Object(entries)) => {
                let (key_type, value_type) = self.pair(field)?;
                encode_varint(head, wire);
                encode_varint(entries.len() as u64, wire);
                return entries.iter().try_for_each(|(key, value)| {
                    self.pack_value(key_type, &key.as_str().into(), wire)?;
                    self.pack_value(value_type, value, wire)
                });
            }
            ("map" | "obj", _) => return Err("needs a table".to_owned()),
            ("repeated", Json::Array(items)) => items,
            ("repeated", _) => return Err("needs a list".to_owned()),
            _ => std::slice::from_ref(value),
        };
        if field.is_counted_list() {
            encode_varint(head, wire);
            encode_varint(items.len() as u64, wire);
        }
        items.iter().try_for_each(|item| {
            if !field.is_counted_list() {
                encode_varint(head, wire);
            }
            self.pack_value(field.type_name, item, wire)
        })
    }

    fn pack_value(&self, type_name: &str, json: &Json, wire: &mut Vec<u8>) -> Result<(), String> {
        let misfit = || format!("needs a value of the type {type_name}");
        let value = || Value::of_json(json).ok_or_else(misfit);
        let (whole, real) = (
            || value()?.whole().ok_or_else(misfit),
            || value()?.real().ok_or_else(misfit),
        );
        match type_name {
            "uInt32" | "uInt64" => encode_varint(whole()?.try_into().map_err(|_| misfit())?, wire),
            "int32" | "sInt32" | "sInt64" => {
                let signed = i64::try_from(whole()?).map_err(|_| misfit())?;
                encode_varint(to_zigzag(signed), wire);
            }
            "bool" => wire.push(value()?.flag().ok_or_else(misfit)?.into()),
            "float" => wire.extend((real()? as f32).to_le_bytes()),
            "double" => wire.extend(real()?.to_le_bytes()),
            "string" => put_delimited(value()?.to_string().as_bytes(), wire),
            _ => {
                let mut content = Vec::new();
                self.inner(type_name)?.pack(json, &mut content)?;
                put_delimited(&content, wire);
            }
        }
        Ok(())
    }

    pub fn unpack(&self, mut bytes: &[u8]) -> Result<Json, String> {
        let (mut fields, bytes) = (Map::new(), &mut bytes);
        while !bytes.is_empty() {
            let tag = varint(bytes)? >> 3;
            let name = self.own["__tags"][tag.to_string()]
                .as_str()
                .filter(|it| it.len() <= MOST_NAME_BYTES);
            let name = name.ok_or_else(|| format!("the server's schema has no field {tag}"))?;
            let field = self.field(name)?;
            let value = match field.option {
                "map" | "obj" => self.unpack_map(field, bytes)?,
                "repeated" => {
                    let mut items = match fields.get_mut(name).map(Json::take) {
                        Some(Json::Array(items)) => items,
                        _ => Vec::new(),
                    };
                    let count = if field.is_counted_list() {
                        varint(bytes)?
                    } else {
                        1
                    };
                    for _ in 0..count {
                        items.push(self.unpack_value(field.type_name, bytes)?);
                    }
                    items.into()
                }
                _ => self.unpack_value(field.type_name, bytes)?,
            };
            fields.insert(name.to_owned(), value);
        }
        Ok(fields.into())
    }

    fn unpack_map(&self, field: Field<'a>, bytes: &mut &[u8]) -> Result<Json, String> {
        let (key_type, value_type) = self.pair(field)?;
        let mut entries = Map::new();
        for _ in 0..varint(bytes)? {
            let key = match self.unpack_value(key_type, bytes)? {
                Json::String(text) => text,
                Json::Object(_) => return Err("a map has a message for a key".to_owned()),
                other => other.to_string(),
            };
            entries.insert(key, self.unpack_value(value_type, bytes)?);
        }
        Ok(entries.into())
    }

    fn unpack_value(&self, type_name: &str, bytes: &mut &[u8]) -> Result<Json, String> {
        Ok(match type_name {
            "uInt32" | "uInt64" => varint(bytes)?.into(),
            "int32" | "sInt32" | "sInt64" => from_zigzag(varint(bytes)?).into(),
            "bool" => (varint(bytes)? != 0).into(),
            "float" => f32::from_le_bytes(fixed(bytes)?).into(),
            "double" => f64::from_le_bytes(fixed(bytes)?).into(),
            _ => {
                let length = varint(bytes)?;
                let content = take(bytes, length)?;
                if type_name == "string" {
                    String::from_utf8_lossy(content).into()
                } else {
                    self.inner(type_name)?.unpack(content)?
                }
            }
        })
    }
}
