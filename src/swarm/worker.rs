//! One thread's share of the bots: one loop, one timer queue, no lock and no task a bot.

use std::collections::VecDeque;
use std::time::Duration;

use super::driver::{Driver, WorkerContext};
use super::recorder::Recorder;
use super::timers::Timers;
use super::{BackgroundTasks, Halt, Message, Partition, RunConfig, Sender};
use crate::bot::Visit;
use crate::model::{Moment, Outbox, derive_seed, prefetch};
use crate::net::{ReadBuffer, Transport, read_buffer};

const MILLISECOND: Duration = Duration::from_millis(1);
/// Short enough that a longer gap between two looks can only be a freeze.
const LONGEST_WAIT: Duration = Duration::from_millis(10);
/// Opening a connection takes about 50 µs, so a burst of joins lets the ticks in between.
const JOINS_PER_TURN: usize = 16;
const SLOTS_PREFETCHED: usize = 16;
/// After a gap this long, time limits may have run out on answers that wait in the sockets.
const LONG_FREEZE: Duration = Duration::from_secs(1);
const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
const MOST_DOUBLINGS: u8 = 4;
/// After a session this long, the next back-off is the shortest again.
const GOOD_SESSION: Duration = Duration::from_secs(10);

/// One bot, through all its visits and attempts.
struct BotSlot<'a> {
    bot: u64,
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
    wake_millis: u64,
    driver: Option<Box<Driver<'a>>>,
}

pub struct Worker<'a> {
    context: WorkerContext<'a>,
    slots: Vec<BotSlot<'a>>,
    timers: Timers,
    /// The slots of the millisecond at hand.
    batch: Vec<u32>,
    /// Seats whose attempt is due, and since when.
    arrivals: VecDeque<(u32, Moment)>,
    buffer: ReadBuffer,
    /// All that reached the sockets before this has been read.
    heard_until: Moment,
    is_over: bool,
}

impl<'a> Worker<'a> {
    pub fn new(
        config: &'a RunConfig,
        share: Partition,
        transport: &'a mut dyn Transport,
        background: &'a mut dyn BackgroundTasks,
        post: &'a mut dyn FnMut(Message),
    ) -> Self {
        let slot = |bot| BotSlot {
            bot,
            visit: config.plan.visit(bot, None),
            is_wanted: false,
            attempt_at: Moment::NEVER,
            attempts: 0,
            doublings: 0,
            is_barred: false,
            wake_millis: u64::MAX,
            driver: None,
        };
        let mut worker = Self {
            context: WorkerContext {
                config,
                transport,
                background,
                post,
                recorder: Recorder::new(config),
                poll_gaps: Default::default(),
                freezes: Default::default(),
                outbox: Outbox {
                    tracing: config.traced,
                    ..Outbox::default()
                },
                tick_output: Default::default(),
            },
            slots: share.of(config.plan.bots()).map(slot).collect(),
            timers: Timers::default(),
            batch: Vec::new(),
            arrivals: VecDeque::new(),
            buffer: read_buffer(),
            heard_until: Moment::START,
            is_over: false,
        };
        (0..worker.slots.len() as u32).for_each(|slot| worker.reschedule(slot, Moment::START));
        worker
    }

    pub fn run(mut self, halt: &Halt) {
        let planned_end = self.context.config.plan.end();
        while self.now() < planned_end && halt.grace().is_none() {
            self.turn(planned_end);
        }
        // What fell due in a freeze that lasted past the end is missed too.
        while self.is_out_of_touch(self.now()) {
            self.turn(planned_end);
        }
        self.cut_until(self.now().min(planned_end - MILLISECOND));
        self.run_timers(planned_end);
        self.stop_sending(self.now().min(self.context.recorder.next_cut()));
        let mut give_up_at = Moment::NEVER;
        let is_owed =
            |slot: &BotSlot<'_>| slot.driver.as_ref().is_some_and(|it| it.is_owed_answers());
        loop {
            give_up_at = give_up_at.min(self.now() + halt.grace().unwrap_or(Duration::MAX));
            if self.now() >= give_up_at || !self.slots.iter().any(is_owed) {
                break;
            }
            self.turn(Moment::NEVER);
        }
        let now = self.now();
        for driver in self.slots.iter_mut().filter_map(|slot| slot.driver.take()) {
            driver.finish(&mut self.context, now);
        }
        let last = self.context.recorder.cut(now);
        (self.context.post)(Message::Slice(last));
        let patience = now
            + halt
                .grace()
                .map_or(GOOD_SESSION, |grace| grace.max(LONGEST_WAIT));
        while !self.context.transport.is_settled() && self.now() < patience {
            self.context.transport.wait(self.now() + LONGEST_WAIT);
            while self.context.transport.next(&mut self.buffer).is_some() {}
        }
    }

    fn now(&self) -> Moment {
        self.context.transport.now()
    }

    /// Whether timers must wait until the sockets have been read afresh.
    fn is_out_of_touch(&self, now: Moment) -> bool {
        now - self.heard_until >= LONG_FREEZE
    }

    /// Waits for something to do, and does it; but nothing that is due from `end` on.
    fn turn(&mut self, end: Moment) {
        let patience = match (self.arrivals.is_empty(), self.context.background.is_idle()) {
            (false, _) => Duration::ZERO,
            (_, false) => MILLISECOND,
            _ => LONGEST_WAIT,
        };
        let until = self.timers.next().min(self.context.recorder.next_cut());
        let began = self.now();
        self.context.transport.wait(until.min(began + patience));
        let now = self.now();
        self.context.poll_gaps.look(now);
        self.context.freezes.look(now);
        self.cut_until(now.min(end - MILLISECOND));
        self.batch.clear();
        self.context.transport.upcoming(&mut self.batch);
        self.prefetch_slots(&self.batch[..self.batch.len().min(2 * SLOTS_PREFETCHED)]);
        // In a flood, reading and ticking take turns of equal length, so that neither starves.
        let mut read_until = now + MILLISECOND;
        while let Some(event) = self.context.transport.next(&mut self.buffer) {
            let (slot, now) = (event.owner.slot, self.now());
            if let Some(driver) = &mut self.slots[slot as usize].driver {
                driver.on_event(&mut self.context, now, event, &mut self.buffer[..]);
                self.reschedule(slot, now);
            }
            if now >= read_until {
                self.run_timers(end);
                read_until = self.now() + (self.now() - now).max(MILLISECOND);
            }
        }
        while let Some(done) = self.context.background.take() {
            let (slot, now) = (done.sender.slot, self.now());
            if let Some(driver) = &mut self.slots[slot as usize].driver {
                driver.on_task_done(&mut self.context, now, done);
                self.reschedule(slot, now);
            }
        }
        // However long the turn after a freeze takes, timers then run: else overload would stop them.
        self.heard_until = match self.is_out_of_touch(began) {
            true => self.now(),
            false => began,
        };
        self.run_timers(end);
        for _ in 0..JOINS_PER_TURN {
            let Some((slot, due)) = self.arrivals.pop_front() else {
                break;
            };
            self.start_attempt(slot, due);
        }
    }

    fn cut_until(&mut self, limit: Moment) {
        while self.context.recorder.next_cut() <= limit {
            let slice = self.context.recorder.cut(self.context.recorder.next_cut());
            (self.context.post)(Message::Slice(slice));
        }
    }

    fn stop_sending(&mut self, at: Moment) {
        let now = self.now();
        for (slot, due) in std::mem::take(&mut self.arrivals) {
            let group = self
                .context
                .config
                .plan
                .group(self.slots[slot as usize].bot);
            self.context.record_lateness(group, (due, due), now, 0);
        }
        let slice = self.context.recorder.end(at);
        (self.context.post)(Message::Slice(slice));
        self.is_over = true;
        for slot in &mut self.slots {
            (slot.visit, slot.attempt_at) = (None, Moment::NEVER);
            slot.driver
                .iter_mut()
                .for_each(|driver| driver.is_retired = true);
        }
    }

    fn run_timers(&mut self, end: Moment) {
        let now = self.now();
        self.context.freezes.look(now);
        let limit = now.min(end - MILLISECOND);
        let mut batch = std::mem::take(&mut self.batch);
        while !self.is_out_of_touch(self.now())
            && let Some(millis) = self.timers.take(limit, &mut batch)
        {
            batch
                .iter()
                .for_each(|&index| prefetch(&self.slots[index as usize]));
            batch.retain(|&index| self.slots[index as usize].wake_millis == millis);
            for part in batch.chunks(SLOTS_PREFETCHED) {
                self.prefetch_slots(part);
                for &index in part {
                    if self.slots[index as usize].wake_millis == millis {
                        self.wake(index);
                    }
                }
            }
        }
        self.batch = batch;
        self.context.transport.flush();
    }

    fn prefetch_slots(&self, indices: &[u32]) {
        let slots = indices.iter().map(|&index| &self.slots[index as usize]);
        let drivers = slots.filter_map(|slot| slot.driver.as_deref());
        drivers.clone().for_each(prefetch);
        drivers.for_each(|driver| driver.prefetch(&*self.context.transport));
    }

    fn wake(&mut self, index: u32) {
        let now = self.now();
        self.slots[index as usize].wake_millis = u64::MAX;
        // A freeze may begin between two slots of one batch.
        if self.is_out_of_touch(now) {
            return self.reschedule(index, now);
        }
        let (slot, context) = (&mut self.slots[index as usize], &mut self.context);
        if let Some(driver) = &mut slot.driver {
            driver.wake(context, now);
        }
        while let Some(visit) = slot.visit {
            if !slot.is_wanted && visit.from <= now {
                slot.is_wanted = true;
                slot.attempt_at = if slot.is_barred {
                    Moment::NEVER
                } else {
                    visit.from
                };
                context.recorder.want(now, 1);
            } else if slot.is_wanted && visit.until <= now {
                (slot.is_wanted, slot.attempt_at) = (false, Moment::NEVER);
                slot.visit = context.config.plan.visit(slot.bot, Some(visit));
                slot.driver
                    .iter_mut()
                    .for_each(|driver| driver.is_retired = true);
                context.recorder.want(now, -1);
            } else {
                break;
            }
        }
        if slot.driver.is_none() && slot.attempt_at <= now {
            let due = std::mem::replace(&mut slot.attempt_at, Moment::NEVER);
            self.arrivals.push_back((index, due));
        }
        self.reschedule(index, now);
    }

    fn start_attempt(&mut self, index: u32, due: Moment) {
        let now = self.now();
        let (slot, context) = (&mut self.slots[index as usize], &mut self.context);
        context.record_lateness(context.config.plan.group(slot.bot), (due, due), now, 0);
        if slot.is_wanted && slot.driver.is_none() {
            let sender = Sender {
                slot: index,
                attempt: slot.attempts,
            };
            slot.attempts = slot.attempts.wrapping_add(1);
            slot.driver = Some(Box::new(Driver::start(context, now, sender, slot.bot)));
            self.reschedule(index, now);
        }
    }

    /// After anything has happened to a slot: clears away a session that is over, and sets its timer.
    fn reschedule(&mut self, index: u32, now: Moment) {
        let slot = &mut self.slots[index as usize];
        // At the end all stay until the last answer, so that no slow one meets an emptying server.
        let may_leave = |it: &Driver<'_>| it.is_retired && !self.is_over && !it.is_owed_answers();
        if let Some(driver) = slot
            .driver
            .take_if(|it| it.ending.is_some() || may_leave(it))
        {
            slot.is_barred |= driver.ending.as_ref().is_some_and(|it| it.is_final);
            slot.attempt_at = match driver.is_retired {
                _ if slot.is_barred => Moment::NEVER,
                // A visit that began meanwhile waited for the server, not for us.
                true => slot.attempt_at.max(now),
                false if self.context.config.load.rejoin => now + slot.back_off(now - driver.began),
                false => Moment::NEVER,
            };
            driver.finish(&mut self.context, now);
        }
        let change = |visit: Visit| {
            if slot.is_wanted {
                visit.until
            } else {
                visit.from
            }
        };
        let own = slot
            .driver
            .as_ref()
            .map_or(slot.attempt_at, |it| it.deadline());
        let due = own.min(slot.visit.map_or(Moment::NEVER, change));
        let millis = self.timers.round(due);
        // Putting a timer off saves a needless wake, as after each acknowledgement on KCP.
        let is_put_off = millis > slot.wake_millis && self.timers.is_near(millis);
        if due != Moment::NEVER && (millis < slot.wake_millis || is_put_off) {
            slot.wake_millis = millis;
            self.timers.set(millis, index);
        }
    }
}

impl BotSlot<'_> {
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
