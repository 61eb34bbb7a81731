//! One thread's share of the bots: one loop, one timer queue, no lock and no task a bot.

use std::collections::VecDeque;
use std::time::Duration;

use super::driver::{Driver, Kit};
use super::recorder::Recorder;
use super::timers::Timers;
use super::{Errands, Halt, Message, Mission, Sender, Share};
use crate::bot::Visit;
use crate::model::{Moment, Outbox, derive_seed, prefetch};
use crate::net::{ReadBuffer, Transport, read_buffer};

const MILLISECOND: Duration = Duration::from_millis(1);
/// Short enough that a longer gap between two looks can only be a freeze.
const LONGEST_WAIT: Duration = Duration::from_millis(10);
/// Opening a connection takes about 50 µs, so a burst of joins lets the ticks in between.
const JOINS_A_TURN: usize = 16;
const SEATS_FETCHED_AT_ONCE: usize = 16;
/// After a gap this long, time limits may have run out on answers that wait in the sockets.
const LONG_FREEZE: Duration = Duration::from_secs(1);
const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
const MOST_DOUBLINGS: u8 = 4;
/// After a session this long, the next back-off is the shortest again.
const GOOD_SESSION: Duration = Duration::from_secs(10);

/// One bot, through all its visits and attempts.
struct Seat<'a> {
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
    /// The millisecond of the seat's live entry in the timer queue.
    wake_millis: u64,
    driver: Option<Box<Driver<'a>>>,
}

pub struct Worker<'a> {
    kit: Kit<'a>,
    seats: Vec<Seat<'a>>,
    timers: Timers,
    /// The seats of the millisecond at hand.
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
        mission: &'a Mission,
        share: Share,
        transport: &'a mut dyn Transport,
        errands: &'a mut dyn Errands,
        post: &'a mut dyn FnMut(Message),
    ) -> Self {
        let seat = |bot| Seat {
            bot,
            visit: mission.plan.visit(bot, None),
            is_wanted: false,
            attempt_at: Moment::NEVER,
            attempts: 0,
            doublings: 0,
            is_barred: false,
            wake_millis: u64::MAX,
            driver: None,
        };
        let mut worker = Self {
            kit: Kit {
                mission,
                transport,
                errands,
                post,
                recorder: Recorder::new(mission),
                blindness: Default::default(),
                freezes: Default::default(),
                outbox: Outbox {
                    tracing: mission.traced,
                    ..Outbox::default()
                },
                deeds: Default::default(),
            },
            seats: share.of(mission.plan.bots()).map(seat).collect(),
            timers: Timers::default(),
            batch: Vec::new(),
            arrivals: VecDeque::new(),
            buffer: read_buffer(),
            heard_until: Moment::START,
            is_over: false,
        };
        (0..worker.seats.len() as u32).for_each(|seat| worker.settle(seat, Moment::START));
        worker
    }

    pub fn run(mut self, halt: &Halt) {
        let planned_end = self.kit.mission.plan.end();
        while self.now() < planned_end && halt.grace().is_none() {
            self.turn(planned_end);
        }
        // What fell due in a freeze that lasted past the end is missed too.
        while self.is_out_of_touch(self.now()) {
            self.turn(planned_end);
        }
        self.cut_until(self.now().min(planned_end - MILLISECOND));
        self.run_timers(planned_end);
        self.stop_sending(self.now().min(self.kit.recorder.next_cut()));
        let mut give_up_at = Moment::NEVER;
        let is_owed = |seat: &Seat<'_>| seat.driver.as_ref().is_some_and(|it| it.is_owed_answers());
        loop {
            give_up_at = give_up_at.min(self.now() + halt.grace().unwrap_or(Duration::MAX));
            if self.now() >= give_up_at || !self.seats.iter().any(is_owed) {
                break;
            }
            self.turn(Moment::NEVER);
        }
        let now = self.now();
        for driver in self.seats.iter_mut().filter_map(|seat| seat.driver.take()) {
            driver.finish(&mut self.kit, now);
        }
        let last = self.kit.recorder.cut(now);
        (self.kit.post)(Message::Slice(last));
        let patience = now
            + halt
                .grace()
                .map_or(GOOD_SESSION, |grace| grace.max(LONGEST_WAIT));
        while !self.kit.transport.is_settled() && self.now() < patience {
            self.kit.transport.wait(self.now() + LONGEST_WAIT);
            while self.kit.transport.next(&mut self.buffer).is_some() {}
        }
    }

    fn now(&self) -> Moment {
        self.kit.transport.now()
    }

    /// Whether timers must wait until the sockets have been read afresh.
    fn is_out_of_touch(&self, now: Moment) -> bool {
        now - self.heard_until >= LONG_FREEZE
    }

    /// Waits for something to do, and does it; but nothing that is due from `end` on.
    fn turn(&mut self, end: Moment) {
        let patience = match (self.arrivals.is_empty(), self.kit.errands.is_idle()) {
            (false, _) => Duration::ZERO,
            (_, false) => MILLISECOND,
            _ => LONGEST_WAIT,
        };
        let until = self.timers.next().min(self.kit.recorder.next_cut());
        let began = self.now();
        self.kit.transport.wait(until.min(began + patience));
        let now = self.now();
        self.kit.blindness.look(now);
        self.kit.freezes.look(now);
        self.cut_until(now.min(end - MILLISECOND));
        self.batch.clear();
        self.kit.transport.upcoming(&mut self.batch);
        self.fetch_seats(&self.batch[..self.batch.len().min(2 * SEATS_FETCHED_AT_ONCE)]);
        // In a flood, reading and ticking take turns of equal length, so that neither starves.
        let mut read_until = now + MILLISECOND;
        while let Some(event) = self.kit.transport.next(&mut self.buffer) {
            let (seat, now) = (event.owner.seat, self.now());
            if let Some(driver) = &mut self.seats[seat as usize].driver {
                driver.on_event(&mut self.kit, now, event, &mut self.buffer[..]);
                self.settle(seat, now);
            }
            if now >= read_until {
                self.run_timers(end);
                read_until = self.now() + (self.now() - now).max(MILLISECOND);
            }
        }
        while let Some(done) = self.kit.errands.take() {
            let (seat, now) = (done.sender.seat, self.now());
            if let Some(driver) = &mut self.seats[seat as usize].driver {
                driver.on_errand(&mut self.kit, now, done);
                self.settle(seat, now);
            }
        }
        // However long the turn after a freeze takes, timers then run: else overload would stop them.
        self.heard_until = match self.is_out_of_touch(began) {
            true => self.now(),
            false => began,
        };
        self.run_timers(end);
        for _ in 0..JOINS_A_TURN {
            let Some((seat, due)) = self.arrivals.pop_front() else {
                break;
            };
            self.start_attempt(seat, due);
        }
    }

    fn cut_until(&mut self, limit: Moment) {
        while self.kit.recorder.next_cut() <= limit {
            let slice = self.kit.recorder.cut(self.kit.recorder.next_cut());
            (self.kit.post)(Message::Slice(slice));
        }
    }

    fn stop_sending(&mut self, at: Moment) {
        let now = self.now();
        for (seat, due) in std::mem::take(&mut self.arrivals) {
            let group = self.kit.mission.plan.group(self.seats[seat as usize].bot);
            self.kit.record_lateness(group, (due, due), now, 0);
        }
        let slice = self.kit.recorder.end(at);
        (self.kit.post)(Message::Slice(slice));
        self.is_over = true;
        for seat in &mut self.seats {
            (seat.visit, seat.attempt_at) = (None, Moment::NEVER);
            seat.driver
                .iter_mut()
                .for_each(|driver| driver.is_retired = true);
        }
    }

    fn run_timers(&mut self, end: Moment) {
        let now = self.now();
        self.kit.freezes.look(now);
        let limit = now.min(end - MILLISECOND);
        let mut batch = std::mem::take(&mut self.batch);
        while !self.is_out_of_touch(self.now())
            && let Some(millis) = self.timers.take(limit, &mut batch)
        {
            batch
                .iter()
                .for_each(|&index| prefetch(&self.seats[index as usize]));
            batch.retain(|&index| self.seats[index as usize].wake_millis == millis);
            for part in batch.chunks(SEATS_FETCHED_AT_ONCE) {
                self.fetch_seats(part);
                for &index in part {
                    if self.seats[index as usize].wake_millis == millis {
                        self.wake(index);
                    }
                }
            }
        }
        self.batch = batch;
        self.kit.transport.flush();
    }

    fn fetch_seats(&self, indices: &[u32]) {
        let seats = indices.iter().map(|&index| &self.seats[index as usize]);
        let drivers = seats.filter_map(|seat| seat.driver.as_deref());
        drivers.clone().for_each(prefetch);
        drivers.for_each(|driver| driver.prefetch(&*self.kit.transport));
    }

    fn wake(&mut self, index: u32) {
        let now = self.now();
        self.seats[index as usize].wake_millis = u64::MAX;
        // A freeze may begin between two seats of one batch.
        if self.is_out_of_touch(now) {
            return self.settle(index, now);
        }
        let (seat, kit) = (&mut self.seats[index as usize], &mut self.kit);
        if let Some(driver) = &mut seat.driver {
            driver.wake(kit, now);
        }
        while let Some(visit) = seat.visit {
            if !seat.is_wanted && visit.from <= now {
                seat.is_wanted = true;
                seat.attempt_at = if seat.is_barred {
                    Moment::NEVER
                } else {
                    visit.from
                };
                kit.recorder.want(now, 1);
            } else if seat.is_wanted && visit.until <= now {
                (seat.is_wanted, seat.attempt_at) = (false, Moment::NEVER);
                seat.visit = kit.mission.plan.visit(seat.bot, Some(visit));
                seat.driver
                    .iter_mut()
                    .for_each(|driver| driver.is_retired = true);
                kit.recorder.want(now, -1);
            } else {
                break;
            }
        }
        if seat.driver.is_none() && seat.attempt_at <= now {
            let due = std::mem::replace(&mut seat.attempt_at, Moment::NEVER);
            self.arrivals.push_back((index, due));
        }
        self.settle(index, now);
    }

    fn start_attempt(&mut self, index: u32, due: Moment) {
        let now = self.now();
        let (seat, kit) = (&mut self.seats[index as usize], &mut self.kit);
        kit.record_lateness(kit.mission.plan.group(seat.bot), (due, due), now, 0);
        if seat.is_wanted && seat.driver.is_none() {
            let sender = Sender {
                seat: index,
                attempt: seat.attempts,
            };
            seat.attempts = seat.attempts.wrapping_add(1);
            seat.driver = Some(Box::new(Driver::start(kit, now, sender, seat.bot)));
            self.settle(index, now);
        }
    }

    /// After anything has happened to a seat: clears away a session that is over, and sets its timer.
    fn settle(&mut self, index: u32, now: Moment) {
        let seat = &mut self.seats[index as usize];
        // At the end all stay until the last answer, so that no slow one meets an emptying server.
        let may_leave = |it: &Driver<'_>| it.is_retired && !self.is_over && !it.is_owed_answers();
        if let Some(driver) = seat
            .driver
            .take_if(|it| it.ending.is_some() || may_leave(it))
        {
            seat.is_barred |= driver.ending.as_ref().is_some_and(|it| it.is_final);
            seat.attempt_at = match driver.is_retired {
                _ if seat.is_barred => Moment::NEVER,
                // A visit that began meanwhile waited for the server, not for us.
                true => seat.attempt_at.max(now),
                false if self.kit.mission.load.rejoin => now + seat.back_off(now - driver.began),
                false => Moment::NEVER,
            };
            driver.finish(&mut self.kit, now);
        }
        let change = |visit: Visit| {
            if seat.is_wanted {
                visit.until
            } else {
                visit.from
            }
        };
        let own = seat
            .driver
            .as_ref()
            .map_or(seat.attempt_at, |it| it.deadline());
        let due = own.min(seat.visit.map_or(Moment::NEVER, change));
        let millis = self.timers.round(due);
        // Putting a timer off saves a needless wake, as after each acknowledgement on KCP.
        let is_put_off = millis > seat.wake_millis && self.timers.is_near(millis);
        if due != Moment::NEVER && (millis < seat.wake_millis || is_put_off) {
            seat.wake_millis = millis;
            self.timers.set(millis, index);
        }
    }
}

impl Seat<'_> {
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
