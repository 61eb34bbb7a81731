//! What one call into Lua may use, and how it is stopped past that.

use std::cell::{Cell, RefCell};
use std::ffi::CStr;
use std::rc::Rc;
use std::time::Duration;

use mlua::{Lua, ffi};

use crate::model::Failure;

/// Enough for a cipher in plain Lua over the longest message.
const MOST_STEPS: u64 = 20_000_000;
/// One instruction can copy or compare megabytes, so a count alone would not end every loop.
const MOST_TIME: Duration = Duration::from_secs(2);
/// Each overrun halves both limits, so that a loop that every bot meets cannot hold a run for minutes.
const MOST_HALVINGS: u32 = 6;
const STEPS_BETWEEN_CHECKS: u32 = 250;
/// A helper that walks nested tables adds a frame for each level.
const MOST_FRAMES_SEARCHED: i32 = 256;
const BASE_BYTES: usize = 64 << 20;
const BYTES_PER_BOT: usize = 64 << 10;

/// The name of our own chunk, whose lines mean nothing to the user.
pub const PRELUDE: &str = "(tickswarm)";

#[derive(Default)]
pub struct Limits {
    steps: Cell<u64>,
    began: Cell<Option<Duration>>,
    halvings: Cell<u32>,
    pub bots: Cell<usize>,
    /// What helpers hold outside Lua's heap.
    pub native_bytes: Cell<usize>,
    /// At which line the call must end, and why. `pcall` does not catch this.
    stop: RefCell<Option<(Option<usize>, Failure)>>,
}

/// Processor time, since a frozen or crowded machine is not the file's fault.
fn thread_time() -> Duration {
    cpu_time::ThreadTime::now().as_duration()
}

/// The innermost line of the user's file that is running.
///
/// # Safety
/// `state` must be a live thread of Lua.
unsafe fn running_line(state: *mut ffi::lua_State) -> Option<i32> {
    // SAFETY: All zeros are a valid `lua_Debug`, and `lua_getinfo` ends `short_src` with a zero.
    unsafe {
        let mut frame: ffi::lua_Debug = std::mem::zeroed();
        (0..MOST_FRAMES_SEARCHED).find_map(|level| {
            let exists = ffi::lua_getstack(state, level, &mut frame) != 0
                && ffi::lua_getinfo(state, c"Sl".as_ptr(), &mut frame) != 0;
            let is_users =
                exists && CStr::from_ptr(frame.short_src.as_ptr()).to_bytes() != PRELUDE.as_bytes();
            (is_users && frame.currentline > 0).then_some(frame.currentline)
        })
    }
}

/// Counting is off inside a hook, so none of the file's code may run there. mlua's own hooks close
/// the file's `<close>` variables before they raise an error, and a string as the error would meet
/// the `__tostring` that a file can give all strings.
unsafe extern "C-unwind" fn count_steps(state: *mut ffi::lua_State, _: *mut ffi::lua_Debug) {
    // SAFETY: Lua calls a hook with a live thread that has room for a value. Nothing that needs
    // dropping is alive when `lua_error` leaves this frame.
    unsafe {
        let must_stop = Lua::get_or_init_from_ptr(state)
            .app_data_ref::<Rc<Limits>>()
            .is_some_and(|limits| {
                if let Some(overrun) = limits.add_steps(STEPS_BETWEEN_CHECKS.into()) {
                    limits.set_stop(running_line(state), overrun);
                }
                limits.stop.borrow().is_some()
            });
        if must_stop {
            ffi::lua_pushboolean(state, 0);
            ffi::lua_error(state);
        }
    }
}

/// A limit is ours and not the server's, so the run is not valid.
pub fn past_limit(cause: String, remedy: &'static str) -> Failure {
    Failure::new(Failure::OWN_LIMIT, cause)
        .with_hint(remedy)
        .without_retry()
}

impl Limits {
    /// Starts counting the instructions of this interpreter, and of each coroutine that it makes later.
    pub fn attach(self: &Rc<Self>, lua: &Lua) {
        lua.set_app_data(Rc::clone(self));
        // SAFETY: The state lives as long as `lua`.
        unsafe {
            ffi::lua_sethook(
                lua.state(),
                Some(count_steps),
                ffi::LUA_MASKCOUNT,
                STEPS_BETWEEN_CHECKS as i32,
            )
        };
    }

    pub fn most_bytes(&self) -> usize {
        BASE_BYTES + self.bots.get() * BYTES_PER_BOT
    }

    pub fn begin_call(&self) {
        self.steps.set(0);
        self.began.set(None);
    }

    pub fn steps_left(&self) -> u64 {
        (MOST_STEPS >> self.halvings.get()).saturating_sub(self.steps.get())
    }

    /// Counts a helper's work, as about so many instructions.
    pub fn spend(&self, lua: &Lua, steps: u64) -> mlua::Result<()> {
        self.add_steps(steps)
            .map_or_else(|| self.check(), |overrun| Err(self.stop(lua, overrun)))
    }

    /// Returns a failure the first time that the call is past its limits.
    fn add_steps(&self, steps: u64) -> Option<Failure> {
        let before = self.steps.replace(self.steps.get() + steps);
        let period = u64::from(STEPS_BETWEEN_CHECKS);
        // Most calls end before the clock is worth its system call.
        let is_slow = before >= period && before / period != self.steps.get() / period && {
            let now = thread_time();
            let began = self.began.get().unwrap_or(now);
            self.began.set(Some(began));
            now - began > MOST_TIME / (1 << self.halvings.get())
        };
        if (self.steps_left() > 0 && !is_slow) || self.stop.borrow().is_some() {
            return None;
        }
        self.halvings
            .set(MOST_HALVINGS.min(self.halvings.get() + 1));
        let remedy = "Look there for a loop without end, or a pattern that backtracks. One call may take 20 million steps and 2 s.";
        Some(past_limit("ran too long".to_owned(), remedy))
    }

    /// Ends the call, and the bot.
    pub fn stop(&self, lua: &Lua, failure: Failure) -> mlua::Error {
        // SAFETY: It is the thread that called the helper.
        self.set_stop(unsafe { running_line(lua.state()) }, failure);
        mlua::Error::runtime("stopped")
    }

    fn set_stop(&self, line: Option<i32>, failure: Failure) {
        self.stop
            .borrow_mut()
            .get_or_insert((line.map(|it| it as usize), failure));
    }

    pub fn check(&self) -> mlua::Result<()> {
        if self.stop.borrow().is_some() {
            Err(mlua::Error::runtime("stopped"))
        } else {
            Ok(())
        }
    }

    pub fn take_stop(&self) -> Option<(Option<usize>, Failure)> {
        self.stop.take()
    }
}
