//! A message's template, compiled once into steps that write Protobuf with no reflection.

use prost::encoding::{WireType, encode_key, encode_varint};
use prost_reflect::{Cardinality, FieldDescriptor, Kind, MessageDescriptor};

use super::document::find_field;
use super::{Text, Values, Variable, Variables, scalar};
use crate::model::Failure;
use crate::profile::{self, Node, Problem};

enum Step {
    Constant(Vec<u8>),
    Scalar {
        /// The field's key; empty in a packed list.
        key: Vec<u8>,
        kind: Kind,
        text: Text,
        /// Whether zero is left out, as a game's own Protobuf library would.
        omits_zero: bool,
        wraps: bool,
        name: Box<str>,
    },
    /// A length, then what the steps write.
    Delimited(Encoder),
}

#[derive(Default)]
pub struct Encoder(Vec<Step>);

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Alone,
    Listed,
    Packed,
}

fn key(field: &FieldDescriptor, wire_type: WireType) -> Vec<u8> {
    let mut key = Vec::new();
    encode_key(field.number(), wire_type, &mut key);
    key
}

impl Encoder {
    /// `fields` is a table of the message's fields, nested as the message is.
    pub fn compile(
        message: &MessageDescriptor,
        fields: &Node,
        variables: &Variables,
    ) -> Result<Self, Problem> {
        if !matches!(fields.value, profile::Value::Table(_)) {
            return Err(fields.problem(format!(
                "needs a table with the fields of {}",
                message.name()
            )));
        }
        let mut given: Vec<(FieldDescriptor, &Node)> = Vec::new();
        for (name, node) in fields.entries() {
            let field = find_field(message, name).map_err(|cause| node.problem(cause))?;
            let oneof = field.containing_oneof();
            let excludes = |other: &FieldDescriptor| {
                *other == field || (oneof.is_some() && other.containing_oneof() == oneof)
            };
            if let Some((other, _)) = given.iter().find(|(other, _)| excludes(other)) {
                return Err(node.problem(format!(
                    "cannot be set together with `{}`; keep one",
                    other.name()
                )));
            }
            given.push((field, node));
        }
        let mut required = message
            .fields()
            .filter(|field| field.cardinality() == Cardinality::Required);
        if let Some(field) = required.find(|field| given.iter().all(|(known, _)| known != field)) {
            return Err(fields.problem(format!(
                "{} requires the field `{}`",
                message.name(),
                field.name()
            )));
        }
        given.sort_by_key(|(field, _)| field.number());
        let mut encoder = Self::default();
        for (field, node) in given {
            encoder.add_field(&field, node, variables)?;
        }
        Ok(encoder)
    }

    fn add_field(
        &mut self,
        field: &FieldDescriptor,
        node: &Node,
        variables: &Variables,
    ) -> Result<(), Problem> {
        match field.kind() {
            _ if field.is_group() => {
                return Err(node.problem("is a group, which cannot be sent; leave it out"));
            }
            Kind::Message(entry) if field.is_map() => {
                if !matches!(node.value, profile::Value::Table(_)) {
                    return Err(node.problem("is a map, and needs a table"));
                }
                for (name, value) in node.entries() {
                    let mut key = value.clone();
                    key.value = profile::Value::Scalar {
                        text: name.clone(),
                        quoted: true,
                    };
                    let mut pair = Self::default();
                    pair.add_value(&entry.map_entry_key_field(), &key, Place::Listed, variables)?;
                    pair.add_value(
                        &entry.map_entry_value_field(),
                        value,
                        Place::Listed,
                        variables,
                    )?;
                    self.add_delimited(field, pair);
                }
            }
            _ if field.is_packed() => {
                let mut packed = Self::default();
                for item in node.items() {
                    packed.add_value(field, item, Place::Packed, variables)?;
                }
                if !packed.0.is_empty() {
                    self.add_delimited(field, packed);
                }
            }
            _ if field.is_list() => {
                for item in node.items() {
                    self.add_value(field, item, Place::Listed, variables)?;
                }
            }
            _ => self.add_value(field, node, Place::Alone, variables)?,
        }
        Ok(())
    }

    fn add_value(
        &mut self,
        field: &FieldDescriptor,
        node: &Node,
        place: Place,
        variables: &Variables,
    ) -> Result<(), Problem> {
        let kind = field.kind();
        if let (Kind::Message(message), profile::Value::Table(_)) = (&kind, &node.value) {
            self.add_delimited(field, Self::compile(message, node, variables)?);
            return Ok(());
        }
        let text = Text::read(node, variables)?;
        let key = match place {
            Place::Packed => Vec::new(),
            _ => key(field, scalar::wire_type(&kind)),
        };
        let omits_zero = place == Place::Alone && !field.supports_presence();
        match text.constant() {
            Some(value) => {
                let mut bytes = Vec::new();
                keyed(&key, omits_zero, &mut bytes, |wire| {
                    scalar::put(&kind, &value, false, wire)
                })
                .map_err(|cause| node.problem(cause))?;
                self.add_constant(&bytes);
            }
            None => self.0.push(Step::Scalar {
                key,
                kind,
                omits_zero,
                wraps: text.uses(Variable::NowMs),
                text,
                name: field.full_name().into(),
            }),
        }
        Ok(())
    }

    fn add_delimited(&mut self, field: &FieldDescriptor, content: Self) {
        self.add_constant(&key(field, WireType::LengthDelimited));
        self.0.push(Step::Delimited(content));
    }

    fn add_constant(&mut self, bytes: &[u8]) {
        match self.0.last_mut() {
            Some(Step::Constant(last)) => last.extend_from_slice(bytes),
            _ => self.0.push(Step::Constant(bytes.to_vec())),
        }
    }

    pub fn encode(&self, values: &Values, wire: &mut Vec<u8>) -> Result<(), Failure> {
        for step in &self.0 {
            match step {
                Step::Constant(bytes) => wire.extend_from_slice(bytes),
                Step::Scalar {
                    key,
                    kind,
                    text,
                    omits_zero,
                    wraps,
                    name,
                } => {
                    let value = text.evaluate(values)?;
                    keyed(key, *omits_zero, wire, |wire| {
                        scalar::put(kind, &value, *wraps, wire)
                    })
                    .map_err(|cause| {
                        Failure::new("bad_value", format!("{name} {cause}"))
                            .with_hint("Check the variable that fills this field in the profile.")
                    })?;
                }
                Step::Delimited(content) => {
                    let start = wire.len();
                    content.encode(values, wire)?;
                    let end = wire.len();
                    encode_varint((end - start) as u64, wire);
                    let length_bytes = wire.len() - end;
                    wire[start..].rotate_right(length_bytes);
                }
            }
        }
        Ok(())
    }
}

/// Every type's default value is written as nothing but zero bytes.
fn keyed(
    key: &[u8],
    omits_zero: bool,
    wire: &mut Vec<u8>,
    put: impl FnOnce(&mut Vec<u8>) -> Result<(), String>,
) -> Result<(), String> {
    let start = wire.len();
    wire.extend_from_slice(key);
    put(wire)?;
    if omits_zero && wire[start + key.len()..].iter().all(|&byte| byte == 0) {
        wire.truncate(start);
    }
    Ok(())
}
