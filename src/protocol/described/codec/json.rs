//! JSON payloads.

use std::io::Write;

use serde_json::Value as Json;

use super::{Codec, Document, Encoder, Key, Path, Scope, Seeker};
use crate::profile::{self, Node, Problem};
use crate::protocol::described::template::{Text, Value};

pub struct JsonCodec;

impl Codec for JsonCodec {
    fn compile(&self, fields: &Node, scope: &Scope<'_>) -> Result<Encoder, Problem> {
        let mut encoder = Encoder::default();
        add(&mut encoder, fields, scope)?;
        Ok(encoder)
    }

    fn seeker(&self, path: &Path) -> Result<Box<dyn Seeker>, String> {
        Ok(Box::new(JsonSeeker(path.clone())))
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
    match scope.embedded(node)? {
        Some((content, true)) => encoder.append(content),
        Some((content, false)) => encoder.add_converted(content, |text, wire| {
            serde_json::to_writer(wire, &String::from_utf8_lossy(text)).expect("memory takes it");
        }),
        None => add_own(encoder, node, scope)?,
    }
    Ok(())
}

fn add_own(encoder: &mut Encoder, node: &Node, scope: &Scope<'_>) -> Result<(), Problem> {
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

/// It checks no syntax: a message that is wanted is decoded whole afterwards.
struct JsonSeeker(Path);

/// Takes the value that `json` starts with.
fn take_value<'a>(json: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (bytes, mut depth, mut place) = (json.trim_ascii_start(), 0_usize, 0);
    while let Some(&byte) = bytes.get(place) {
        match byte {
            b'"' => loop {
                place += 1;
                match bytes.get(place)? {
                    b'"' => break,
                    b'\\' => place += 1,
                    _ => {}
                }
            },
            b'{' | b'[' => depth += 1,
            b',' | b':' | b'}' | b']' if depth == 0 => break,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        place += 1;
    }
    *json = &bytes[place..];
    Some(bytes[..place].trim_ascii_end())
}

/// What follows the start of an object's member or an array's item.
fn child<'a>(json: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let (&opening, mut rest) = json.trim_ascii_start().split_first()?;
    let mut skip = |separator: &[u8]| {
        let value = take_value(&mut rest)?;
        rest = rest.strip_prefix(separator)?;
        Some(value)
    };
    match opening {
        b'[' => (0..name.parse().ok()?).try_for_each(|_: usize| skip(b",").map(drop))?,
        b'{' => {
            while skip(b":")?.strip_prefix(b"\"")?.strip_suffix(b"\"")? != name.as_bytes() {
                skip(b",")?;
            }
        }
        _ => return None,
    }
    Some(rest)
}

impl Seeker for JsonSeeker {
    fn bytes<'a>(&self, payload: &'a [u8]) -> Option<&'a [u8]> {
        take_value(&mut self.0.descend(payload, child)?)
    }

    fn key<'a>(&self, payload: &'a [u8]) -> Option<Key<'a>> {
        let text = str::from_utf8(self.bytes(payload)?).ok()?;
        Some(Key::of_text(if text.contains('\\') {
            serde_json::from_str::<String>(text).ok()?.into()
        } else {
            text.trim_matches('"').into()
        }))
    }
}
