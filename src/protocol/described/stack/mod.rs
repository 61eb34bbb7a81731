//! One transport, framing, cipher and set of codecs, joined. The flow sees no layer but through it.

mod connection;
mod types;

pub use connection::Connection;
pub use types::{MessageType, Types};

use super::cipher::Exchange;
use super::codec::Codec;
use super::codec::json::JsonCodec;
use super::framing::{FramingConfig, Key};
use super::transport::TransportConfig;
use crate::model::Direction;

/// That of a web request's `fields`, whatever the game's payloads are.
pub const WEB_CODEC: &dyn Codec = &JsonCodec;

pub struct Stack {
    pub transport: Box<dyn TransportConfig>,
    pub framing: Box<dyn FramingConfig>,
    pub protection: Option<Protection>,
    pub types: Types,
}

pub struct Protection {
    /// The type of the key exchange's messages. `None` for Lua's, which takes every type while it runs.
    pub key: Option<Key<'static>>,
    pub exchange: Box<dyn Fn() -> Box<dyn Exchange> + Send + Sync>,
}

impl Stack {
    /// The type that the profile names by its name, its full name or its key.
    pub fn find_type(&self, written: &str, direction: Direction) -> Result<MessageType, String> {
        self.types.find(written, direction, &*self.framing)
    }

    pub fn is_exchange(&self, key: &Key<'_>) -> bool {
        self.protection
            .as_ref()
            .is_some_and(|it| it.key.as_ref().is_none_or(|own| own == key))
    }

    /// Whether a payload can be opened only after every one before it. A cipher in Lua may know better.
    pub fn has_noise(&self) -> bool {
        self.protection.as_ref().is_some_and(|it| it.key.is_some())
    }
}
