//! Values from the engine to Lua, and back.

use mlua::{Error, IntoLua, Lua, Table};
use serde_json::Value as Json;

use super::sandbox::Limits;
use crate::protocol::described::codec::{Key, bytes_as_json};
use crate::protocol::described::template::Value;

const MOST_DEPTH: usize = 100;
/// What a copy of one value counts as, beside its bytes, so that the steps of a call bound its memory.
const STEPS_PER_VALUE: usize = 32;

pub fn from_value(lua: &Lua, value: &Value) -> mlua::Result<mlua::Value> {
    match value {
        // Lua has no unsigned numbers; `string.pack` takes the upper half as negative ones.
        Value::Whole(whole) => (*whole as i64).into_lua(lua),
        Value::Real(real) => real.into_lua(lua),
        Value::Flag(flag) => flag.into_lua(lua),
        Value::Text(text) => (&**text).into_lua(lua),
        Value::Bytes(bytes) => lua.create_string(bytes).map(mlua::Value::String),
    }
}

pub fn to_value(value: &mlua::Value) -> Option<Value> {
    Some(match value {
        mlua::Value::Integer(whole) => Value::Whole((*whole).into()),
        mlua::Value::Number(real) => Value::Real(*real),
        mlua::Value::Boolean(flag) => Value::Flag(*flag),
        mlua::Value::String(text) => text.to_str().map_or_else(
            |_| Value::Bytes(text.as_bytes()[..].into()),
            |it| (*it).into(),
        ),
        _ => return None,
    })
}

pub fn from_key(lua: &Lua, key: &Key<'_>) -> mlua::Result<mlua::Value> {
    match key {
        Key::Number(number) => number.into_lua(lua),
        Key::Name(name) => (&**name).into_lua(lua),
    }
}

pub fn to_key(value: &mlua::Value) -> Option<Key<'static>> {
    match value {
        mlua::Value::String(name) => Some(Key::of_text(name.to_string_lossy().into())),
        other => to_value(other)?.exact_whole().map(Key::Number),
    }
}

pub fn from_json(lua: &Lua, json: &Json) -> mlua::Result<mlua::Value> {
    let table = match json {
        Json::Array(items) => {
            let table = lua.create_table_with_capacity(items.len(), 0)?;
            (1..)
                .zip(items)
                .try_for_each(|(place, it)| table.raw_set(place, from_json(lua, it)?))?;
            table
        }
        Json::Object(entries) => {
            let table = lua.create_table_with_capacity(0, entries.len())?;
            entries
                .iter()
                .try_for_each(|(name, it)| table.raw_set(&**name, from_json(lua, it)?))?;
            table
        }
        single => return Value::of_json(single).map_or(Ok(mlua::Nil), |it| from_value(lua, &it)),
    };
    Ok(mlua::Value::Table(table))
}

/// Reads Lua's tables, which may hold themselves, or one table a million times.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    lua: &'a Lua,
    limits: &'a Limits,
    depth: usize,
}

impl<'a> Reader<'a> {
    pub fn new(lua: &'a Lua, limits: &'a Limits) -> Self {
        Self {
            lua,
            limits,
            depth: 0,
        }
    }

    /// Counts a value, and returns the reader of what is inside it.
    pub fn enter(self, value: &mlua::Value) -> mlua::Result<Self> {
        let bytes = value.as_string().map_or(0, |it| it.as_bytes().len());
        self.limits
            .spend(self.lua, (STEPS_PER_VALUE + bytes) as u64)?;
        if self.depth == MOST_DEPTH {
            return Err(Error::runtime(
                "a table is nested over 100 deep, or holds itself",
            ));
        }
        Ok(Self {
            depth: self.depth + 1,
            ..self
        })
    }

    /// A table with the keys 1 to n is a list. Other keys are sorted, since Lua's order differs from run to run.
    pub fn json(self, value: &mlua::Value) -> mlua::Result<Json> {
        let inner = self.enter(value)?;
        Ok(match (value, to_value(value)) {
            (mlua::Value::Nil, _) => Json::Null,
            (mlua::Value::Table(table), _) => inner.table(table)?,
            (_, Some(Value::Whole(whole))) => (whole as i64).into(),
            (_, Some(Value::Real(real))) => real.into(),
            (_, Some(Value::Flag(flag))) => flag.into(),
            (_, Some(Value::Text(text))) => String::from(text).into(),
            (_, Some(Value::Bytes(bytes))) => bytes_as_json(&bytes),
            (other, None) => {
                return Err(Error::runtime(format!(
                    "a {} cannot be a field",
                    other.type_name()
                )));
            }
        })
    }

    fn table(self, table: &Table) -> mlua::Result<Json> {
        let mut entries = serde_json::Map::new();
        table.for_each(|name: mlua::Value, item: mlua::Value| {
            self.enter(&name)?;
            let name = to_value(&name)
                .ok_or_else(|| Error::runtime("a key must be a string or a number"))?;
            entries.insert(name.to_string(), self.json(&item)?);
            Ok(())
        })?;
        let places = (1..=entries.len()).map(|it| it.to_string());
        if !entries.is_empty() && places.clone().all(|it| entries.contains_key(&it)) {
            return Ok(places.filter_map(|it| entries.swap_remove(&it)).collect());
        }
        entries.sort_keys();
        Ok(entries.into())
    }
}
