//! Writes one value in the form that a field's Protobuf type asks for.

use prost::encoding::{WireType, encode_varint};
use prost_reflect::{EnumDescriptor, Kind};

use crate::profile::suggestion;
use crate::protocol::described::codec::numbers::{put_delimited, to_zigzag};
use crate::protocol::described::template::Value;

pub fn wire_type(kind: &Kind) -> WireType {
    match kind {
        Kind::Double | Kind::Fixed64 | Kind::Sfixed64 => WireType::SixtyFourBit,
        Kind::Float | Kind::Fixed32 | Kind::Sfixed32 => WireType::ThirtyTwoBit,
        Kind::String | Kind::Bytes | Kind::Message(_) => WireType::LengthDelimited,
        _ => WireType::Varint,
    }
}

/// The number of one of an enum's names, in any letter case, or a number as it is.
pub fn enum_number(choices: &EnumDescriptor, value: &Value) -> Result<i32, String> {
    if let Some(number) = value.whole().and_then(|whole| whole.try_into().ok()) {
        return Ok(number);
    }
    let name = value.to_string();
    let alike = || {
        choices
            .values()
            .find(|known| known.name().eq_ignore_ascii_case(name.trim()))
    };
    let found = choices.get_value_by_name(&name).or_else(alike);
    found.map(|choice| choice.number()).ok_or_else(|| {
        let names: Vec<String> = choices
            .values()
            .map(|known| known.name().to_owned())
            .collect();
        format!(
            "needs a value of {}; {}",
            choices.name(),
            suggestion(&name, &names)
        )
    })
}

/// A clock `wraps` in 32 bits, as it does in a game. The error leaves out the value, which may be
/// a secret.
pub fn put(kind: &Kind, value: &Value, wraps: bool, wire: &mut Vec<u8>) -> Result<(), String> {
    let real = || value.real().ok_or("needs a number");
    let within = |least, most| value.whole_within(least, most, wraps);
    let signed_32 = || within(i32::MIN.into(), i32::MAX.into()).map(|whole| whole as i32);
    let signed_64 = || within(i64::MIN.into(), i64::MAX.into()).map(|whole| whole as i64);
    let unsigned_32 = || within(0, u32::MAX.into()).map(|whole| whole as u32);
    let unsigned_64 = || within(0, u64::MAX.into()).map(|whole| whole as u64);
    match kind {
        Kind::Double => wire.extend_from_slice(&real()?.to_le_bytes()),
        Kind::Float => wire.extend_from_slice(&(real()? as f32).to_le_bytes()),
        Kind::Fixed32 => wire.extend_from_slice(&unsigned_32()?.to_le_bytes()),
        Kind::Fixed64 => wire.extend_from_slice(&unsigned_64()?.to_le_bytes()),
        Kind::Sfixed32 => wire.extend_from_slice(&signed_32()?.to_le_bytes()),
        Kind::Sfixed64 => wire.extend_from_slice(&signed_64()?.to_le_bytes()),
        Kind::Int32 => encode_varint(signed_32()? as u64, wire),
        Kind::Int64 => encode_varint(signed_64()? as u64, wire),
        Kind::Uint32 => encode_varint(unsigned_32()?.into(), wire),
        Kind::Uint64 => encode_varint(unsigned_64()?, wire),
        Kind::Sint32 => encode_varint(to_zigzag(signed_32()?.into()), wire),
        Kind::Sint64 => encode_varint(to_zigzag(signed_64()?), wire),
        Kind::Bool => wire.push(value.flag().ok_or("needs true or false")?.into()),
        Kind::Enum(choices) => encode_varint(enum_number(choices, value)? as u64, wire),
        Kind::String => match value {
            Value::Text(text) => put_delimited(text.as_bytes(), wire),
            _ => put_delimited(value.to_string().as_bytes(), wire),
        },
        Kind::Bytes => match value {
            Value::Text(text) if !text.contains(':') => put_delimited(text.as_bytes(), wire),
            Value::Bytes(bytes) => put_delimited(bytes, wire),
            _ => put_delimited(&value.bytes().ok_or("is not valid hex or Base64")?, wire),
        },
        Kind::Message(message) => match value {
            Value::Bytes(captured) => put_delimited(captured, wire),
            _ => {
                return Err(format!(
                    "needs a table with the fields of {}",
                    message.name()
                ));
            }
        },
    }
    Ok(())
}
