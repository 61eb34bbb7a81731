//! Writes the fields of a packet; calls chain, in the order of the wire.

use crate::model::Point;

macro_rules! numbers {
    ($($type:ident)*) => {$(
        #[inline]
        fn $type(&mut self, value: $type) -> &mut Self {
            self.raw(&value.to_be_bytes())
        }
    )*};
}

pub trait Put {
    fn raw(&mut self, bytes: &[u8]) -> &mut Self;

    numbers!(u8 u16 i16 i32 i64 u128 f32 f64);

    #[inline]
    fn bool(&mut self, value: bool) -> &mut Self {
        self.u8(value.into())
    }

    #[inline]
    fn varint(&mut self, value: i32) -> &mut Self {
        let mut rest = value.cast_unsigned();
        while rest >= 0x80 {
            self.u8(rest as u8 | 0x80);
            rest >>= 7;
        }
        self.u8(rest as u8)
    }

    /// A VarInt that counts something.
    fn length(&mut self, length: usize) -> &mut Self {
        self.varint(i32::try_from(length).unwrap_or(i32::MAX))
    }

    /// Bytes after their length.
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.length(bytes.len()).raw(bytes)
    }

    fn string(&mut self, text: &str) -> &mut Self {
        self.bytes(text.as_bytes())
    }

    #[inline]
    fn point(&mut self, point: Point) -> &mut Self {
        self.f64(point.x).f64(point.y).f64(point.z)
    }
}

impl Put for Vec<u8> {
    #[inline]
    fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.extend_from_slice(bytes);
        self
    }
}
