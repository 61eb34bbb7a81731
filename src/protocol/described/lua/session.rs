//! A session around the flow's own, which gives it a table in Lua and runs the file's `start`.

use std::rc::Rc;
use std::sync::Arc;

use super::bot::Bot;
use super::file::File;
use super::routine::{Routine, Wait};
use crate::model::{
    Failure, Identity, Input, Moment, Outbox, Output, Secrets, Session, SessionFactory,
};

pub struct Factory {
    pub file: Arc<File>,
    pub inner: Arc<dyn SessionFactory>,
}

impl SessionFactory for Factory {
    fn session(&self, identity: Identity) -> Box<dyn Session> {
        match self
            .file
            .interpreter()
            .and_then(|it| Bot::new(it, &identity))
        {
            Ok(bot) => Box::new(LuaSession {
                inner: bot.enter(|| self.inner.session(identity)),
                start: None,
                bot,
            }),
            Err(failure) => Box::new(Failed(failure)),
        }
    }

    fn learned(&self) -> Vec<(&'static str, String)> {
        self.inner.learned()
    }

    fn notices(&self) -> Vec<String> {
        self.inner.notices()
    }
}

/// Of a bot for which Lua has no room.
struct Failed(Failure);

impl Session for Failed {
    fn handle(&mut self, _: Moment, _: Input<'_>, outbox: &mut Outbox) {
        outbox.push(Output::Ended(self.0.clone()));
    }
}

struct LuaSession {
    inner: Box<dyn Session>,
    /// While `start` waits, the inner session has not begun.
    start: Option<Box<Routine>>,
    bot: Rc<Bot>,
}

impl LuaSession {
    fn pass_on(
        &mut self,
        now: Moment,
        input: Input<'_>,
        outbox: &mut Outbox,
    ) -> Result<(), Failure> {
        let wait = match (&mut self.start, input) {
            (None, Input::Start) if self.bot.interpreter.functions.contains_key("start") => {
                let (routine, wait) = Routine::start("start")?;
                self.start = Some(routine.into());
                wait
            }
            (None, input) => {
                self.inner.handle(now, input, outbox);
                return Ok(());
            }
            (Some(start), Input::Computed(result)) => start.computed(result)?,
            (Some(start), Input::Timeout) => start.resume_empty()?,
            (Some(_), _) => return Ok(()),
        };
        match wait {
            Wait::Compute(job) => outbox.push(Output::Compute(job)),
            Wait::Done => {
                self.start = None;
                self.inner.handle(now, Input::Start, outbox);
            }
            _ => {}
        }
        Ok(())
    }
}

impl Session for LuaSession {
    fn handle(&mut self, now: Moment, input: Input<'_>, outbox: &mut Outbox) {
        let (bot, first_output) = (Rc::clone(&self.bot), outbox.outputs.len());
        let is_leaving = matches!(input, Input::Leave);
        bot.now.set(now);
        bot.printed.replace(outbox.tracing.then(Vec::new));
        let outcome = bot.enter(|| self.pass_on(now, input, outbox));
        if let Some(lines) = bot.printed.take() {
            outbox.outputs.extend(lines.into_iter().map(Output::Traced));
        }
        if let Some(failure) = bot.failure.take().map(|it| *it).or(outcome.err()) {
            // What the flow made of it is only an echo.
            let is_echo = |it: &mut Output| matches!(it, Output::Erred(_) | Output::Ended(_));
            outbox
                .outputs
                .extract_if(first_output.., is_echo)
                .for_each(drop);
            outbox.push(if is_leaving {
                Output::Erred(failure)
            } else {
                Output::Ended(failure)
            });
        }
    }

    fn deadline(&self) -> Option<Moment> {
        match &self.start {
            Some(start) => Some(start.deadline).filter(|&due| due < Moment::NEVER),
            None => self.inner.deadline(),
        }
    }

    fn is_owed_outcome(&self, stopped: Moment) -> bool {
        self.inner.is_owed_outcome(stopped)
    }

    fn awaited(&self) -> Option<String> {
        self.start
            .as_ref()
            .map_or_else(|| self.inner.awaited(), |_| Some("Lua's start".to_owned()))
    }

    fn add_secrets(&self, secrets: &mut Secrets) {
        self.inner.add_secrets(secrets);
        self.bot.add_secrets(secrets);
    }
}
