//! A line of `journal.jsonl`: an interval without its answers, which are in the interval log.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::{Interval, Key};

/// `I` is an `Interval`, or a reference to one.
#[derive(Serialize, Deserialize)]
pub struct JournalLine<I> {
    #[serde(flatten)]
    pub interval: I,
    /// The metrics that have a line in the interval log, in the order of those lines.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub histograms: Vec<Key>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub lost: BTreeMap<Key, u64>,
}

impl<'a> From<&'a Interval> for JournalLine<&'a Interval> {
    fn from(interval: &'a Interval) -> Self {
        let answered = interval.latencies.iter().filter(|(_, of)| of.answers() > 0);
        let with_losses = interval.latencies.iter().filter(|(_, of)| of.lost > 0);
        Self {
            interval,
            histograms: answered.map(|(key, _)| key.clone()).collect(),
            lost: with_losses
                .map(|(key, of)| (key.clone(), of.lost))
                .collect(),
        }
    }
}
