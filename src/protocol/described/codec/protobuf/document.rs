//! Finds a field of a Protobuf message by its path.

use prost::Message;
use prost_reflect::{
    DynamicMessage, FieldDescriptor, Kind, MapKey, MessageDescriptor, ReflectMessage,
    Value as Proto,
};
use serde_json::Value as Json;

use super::lowering::is_text;
use crate::profile::suggestion;
use crate::protocol::described::codec::{Document, Found, Path};
use crate::protocol::described::template::Value;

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

/// The type at the end of a path.
pub fn kind_at(message: &MessageDescriptor, path: &Path) -> Result<Kind, String> {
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
                .is_none_or(|index| index != "*" && index.parse::<usize>().is_err())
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
    Ok(kind)
}

impl Document for DynamicMessage {
    fn find(&self, path: &Path) -> Option<Found> {
        visit(self, &path.0, |item, field, is_set| {
            Some(Found {
                is_set,
                ..found(item, field)?
            })
        })
    }

    fn keys(&self, path: &Path) -> Vec<String> {
        let keys = visit(self, &path.0, |item, _, _| match item {
            Proto::List(items) => Some((0..items.len()).map(|it| it.to_string()).collect()),
            Proto::Map(entries) => entries
                .keys()
                .map(|key| Some(plain(&key.clone().into())?.to_string()))
                .collect(),
            _ => None,
        });
        keys.unwrap_or_default()
    }

    fn to_json(&self) -> Json {
        self.fields()
            .map(|(field, value)| (field.name().to_owned(), to_json(value, &field)))
            .collect()
    }
}

fn found(item: &Proto, field: &FieldDescriptor) -> Option<Found> {
    let own = field
        .kind()
        .as_message()
        .filter(|_| field.is_map())
        .map(|it| it.map_entry_value_field());
    let text = item
        .as_bytes()
        .filter(|_| is_text(own.as_ref().unwrap_or(field)));
    let choice = item
        .as_enum_number()
        .and_then(|number| item_kind(field).as_enum()?.get_value(number));
    // A string that is not UTF-8 stays bytes, so that it can be sent back as it came.
    let (value, label) = match text.map(|bytes| (str::from_utf8(bytes), bytes)) {
        Some((Ok(text), _)) => (text.into(), None),
        Some((Err(_), bytes)) => (
            plain(item)?,
            Some(String::from_utf8_lossy(bytes).into_owned()),
        ),
        None => (plain(item)?, choice.map(|it| it.name().to_owned())),
    };
    Some(Found {
        label,
        ..value.into()
    })
}

fn to_json(value: &Proto, field: &FieldDescriptor) -> Json {
    let name = |key: &MapKey| plain(&key.clone().into()).map_or(String::new(), |it| it.to_string());
    match value {
        Proto::Message(message) => message.to_json(),
        Proto::List(items) => items.iter().map(|it| to_json(it, field)).collect(),
        Proto::Map(entries) => entries
            .iter()
            .map(|(key, it)| (name(key), to_json(it, field)))
            .collect(),
        // By way of its shortest text, so that 0.1 stays 0.1.
        Proto::F32(real) => real.to_string().parse::<f64>().ok().into(),
        _ => found(value, field).map_or(Json::Null, |found| match found.value {
            Value::Text(_) | Value::Bytes(_) => found.to_string().into(),
            _ => found
                .to_string()
                .parse()
                .unwrap_or(found.to_string().into()),
        }),
    }
}

/// Gives `read` what is at the end of a path, its field, and whether that is set.
fn visit<T>(
    message: &DynamicMessage,
    names: &[String],
    read: impl FnOnce(&Proto, &FieldDescriptor, bool) -> Option<T>,
) -> Option<T> {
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
        whole if rest.is_empty() => whole,
        Proto::List(items) => items.get(rest.split_off_first()?.parse::<usize>().ok()?)?,
        Proto::Map(entries) => {
            let name = rest.split_off_first()?;
            let (whole, flag) = (
                || Value::from(&**name).whole(),
                || Value::from(&**name).flag(),
            );
            entries.get(&match entries.keys().next()? {
                MapKey::Bool(_) => MapKey::Bool(flag()?),
                MapKey::I32(_) => MapKey::I32(whole()?.try_into().ok()?),
                MapKey::I64(_) => MapKey::I64(whole()?.try_into().ok()?),
                MapKey::U32(_) => MapKey::U32(whole()?.try_into().ok()?),
                MapKey::U64(_) => MapKey::U64(whole()?.try_into().ok()?),
                MapKey::String(_) => MapKey::String(name.clone()),
            })?
        }
        single => single,
    };
    match item {
        Proto::Message(inner) if !rest.is_empty() => visit(inner, rest, read),
        _ => read(item, &field, is_set),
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
