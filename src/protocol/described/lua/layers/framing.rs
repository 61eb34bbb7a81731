//! `frame` and `unframe`: a game's own header, delimiter or batch.

use std::cell::Cell;

use mlua::{Error, Function, LuaString, Value};

use super::Name;
use crate::model::Failure;
use crate::protocol::described::framing::{
    Below, Framing, FramingConfig, Key, Kind, Message, Properties,
};
use crate::protocol::described::lua::bot::{Bot, wrong_result};
use crate::protocol::described::lua::convert::{from_key, to_key, to_value};
use crate::protocol::described::scratch::Scratch;
use crate::protocol::described::template;
use crate::protocol::described::transport::MOST_MESSAGE_BYTES;

pub struct Config {
    pub names: [Name; 2],
    pub most_rpc: u32,
}

impl FramingConfig for Config {
    fn key(&self, written: &str) -> Result<Key<'static>, String> {
        let number = template::Value::from(written)
            .whole()
            .and_then(|it| it.try_into().ok());
        Ok(number.map_or_else(|| Key::Name(written.to_owned().into()), Key::Number))
    }

    fn properties(&self) -> Properties {
        Properties {
            most_rpc: self.most_rpc,
            has_lengths: true,
            ..Properties::PLAIN
        }
    }

    fn connect(&self) -> Box<dyn Framing> {
        Box::new(LuaFraming {
            names: self.names,
            rest: Cell::new(None),
            found: Cell::new(None),
        })
    }
}

struct Found {
    key: Key<'static>,
    payload: LuaString,
    rpc: u32,
}

struct LuaFraming {
    names: [Name; 2],
    /// Bytes that hold further frames, and how many are used. So a batch is copied to Lua only once.
    rest: Cell<Option<(LuaString, usize)>>,
    /// What `measure` found, for `read`.
    found: Cell<Option<Box<Found>>>,
}

impl LuaFraming {
    fn unframe(
        &self,
        bot: &Bot,
        function: &Function,
        unread: &[u8],
    ) -> mlua::Result<Option<usize>> {
        let name = self.names[1];
        let (bytes, used) = match self.rest.take() {
            Some((bytes, used)) if bytes.as_bytes().len() - used == unread.len() => (bytes, used),
            _ => (bot.lua().create_string(unread)?, 0),
        };
        let (next, key, payload, rpc): (Value, Value, Value, Value) =
            function.call((&bot.table, &bytes, used + 1))?;
        if next.is_nil() {
            return Ok(None);
        }
        let whole = |value: &Value| to_value(value)?.exact_whole();
        let size = whole(&next).and_then(|next| usize::try_from(next).ok()?.checked_sub(used + 1));
        let size = size.filter(|size| (1..=unread.len()).contains(size)).ok_or_else(|| {
            Error::runtime(format!("{name} must return the place after the frame, from at + 1 to #bytes + 1, or nil until it is whole"))
        })?;
        self.rest
            .set((size < unread.len()).then_some((bytes, used + size)));
        let payload = match payload {
            Value::String(payload) => payload,
            Value::Nil if key.is_nil() => return Ok(Some(size)),
            other => return Err(wrong_result(name, "a string as the payload", &other)),
        };
        let known = if key.is_nil() {
            Some(Key::Name("".into()))
        } else {
            to_key(&key)
        };
        let key = known
            .ok_or_else(|| wrong_result(name, "a whole number or a string as the type", &key))?;
        let rpc = whole(&rpc).and_then(|it| it.try_into().ok()).unwrap_or(0);
        self.found.set(Some(Found { key, payload, rpc }.into()));
        Ok(Some(size))
    }
}

impl Framing for LuaFraming {
    fn write(
        &mut self,
        message: &Message<'_>,
        frame: &mut Vec<u8>,
        below: &mut Below<'_, '_>,
    ) -> Result<(), Failure> {
        let (bot, mut sealed) = (Bot::current(), Scratch::take());
        let payload = match below.cipher {
            Some(cipher) => cipher
                .seal(&[], message.payload, &mut sealed)
                .map(|()| &sealed[..])?,
            None => message.payload,
        };
        bot.append(self.names[0], frame, |lua| {
            Ok((
                &bot.table,
                from_key(lua, &message.key)?,
                lua.create_string(payload)?,
                message.rpc,
            ))
        })
    }

    fn measure(&self, bytes: &[u8]) -> Result<Option<usize>, Failure> {
        let (bot, name) = (Bot::current(), self.names[1]);
        match bot.run(name, |function| self.unframe(&bot, function, bytes))? {
            None if bytes.len() > MOST_MESSAGE_BYTES => Err(Failure::new(
                "message_too_long",
                format!("{name} found no frame in over 1 MiB"),
            )),
            size => Ok(size),
        }
    }

    fn read<'a>(
        &mut self,
        _: &'a [u8],
        buffer: &'a mut Vec<u8>,
        below: &mut Below<'_, '_>,
    ) -> Result<Option<Message<'a>>, Failure> {
        let Some(Found { key, payload, rpc }) = self.found.take().map(|it| *it) else {
            return Ok(None);
        };
        match below.cipher {
            Some(cipher) => cipher.open(&[], &payload.as_bytes(), buffer)?,
            None => buffer.extend_from_slice(&payload.as_bytes()),
        }
        Ok(Some(Message {
            key,
            kind: Kind::Unknown,
            rpc,
            payload: buffer,
        }))
    }
}
