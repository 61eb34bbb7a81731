//! The native functions that a file gets. `examples/lua/tickswarm.d.lua` declares each for editors.

mod ciphers;
mod digests;
mod formats;
mod protobuf;
pub mod slow;

use std::cell::RefCell;
use std::rc::Rc;

use mlua::{Error, FromLuaMulti, IntoLuaMulti, Lua, Table, Value, Variadic};
use prost_reflect::DescriptorPool;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::bot::Bot;
use super::sandbox::Limits;
use crate::model::{Failure, secrets};
use crate::profile::suggestion;

/// Of one input.
const MOST_PRINTED_LINES: usize = 100;
const MOST_LINE_BYTES: usize = 16 << 10;

/// A table of helpers that is being filled.
struct Library<'a> {
    lua: &'a Lua,
    limits: &'a Rc<Limits>,
    table: Table,
}

impl Library<'_> {
    /// The global table of this name.
    fn at(&self, name: &str) -> mlua::Result<Self> {
        let table = self
            .lua
            .globals()
            .get::<Option<Table>>(name)?
            .map_or_else(|| self.lua.create_table(), Ok)?;
        self.lua.globals().set(name, &table)?;
        Ok(Self { table, ..*self })
    }

    fn add<A: FromLuaMulti, R: IntoLuaMulti>(
        &self,
        name: &str,
        helper: impl Fn(&Lua, &Rc<Limits>, A) -> mlua::Result<R> + 'static,
    ) -> mlua::Result<()> {
        let limits = Rc::clone(self.limits);
        self.table.set(
            name,
            self.lua
                .create_function(move |lua, arguments| helper(lua, &limits, arguments))?,
        )
    }
}

fn unknown(what: &str, name: &str, known: &[&str]) -> Error {
    // A key in the name's place must not be repeated.
    let advice = suggestion(&name[..name.floor_char_boundary(32)], known);
    Error::runtime(format!("there is no such {what}; {advice}"))
}

fn note_key(key: &[u8]) {
    match (Bot::try_current(), str::from_utf8(key)) {
        (Some(bot), _) => bot.note_key(key),
        (None, Ok(text)) if (8..=256).contains(&text.len()) => secrets::register(text),
        (None, _) => {}
    }
}

fn print(values: &[Value]) -> mlua::Result<()> {
    let Some(bot) = Bot::try_current().filter(|bot| bot.printed.borrow().is_some()) else {
        return Ok(());
    };
    let mut line = "lua:".to_owned();
    for value in values {
        let text = match value.as_string().map(|it| it.as_bytes()) {
            Some(bytes)
                if !str::from_utf8(&bytes).is_ok_and(|it| !it.contains(char::is_control)) =>
            {
                hex::encode(bytes)
            }
            _ => value.to_string()?,
        };
        line.extend([" ", &text]);
        line.truncate(line.floor_char_boundary(MOST_LINE_BYTES));
    }
    if let Some(lines) = bot
        .printed
        .borrow_mut()
        .as_mut()
        .filter(|it| it.len() < MOST_PRINTED_LINES)
    {
        lines.push(line);
    }
    Ok(())
}

/// `math.random`.
fn draw(
    random: &mut Xoshiro256PlusPlus,
    bounds: (Option<i64>, Option<i64>),
) -> mlua::Result<Value> {
    let range = match bounds {
        (None, _) => return Ok(Value::Number(random.random())),
        (Some(0), None) => i64::MIN..=i64::MAX,
        (Some(high), None) => 1..=high,
        (Some(low), Some(high)) => low..=high,
    };
    if range.is_empty() {
        return Err(Error::runtime("the interval of math.random is empty"));
    }
    Ok(Value::Integer(random.random_range(range)))
}

pub fn add(lua: &Lua, limits: &Rc<Limits>, pool: Option<DescriptorPool>) -> mlua::Result<()> {
    let globals = Library {
        lua,
        limits,
        table: lua.globals(),
    };
    globals.add("print", |_, _, values: Variadic<Value>| print(&values))?;
    globals.add("fail", |lua, limits, cause: String| {
        Err::<(), _>(limits.stop(lua, Failure::new("refused", cause)))
    })?;
    globals.add("now_ms", |_, _, ()| {
        let bot = Bot::try_current()
            .ok_or_else(|| Error::runtime("now_ms is only for functions that get a bot"))?;
        Ok((bot.epoch + bot.now.get().since_start()).as_millis() as i64)
    })?;
    // Outside any bot, every worker draws the same numbers, and so builds the same tables.
    let shared = RefCell::new(Xoshiro256PlusPlus::seed_from_u64(0));
    globals
        .at("math")?
        .add("random", move |_, _, bounds| match Bot::try_current() {
            Some(bot) => draw(&mut bot.random.borrow_mut(), bounds),
            None => draw(&mut shared.borrow_mut(), bounds),
        })?;
    globals.at("math")?.table.set("randomseed", Value::Nil)?;
    ciphers::add(&globals.at("crypto")?)?;
    digests::add(&globals.at("crypto")?)?;
    formats::add(&globals)?;
    protobuf::add(&globals.at("protobuf")?, pool)
}
