//! An interval as it is stored: a line of the journal, and the histograms that go with it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Distribution;
use crate::model::{ErrorCount, Interval};

/// Prometheus serves NaN and infinities, which JSON cannot hold, and sums of readings must not
/// overflow into them.
const LARGEST_GAUGE: f64 = 1e100;

/// The fields mean what they do in `Interval`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    #[serde(rename = "start_us", with = "micros")]
    pub start: Duration,
    #[serde(rename = "length_us", with = "micros")]
    pub length: Duration,
    pub stage: String,
    pub bots_wanted: u64,
    pub bots_online: u64,
    #[serde(rename = "wanted_us", with = "micros")]
    pub time_wanted: Duration,
    #[serde(rename = "online_us", with = "micros")]
    pub time_online: Duration,
    /// The metrics that have a line in the interval log, in the order of those lines.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) histograms: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) lost: BTreeMap<String, u64>,
    #[serde(skip)]
    pub latencies: BTreeMap<String, Distribution>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub counters: BTreeMap<String, u64>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub gauges: BTreeMap<String, f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<StoredError>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredError {
    pub phase: String,
    pub kind: String,
    pub message: String,
    pub hint: String,
    pub count: u64,
}

mod micros {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(time: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u128(time.as_micros())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        u64::deserialize(deserializer).map(Duration::from_micros)
    }
}

impl From<&Interval> for Record {
    fn from(interval: &Interval) -> Self {
        let latencies = || interval.latencies.iter();
        let answered = latencies().filter(|(_, latencies)| !latencies.answers.is_empty());
        let with_losses = latencies().filter(|(_, latencies)| latencies.lost > 0);
        let mut gauges = interval.gauges.clone();
        gauges.retain(|_, value| value.abs() < LARGEST_GAUGE);
        let stored = |error: &ErrorCount| StoredError {
            phase: error.phase.clone(),
            kind: error.kind.clone(),
            message: error.message.clone(),
            hint: error.hint.clone(),
            count: error.count,
        };
        Self {
            start: interval.start,
            length: interval.length,
            stage: interval.stage.clone(),
            bots_wanted: interval.bots_wanted,
            bots_online: interval.bots_online,
            time_wanted: interval.time_wanted,
            time_online: interval.time_online,
            histograms: answered.map(|(name, _)| name.clone()).collect(),
            lost: with_losses
                .map(|(name, of)| (name.clone(), of.lost))
                .collect(),
            latencies: (latencies().filter(|(_, of)| !of.is_empty()))
                .map(|(name, of)| (name.clone(), of.into()))
                .collect(),
            counters: interval.counters.clone(),
            gauges,
            errors: interval.errors.iter().map(stored).collect(),
        }
    }
}

impl Record {
    pub fn end(&self) -> Duration {
        self.start + self.length
    }
}
