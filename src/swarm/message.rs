//! What a worker tells the control thread.

use std::time::Duration;

use super::recorder::Slice;
use crate::model::{Failure, Metric, Moment, ServerFacts};

pub enum Message {
    Slice(Slice),
    /// With the bot's number.
    Note(u64, Moment, Note),
}

/// One step of one bot, for `check` and for a survey.
pub enum Note {
    Reached(&'static str),
    Timed(Metric, Duration),
    Lost(Metric),
    /// Lost, since its answer was an error.
    Refused(Metric),
    Ready,
    ScriptEnded,
    Erred(Failure),
    /// With the phase.
    Ended(&'static str, Failure),
    Described(Box<ServerFacts>),
    Traced(String),
}
