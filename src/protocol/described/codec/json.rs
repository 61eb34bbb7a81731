//! JSON payloads.

use std::io::Write;

use serde_json::Value as Json;

use super::{Codec, Document, Encoder, Scope};
use crate::profile::{self, Node, Problem};
use crate::protocol::described::template::{Text, Value};

pub struct JsonCodec;

impl Codec for JsonCodec {
    fn compile(&self, fields: &Node, scope: &Scope<'_>) -> Result<Encoder, Problem> {
        let mut encoder = Encoder::default();
        add(&mut encoder, fields, scope)?;
        Ok(encoder)
    }

    fn decode(&self, payload: &[u8]) -> Result<Box<dyn Document>, String> {
        if payload.is_empty() {
            return Ok(Box::new(Json::Null));
        }
        let json: Json = serde_json::from_slice(payload).map_err(|error| error.to_string())?;
        Ok(Box::new(json))
    }
}

fn add(encoder: &mut Encoder, node: &Node, scope: &Scope<'_>) -> Result<(), Problem> {
    let comma = |place| if place == 0 { "" } else { "," };
    match &node.value {
        profile::Value::Table(entries) => {
            encoder.add_constant(b"{");
            for (place, (name, node)) in entries.iter().enumerate() {
                encoder
                    .add_constant(format!("{}{}:", comma(place), Json::from(&**name)).as_bytes());
                add(encoder, node, scope)?;
            }
            encoder.add_constant(b"}");
        }
        profile::Value::List(items) => {
            encoder.add_constant(b"[");
            for (place, node) in items.iter().enumerate() {
                encoder.add_constant(comma(place).as_bytes());
                add(encoder, node, scope)?;
            }
            encoder.add_constant(b"]");
        }
        profile::Value::Scalar { .. } => {
            encoder.add_value(
                (node, &node.key),
                Text::read_typed(node, scope.variables)?,
                put,
            )?;
        }
    }
    Ok(())
}

fn put(value: &Value, wire: &mut Vec<u8>) -> Result<(), String> {
    let written = match (value, value.exact_whole()) {
        // As JavaScript writes it, and as a server's whole-number field can read it.
        (_, Some(whole)) => serde_json::to_writer(wire, &whole),
        (Value::Real(real), _) if !real.is_finite() => return Err("needs a finite number".into()),
        (Value::Real(real), _) => serde_json::to_writer(wire, real),
        (Value::Text(text), _) => serde_json::to_writer(wire, text),
        (Value::Bytes(_), _) => serde_json::to_writer(wire, &value.to_string()),
        (Value::Flag(_) | Value::Whole(_), _) => {
            return write!(wire, "{value}").map_err(|it| it.to_string());
        }
    };
    written.map_err(|error| error.to_string())
}
