//! One pass through a list of steps, and what the passes of one bot share.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::inbox::Inbox;
use super::trial::Trial;
use crate::bot::TickOutput;
use crate::model::{Counter, Failure, Identity, Moment, Output, Point, Template, Ticket};

pub struct Thread {
    /// The instruction to run next, or the wait that is under way.
    pub place: usize,
    pub wake: Moment,
    pub state: State,
    /// Of the latest wait.
    pub ticket: Ticket,
    /// Its own, so that its choices and values do not depend on how other rounds interleave with it.
    pub random: Xoshiro256PlusPlus,
    pub captured: Captured,
}

pub enum State {
    Running,
    Walking(Point),
    /// The session has yet to send the step's verb. With what holds it up.
    Preparing(String),
    Waiting {
        since: Moment,
        /// The texts of the wait's replies, filled in and in folded case.
        patterns: Vec<String>,
    },
}

#[derive(Default)]
pub struct Captured(Vec<(String, String)>);

impl Captured {
    pub fn set(&mut self, name: &str, value: &str) {
        self.0.retain(|(known, _)| known != name);
        self.0.push((name.to_owned(), value.to_owned()));
    }

    fn get(&self, name: &str) -> Option<String> {
        let found = self.0.iter().find(|(known, _)| known == name);
        found.map(|(_, value)| value.clone())
    }
}

pub struct Shared {
    pub identity: Identity,
    /// The newest value that any thread took.
    pub captured: Captured,
    pub inbox: Inbox,
    pub tickets: Ticket,
    pub is_ready: bool,
    pub trial: Option<Trial>,
}

impl Shared {
    pub fn next_ticket(&mut self) -> Ticket {
        self.tickets = self.tickets.wrapping_add(1);
        self.tickets
    }
}

impl Thread {
    pub fn new(place: usize, wake: Moment, seed: u64) -> Self {
        Self {
            place,
            wake,
            state: State::Running,
            ticket: 0,
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
            captured: Captured::default(),
        }
    }

    pub fn resume_at(&mut self, place: usize, now: Moment) {
        (self.place, self.wake, self.state) = (place, now, State::Running);
    }

    /// A variable without a value stays as it is written.
    pub fn render(&mut self, template: &Template, shared: &Shared) -> String {
        template.render(&mut self.random, |name| value(&self.captured, shared, name))
    }

    /// Fails if the wait that was to capture a value did not.
    pub fn fill(&mut self, template: &Template, shared: &Shared) -> Result<String, Failure> {
        let is_missing = |name: &&str| value(&self.captured, shared, name).is_none();
        match template.variables().find(is_missing) {
            None => Ok(self.render(template, shared)),
            Some(name) => Err(Failure::new(
                "missing_value",
                format!("{{{name}}} has not been captured, so the steps that follow were left out"),
            )
            .with_hint("Capture it in script.join, or earlier in the same round.")),
        }
    }

    /// Reports a step that failed after waiting from `since`. A bot that is not yet ready gives up.
    pub fn fail(&mut self, failure: Failure, since: Moment, shared: &Shared, out: &mut TickOutput) {
        if shared.is_ready {
            out.outputs.push(Output::StepFailed(failure.into(), since));
        } else {
            let counters = [Counter::STEPS_DONE, Counter::STEPS_FAILED];
            out.outputs
                .extend(counters.map(|it| Output::Counted(it, 1)));
            out.outputs.push(Output::Ended(failure));
            self.wake = Moment::NEVER;
        }
    }
}

fn value(own: &Captured, shared: &Shared, name: &str) -> Option<String> {
    let captured = || own.get(name).or_else(|| shared.captured.get(name));
    shared.identity.variable(name).or_else(captured)
}
