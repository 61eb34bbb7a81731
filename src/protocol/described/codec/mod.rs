//! From the fields in a profile to a payload, and from a payload to its fields.

mod document;
mod encoder;
pub mod json;
pub mod protobuf;

pub use document::{Document, Found, Path, json_at};
pub use encoder::Encoder;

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
}

/// What a template is compiled with.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub variables: &'a Variables,
}
