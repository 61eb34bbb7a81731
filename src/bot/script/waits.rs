//! A step's wait, from its start to a reply, an error or its timeout.

use super::pattern::{self, fold_case};
use super::thread::{Shared, State, Thread};
use super::{Instruction, Script, Until, Wait};
use crate::bot::TickOutput;
use crate::model::{Counter, Failure, Moment, Output, Progress};
use crate::profile::Time;

pub const TIMEOUT_HINT: &str =
    "See what the server sends with `tickswarm check --trace`, or raise the step's timeout.";

/// A thread that is at a wait.
pub struct Waiter<'a> {
    pub thread: &'a mut Thread,
    pub wait: &'a Wait,
    pub shared: &'a mut Shared,
    pub now: Moment,
    pub out: &'a mut TickOutput,
}

impl Thread {
    /// The wait that is under way.
    pub fn wait<'a>(&self, script: &'a Script) -> Option<&'a Wait> {
        match (&self.state, &script.instructions[self.place]) {
            (State::Preparing(_) | State::Waiting { .. }, Instruction::Await(wait)) => Some(wait),
            _ => None,
        }
    }
}

impl Waiter<'_> {
    pub fn begin(&mut self) {
        let Self {
            thread,
            wait,
            shared,
            now,
            out,
        } = self;
        let asked = |metric| Output::AskedWithin(metric, thread.ticket, wait.timeout);
        out.outputs.extend(wait.metric.map(asked));
        let patterns =
            (wait.replies.iter()).map(|it| fold_case(&thread.render(&it.pattern, shared)));
        thread.state = State::Waiting {
            patterns: patterns.collect(),
            since: *now,
        };
        thread.wake = *now + wait.timeout;
        let mut earlier = std::mem::take(&mut shared.inbox.unclaimed);
        if let Some(index) = earlier
            .iter()
            .position(|text| self.hear(text, &fold_case(text)))
        {
            earlier.drain(..=index);
        }
        self.shared.inbox.unclaimed = earlier;
    }

    fn succeed(&mut self, next: usize) {
        let answered = |metric| Output::Answered(metric, self.thread.ticket);
        self.out.outputs.extend(self.wait.metric.map(answered));
        self.out.count(Counter::STEPS_DONE, 1);
        self.thread.resume_at(next, self.now);
    }

    fn withdraw(&mut self) {
        let withdrawn = |metric| Output::Withdrawn(metric, self.thread.ticket);
        self.out.outputs.extend(self.wait.metric.map(withdrawn));
        self.thread.resume_at(self.wait.after, self.now);
    }

    /// Fails the step before its question has timed out, or has even been asked.
    fn fail(&mut self, failure: Failure) {
        let lost = |metric| match self.thread.state {
            State::Preparing(_) => Output::Lost(metric),
            _ => Output::Refused(metric, self.thread.ticket),
        };
        self.out.outputs.extend(self.wait.metric.map(lost));
        self.thread.resume_at(self.wait.after, self.now);
        self.thread.fail(failure, self.now, self.shared, self.out);
    }

    /// Whether the message ended the wait.
    pub fn hear(&mut self, text: &str, folded: &str) -> bool {
        let State::Waiting { patterns, .. } = &self.thread.state else {
            return false;
        };
        let mut replies = self.wait.replies.iter().zip(patterns);
        let found = replies.find_map(|(reply, it)| Some((reply, pattern::find(folded, it)?)));
        let Some((reply, gaps)) = found else {
            return false;
        };
        for (name, gap) in reply.captures.iter().zip(gaps) {
            self.thread.captured.set(name, text[gap.clone()].trim());
            self.shared.captured.set(name, text[gap].trim());
        }
        match reply.next {
            Some(next) => self.succeed(next),
            None => self.fail(Failure::new(
                "script_refused",
                format!("the server said \"{text}\""),
            )),
        }
        true
    }

    /// Whether the wait was for this teleport.
    pub fn teleport(&mut self) -> bool {
        let is_open = matches!(self.thread.state, State::Waiting { .. });
        let is_awaited = is_open && self.wait.until == Until::Teleport;
        if is_awaited {
            self.succeed(self.wait.after);
        }
        is_awaited
    }

    pub fn probe_answered(&mut self, asked: Moment) {
        match (&self.thread.state, self.wait.until) {
            (State::Waiting { since, .. }, Until::Probe) if asked == *since => {
                self.succeed(self.wait.after)
            }
            // The probe behind the step was withdrawn or never sent, and a later one says too little.
            (State::Waiting { since, .. }, Until::Probe) if asked > *since => self.withdraw(),
            _ => {}
        }
    }

    pub fn report(&mut self, progress: Progress) {
        let is_own_answer = self.wait.until == Until::Answer;
        match (progress, &mut self.thread.state) {
            (Progress::Blocked(new), State::Preparing(cause)) => *cause = new,
            (Progress::Sent, _) if self.wait.until == Until::Sent => self.succeed(self.wait.after),
            (Progress::Sent, _) => {
                self.shared.inbox.note_request();
                self.begin();
            }
            (Progress::Answered, _) if is_own_answer => self.succeed(self.wait.after),
            (Progress::Withdrawn, _) if is_own_answer => self.withdraw(),
            (Progress::Failed(failure), _) => self.fail(*failure),
            _ => {}
        }
    }

    /// The driver counts the question as lost by itself, at about the same time.
    pub fn time_out(&mut self) {
        let (wait, quote) = (self.wait, self.shared.inbox.quote());
        let timeout = Time(wait.timeout);
        let failure =
            |what: String| Failure::new("script_timeout", what + &quote).with_hint(TIMEOUT_HINT);
        match &mut self.thread.state {
            State::Preparing(cause) => {
                let failure = failure(format!("{cause}, after {timeout}"));
                self.fail(failure);
            }
            State::Waiting { since, patterns } => {
                let (since, patterns) = (*since, std::mem::take(patterns));
                match wait.until {
                    Until::Message => self.shared.inbox.note_timeout(since, patterns),
                    Until::Teleport => self.shared.inbox.note_timeout(since, Vec::new()),
                    _ => {}
                }
                let failure = failure(format!("no {} came within {timeout}", wait.description));
                self.thread.resume_at(wait.after, self.now);
                self.thread.fail(failure, since, self.shared, self.out);
            }
            State::Running | State::Walking(_) => {}
        }
    }
}
