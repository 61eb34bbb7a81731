//! Finds one field of a Protobuf envelope, or the member of its `oneof`, by reading keys alone.

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

use super::document::{find_field, kind_at};
use crate::protocol::described::codec::numbers::from_zigzag;
use crate::protocol::described::codec::{Key, Path, Seeker};

/// The members of the `oneof` that a path names, if it names one.
pub fn members(message: &MessageDescriptor, path: &Path) -> Option<Vec<FieldDescriptor>> {
    let (last, outer) = path.0.split_last()?;
    let holder = kind_at(message, &Path(outer.to_vec())).ok()?;
    let oneof = holder.as_message()?.oneofs().find(|it| it.name() == last)?;
    Some(oneof.fields().collect())
}

pub struct FieldSeeker {
    /// The field numbers that will do, at each level.
    levels: Vec<Vec<u32>>,
    /// `None` for a `oneof`, whose key is its member's number.
    kind: Option<Kind>,
}

impl FieldSeeker {
    pub fn new(message: &MessageDescriptor, path: &Path) -> Result<Self, String> {
        let members = members(message, path);
        let (mut levels, mut kind) = (Vec::new(), Kind::Message(message.clone()));
        for name in &path.0[..path.0.len() - usize::from(members.is_some())] {
            let holder = kind
                .as_message()
                .ok_or(format!("`{path}` goes on past a field that is no message"))?;
            let field = find_field(holder, name)?;
            levels.push(vec![field.number()]);
            kind = field.kind();
        }
        levels.extend(
            members
                .iter()
                .map(|all| all.iter().map(FieldDescriptor::number).collect()),
        );
        Ok(Self {
            levels,
            kind: members.is_none().then_some(kind),
        })
    }

    fn find<'a>(&self, payload: &'a [u8]) -> Option<(u32, &'a [u8])> {
        (self.levels.iter()).try_fold((0, payload), |(_, message), numbers| {
            field(message, numbers)
        })
    }
}

/// The first of these fields: its number, and its value without any length.
fn field<'a>(mut message: &'a [u8], numbers: &[u32]) -> Option<(u32, &'a [u8])> {
    loop {
        let (number, wire_type) = decode_key(&mut message).ok()?;
        let mut value = message;
        skip_field(wire_type, number, &mut message, DecodeContext::default()).ok()?;
        if numbers.contains(&number) {
            if wire_type == WireType::LengthDelimited {
                decode_varint(&mut value).ok()?;
            }
            return Some((number, &value[..value.len() - message.len()]));
        }
    }
}

impl Seeker for FieldSeeker {
    fn bytes<'a>(&self, payload: &'a [u8]) -> Option<&'a [u8]> {
        Some(self.find(payload).map_or(&[], |(_, value)| value))
    }

    fn key<'a>(&self, payload: &'a [u8]) -> Option<Key<'a>> {
        let found = self.find(payload);
        let Some(kind) = &self.kind else {
            return Some(Key::Number(found?.0.into()));
        };
        let mut value = found.map_or(&[][..], |(_, value)| value);
        Some(Key::Number(match kind {
            Kind::String | Kind::Bytes => {
                return Some(Key::of_text(str::from_utf8(value).ok()?.into()));
            }
            _ if value.is_empty() => 0,
            Kind::Fixed32 => u32::from_le_bytes(value.try_into().ok()?).into(),
            Kind::Sfixed32 => i32::from_le_bytes(value.try_into().ok()?).into(),
            Kind::Fixed64 | Kind::Sfixed64 => i64::from_le_bytes(value.try_into().ok()?),
            Kind::Sint32 | Kind::Sint64 => from_zigzag(decode_varint(&mut value).ok()?),
            _ => decode_varint(&mut value).ok()? as i64,
        }))
    }
}
