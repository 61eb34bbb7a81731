//! Scripts: checked and flattened once for a group, then performed by each of its bots.

mod compile;
mod runner;

use std::time::Duration;

use crate::model::{Act, Call, Metric, Point, Template};
use crate::profile::Pattern;

pub use runner::{Body, ScriptRunner};

/// The steps on joining start at 0. Every list of steps ends in `Instruction::End`.
#[derive(Default)]
pub struct Script {
    instructions: Vec<Instruction>,
    repeats: Vec<Round>,
    /// Times the way from a bot's first step to its `ready` step, if there is one.
    pub ready_metric: Option<Metric>,
}

struct Round {
    start: usize,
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
    WalkTo(Point, Option<Duration>),
    Await(Wait),
    GoTo(usize),
    End,
}

struct Wait {
    /// Each text to listen for, and where to go on when it comes.
    texts: Vec<(Template, usize)>,
    teleport: bool,
    /// Where to go on after a teleport or a timeout.
    after: usize,
    metric: Option<Metric>,
    timeout: Duration,
    /// For the error, as the user wrote it, so without any secret filled in.
    description: String,
}

impl Script {
    pub fn is_empty(&self) -> bool {
        self.instructions.is_empty()
    }

    pub fn has_ready_step(&self) -> bool {
        self.ready_metric.is_some()
    }

    /// Whether any step waits for a message.
    pub fn listens(&self) -> bool {
        let listens =
            |step: &Instruction| matches!(step, Instruction::Await(wait) if !wait.texts.is_empty());
        self.instructions.iter().any(listens)
    }

    /// Chat lines and commands for each bot, at most, once it has joined.
    pub fn chats_per_second(&self) -> f64 {
        self.per_second(|round| round.chats)
    }

    pub fn chat_bytes_per_second(&self) -> f64 {
        self.per_second(|round| round.chat_bytes)
    }

    fn per_second(&self, amount: fn(&Round) -> usize) -> f64 {
        let rate = |round: &Round| amount(round) as f64 / round.period.as_secs_f64();
        self.repeats
            .iter()
            .map(rate)
            .fold(0.0, |sum, rate| sum + rate)
    }
}
