//! Ends a run that no bot can join, and says why.

use std::time::Duration;

use super::Sink;
use crate::model::{ErrorCount, Failure, Interval, Moment};
use crate::store::Error;
use crate::swarm::{Halt, RunConfig};

pub struct JoinWatch {
    give_up_at: Moment,
    is_placed: bool,
    has_joined: bool,
    first_error: Option<ErrorCount>,
}

impl JoinWatch {
    pub fn new(config: &RunConfig) -> Self {
        let first = config.plan.visit(config.shard.index, None);
        Self {
            give_up_at: first.map_or(Moment::NEVER, |visit| visit.from)
                + config.load.join_timeout.0,
            is_placed: false,
            has_joined: false,
            first_error: None,
        }
    }

    /// Why no bot joined, if none did.
    pub fn cause(self) -> Option<String> {
        let error = self
            .first_error
            .map(|error| Failure::new("", error.message).with_hint(error.hint));
        let cause = error.map_or("the run ended first; make it longer".to_owned(), |error| {
            error.to_string()
        });
        (!self.has_joined).then_some(cause)
    }
}

impl Sink for JoinWatch {
    fn accept(&mut self, interval: &Interval, halt: &Halt) -> Result<(), Error> {
        let joins = interval.latencies.get("join");
        self.has_joined |= interval.counters.contains_key("joins");
        self.is_placed |= self.has_joined || joins.is_some_and(|joins| joins.answers() > 0);
        if self.first_error.is_none() {
            self.first_error = interval
                .errors
                .iter()
                .max_by_key(|error| error.count)
                .cloned();
        }
        let end = Moment::START + interval.end();
        if !self.is_placed && self.first_error.is_some() && end >= self.give_up_at {
            halt.request(Duration::ZERO);
        }
        Ok(())
    }
}
