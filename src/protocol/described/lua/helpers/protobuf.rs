//! The profile's Protobuf types, to and from Lua's tables.

use std::collections::HashMap;

use mlua::{Error, IntoLua, Lua, LuaString, Table, Value};
use prost::Message;
use prost_reflect::{
    DescriptorPool, DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, ReflectMessage,
    Value as Proto,
};

use super::Library;
use crate::profile::suggestion;
use crate::protocol::described::codec::protobuf::lowering::omits_zero;
use crate::protocol::described::codec::protobuf::schema::is_named;
use crate::protocol::described::lua::convert::Reader;

/// A byte can be a whole empty message, so this bounds the memory of one call.
const STEPS_PER_BYTE: usize = 16;

fn find(pool: Option<&DescriptorPool>, name: &str) -> mlua::Result<MessageDescriptor> {
    let pool =
        pool.ok_or_else(|| Error::runtime("protobuf needs the key `proto` in the profile"))?;
    let by_short_name = || {
        let mut found = pool
            .all_messages()
            .filter(|it| is_named(it.full_name(), name));
        found.next().filter(|_| found.next().is_none())
    };
    pool.get_message_by_name(name)
        .or_else(by_short_name)
        .ok_or_else(|| {
            let advice = suggestion(
                name,
                &Vec::from_iter(pool.all_messages().map(|it| it.full_name().to_owned())),
            );
            Error::runtime(format!(
                "`{name}` is not one message of the schema; {advice}"
            ))
        })
}

fn single(lua: &Lua, reader: Reader<'_>, kind: &Kind, value: Value) -> mlua::Result<Proto> {
    let reader = reader.enter(&value)?;
    Ok(match kind {
        Kind::Double => Proto::F64(lua.unpack(value)?),
        Kind::Float => Proto::F32(lua.unpack(value)?),
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => Proto::I32(lua.unpack(value)?),
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => Proto::I64(lua.unpack(value)?),
        Kind::Uint32 | Kind::Fixed32 => Proto::U32(lua.unpack(value)?),
        Kind::Uint64 | Kind::Fixed64 => Proto::U64(lua.unpack::<i64>(value)?.cast_unsigned()),
        Kind::Bool => Proto::Bool(
            value
                .as_boolean()
                .ok_or_else(|| Error::runtime("needs true or false"))?,
        ),
        Kind::String => Proto::String(lua.unpack(value)?),
        Kind::Bytes => Proto::Bytes(lua.unpack::<LuaString>(value)?.as_bytes().to_vec().into()),
        Kind::Enum(choices) => {
            let named = value
                .as_string()
                .and_then(|it| choices.get_value_by_name(&it.to_string_lossy()));
            Proto::EnumNumber(named.map_or_else(|| lua.unpack(value), |it| Ok(it.number()))?)
        }
        Kind::Message(descriptor) => {
            Proto::Message(message(lua, reader, descriptor, &lua.unpack(value)?)?)
        }
    })
}

fn field_value(
    lua: &Lua,
    reader: Reader<'_>,
    field: &FieldDescriptor,
    value: Value,
) -> mlua::Result<Proto> {
    match field.kind() {
        Kind::Message(entry) if field.is_map() => {
            let mut entries = HashMap::new();
            lua.unpack::<Table>(value)?.for_each(|key, item| {
                let key =
                    single(lua, reader, &entry.map_entry_key_field().kind(), key)?.into_map_key();
                entries.extend(key.zip(Some(single(
                    lua,
                    reader,
                    &entry.map_entry_value_field().kind(),
                    item,
                )?)));
                Ok(())
            })?;
            Ok(Proto::Map(entries))
        }
        kind if field.is_list() => {
            let items: Table = lua.unpack(value)?;
            items
                .sequence_values()
                .map(|item| single(lua, reader, &kind, item?))
                .collect::<mlua::Result<_>>()
                .map(Proto::List)
        }
        kind => single(lua, reader, &kind, value),
    }
}

fn message(
    lua: &Lua,
    reader: Reader<'_>,
    descriptor: &MessageDescriptor,
    fields: &Table,
) -> mlua::Result<DynamicMessage> {
    let mut message = DynamicMessage::new(descriptor.clone());
    fields.for_each(|name: String, value| {
        let field = descriptor.get_field_by_name(&name);
        let field = field.ok_or_else(|| {
            Error::runtime(format!("{} has no field `{name}`", descriptor.name()))
        })?;
        let value = field_value(lua, reader, &field, value).map_err(|error| match error {
            Error::FromLuaConversionError { from, .. } => {
                Error::runtime(format!("{} cannot hold this {from}", field.full_name()))
            }
            other => other,
        })?;
        if omits_zero(&field) && value.is_default_for_field(&field) {
            return Ok(());
        }
        message
            .try_set_field(&field, value)
            .map_err(|_| Error::runtime(format!("{} cannot hold this", field.full_name())))
    })?;
    Ok(message)
}

/// A field that was left out has its default, unless the schema can tell that it is missing.
fn to_lua(lua: &Lua, value: &Proto) -> mlua::Result<Value> {
    let table = match value {
        Proto::Bool(flag) => return flag.into_lua(lua),
        Proto::I32(whole) | Proto::EnumNumber(whole) => return whole.into_lua(lua),
        Proto::I64(whole) => return whole.into_lua(lua),
        Proto::U32(whole) => return whole.into_lua(lua),
        Proto::U64(whole) => return whole.cast_signed().into_lua(lua),
        Proto::F32(real) => return real.into_lua(lua),
        Proto::F64(real) => return real.into_lua(lua),
        Proto::String(text) => return text.as_str().into_lua(lua),
        Proto::Bytes(bytes) => return lua.create_string(bytes).map(Value::String),
        _ => lua.create_table()?,
    };
    match value {
        Proto::List(items) => items
            .iter()
            .try_for_each(|it| table.raw_push(to_lua(lua, it)?))?,
        Proto::Map(entries) => entries.iter().try_for_each(|(key, it)| {
            table.raw_set(to_lua(lua, &key.clone().into())?, to_lua(lua, it)?)
        })?,
        Proto::Message(message) => {
            for field in message
                .descriptor()
                .fields()
                .filter(|it| omits_zero(it) || message.has_field(it))
            {
                table.raw_set(field.name(), to_lua(lua, &message.get_field(&field))?)?;
            }
        }
        _ => {}
    }
    Ok(Value::Table(table))
}

pub fn add(protobuf: &Library<'_>, pool: Option<DescriptorPool>) -> mlua::Result<()> {
    let own = pool.clone();
    protobuf.add(
        "encode",
        move |lua, limits, (name, fields): (String, Table)| {
            lua.create_string(
                message(
                    lua,
                    Reader::new(lua, limits),
                    &find(own.as_ref(), &name)?,
                    &fields,
                )?
                .encode_to_vec(),
            )
        },
    )?;
    protobuf.add(
        "decode",
        move |lua, limits, (name, bytes): (String, LuaString)| {
            limits.spend(lua, (bytes.as_bytes().len() * STEPS_PER_BYTE) as u64)?;
            let message = DynamicMessage::decode(find(pool.as_ref(), &name)?, &*bytes.as_bytes());
            to_lua(
                lua,
                &Proto::Message(
                    message
                        .map_err(|error| Error::runtime(format!("this is no {name}: {error}")))?,
                ),
            )
        },
    )
}
