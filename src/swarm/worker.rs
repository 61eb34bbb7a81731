//! The event loop for one thread's share of the bots: one timer queue, no lock and no task per bot.

use std::collections::VecDeque;
use std::time::Duration;

use super::driver::WorkerContext;
use super::recorder::{Recorder, Slice};
use super::slot::BotSlot;
use super::timers::Timers;
use super::{BackgroundTasks, Halt, Message, Partition, RunConfig};
use crate::model::{Moment, Outbox, prefetch};
use crate::net::{ReadBuffer, Transport, read_buffer};

const MILLISECOND: Duration = Duration::from_millis(1);
/// Short enough that a longer gap between two looks can only be a freeze.
const LONGEST_WAIT: Duration = Duration::from_millis(10);
/// Opening a connection takes about 50 µs, so a burst of joins lets the ticks in between.
const JOINS_PER_TURN: usize = 16;
const SLOTS_PREFETCHED: usize = 16;
/// After a gap this long, time limits may have run out on answers that wait in the sockets.
const LONG_FREEZE: Duration = Duration::from_secs(1);
/// How long last messages may take to leave, once the run is over.
const LONGEST_FLUSH: Duration = Duration::from_secs(10);

pub struct Worker<'a> {
    context: WorkerContext<'a>,
    slots: Vec<BotSlot<'a>>,
    timers: Timers,
    /// The slots of the millisecond at hand.
    batch: Vec<u32>,
    /// Slots whose attempt is due, and since when.
    arrivals: VecDeque<(u32, Moment)>,
    buffer: ReadBuffer,
    /// All that reached the sockets before this has been read.
    read_up_to: Moment,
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
        let slot = |bot| BotSlot::new(config, bot);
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
                    traffic: Some(Box::default()),
                    ..Outbox::default()
                },
                tick_output: Default::default(),
            },
            slots: share.of(config.plan.bots()).map(slot).collect(),
            timers: Timers::default(),
            batch: Vec::new(),
            arrivals: VecDeque::new(),
            buffer: read_buffer(),
            read_up_to: Moment::START,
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
        while self.must_read_first(self.now()) {
            self.turn(planned_end);
        }
        self.cut_until(self.now().min(planned_end - MILLISECOND));
        self.run_timers(planned_end);
        self.stop_sending(self.now().min(self.context.recorder.next_cut()));
        let mut give_up_at = Moment::NEVER;
        loop {
            give_up_at = give_up_at.min(self.now() + halt.grace().unwrap_or(Duration::MAX));
            if self.now() >= give_up_at || !self.slots.iter().any(BotSlot::is_owed_answers) {
                break;
            }
            self.turn(Moment::NEVER);
        }
        let now = self.now();
        for driver in self.slots.iter_mut().filter_map(|slot| slot.driver.take()) {
            driver.finish(&mut self.context, now);
        }
        let last = self.context.recorder.cut(now);
        self.post(last);
        let patience = now
            + halt
                .grace()
                .map_or(LONGEST_FLUSH, |grace| grace.max(LONGEST_WAIT));
        while !self.context.transport.is_drained() && self.now() < patience {
            self.context.transport.wait(self.now() + LONGEST_WAIT);
            while self.context.transport.next(&mut self.buffer).is_some() {}
        }
    }

    fn now(&self) -> Moment {
        self.context.transport.now()
    }

    /// Whether timers must wait until the sockets have been read afresh.
    fn must_read_first(&self, now: Moment) -> bool {
        now - self.read_up_to >= LONG_FREEZE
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
        self.read_up_to = if self.must_read_first(began) {
            self.now()
        } else {
            began
        };
        self.run_timers(end);
        for _ in 0..JOINS_PER_TURN {
            let Some((slot, due)) = self.arrivals.pop_front() else {
                break;
            };
            self.start_attempt(slot, due);
        }
    }

    fn post(&mut self, mut slice: Slice) {
        let counter = self.context.outbox.traffic.as_mut();
        slice.traffic = counter.map(|it| it.take()).unwrap_or_default();
        (self.context.post)(Message::Slice(slice));
    }

    fn cut_until(&mut self, limit: Moment) {
        while self.context.recorder.next_cut() <= limit {
            let slice = self.context.recorder.cut(self.context.recorder.next_cut());
            self.post(slice);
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
        self.post(slice);
        self.is_over = true;
        self.slots.iter_mut().for_each(|slot| slot.stop(at));
    }

    fn run_timers(&mut self, end: Moment) {
        let now = self.now();
        self.context.freezes.look(now);
        let limit = now.min(end - MILLISECOND);
        let mut batch = std::mem::take(&mut self.batch);
        while !self.must_read_first(self.now())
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
        if self.must_read_first(now) {
            return self.reschedule(index, now);
        }
        if let Some(due) = self.slots[index as usize].wake(&mut self.context, now) {
            self.arrivals.push_back((index, due));
        }
        self.reschedule(index, now);
    }

    fn start_attempt(&mut self, index: u32, due: Moment) {
        let now = self.now();
        let (slot, context) = (&mut self.slots[index as usize], &mut self.context);
        context.record_lateness(context.config.plan.group(slot.bot), (due, due), now, 0);
        if slot.start_attempt(context, index, now) {
            self.reschedule(index, now);
        }
    }

    /// After anything has happened to a slot: clears away a session that is over, and sets its timer.
    fn reschedule(&mut self, index: u32, now: Moment) {
        let slot = &mut self.slots[index as usize];
        slot.finish_session_if_over(&mut self.context, now, self.is_over);
        let due = slot.deadline();
        let millis = self.timers.round(due);
        // Putting a timer off saves a needless wake, as after each acknowledgement on KCP.
        let is_put_off = millis > slot.wake_millis && self.timers.is_near(millis);
        if due != Moment::NEVER && (millis < slot.wake_millis || is_put_off) {
            slot.wake_millis = millis;
            self.timers.set(millis, index);
        }
    }
}
