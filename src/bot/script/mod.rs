//! Scripts: checked and flattened once for a group, then run by each of its bots.

mod compile;
mod inbox;
mod pattern;
mod runner;
mod steps;
mod thread;
mod trial;
mod waits;

use std::ops::Range;
use std::time::Duration;

use crate::model::{Act, Call, Metric, Template};
use crate::profile::Pattern;

pub use runner::ScriptRunner;
pub use steps::Body;

/// The steps on joining start at 0. Every list of steps ends in `Instruction::End`.
#[derive(Default)]
pub struct Script {
    instructions: Vec<Instruction>,
    repeats: Vec<Repeat>,
    /// Times the way from a bot's first step to its `ready` step, if there is one.
    pub ready_metric: Option<Metric>,
}

struct Repeat {
    steps: Range<usize>,
    period: Duration,
    chats: usize,
    chat_bytes: usize,
}

enum Instruction {
    /// One of the texts at random, filled in and made into an act.
    Say(fn(String) -> Act, Vec<Template>),
    /// A verb of the protocol, with its texts to fill in.
    Call(Call, Vec<Template>),
    Jump,
    Follow(Pattern),
    Ready,
    Pause(Duration),
    WalkTo([Template; 2], Option<Duration>),
    Await(Wait),
    Pick(Vec<Branch>),
    GoTo(usize),
    End,
}

struct Branch {
    weight: f64,
    steps: Range<usize>,
}

struct Wait {
    until: Until,
    /// The texts to listen for. Those that fail the step come first.
    replies: Vec<Reply>,
    /// The wait starts only when the session reports that the step's verb has been sent.
    awaits_sending: bool,
    /// The step does not ask for it, so only a trial waits.
    is_optional: bool,
    /// Where to go on, unless a reply says otherwise.
    after: usize,
    metric: Option<Metric>,
    timeout: Duration,
    /// For the error, as the user wrote it, so without any secret filled in.
    description: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Until {
    Message,
    Teleport,
    /// The session has sent the verb.
    Sent,
    /// The session has seen the server's answer to the verb.
    Answer,
    /// The game loop has answered the `action` probe that went right behind the verb.
    Probe,
}

struct Reply {
    pattern: Template,
    /// The variable for each `*`.
    captures: Vec<String>,
    /// Where to go on. `None` fails the step.
    next: Option<usize>,
}

impl Script {
    pub fn is_empty(&self) -> bool {
        self.instructions.is_empty()
    }

    pub fn has_ready_step(&self) -> bool {
        self.ready_metric.is_some()
    }

    /// Whether any step waits. It then needs the server's messages, if only to quote the last.
    pub fn listens(&self) -> bool {
        let waits = |it: &Instruction| matches!(it, Instruction::Await(wait) if !wait.is_optional);
        self.instructions.iter().any(waits)
    }

    /// Chat lines and commands for each bot, at most, once it has joined.
    pub fn chats_per_second(&self) -> f64 {
        self.per_second(|repeat| repeat.chats)
    }

    pub fn chat_bytes_per_second(&self) -> f64 {
        self.per_second(|repeat| repeat.chat_bytes)
    }

    fn per_second(&self, amount: fn(&Repeat) -> usize) -> f64 {
        let rate = |repeat: &Repeat| amount(repeat) as f64 / repeat.period.as_secs_f64();
        (self.repeats.iter().map(rate)).fold(0.0, |sum, rate| sum + rate)
    }
}
