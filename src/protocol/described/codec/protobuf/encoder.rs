//! Compiles a template into steps that write Protobuf with no reflection.

use prost::encoding::{WireType, encode_key, encode_varint};
use prost_reflect::{Cardinality, FieldDescriptor, Kind, MessageDescriptor};

use super::document::find_field;
use super::{lowering, scalar};
use crate::profile::{self, Node, Problem};
use crate::protocol::described::codec::{Encoder, Scope};
use crate::protocol::described::template::{Text, Variable};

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

pub fn compile(
    message: &MessageDescriptor,
    fields: &Node,
    scope: &Scope<'_>,
) -> Result<Encoder, Problem> {
    let entries = fields.table(format!(
        "needs a table with the fields of {}",
        message.name()
    ))?;
    let mut given: Vec<(FieldDescriptor, &Node)> = Vec::new();
    for (name, node) in entries {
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
    let mut encoder = Encoder::default();
    for (field, node) in given {
        add_field(&mut encoder, &field, node, scope)?;
    }
    Ok(encoder)
}

fn add_field(
    encoder: &mut Encoder,
    field: &FieldDescriptor,
    node: &Node,
    scope: &Scope<'_>,
) -> Result<(), Problem> {
    match field.kind() {
        Kind::Message(entry) if field.is_map() => {
            for (name, value) in node.table("is a map, and needs a table")? {
                let key = value.with_text(name);
                let mut pair = Encoder::default();
                add_value(
                    &mut pair,
                    &entry.map_entry_key_field(),
                    &key,
                    Place::Listed,
                    scope,
                )?;
                add_value(
                    &mut pair,
                    &entry.map_entry_value_field(),
                    value,
                    Place::Listed,
                    scope,
                )?;
                add_delimited(encoder, field, pair);
            }
        }
        _ if field.is_packed() => {
            let mut packed = Encoder::default();
            for item in node.items() {
                add_value(&mut packed, field, item, Place::Packed, scope)?;
            }
            if !node.items().is_empty() {
                add_delimited(encoder, field, packed);
            }
        }
        _ if field.is_list() => {
            for item in node.items() {
                add_value(encoder, field, item, Place::Listed, scope)?;
            }
        }
        _ => add_value(encoder, field, node, Place::Alone, scope)?,
    }
    Ok(())
}

fn add_value(
    encoder: &mut Encoder,
    field: &FieldDescriptor,
    node: &Node,
    place: Place,
    scope: &Scope<'_>,
) -> Result<(), Problem> {
    let kind = field.kind();
    if let Some((content, _)) = scope.embedded(node)? {
        if scalar::wire_type(&kind) != WireType::LengthDelimited {
            return Err(node.problem(format!("{} is no field of bytes", field.full_name())));
        }
        add_delimited(encoder, field, content);
        return Ok(());
    }
    if let (Kind::Message(message), profile::Value::Table(_)) = (&kind, &node.value) {
        add_delimited(encoder, field, compile(message, node, scope)?);
        return Ok(());
    }
    let text = Text::read(node, scope.variables)?;
    let key = match place {
        Place::Packed => Vec::new(),
        _ => key(field, scalar::wire_type(&kind)),
    };
    // A game's own library leaves out a default value, which is always nothing but zero bytes.
    let omits_zero = place == Place::Alone && lowering::omits_zero(field);
    let wraps = text.uses(Variable::NowMs);
    encoder.add_value((node, field.full_name()), text, move |value, wire| {
        let start = wire.len();
        wire.extend_from_slice(&key);
        scalar::put(&kind, value, wraps, wire)?;
        if omits_zero && wire[start + key.len()..].iter().all(|&byte| byte == 0) {
            wire.truncate(start);
        }
        Ok(())
    })
}

fn add_delimited(encoder: &mut Encoder, field: &FieldDescriptor, content: Encoder) {
    if field.is_group() {
        encoder.add_constant(&key(field, WireType::StartGroup));
        encoder.append(content);
        return encoder.add_constant(&key(field, WireType::EndGroup));
    }
    encoder.add_constant(&key(field, WireType::LengthDelimited));
    encoder.add_prefixed(content, |length, wire| encode_varint(length as u64, wire));
}
