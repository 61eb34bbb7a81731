//! A user's Lua file, whose functions stand in for layers that a profile cannot describe.
//!
//! Each worker has one interpreter for the file, and each bot a table in it. `Factory` wraps a
//! session so that its bot is the current one during each input; everything else here relies on that.

mod bot;
mod convert;
mod file;
mod helpers;
mod layers;
mod routine;
mod sandbox;
mod session;
#[cfg(test)]
mod tests;

use bot::{Bot, wrong_result};
pub use file::{File, Settings};
pub use layers::Hooks;
use mlua::Variadic;
pub use session::Factory;

use super::codec::Document;
use super::template::{Functions, Value};
use crate::model::{Failure, Pose, Secrets};

impl Functions for File {
    fn names(&self) -> &[String] {
        &self.functions
    }

    fn call(&self, name: &str, arguments: &[Value]) -> Result<Value, Failure> {
        let bot = Bot::current();
        bot.run(name, |function| {
            let arguments = arguments
                .iter()
                .map(|it| convert::from_value(bot.lua(), it));
            let result = function.call((
                &bot.table,
                arguments.collect::<mlua::Result<Variadic<_>>>()?,
            ))?;
            convert::to_value(&result)
                .ok_or_else(|| wrong_result(name, "a number, a string or a boolean", &result))
        })
    }

    fn stored(&self, name: &str, value: &Value) {
        let bot = Bot::current();
        let store = || {
            bot.table
                .raw_set(name, convert::from_value(bot.lua(), value)?)
        };
        // A failure ends the bot once this input is handled.
        let _ = bot.note(bot.interpreter.sandbox.run(None, store));
    }
}

/// Calls a rule's function. Returns the names of the messages to send, which `check` has passed.
pub fn decide(
    name: &str,
    document: &dyn Document,
    pose: &Pose,
    check: impl Fn(&str) -> Result<(), String>,
) -> Result<Vec<String>, Failure> {
    let (bot, at) = (Bot::current(), pose.position);
    bot.run(name, |function| {
        for (axis, value) in [("x", at.x), ("y", at.y), ("z", at.z)] {
            bot.table.raw_set(axis, value)?;
        }
        let results: Variadic<mlua::Value> = function.call((
            &bot.table,
            convert::from_json(bot.lua(), &document.to_json())?,
        ))?;
        let message = |result: &mlua::Value| {
            let message = convert::to_key(result)
                .ok_or_else(|| wrong_result(name, "the names of messages", result))?
                .to_string();
            check(&message)
                .map(|()| message)
                .map_err(mlua::Error::runtime)
        };
        results
            .iter()
            .filter(|it| !matches!(it, mlua::Value::Nil | mlua::Value::Boolean(false)))
            .map(message)
            .collect()
    })
}

/// For a trace, which decodes messages that the file was never meant to.
pub fn without_ending<T>(work: impl FnOnce() -> T) -> T {
    let Some(bot) = Bot::try_current() else {
        return work();
    };
    let (before, result) = (bot.failure.take(), work());
    bot.failure.set(before);
    result
}

/// Those of the current bot, if it has a table in Lua.
pub fn add_secrets(secrets: &mut Secrets) {
    Bot::try_current().inspect(|bot| bot.add_secrets(secrets));
}
