//! The classes of a room's state.

use std::sync::Arc;

use serde_json::Value as Json;

use super::wire::Reader;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Version {
    V17,
    V18,
}

#[derive(Clone, Copy)]
pub enum Scalar {
    Text,
    Number,
    Flag,
    Float32,
    Float64,
    /// With its size in bytes.
    Signed(u8),
    Unsigned(u8),
    Quantized {
        bytes: u8,
        least: f64,
        range: f64,
        steps: f64,
    },
}

#[derive(Clone, Copy)]
pub enum Item {
    Scalar(Scalar),
    /// A place in `Schema::classes`.
    Class(usize),
}

#[derive(Clone, Copy)]
pub enum Type {
    One(Item),
    List(Item),
    Map(Item),
    /// A set, a collection or a stream, whose entries have numbers and no keys.
    Set(Item),
}

pub struct Schema {
    pub version: Version,
    /// The fields of each, in the order of their numbers.
    pub classes: Vec<Vec<(Arc<str>, Type)>>,
    pub root: usize,
}

impl Scalar {
    pub fn named(name: &str) -> Result<Self, String> {
        Ok(match name {
            "string" => Self::Text,
            "number" => Self::Number,
            "boolean" => Self::Flag,
            "float32" => Self::Float32,
            "float64" => Self::Float64,
            "int8" => Self::Signed(1),
            "int16" => Self::Signed(2),
            "int32" => Self::Signed(4),
            "int64" | "bigint64" => Self::Signed(8),
            "uint8" => Self::Unsigned(1),
            "uint16" => Self::Unsigned(2),
            "uint32" => Self::Unsigned(4),
            "uint64" | "biguint64" => Self::Unsigned(8),
            _ => return Err(format!("it has the custom type `{name}`")),
        })
    }

    pub fn read(self, reader: &mut Reader<'_>) -> Option<Json> {
        Some(match self {
            Self::Text => reader.text()?.into(),
            Self::Number => reader.number()?,
            Self::Flag => (reader.byte()? != 0).into(),
            Self::Float32 => reader.float32()?.into(),
            Self::Float64 => reader.float64()?.into(),
            Self::Signed(bytes) => reader.signed(bytes)?.into(),
            Self::Unsigned(bytes) => reader.unsigned(bytes)?.into(),
            Self::Quantized {
                bytes,
                least,
                range,
                steps,
            } => (least + reader.unsigned(bytes)? as f64 / steps * range).into(),
        })
    }
}
