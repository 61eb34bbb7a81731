//! The ways of writing a number that several formats and framings share.

use prost::encoding::encode_varint;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ByteOrder {
    #[default]
    Little,
    Big,
}

impl ByteOrder {
    /// The field has 8 bytes at most.
    pub fn read(self, field: &[u8]) -> u64 {
        let shift_in = |value: u64, byte: &u8| value << 8 | u64::from(*byte);
        match self {
            Self::Little => field.iter().rfold(0, shift_in),
            Self::Big => field.iter().fold(0, shift_in),
        }
    }

    /// The field has 1 to 8 bytes.
    pub fn read_signed(self, field: &[u8]) -> i64 {
        let unused_bits = 64 - 8 * field.len();
        (self.read(field) as i64) << unused_bits >> unused_bits
    }

    /// Writes as many of the low bytes as the field has.
    pub fn write(self, value: u64, field: &mut [u8]) {
        field.copy_from_slice(&value.to_le_bytes()[..field.len()]);
        if self == Self::Big {
            field.reverse();
        }
    }
}

pub fn to_zigzag(signed: i64) -> u64 {
    ((signed << 1) ^ (signed >> 63)) as u64
}

pub fn from_zigzag(zigzag: u64) -> i64 {
    (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)
}

/// Bytes after their length as a varint.
pub fn put_delimited(bytes: &[u8], wire: &mut Vec<u8>) {
    encode_varint(bytes.len() as u64, wire);
    wire.extend_from_slice(bytes);
}
