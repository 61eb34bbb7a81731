//! A bot's lifecycle: the visits that the plan gives it, its attempts to join, and the pauses between.

use std::time::Duration;

use super::driver::{Driver, WorkerContext};
use super::{RunConfig, Sender};
use crate::bot::Visit;
use crate::model::{Moment, derive_seed};

const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
const MOST_DOUBLINGS: u8 = 4;
/// After a session this long, the next back-off is the shortest again.
const GOOD_SESSION: Duration = Duration::from_secs(10);

/// One bot, through all its visits and attempts. After anything has happened to it, the worker calls
/// `finish_session_if_over`, and sets a timer for `deadline`.
pub struct BotSlot<'a> {
    pub bot: u64,
    /// The visit under way, or the next one.
    visit: Option<Visit>,
    is_wanted: bool,
    /// When the next attempt is due.
    attempt_at: Moment,
    attempts: u32,
    doublings: u8,
    /// The server refused the bot for good.
    is_barred: bool,
    /// The millisecond of the slot's live entry in the timer queue.
    pub wake_millis: u64,
    pub driver: Option<Box<Driver<'a>>>,
}

impl<'a> BotSlot<'a> {
    pub fn new(config: &RunConfig, bot: u64) -> Self {
        Self {
            bot,
            visit: config.plan.visit(bot, None),
            is_wanted: false,
            attempt_at: Moment::NEVER,
            attempts: 0,
            doublings: 0,
            is_barred: false,
            wake_millis: u64::MAX,
            driver: None,
        }
    }

    pub fn is_owed_answers(&self) -> bool {
        self.driver.as_ref().is_some_and(|it| it.is_owed_answers())
    }

    #[inline]
    pub fn deadline(&self) -> Moment {
        let own = (self.driver.as_ref()).map_or(self.attempt_at, |it| it.deadline());
        match self.visit {
            Some(visit) if self.is_wanted => own.min(visit.until),
            Some(visit) => own.min(visit.from),
            None => own,
        }
    }

    /// Does all that is due but an attempt to join. If one is due, gives since when.
    #[inline]
    pub fn wake(&mut self, context: &mut WorkerContext<'a>, now: Moment) -> Option<Moment> {
        if let Some(driver) = &mut self.driver {
            driver.wake(context, now);
        }
        while let Some(visit) = self.visit {
            if !self.is_wanted && visit.from <= now {
                self.is_wanted = true;
                self.attempt_at = if self.is_barred {
                    Moment::NEVER
                } else {
                    visit.from
                };
                context.recorder.want(now, 1);
            } else if self.is_wanted && visit.until <= now {
                self.stop(now);
                self.is_wanted = false;
                self.visit = context.config.plan.visit(self.bot, Some(visit));
                context.recorder.want(now, -1);
            } else {
                break;
            }
        }
        (self.driver.is_none() && self.attempt_at <= now)
            .then(|| std::mem::replace(&mut self.attempt_at, Moment::NEVER))
    }

    /// False if the bot is no longer wanted, or is there already.
    pub fn start_attempt(
        &mut self,
        context: &mut WorkerContext<'a>,
        index: u32,
        now: Moment,
    ) -> bool {
        let is_needed = self.is_wanted && self.driver.is_none();
        if is_needed {
            let sender = Sender {
                slot: index,
                attempt: self.attempts,
            };
            self.attempts = self.attempts.wrapping_add(1);
            self.driver = Some(Box::new(Driver::start(context, now, sender, self.bot)));
        }
        is_needed
    }

    /// The bot sends nothing more, and stays only for the answers that it is owed.
    pub fn stop(&mut self, now: Moment) {
        (self.visit, self.attempt_at) = (None, Moment::NEVER);
        if let Some(driver) = &mut self.driver {
            driver.retire(now);
        }
    }

    #[inline]
    pub fn finish_session_if_over(
        &mut self,
        context: &mut WorkerContext<'a>,
        now: Moment,
        is_run_over: bool,
    ) {
        // At the end all stay until the last answer, so that no slow one meets an emptying server.
        let may_leave = |it: &Driver<'_>| it.is_retired() && !is_run_over && !it.is_owed_answers();
        if let Some(driver) = self
            .driver
            .take_if(|it| it.ending.is_some() || may_leave(it))
        {
            self.is_barred |= driver.ending.as_ref().is_some_and(|it| it.is_final);
            self.attempt_at = if self.is_barred {
                Moment::NEVER
            } else if driver.is_retired() {
                // A visit that began meanwhile waited for the server, not for us.
                self.attempt_at.max(now)
            } else if context.config.load.rejoin {
                now + self.back_off(now - driver.began)
            } else {
                Moment::NEVER
            };
            driver.finish(context, now);
        }
    }

    /// Up to a quarter more, so that bots that were dropped together do not return together.
    fn back_off(&mut self, session: Duration) -> Duration {
        if session >= GOOD_SESSION {
            self.doublings = 0;
        }
        let plain = FIRST_BACK_OFF * (1 << self.doublings);
        self.doublings = (self.doublings + 1).min(MOST_DOUBLINGS);
        let thousandths = derive_seed(self.bot, self.attempts.into()) % 250;
        plain + plain * thousandths as u32 / 1000
    }
}
