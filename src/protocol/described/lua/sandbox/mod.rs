//! An interpreter that reaches nothing outside itself, and whose calls all end.

mod limits;
mod patterns;
pub mod undefined;

use std::cell::Cell;
use std::rc::Rc;

use mlua::chunk::ChunkMode;
use mlua::state::{GcGenParams, GcMode};
use mlua::{Error, Function, Lua, LuaOptions, LuaString, MultiValue, StdLib, Value};

pub use limits::Limits;
use limits::{PRELUDE, past_limit};
use patterns::Matcher;

use crate::model::Failure;

pub struct Sandbox {
    pub lua: Lua,
    pub limits: Rc<Limits>,
    /// What the user's file is called in messages.
    file: String,
    /// Whether a call has run out of memory since a bot last left.
    was_full: Cell<bool>,
}

/// `string.find`.
fn search(
    lua: &Lua,
    limits: &Limits,
    (text, pattern, from, is_plain): (LuaString, LuaString, Option<i64>, bool),
) -> mlua::Result<MultiValue> {
    let (text, pattern) = (text.as_bytes(), pattern.as_bytes());
    let from = match from.unwrap_or(1) {
        from @ ..0 => text.len().saturating_sub(from.unsigned_abs() as usize),
        from => (from as usize).saturating_sub(1),
    };
    let mut captures = Vec::new();
    let found = if from > text.len() {
        None
    } else if is_plain || !pattern.iter().any(|byte| b"^$*+?.([%-".contains(byte)) {
        memchr::memmem::find(&text[from..], &pattern).map(|at| from + at..from + at + pattern.len())
    } else {
        let matcher = Matcher::new(&pattern, limits.steps_left());
        let mut matcher =
            matcher.map_err(|cause| Error::runtime(format!("malformed pattern ({cause})")))?;
        let found = matcher.search(&text, from);
        limits.spend(lua, matcher.steps)?;
        captures = matcher.captures;
        found
    };
    let Some(found) = found else {
        return lua.pack_multi(Value::Nil);
    };
    let mut results = lua.pack_multi((found.start + 1, found.end))?;
    for capture in captures {
        results.push_back(if capture.is_position {
            lua.pack(capture.place.start + 1)?
        } else {
            Value::String(lua.create_string(&text[capture.place])?)
        });
    }
    Ok(results)
}

impl Sandbox {
    /// `add_helpers` sets the globals that the file gets beside Lua's own.
    pub fn new(
        file: &str,
        add_helpers: impl FnOnce(&Lua, &Rc<Limits>) -> mlua::Result<()>,
    ) -> mlua::Result<Self> {
        let libraries =
            StdLib::COROUTINE | StdLib::MATH | StdLib::STRING | StdLib::TABLE | StdLib::UTF8;
        let (lua, limits) = (
            Lua::new_with(libraries, LuaOptions::new())?,
            Rc::<Limits>::default(),
        );
        add_helpers(&lua, &limits)?;
        let native = lua.create_table()?;
        let own = Rc::clone(&limits);
        native.set(
            "search",
            lua.create_function(move |lua, arguments| search(lua, &own, arguments))?,
        )?;
        let own = Rc::clone(&limits);
        native.set(
            "spend",
            lua.create_function(move |lua, steps: f64| own.spend(lua, (steps as u32).into()))?,
        )?;
        let own = Rc::clone(&limits);
        native.set("check_stop", lua.create_function(move |_, ()| own.check())?)?;
        lua.load(include_str!("prelude.lua"))
            .set_name(format!("={PRELUDE}"))
            .call::<()>(native)?;
        limits.attach(&lua);
        // Messages die young and bots live long, so this keeps the heap near what the bots hold.
        lua.gc_set_mode(GcMode::Generational(GcGenParams::default()));
        lua.set_memory_limit(limits.most_bytes())?;
        Ok(Self {
            lua,
            limits,
            file: file.to_owned(),
            was_full: false.into(),
        })
    }

    /// Refuses bytecode, which Lua does not verify.
    pub fn compile(&self, source: &str) -> Result<Function, Failure> {
        let chunk = self.lua.load(source).set_name(format!("={}", self.file));
        self.run(None, || chunk.set_mode(ChunkMode::Text).into_function())
    }

    /// Gives the heap room for a bot that comes, or takes that of one that goes.
    pub fn count_bots(&self, change: isize) {
        // Lua's string buffers fail at the limit without collecting first, as they would for the next bot.
        if change < 0 && self.was_full.take() {
            let _ = self.lua.gc_collect();
        }
        self.limits
            .bots
            .update(|bots| bots.saturating_add_signed(change));
        (self.lua.set_memory_limit(self.limits.most_bytes())).expect("mlua made the interpreter");
    }

    /// Does one call within the limits. An error that has no line of its own gets that of `function`.
    pub fn run<T>(
        &self,
        function: Option<&Function>,
        work: impl FnOnce() -> mlua::Result<T>,
    ) -> Result<T, Failure> {
        self.limits.begin_call();
        match (work(), self.limits.take_stop()) {
            (_, Some((line, stop))) => Err(Failure {
                message: format!("{} {}", self.place(line, function), stop.message),
                ..stop
            }),
            (outcome, None) => outcome.map_err(|error| self.explain(&error, function)),
        }
    }

    /// Such as `game.lua:12:`.
    fn place(&self, line: Option<usize>, function: Option<&Function>) -> String {
        match line.or_else(|| function?.info().line_defined.filter(|&it| it > 0)) {
            Some(line) => format!("{}:{line}:", self.file),
            None => format!("{}:", self.file),
        }
    }

    fn explain(&self, mut error: &Error, function: Option<&Function>) -> Failure {
        let mut stack = "";
        while let Error::CallbackError { traceback, cause } = error {
            (stack, error) = (traceback, cause);
        }
        let text = match error {
            Error::RuntimeError(message) | Error::SyntaxError { message, .. } => message.clone(),
            other => other.to_string(),
        };
        let (mut cause, stack) = text
            .rsplit_once("\nstack traceback:")
            .unwrap_or((&text, stack));
        let prefix = format!("{}:", self.file);
        let line_in = |text: &str| {
            text.split_once(&prefix)?
                .1
                .split_once(':')?
                .0
                .parse::<usize>()
                .ok()
        };
        let place = self.place(line_in(cause).or_else(|| line_in(stack)), function);
        if cause.starts_with(&prefix) || cause.starts_with(PRELUDE) {
            cause = cause.split_once(": ").map_or(cause, |(_, rest)| rest);
        }
        // A string of the file may be a key; and so may raw bytes, which can no longer be told for one.
        let cuts = [" near '\"", " near ''", " near '[", "\u{fffd}"].map(|it| cause.find(it));
        let cause = &cause[..cuts.into_iter().flatten().min().unwrap_or(cause.len())];

        if matches!(error, Error::MemoryError(_)) {
            self.was_full.set(true);
            let remedy = "Look there for a table or a string that only grows. A worker's Lua may hold 64 MiB, and 64 KiB more per bot.";
            return past_limit(format!("{place} ran out of memory"), remedy);
        }
        Failure::new("lua_error", format!("{place} {cause}"))
    }
}
