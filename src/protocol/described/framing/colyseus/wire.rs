//! Colyseus's numbers and texts. They have MessagePack's markers, but are little-endian.

use std::borrow::Cow;

use serde_json::Value as Json;

use crate::protocol::described::codec::Key;
use crate::protocol::described::codec::numbers::ByteOrder;

/// Each method returns `None` for bytes that are cut short, or are something else.
#[derive(Clone, Copy)]
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// Takes the next byte if it is this one.
    pub fn skip(&mut self, marker: u8) -> bool {
        self.0.first() == Some(&marker) && self.byte().is_some()
    }

    pub fn unsigned(&mut self, bytes: u8) -> Option<u64> {
        Some(ByteOrder::Little.read(self.take(bytes.into())?))
    }

    pub fn signed(&mut self, bytes: u8) -> Option<i64> {
        Some(ByteOrder::Little.read_signed(self.take(bytes.into())?))
    }

    pub fn float32(&mut self) -> Option<f64> {
        Some(f32::from_bits(self.unsigned(4)? as u32).into())
    }

    pub fn float64(&mut self) -> Option<f64> {
        self.unsigned(8).map(f64::from_bits)
    }

    pub fn number(&mut self) -> Option<Json> {
        Some(match self.byte()? {
            small @ (0..0x80 | 0xe0..) => (small as i8).into(),
            0xca => self.float32()?.into(),
            0xcb => self.float64()?.into(),
            marker @ 0xcc..=0xcf => self.unsigned(1 << (marker - 0xcc))?.into(),
            marker @ 0xd0..=0xd3 => self.signed(1 << (marker - 0xd0))?.into(),
            _ => return None,
        })
    }

    /// A number that counts or names something.
    pub fn id(&mut self) -> Option<u32> {
        match self.byte()? {
            small @ 0..0x80 => Some(small.into()),
            marker @ 0xcc..=0xce => Some(self.unsigned(1 << (marker - 0xcc))? as u32),
            _ => None,
        }
    }

    pub fn text(&mut self) -> Option<Cow<'a, str>> {
        let length = match self.byte()? {
            marker @ 0xa0..0xc0 => (marker & 0x1f).into(),
            marker @ 0xd9..=0xdb => self.unsigned(1 << (marker - 0xd9))?,
            _ => return None,
        };
        self.take(length as usize).map(String::from_utf8_lossy)
    }

    /// A message's type.
    pub fn key(&mut self) -> Option<Key<'a>> {
        match self.0.first()? {
            0xa0..0xc0 | 0xd9..=0xdb => self.text().map(Key::of_text),
            _ => self.number()?.as_i64().map(Key::Number),
        }
    }
}

pub fn put_id(id: u32, wire: &mut Vec<u8>) {
    let (marker, bytes) = match id {
        0..0x80 => (None, 1),
        0x80..0x100 => (Some(0xcc), 1),
        0x100..0x1_0000 => (Some(0xcd), 2),
        _ => (Some(0xce), 4),
    };
    wire.extend(marker);
    wire.extend_from_slice(&id.to_le_bytes()[..bytes]);
}

/// A number has 32 bits at most, and a name 255 bytes.
pub fn put_key(key: &Key<'_>, wire: &mut Vec<u8>) {
    match key {
        Key::Number(number) => put_id(*number as u32, wire),
        Key::Name(name) => {
            match name.len() as u8 {
                length @ 0..0x20 => wire.push(0xa0 | length),
                length => wire.extend([0xd9, length]),
            }
            wire.extend_from_slice(name.as_bytes());
        }
    }
}
