//! A message that has no payload, or one that is not looked at.

use super::{Codec, Document, Encoder, Path, Scope};
use crate::profile::{Node, Problem};
use crate::protocol::described::template::Value;

const NO_FIELDS: &str = "this type has no fields; give its payload in <table>.commands";

pub struct Empty;

impl Codec for Empty {
    fn compile(&self, fields: &Node, _: &Scope<'_>) -> Result<Encoder, Problem> {
        if fields.items().is_empty() {
            Ok(Encoder::default())
        } else {
            Err(fields.problem(NO_FIELDS))
        }
    }

    fn check(&self, _: &Path, _: Option<Value>) -> Result<Option<Value>, String> {
        Err(NO_FIELDS.to_owned())
    }

    fn decode(&self, _: &[u8]) -> Result<Box<dyn Document>, String> {
        Ok(Box::new(serde_json::Value::Null))
    }
}
