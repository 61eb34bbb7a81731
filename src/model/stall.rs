//! Stalls, and what each interval notes so that they can be found over all threads and shards.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Moment;

/// A time in which the game loop answered nobody.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stall {
    /// From the start of the run.
    pub start: Duration,
    pub length: Duration,
    /// False if no answer came for the rest of the run.
    pub has_ended: bool,
    /// Whether `ping` was held up too, as when the whole process pauses. `None` without pings.
    pub ping_stalled: Option<bool>,
}

impl Stall {
    /// Four of Minecraft's ticks. A shorter silence cannot be told from the gaps between probes.
    pub const SHORTEST: Duration = Duration::from_millis(200);

    pub fn end(&self) -> Duration {
        self.start + self.length
    }
}

/// When `action` probes ended, in milliseconds from the start of the run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ActionTimes {
    /// The first and last answer of each stretch that has no gap as long as a stall, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub answered_ms: Vec<(u64, u64)>,
    /// When the newest probe that timed out was asked, and when it was given up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timed_out_ms: Option<(u64, u64)>,
}

impl ActionTimes {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn note_answer(&mut self, arrived: Moment) {
        self.insert((arrived.as_millis(), arrived.as_millis()));
    }

    pub fn note_timeout(&mut self, asked: Moment, deadline: Moment) {
        self.timed_out_ms =
            (self.timed_out_ms).max(Some((asked.as_millis(), deadline.as_millis())));
    }

    pub fn add(&mut self, other: &Self) {
        other
            .answered_ms
            .iter()
            .for_each(|&stretch| self.insert(stretch));
        self.timed_out_ms = self.timed_out_ms.max(other.timed_out_ms);
    }

    fn insert(&mut self, (mut first, mut last): (u64, u64)) {
        let gap = Stall::SHORTEST.as_millis() as u64;
        let stretches = &mut self.answered_ms;
        let from = stretches.partition_point(|it| it.1.saturating_add(gap) <= first);
        let near = stretches[from..].partition_point(|it| it.0 < last.saturating_add(gap));
        for joined in stretches.drain(from..from + near) {
            (first, last) = (first.min(joined.0), last.max(joined.1));
        }
        stretches.insert(from, (first, last));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_workers_answers_fill_anothers_gaps() {
        let of = |arrivals: &[u64]| {
            let mut times = ActionTimes::default();
            arrivals
                .iter()
                .for_each(|&at| times.note_answer(Moment::from_millis(at)));
            times
        };
        let mut times = of(&[900, 0, 199, 399]);
        assert_eq!(times.answered_ms, [(0, 199), (399, 399), (900, 900)]);
        times.add(&of(&[300]));
        assert_eq!(times.answered_ms, [(0, 399), (900, 900)]);
    }
}
