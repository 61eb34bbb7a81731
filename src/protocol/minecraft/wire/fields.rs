//! Reads the fields of a packet, one after another.

use std::fmt;

use crate::model::Point;

/// Bytes that break the protocol, and in what way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed(pub &'static str);

impl fmt::Display for Malformed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.0)
    }
}

const SHORT: Malformed = Malformed("a packet ends in the middle of a field");

/// What is still unread of a packet.
#[derive(Clone, Copy, Debug)]
pub struct Fields<'a>(pub &'a [u8]);

macro_rules! numbers {
    ($($type:ident)*) => {$(
        #[inline]
        pub fn $type(&mut self) -> Result<$type, Malformed> {
            let (bytes, rest) = self.0.split_first_chunk().ok_or(SHORT)?;
            self.0 = rest;
            Ok($type::from_be_bytes(*bytes))
        }
    )*};
}

impl<'a> Fields<'a> {
    numbers!(u8 i8 u16 i16 i32 i64 u128 f32 f64);

    #[inline]
    pub fn take(&mut self, length: usize) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..length).ok_or(SHORT)
    }

    pub fn bool(&mut self) -> Result<bool, Malformed> {
        Ok(self.u8()? != 0)
    }

    #[inline]
    pub fn varint(&mut self) -> Result<i32, Malformed> {
        let mut value = 0;
        for shift in [0, 7, 14, 21, 28] {
            let byte = self.u8()?;
            value |= i32::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Malformed("a VarInt is longer than five bytes"))
    }

    /// A VarInt that counts something. It is the sender's claim: reserve no memory by it.
    #[inline]
    pub fn length(&mut self) -> Result<usize, Malformed> {
        usize::try_from(self.varint()?).map_err(|_| Malformed("a length is negative"))
    }

    /// Bytes that follow their length.
    pub fn bytes(&mut self) -> Result<&'a [u8], Malformed> {
        let length = self.length()?;
        self.take(length)
    }

    pub fn string(&mut self) -> Result<&'a str, Malformed> {
        str::from_utf8(self.bytes()?).map_err(|_| Malformed("a string is not UTF-8"))
    }

    pub fn point(&mut self) -> Result<Point, Malformed> {
        let (x, y, z) = (self.f64()?, self.f64()?, self.f64()?);
        Ok(Point { x, y, z })
    }

    /// A field that follows a flag which says whether it is there.
    pub fn optional<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, Malformed>,
    ) -> Result<Option<T>, Malformed> {
        self.bool()?.then(|| read(self)).transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::super::Put;
    use super::*;

    #[test]
    fn varints_have_their_known_bytes() {
        for (value, bytes) in [
            (0, &[0][..]),
            (128, &[0x80, 1]),
            (25565, &[0xdd, 0xc7, 1]),
            (-1, &[0xff, 0xff, 0xff, 0xff, 0x0f]),
        ] {
            assert_eq!(Vec::new().varint(value), bytes);
            assert_eq!(Fields(bytes).varint(), Ok(value));
        }
    }

    #[test]
    fn bad_fields_are_errors() {
        assert!(Fields(&[0xff; 9]).varint().is_err());
        assert!(Fields(&[5, b'a']).string().is_err());
        assert!(Fields(&[0xff, 0xff, 0xff, 0xff, 0x0f]).bytes().is_err());
        assert!(Fields(&[0; 7]).f64().is_err());
    }
}
