//! A function that can wait: `start`, `connect` or `handshake`, run as a coroutine.

use std::time::Duration;

use mlua::{Error, IntoLuaMulti, Lua, LuaString, MultiValue, Thread, Value};

use super::bot::Bot;
use super::convert::to_key;
use super::helpers::slow::{self, Outcome};
use crate::model::{Computed, Failure, Job, Moment};
use crate::protocol::described::codec::Key;
use crate::protocol::described::transport::MOST_MESSAGE_BYTES;

/// Neither waits for the server, so nothing else would end a loop around them.
const MOST_SENDS_AND_JOBS: u16 = 256;

/// What the function waits for. The caller does it, and then resumes the function.
pub enum Wait {
    Send(Vec<u8>),
    SendMessage(Key<'static>, Vec<u8>),
    /// Until the `deadline` at most.
    Receive,
    Read(usize),
    /// Until the `deadline`.
    Sleep,
    Compute(Job),
    Done,
}

pub struct Routine {
    name: &'static str,
    thread: Thread,
    sends_and_jobs: u16,
    pub deadline: Moment,
}

impl Routine {
    pub fn start(name: &'static str) -> Result<(Self, Wait), Failure> {
        let bot = Bot::current();
        let thread = bot.run(name, |function| bot.lua().create_thread(function.clone()))?;
        let mut routine = Self {
            name,
            thread,
            sends_and_jobs: 0,
            deadline: Moment::NEVER,
        };
        let wait = routine.run(|lua| lua.pack_multi(&bot.table))?;
        Ok((routine, wait))
    }

    /// Gives the function the results of what it waited for.
    pub fn resume<R: IntoLuaMulti>(
        &mut self,
        results: impl FnOnce(&Lua) -> mlua::Result<R>,
    ) -> Result<Wait, Failure> {
        self.run(|lua| lua.pack_multi((true, results(lua)?)))
    }

    /// After a send, a sleep, or a wait that timed out.
    pub fn resume_empty(&mut self) -> Result<Wait, Failure> {
        self.resume(|_| Ok(Value::Nil))
    }

    pub fn computed(&mut self, result: Computed) -> Result<Wait, Failure> {
        match *result
            .downcast::<Outcome>()
            .expect("it is the result of our job")
        {
            Ok(bytes) => self.resume(|lua| lua.create_string(bytes)),
            Err(cause) => self.run(|lua| lua.pack_multi((false, cause))),
        }
    }

    fn run(
        &mut self,
        arguments: impl FnOnce(&Lua) -> mlua::Result<MultiValue>,
    ) -> Result<Wait, Failure> {
        let bot = Bot::current();
        self.deadline = Moment::NEVER;
        bot.run(self.name, |_| {
            let mut arguments = arguments(bot.lua())?;
            loop {
                let request: MultiValue = self.thread.resume(arguments)?;
                if !self.thread.is_resumable() {
                    return Ok(Wait::Done);
                }
                // A mistake is raised inside the function, where it gets its line.
                arguments = match self.read_request(&bot, request) {
                    Ok(wait) => return Ok(wait),
                    Err(Error::RuntimeError(cause)) => bot.lua().pack_multi((false, cause))?,
                    Err(other) => bot.lua().pack_multi((false, other.to_string()))?,
                };
            }
        })
    }

    fn read_request(&mut self, bot: &Bot, request: MultiValue) -> mlua::Result<Wait> {
        let lua = bot.lua();
        let (verb, arguments): (String, MultiValue) = lua.unpack_multi(request)?;
        let owned = |bytes: LuaString| bytes.as_bytes().to_vec();
        let after =
            |millis: f64| bot.now.get() + Duration::from_millis((millis as u32).max(1).into());
        if !matches!(&*verb, "sleep" | "receive" | "read") {
            if self.sends_and_jobs == MOST_SENDS_AND_JOBS {
                return Err(Error::runtime(
                    "over the limit of 256 sends and slow helpers in one function",
                ));
            }
            self.sends_and_jobs += 1;
        }
        Ok(match (self.name.trim_start_matches("second."), &*verb) {
            (_, "x25519") => Wait::Compute(slow::x25519(bot, lua.unpack_multi(arguments)?)?),
            (_, "rsa_encrypt") => {
                Wait::Compute(slow::rsa_encrypt(bot, lua.unpack_multi(arguments)?)?)
            }
            (_, "sleep") => {
                self.deadline = after(lua.unpack_multi(arguments)?);
                Wait::Sleep
            }
            ("connect" | "handshake", "receive") => {
                self.deadline = lua
                    .unpack_multi::<Option<f64>>(arguments)?
                    .map_or(Moment::NEVER, after);
                Wait::Receive
            }
            ("connect", "read") => match lua.unpack_multi(arguments)? {
                count @ 1..=MOST_MESSAGE_BYTES => Wait::Read(count),
                _ => return Err(Error::runtime("read takes a count from 1 to 1048576")),
            },
            ("connect", "send") => Wait::Send(owned(lua.unpack_multi(arguments)?)),
            ("handshake", "send") => match lua.unpack_multi::<(Value, LuaString)>(arguments) {
                Ok((key, payload)) if let Some(key) = to_key(&key) => {
                    Wait::SendMessage(key, owned(payload))
                }
                _ => {
                    return Err(Error::runtime(
                        "in handshake, send takes a type and a payload",
                    ));
                }
            },
            (name, verb) => return Err(Error::runtime(format!("{verb} cannot be used in {name}"))),
        })
    }
}
