//! `encode` and `decode`: a game's own serializer.

use std::sync::Arc;

use mlua::{Lua, Value};

use super::Name;
use crate::model::Failure;
use crate::profile::{self, Node, Problem};
use crate::protocol::described::codec::{Codec, Document, Encoder, Key, Scope};
use crate::protocol::described::lua::bot::Bot;
use crate::protocol::described::lua::convert::{Reader, from_key, from_value};
use crate::protocol::described::template::{self, Text, Values};

/// Without a key, it stands for every type that is not listed.
pub fn of(names: [Name; 2], key: Option<Key<'static>>) -> Arc<dyn Codec> {
    Arc::new(LuaCodec {
        names,
        key: key.unwrap_or(Key::Name("".into())),
    })
}

#[derive(Clone)]
struct LuaCodec {
    names: [Name; 2],
    key: Key<'static>,
}

/// A message's fields without their values, which are kept in a list in the same order.
enum Shape {
    Value,
    List(Vec<Shape>),
    Table(Vec<(String, Shape)>),
}

impl Shape {
    fn read(node: &Node, scope: &Scope<'_>, texts: &mut Vec<Text>) -> Result<Self, Problem> {
        Ok(match &node.value {
            profile::Value::Scalar { .. } => {
                texts.push(Text::read_typed(node, scope.variables)?);
                Self::Value
            }
            profile::Value::List(items) => Self::List(
                items
                    .iter()
                    .map(|it| Self::read(it, scope, texts))
                    .collect::<Result<_, _>>()?,
            ),
            profile::Value::Table(entries) => {
                let entries = entries
                    .iter()
                    .map(|(name, it)| Ok((name.clone(), Self::read(it, scope, texts)?)));
                Self::Table(entries.collect::<Result<_, Problem>>()?)
            }
        })
    }

    fn fill(
        &self,
        lua: &Lua,
        values: &mut impl Iterator<Item = template::Value>,
    ) -> mlua::Result<Value> {
        let table = match self {
            Self::Value => return from_value(lua, &values.next().expect("there is one for each")),
            _ => lua.create_table()?,
        };
        match self {
            Self::List(items) => items
                .iter()
                .try_for_each(|it| table.raw_push(it.fill(lua, values)?))?,
            Self::Table(entries) => entries
                .iter()
                .try_for_each(|(name, it)| table.raw_set(&**name, it.fill(lua, values)?))?,
            Self::Value => {}
        }
        Ok(Value::Table(table))
    }
}

impl Codec for LuaCodec {
    fn compile(&self, fields: &Node, scope: &Scope<'_>) -> Result<Encoder, Problem> {
        let (own, mut texts, mut encoder) = (self.clone(), Vec::new(), Encoder::default());
        let shape = Shape::read(fields, scope, &mut texts)?;
        encoder.add_custom(move |values: &Values, wire| {
            // A template may call Lua too, so all are filled in before this call begins.
            let filled = texts.iter().map(|it| Ok(it.evaluate(values)?.into_owned()));
            let (filled, bot) = (filled.collect::<Result<Vec<_>, Failure>>()?, Bot::current());
            bot.append(own.names[0], wire, |lua| {
                Ok((
                    &bot.table,
                    from_key(lua, &own.key)?,
                    shape.fill(lua, &mut filled.into_iter())?,
                ))
            })
        });
        Ok(encoder)
    }

    fn for_type(&self, key: &Key<'_>) -> Option<Arc<dyn Codec>> {
        Some(of(self.names, Some(key.to_owned())))
    }

    fn decode(&self, payload: &[u8]) -> Result<Box<dyn Document>, String> {
        let bot = Bot::current();
        let (lua, limits) = (bot.lua(), &bot.interpreter.sandbox.limits);
        let json = bot.run(self.names[1], |function| {
            Reader::new(lua, limits).json(&function.call((
                &bot.table,
                from_key(lua, &self.key)?,
                lua.create_string(payload)?,
            ))?)
        });
        Ok(Box::new(json.map_err(|failure| failure.message)?))
    }
}
