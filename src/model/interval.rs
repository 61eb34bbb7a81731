//! What the swarm measured in one second: the unit that is stored, merged and compared.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{ActionTimes, Distribution, Failure, Key, Stall, Traffic, printable};

/// Intervals come in order of `start`, cut at each whole second and at each stage boundary.
///
/// An outcome belongs to the stage in which its question was asked. So one that comes after its
/// stage has ended is carried by an interval of no length, which bears that stage's name and the
/// `start` of the interval in which it came (of the last one, once the plan is over).
///
/// Where a profile has several groups, each metric and counter is there once for all bots, as
/// `action`, and once for each group, as `mobile.action`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    /// From the start of the run.
    #[serde(rename = "start_us", with = "micros")]
    pub start: Duration,
    #[serde(rename = "length_us", with = "micros")]
    pub length: Duration,
    pub stage: String,
    /// At the interval's end.
    pub bots_wanted: u64,
    pub bots_online: u64,
    /// Summed over all bots; their ratio is the share of the wanted time that bots were online.
    #[serde(rename = "wanted_us", with = "micros")]
    pub time_wanted: Duration,
    #[serde(rename = "online_us", with = "micros")]
    pub time_online: Duration,
    /// Only the metrics that have an answer or a loss. They are stored in a log of their own.
    #[serde(skip)]
    pub latencies: BTreeMap<Key, Distribution>,
    /// Only the counters that are not zero.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub counters: BTreeMap<Key, u64>,
    /// Runs of format 1 have none.
    #[serde(default, skip_serializing_if = "Traffic::is_empty")]
    pub traffic: Traffic,
    /// Readings that are not added up over time, such as `generator_cpu_percent`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub gauges: BTreeMap<Key, f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<ErrorCount>,
    #[serde(default, skip_serializing_if = "ActionTimes::is_empty")]
    pub actions: ActionTimes,
    /// Never stored: the `StallFinder` works them out, and each comes in an interval of no length.
    #[serde(skip)]
    pub stalls: Vec<Stall>,
}

impl Interval {
    pub fn end(&self) -> Duration {
        self.start + self.length
    }

    pub fn counter(&self, key: &str) -> u64 {
        self.counters.get(key).copied().unwrap_or(0)
    }

    pub fn count(&mut self, key: &Key, amount: u64) {
        let total = self.counters.entry(key.clone()).or_default();
        *total = total.saturating_add(amount);
    }

    /// Adds the latencies and counters of another part of the same second.
    pub fn add_outcomes(&mut self, other: &Self) {
        self.traffic.add(&other.traffic);
        self.actions.add(&other.actions);
        for (key, distribution) in &other.latencies {
            self.latencies
                .entry(key.clone())
                .or_default()
                .add(distribution);
        }
        for (key, &amount) in &other.counters {
            self.count(key, amount);
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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

    pub fn once(phase: &str, failure: &Failure) -> Self {
        Self {
            phase: phase.to_owned(),
            kind: failure.kind.to_owned(),
            message: printable(&failure.message),
            hint: failure.hint.to_string(),
            count: 1,
        }
    }
}

mod micros {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(time: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(u64::try_from(time.as_micros()).unwrap_or(u64::MAX))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        u64::deserialize(deserializer).map(Duration::from_micros)
    }
}
