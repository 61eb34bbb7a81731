//! From the fields in a profile to a payload, and from a payload to its fields.

pub mod bytes;
mod document;
pub mod empty;
mod encoder;
pub mod json;
mod key;
pub mod msgpack;
pub mod nested;
pub mod numbers;
pub mod packed;
pub mod protobuf;

use std::sync::Arc;

pub use document::{Document, Found, Path, bytes_as_json, json_at};
pub use encoder::Encoder;
pub use key::Key;

use super::template::{Value, Variables};
use crate::profile::{Node, Problem};

/// The payload of one type of message. All bots of a group share it.
///
/// Before the run, `compile` is called for each message that is sent and `check` for each path that
/// is read. During the run, `decode` is called only for a message that something wants.
pub trait Codec: Send + Sync {
    /// `fields` is nested as the payload is, and any value in it may be a template.
    fn compile(&self, fields: &Node, scope: &Scope<'_>) -> Result<Encoder, Problem>;

    /// Refuses a path that leads nowhere, or a value that its field cannot hold. Returns the value
    /// as `Document::find` would give it.
    fn check(&self, _: &Path, wanted: Option<Value>) -> Result<Option<Value>, String> {
        Ok(wanted)
    }

    fn decode(&self, payload: &[u8]) -> Result<Box<dyn Document>, String>;

    /// For a codec of types that are not listed, if it must know which one it is for.
    fn for_type(&self, _: &Key<'_>) -> Option<Arc<dyn Codec>> {
        None
    }

    /// For a format that can be an envelope.
    fn seeker(&self, _: &Path) -> Result<Box<dyn Seeker>, String> {
        Err("needs payloads of json, msgpack or protobuf".to_owned())
    }
}

/// Finds one field of an envelope without decoding the rest, since it runs for every message.
pub trait Seeker: Send + Sync {
    /// The field, still encoded.
    fn bytes<'a>(&self, payload: &'a [u8]) -> Option<&'a [u8]>;

    fn key<'a>(&self, payload: &'a [u8]) -> Option<Key<'a>>;
}

/// What a template is compiled with.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub variables: &'a Variables,
    /// Whether the message is a request or the answer to one.
    pub has_rpc: bool,
    /// The fields that another codec writes.
    pub embedded: &'a [Embedded<'a>],
}

#[derive(Clone, Copy)]
pub struct Embedded<'a> {
    /// The `Node::key` of the field.
    pub key: &'a str,
    pub codec: &'a dyn Codec,
    /// Whether its bytes are of the outer format, and so need no quotes or length.
    pub is_inline: bool,
}

impl<'a> Scope<'a> {
    pub fn new(variables: &'a Variables) -> Self {
        Self {
            variables,
            has_rpc: false,
            embedded: &[],
        }
    }

    /// The encoder of a field that another codec writes, and whether it is inline.
    fn embedded(&self, node: &Node) -> Result<Option<(Encoder, bool)>, Problem> {
        let found = self.embedded.iter().find(|it| it.key == node.key);
        let scope = Scope {
            embedded: &[],
            ..*self
        };
        (found.map(|it| Ok((it.codec.compile(node, &scope)?, it.is_inline)))).transpose()
    }
}
