//! Protobuf payloads, from the game's own `.proto` files.

mod document;
mod editions;
mod encoder;
pub mod lowering;
mod scalar;
pub mod schema;
pub mod seeker;

use prost_reflect::{DynamicMessage, Kind, MessageDescriptor};

use super::{Codec, Document, Encoder, Path, Scope, Seeker};
use crate::profile::{Node, Problem};
use crate::protocol::described::template::Value;

pub struct Protobuf(pub MessageDescriptor);

impl Codec for Protobuf {
    fn compile(&self, fields: &Node, scope: &Scope<'_>) -> Result<Encoder, Problem> {
        encoder::compile(&self.0, fields, scope)
    }

    fn check(&self, path: &Path, wanted: Option<Value>) -> Result<Option<Value>, String> {
        let kind = document::kind_at(&self.0, path)?;
        let typed = |value| match &kind {
            Kind::Enum(choices) => Ok(Value::Whole(scalar::enum_number(choices, &value)?.into())),
            Kind::Message(_) => Err("is a message; name one of its fields, or write \"*\"".into()),
            _ => scalar::put(&kind, &value, false, &mut Vec::new()).map(|()| value),
        };
        wanted.map(typed).transpose()
    }

    fn seeker(&self, path: &Path) -> Result<Box<dyn Seeker>, String> {
        Ok(Box::new(seeker::FieldSeeker::new(&self.0, path)?))
    }

    fn decode(&self, payload: &[u8]) -> Result<Box<dyn Document>, String> {
        let message = DynamicMessage::decode(self.0.clone(), payload);
        Ok(Box::new(message.map_err(|error| error.to_string())?))
    }
}
