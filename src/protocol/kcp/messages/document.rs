//! Finds a field by its dotted path, alike in a web server's JSON and in a Protobuf message.

use std::fmt;

use prost::Message;
use prost_reflect::{
    DynamicMessage, FieldDescriptor, Kind, MapKey, MessageDescriptor, ReflectMessage,
    Value as Proto,
};
use serde_json::Value as Json;

use super::{Value, scalar};
use crate::model::Failure;
use crate::profile::suggestion;

/// Such as `servers.0.host`: a number picks from a list.
#[derive(Clone, Debug)]
pub struct Path(Vec<String>);

impl Path {
    pub fn new(text: &str) -> Self {
        let names = text.trim().trim_start_matches("$.").split(['.', '[', ']']);
        Self(
            names
                .map(str::trim)
                .filter(|name| !name.is_empty())
                .map(str::to_owned)
                .collect(),
        )
    }
}

impl fmt::Display for Path {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.join("."))
    }
}

pub fn find_field(message: &MessageDescriptor, name: &str) -> Result<FieldDescriptor, String> {
    field_named(message, name).ok_or_else(|| {
        let names: Vec<String> = message
            .fields()
            .map(|field| field.name().to_owned())
            .collect();
        format!(
            "{} has no field `{name}`; {}",
            message.name(),
            suggestion(name, &names)
        )
    })
}

fn field_named(message: &MessageDescriptor, name: &str) -> Option<FieldDescriptor> {
    (message.get_field_by_name(name)).or_else(|| message.get_field_by_json_name(name))
}

/// The type of the items of a list or the values of a map, and otherwise the field's own.
fn item_kind(field: &FieldDescriptor) -> Kind {
    match field.kind() {
        Kind::Message(entry) if field.is_map() => entry.map_entry_value_field().kind(),
        kind => kind,
    }
}

/// What is known of a document before the run.
#[derive(Clone, Copy)]
pub enum Shape<'a> {
    Json,
    Proto(&'a MessageDescriptor),
}

impl Shape<'_> {
    /// Refuses a path that leads nowhere, and returns the type at its end where that is known.
    pub fn check(self, path: &Path) -> Result<Option<Kind>, String> {
        let Self::Proto(message) = self else {
            return Ok(None);
        };
        let mut kind = Kind::Message(message.clone());
        let mut names = path.0.iter();
        while let Some(name) = names.next() {
            let Kind::Message(message) = &kind else {
                return Err(format!("`{path}` goes on past a field that is no message"));
            };
            let field = find_field(message, name)?;
            if field.is_list()
                && names
                    .next()
                    .is_none_or(|index| index.parse::<usize>().is_err())
            {
                return Err(format!(
                    "`{name}` is a list; pick from it by number, as in {name}.0"
                ));
            }
            if field.is_map() && names.next().is_none() {
                return Err(format!(
                    "`{name}` is a map; pick from it by key, as in {name}.KEY"
                ));
            }
            kind = item_kind(&field);
        }
        Ok(Some(kind))
    }
}

pub struct Found {
    pub value: Value,
    /// False for a Protobuf field that was left out, and so has its default.
    pub is_set: bool,
    pub kind: Option<Kind>,
}

impl fmt::Display for Found {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Kind::Enum(choices)) = &self.kind
            && let Ok(number) = scalar::enum_number(choices, &self.value)
            && let Some(choice) = choices.get_value(number)
        {
            return formatter.write_str(choice.name());
        }
        self.value.fmt(formatter)
    }
}

pub trait Document {
    fn find(&self, path: &Path) -> Option<Found>;
}

pub fn json_at<'a>(json: &'a Json, path: &Path) -> Option<&'a Json> {
    path.0.iter().try_fold(json, |json, name| match json {
        Json::Array(items) => items.get(name.parse::<usize>().ok()?),
        _ => json.get(name),
    })
}

impl Document for Json {
    fn find(&self, path: &Path) -> Option<Found> {
        let value = match json_at(self, path)? {
            Json::Null => return None,
            Json::Bool(flag) => Value::Flag(*flag),
            Json::Number(number) => {
                (number.as_i128().map(Value::Whole)).or(number.as_f64().map(Value::Real))?
            }
            Json::String(text) => text.as_str().into(),
            nested => nested.to_string().as_str().into(),
        };
        Some(Found {
            value,
            is_set: true,
            kind: None,
        })
    }
}

impl Document for DynamicMessage {
    fn find(&self, path: &Path) -> Option<Found> {
        find_in(self, &path.0)
    }
}

fn find_in(message: &DynamicMessage, names: &[String]) -> Option<Found> {
    let (name, mut rest) = names.split_first()?;
    let field = field_named(&message.descriptor(), name)?;
    let is_set = message.has_field(&field);
    // Another member of a `oneof` means another outcome, not this one with its defaults.
    if !is_set
        && field
            .containing_oneof()
            .is_some_and(|oneof| oneof.fields().len() > 1)
    {
        return None;
    }
    let held = message.get_field(&field);
    let item = match &*held {
        Proto::List(items) => items.get(rest.split_off_first()?.parse::<usize>().ok()?)?,
        Proto::Map(entries) => {
            let wanted = Value::from(rest.split_off_first()?.as_str());
            let is_wanted =
                |key: &MapKey| plain(&key.clone().into()).is_some_and(|key| key.equals(&wanted));
            entries.iter().find(|(key, _)| is_wanted(key))?.1
        }
        single => single,
    };
    match item {
        Proto::Message(inner) if !rest.is_empty() => find_in(inner, rest),
        _ => Some(Found {
            value: plain(item)?,
            is_set,
            kind: Some(item_kind(&field)),
        }),
    }
}

fn plain(value: &Proto) -> Option<Value> {
    Some(match value {
        Proto::Bool(flag) => Value::Flag(*flag),
        Proto::I32(whole) | Proto::EnumNumber(whole) => Value::Whole((*whole).into()),
        Proto::I64(whole) => Value::Whole((*whole).into()),
        Proto::U32(whole) => Value::Whole((*whole).into()),
        Proto::U64(whole) => Value::Whole((*whole).into()),
        Proto::F32(real) => Value::Real((*real).into()),
        Proto::F64(real) => Value::Real(*real),
        Proto::String(text) => text.as_str().into(),
        Proto::Bytes(bytes) => Value::Bytes(bytes[..].into()),
        Proto::Message(message) => Value::Bytes(message.encode_to_vec().into()),
        Proto::List(_) | Proto::Map(_) => return None,
    })
}

pub fn decode(message: &MessageDescriptor, payload: &[u8]) -> Result<DynamicMessage, Failure> {
    DynamicMessage::decode(message.clone(), payload).map_err(|error| {
        Failure::new(
            "bad_payload",
            format!("a payload is no {}: {error}", message.name()),
        )
        .with_hint("Check kcp.commands, and that the .proto files are those of this build.")
    })
}
