//! Bytes on the wire, the same for a client and a server: fields, frames, compression, the cipher.

mod cipher;
mod codec;
mod compression;
mod fields;
mod nbt;
mod put;
mod skim;

pub use codec::{Codec, Incoming, frame};
pub use fields::{Fields, Malformed};
pub use nbt::Tag;
pub use put::Put;
pub use skim::{Interest, Interests};
