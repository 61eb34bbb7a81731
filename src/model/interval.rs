//! What the swarm measured in one second: the unit that is stored, merged and compared.

use std::collections::BTreeMap;
use std::time::Duration;

use hdrhistogram::Histogram;

/// Intervals come in order of `start`, cut at each whole second and at each stage boundary.
///
/// An outcome belongs to the stage in which its question was asked. So one that comes after its
/// stage has ended is carried by an interval of no length, which bears that stage's name and the
/// `start` of the interval in which it came (of the last one, once the plan is over).
///
/// Where a profile has several groups, each metric and counter is there once for all bots, as
/// `action`, and once for each group, as `mobile.action`.
#[derive(Clone, Debug, Default)]
pub struct Interval {
    /// From the start of the run.
    pub start: Duration,
    pub length: Duration,
    pub stage: String,
    /// At the interval's end.
    pub bots_wanted: u64,
    pub bots_online: u64,
    /// Summed over all bots; their ratio is the share of the wanted time that bots were online.
    pub time_wanted: Duration,
    pub time_online: Duration,
    /// Only the metrics that have an answer or a loss.
    pub latencies: BTreeMap<String, Latencies>,
    /// Only the counters that are not zero.
    pub counters: BTreeMap<String, u64>,
    /// Readings that are not added up over time, such as `generator_cpu_percent`.
    pub gauges: BTreeMap<String, f64>,
    pub errors: Vec<ErrorCount>,
}

#[derive(Clone, Debug)]
pub struct Latencies {
    /// Microseconds, to three significant digits.
    pub answers: Histogram<u64>,
    pub lost: u64,
}

impl Default for Latencies {
    fn default() -> Self {
        Self {
            answers: Histogram::new(3).expect("three digits is a valid precision"),
            lost: 0,
        }
    }
}

impl Latencies {
    pub fn record(&mut self, latency: Duration) {
        let micros = u64::try_from(latency.as_micros()).unwrap_or(u64::MAX);
        if self.answers.record(micros).is_err() {
            self.answers.saturating_record(micros);
        }
    }

    pub fn add(&mut self, other: &Self) {
        let added = self.answers.add(&other.answers);
        added.expect("the histogram grows to fit");
        self.lost += other.lost;
    }

    pub fn is_empty(&self) -> bool {
        self.answers.is_empty() && self.lost == 0
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ErrorCount {
    pub phase: String,
    pub kind: String,
    /// Printable, bounded in length and free of secrets, but still a server's own text.
    pub message: String,
    pub hint: String,
    pub count: u64,
}

impl ErrorCount {
    /// Stands for the messages of a kind that were too many to keep.
    pub const OTHER_MESSAGES: &str = "(other messages)";
}
