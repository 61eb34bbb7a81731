//! A worker's interpreter for one file, and one bot's table in it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use mlua::{Function, IntoLuaMulti, Lua, LuaString, Table, Value};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::sandbox::Sandbox;
use crate::model::secrets::sounds_secret;
use crate::model::{Failure, Identity, Moment, Secrets, derive_seed};

/// A game that changes keys keeps only its newest hidden; they are the ones in use.
const MOST_KEYS: usize = 4;
const KEY_BYTES: std::ops::RangeInclusive<usize> = 4..=256;

thread_local! {
    /// The bot whose input is being handled. Codecs and templates, which all bots share, find it here.
    static CURRENT: RefCell<Option<Rc<Bot>>> = const { RefCell::new(None) };
}

pub struct Interpreter {
    pub sandbox: Sandbox,
    /// The global functions that the file defines.
    pub functions: BTreeMap<String, Function>,
}

pub struct Bot {
    pub interpreter: Rc<Interpreter>,
    pub table: Table,
    pub random: RefCell<Xoshiro256PlusPlus>,
    pub epoch: Duration,
    pub now: Cell<Moment>,
    /// The lines of `print`, while someone reads the trace.
    pub printed: RefCell<Option<Vec<String>>>,
    /// The first failure in Lua. It ends the bot even where the caller would go on.
    pub failure: Cell<Option<Box<Failure>>>,
    keys: RefCell<Vec<Box<[u8]>>>,
}

impl Drop for Bot {
    fn drop(&mut self) {
        // The file may have kept the table, as in a list of its bots.
        let _ = self.table.clear();
        self.interpreter.sandbox.count_bots(-1);
    }
}

impl Bot {
    pub fn new(interpreter: Rc<Interpreter>, identity: &Identity) -> Result<Rc<Self>, Failure> {
        let sandbox = &interpreter.sandbox;
        sandbox.count_bots(1);
        let table = sandbox.run(None, || sandbox.lua.create_table());
        Ok(Rc::new(Self {
            table: table.inspect_err(|_| sandbox.count_bots(-1))?,
            interpreter,
            // Apart from the templates' numbers, which start from the seed itself.
            random: Xoshiro256PlusPlus::seed_from_u64(derive_seed(identity.seed, u64::MAX)).into(),
            epoch: identity.epoch,
            now: Moment::START.into(),
            printed: RefCell::default(),
            failure: Cell::default(),
            keys: RefCell::default(),
        }))
    }

    /// Makes this the current bot during `work`.
    pub fn enter<T>(self: &Rc<Self>, work: impl FnOnce() -> T) -> T {
        let outer = CURRENT.replace(Some(Rc::clone(self)));
        let result = work();
        CURRENT.set(outer);
        result
    }

    /// `None` while the file is being loaded.
    pub fn try_current() -> Option<Rc<Self>> {
        CURRENT.with_borrow(Option::clone)
    }

    pub fn current() -> Rc<Self> {
        Self::try_current()
            .expect("a session with a Lua file handles each input as the current bot")
    }

    pub fn lua(&self) -> &Lua {
        &self.interpreter.sandbox.lua
    }

    /// Does `work` within the limits of one call, on behalf of the file's function of this name.
    pub fn run<T>(
        &self,
        name: &str,
        work: impl FnOnce(&Function) -> mlua::Result<T>,
    ) -> Result<T, Failure> {
        let function = &self.interpreter.functions[name];
        self.note(
            self.interpreter
                .sandbox
                .run(Some(function), || work(function)),
        )
    }

    pub fn note<T>(&self, outcome: Result<T, Failure>) -> Result<T, Failure> {
        outcome.inspect_err(|failure| {
            self.failure
                .set(self.failure.take().or_else(|| Some(failure.clone().into())))
        })
    }

    /// Calls a function that takes the bot and bytes, and returns bytes or nothing.
    pub fn transform(&self, name: &str, bytes: &[u8]) -> Result<Option<LuaString>, Failure> {
        self.run(name, |function| {
            match function.call((&self.table, self.lua().create_string(bytes)?))? {
                Value::Nil => Ok(None),
                value => string(name, value).map(Some),
            }
        })
    }

    /// Appends the string that a function returns. `arguments` start with the bot's table.
    pub fn append<A: IntoLuaMulti>(
        &self,
        name: &str,
        bytes: &mut Vec<u8>,
        arguments: impl FnOnce(&Lua) -> mlua::Result<A>,
    ) -> Result<(), Failure> {
        let result = self.run(name, |function| {
            string(name, function.call(arguments(self.lua())?)?)
        })?;
        bytes.extend_from_slice(&result.as_bytes());
        Ok(())
    }

    /// Appends what a function that takes the bot and bytes makes of them.
    pub fn convert(&self, name: &str, bytes: &[u8], result: &mut Vec<u8>) -> Result<(), Failure> {
        self.append(name, result, |lua| {
            Ok((&self.table, lua.create_string(bytes)?))
        })
    }

    /// Keeps a key that a helper was given out of this bot's messages.
    pub fn note_key(&self, key: &[u8]) {
        let mut keys = self.keys.borrow_mut();
        if KEY_BYTES.contains(&key.len()) && !keys.iter().any(|known| **known == *key) {
            keys.truncate(MOST_KEYS - 1);
            keys.insert(0, key.into());
        }
    }

    pub fn add_secrets(&self, secrets: &mut Secrets) {
        self.keys.borrow().iter().for_each(|key| secrets.add(key));
        for (name, value) in self.table.pairs::<Value, Value>().flatten() {
            if let (Value::String(name), Value::String(value)) = (name, value)
                && sounds_secret(&name.to_string_lossy())
                && value.as_bytes().len() >= *KEY_BYTES.start()
            {
                secrets.add(value.as_bytes());
            }
        }
    }
}

pub fn wrong_result(name: &str, wanted: &str, value: &Value) -> mlua::Error {
    mlua::Error::runtime(format!(
        "{name} must return {wanted}, not {}",
        value.type_name()
    ))
}

pub fn string(name: &str, value: Value) -> mlua::Result<LuaString> {
    match value {
        Value::String(bytes) => Ok(bytes),
        other => Err(wrong_result(name, "a string", &other)),
    }
}
