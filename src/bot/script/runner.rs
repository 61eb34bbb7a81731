//! One bot's way through its script. Rounds start on schedule even while earlier ones still wait,
//! so a slow server gets the same load as a quick one.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::Script;
use super::inbox::Inbox;
use super::pattern::fold_case;
use super::steps::{Body, Stepper};
use super::thread::{Captured, Shared, State, Thread};
use super::trial::{self, Trial};
use super::waits::Waiter;
use crate::bot::schedule::Schedule;
use crate::bot::{Role, TickOutput};
use crate::model::{Counter, Failure, Identity, Moment, Output, Progress, Ticket, derive_seed};

const MOST_ROUNDS_AT_ONCE: usize = 1024;

pub struct ScriptRunner {
    shared: Shared,
    seed: u64,
    /// Oldest first. The steps on joining are the only one until they end.
    threads: Vec<Thread>,
    has_begun: bool,
    /// One for each repeat, once the steps on joining are over.
    schedules: Option<Vec<Schedule>>,
    rounds_begun: Vec<u32>,
}

impl ScriptRunner {
    pub fn new(role: &Role, identity: Identity, seed: u64) -> Self {
        let trial = |groups: usize| Trial::new(identity.number as usize / groups);
        Self {
            shared: Shared {
                trial: role.trial_groups.map(trial),
                identity,
                captured: Captured::default(),
                inbox: Inbox::default(),
                tickets: 0,
                is_ready: !role.script.has_ready_step(),
            },
            seed,
            threads: vec![Thread::new(0, Moment::NEVER, seed)],
            has_begun: false,
            schedules: None,
            rounds_begun: vec![0; role.script.repeats.len()],
        }
    }

    pub fn is_ready(&self) -> bool {
        self.shared.is_ready
    }

    /// Offers something to each wait, oldest first, until one takes it.
    fn offer(
        &mut self,
        script: &Script,
        now: Moment,
        out: &mut TickOutput,
        mut take: impl FnMut(&mut Waiter<'_>) -> bool,
    ) -> bool {
        let shared = &mut self.shared;
        self.threads.iter_mut().any(|thread| {
            (thread.wait(script)).is_some_and(|wait| {
                take(&mut Waiter {
                    thread,
                    wait,
                    shared,
                    now,
                    out,
                })
            })
        })
    }

    /// Whether the script was waiting for this.
    pub fn placed(&mut self, script: &Script, now: Moment, out: &mut TickOutput) -> bool {
        if !std::mem::replace(&mut self.has_begun, true) {
            self.threads[0].wake = now;
        }
        self.shared.inbox.take_overdue(None) || self.offer(script, now, out, |it| it.teleport())
    }

    /// The bot is back in a world. What fell due meanwhile is late through the server and not
    /// through us; of each repeat one round is made up, and the others are counted.
    pub fn resume(&mut self, script: &Script, now: Moment, out: &mut TickOutput) {
        for thread in self
            .threads
            .iter_mut()
            .filter(|it| matches!(it.state, State::Running))
        {
            thread.wake = thread.wake.max(now);
        }
        for index in 0..self.schedules.as_ref().map_or(0, Vec::len) {
            if let Some((_, skipped)) = self.schedules.as_mut().and_then(|it| it[index].take(now)) {
                out.count(Counter::ROUNDS_SKIPPED, skipped);
                self.begin_round(script, index, now, out);
            }
        }
    }

    pub fn hear(
        &mut self,
        script: &Script,
        now: Moment,
        text: &str,
        is_for_all: bool,
        out: &mut TickOutput,
    ) {
        let folded = fold_case(text);
        if self.shared.inbox.take_overdue(Some(&folded)) || self.threads.is_empty() {
            return;
        }
        self.shared.inbox.note_said(text, is_for_all);
        if !self.offer(script, now, out, |it| it.hear(text, &folded)) {
            self.shared.inbox.keep(text, is_for_all);
        }
    }

    pub fn report(
        &mut self,
        script: &Script,
        now: Moment,
        ticket: Ticket,
        progress: Progress,
        out: &mut TickOutput,
    ) {
        let mut progress = Some(progress);
        self.offer(script, now, out, |waiter| {
            let own = progress.take_if(|_| waiter.thread.ticket == ticket);
            own.map(|progress| waiter.report(progress)).is_some()
        });
    }

    pub fn probe_sent(&mut self, now: Moment) {
        self.shared.inbox.probed = Some(now);
    }

    pub fn probe_answered(
        &mut self,
        script: &Script,
        now: Moment,
        asked: Moment,
        out: &mut TickOutput,
    ) {
        self.shared.inbox.note_probe_answered(asked);
        self.offer(script, now, out, |waiter| {
            waiter.probe_answered(asked);
            false
        });
    }

    /// When each wait for the server times out.
    pub fn timeouts(&self) -> impl Iterator<Item = Moment> {
        let waiting = (self.threads.iter()).filter(|it| matches!(it.state, State::Waiting { .. }));
        waiting.map(|thread| thread.wake)
    }

    /// Ends the waits that have timed out. Their time runs also while no step can be taken.
    pub fn expire(&mut self, script: &Script, now: Moment, can_step: bool, out: &mut TickOutput) {
        self.offer(script, now, out, |waiter| {
            let is_sent = matches!(waiter.thread.state, State::Waiting { .. });
            if waiter.thread.wake <= now && (is_sent || can_step) {
                waiter.time_out();
            }
            false
        });
    }

    pub fn deadline(&self) -> Moment {
        let rounds = self.schedules.iter().flatten().map(Schedule::next);
        let threads = self.threads.iter().map(|thread| thread.wake);
        rounds.chain(threads).min().unwrap_or(Moment::NEVER)
    }

    pub fn run(&mut self, now: Moment, body: &mut Body<'_>, out: &mut TickOutput) {
        let script = &body.role.script;
        self.expire(script, now, true, out);
        for index in 0..self.schedules.as_ref().map_or(0, Vec::len) {
            if (self.schedules.as_mut()).is_some_and(|it| it[index].poll(now, out).is_some()) {
                self.begin_round(script, index, now, out);
            }
        }
        if self.threads.is_empty() {
            return;
        }
        let shared = &mut self.shared;
        (self.threads).retain_mut(|thread| {
            Stepper {
                thread,
                shared,
                body,
                now,
                out,
            }
            .advance()
        });
        if self.threads.is_empty() {
            self.on_idle(script, now, out);
        }
    }

    fn on_idle(&mut self, script: &Script, now: Moment, out: &mut TickOutput) {
        self.shared.inbox.unclaimed = Default::default();
        self.shared.is_ready = true;
        match self.shared.trial.as_mut().map(|it| it.next_round(script)) {
            Some(Some(index)) => self.begin_round(script, index, now + trial::GAP, out),
            Some(None) => out.outputs.push(Output::ScriptEnded),
            None if self.schedules.is_none() => {
                let mut random = Xoshiro256PlusPlus::seed_from_u64(!self.seed);
                let start = |period| Schedule::even(now, period, random.random());
                let periods = script.repeats.iter().map(|repeat| repeat.period);
                self.schedules = Some(periods.map(start).collect());
            }
            None => {}
        }
    }

    fn begin_round(&mut self, script: &Script, index: usize, at: Moment, out: &mut TickOutput) {
        if self.threads.len() == MOST_ROUNDS_AT_ONCE {
            let message = format!("a round was skipped: {MOST_ROUNDS_AT_ONCE} were under way");
            let hint = "Repeat less often, or shorten the round's waits and timeouts.";
            let failure = Failure::new("script_backlog", message).with_hint(hint);
            out.count(Counter::ROUNDS_SKIPPED, 1);
            return out.outputs.push(Output::StepFailed(failure.into(), at));
        }
        self.rounds_begun[index] += 1;
        let round = (index as u64) << 32 | u64::from(self.rounds_begun[index]);
        let start = script.repeats[index].steps.start;
        (self.threads).push(Thread::new(start, at, derive_seed(self.seed, round)));
    }
}
