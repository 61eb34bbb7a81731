//! A key of a script's step that belongs to a protocol, such as Minecraft's `swing`.

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Node, Problem};
use crate::model::Call;

/// Checks the key's value. `None` does nothing, as `swing = false` does. The call's texts are
/// templates, which each bot fills in before its session gets the call.
type Compile = fn(&Node) -> Result<Option<Call>, Problem>;

pub struct Verb {
    pub key: &'static str,
    /// For the reference of keys. It starts with the protocol's name and a colon.
    pub help: &'static str,
    pub schema: fn(&mut SchemaGenerator) -> Schema,
    /// The value as `run.json` has it.
    pub resolve: fn(&Node) -> Result<Value, Problem>,
    pub compile: Compile,
}

impl Verb {
    /// A verb whose value is a `T`.
    pub const fn new<T>(key: &'static str, help: &'static str, compile: Compile) -> Self
    where
        T: DeserializeOwned + Serialize + JsonSchema,
    {
        Self {
            key,
            help,
            schema: |generator| generator.subschema_for::<Option<T>>(),
            resolve: |node| Ok(json!(node.read::<T>()?)),
            compile,
        }
    }

    /// The names of the protocols that have the verb.
    pub fn protocols(&self) -> &'static str {
        self.help.split(':').next().unwrap_or_default()
    }
}
