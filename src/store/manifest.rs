//! `run.json`: what was run, where, and how it was judged.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::machine::Machine;
use super::{Error, MANIFEST, replace_file};
use crate::model::{Catalog, Key, ResultRules, ServerFacts, printable};
use crate::profile::thresholds::{Figure, Names, Thresholds, with_groups};
use crate::profile::{read_text, remove_typed};

use crate::protocol;

const FORMAT: u64 = 1;
const MOST_MEBIBYTES: u64 = 16;

/// Fill in what you know, and take the rest from `Default`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub format: u64,
    pub status: Status,
    /// This and the next four are worked out by `report`, each time that it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Outcome>,
    /// The verdict in a sentence.
    pub summary: String,
    pub valid: bool,
    pub warnings: Vec<String>,
    pub thresholds: Vec<Judgement>,

    /// Empty where the user gave none.
    pub label: String,
    pub profile_name: String,
    pub target: String,
    pub practice: bool,
    /// The moment from which intervals count.
    pub started: Timestamp,
    pub seed: u64,
    pub threads: usize,
    pub shard: Shard,
    /// Only in a run that `merge` made; its `shard` is 0 of 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merged: Option<Merged>,
    /// Shared by the two runs that `versus` made back to back, and by no other.
    pub pair: Option<String>,
    /// How often `versus` may look at the pairs so far to decide whether to add another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub looks: Option<u32>,
    pub tool_version: String,
    pub machine: Machine,
    pub server: Option<ServerFacts>,
    /// What sessions found out, such as `client_version` and `action_probe`.
    pub learned: BTreeMap<String, String>,

    /// Warnings that cannot be worked out from the logs; `warnings` repeats them.
    pub notices: Vec<String>,
    /// Reasons not to be `valid` that cannot be worked out from the logs.
    pub faults: Vec<String>,
    /// The threshold that ended the run early.
    pub stopped_by: Option<String>,
    /// How many lines the journal had at the end, so that a cut copy is noticed.
    pub journal_lines: Option<u64>,

    /// This and `counters` are the catalog's names, without those of groups.
    pub metrics: Vec<String>,
    pub counters: Vec<String>,
    /// Those of `metrics` that a protocol or a script adds as steps of joining.
    pub join_metrics: Vec<String>,
    /// The writer adds each gauge when it first meets it.
    pub gauges: Vec<Key>,
    pub groups: Vec<String>,
    pub stages: Vec<Stage>,
    /// From 0 to 1.
    pub late_budget: f64,
    pub threshold_rules: Thresholds,
    /// Shaped like the TOML, with defaults filled in and without secrets.
    pub profile: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Running,
    Complete,
    Interrupted,
}

/// What a command concludes. Its exit code and every file that it writes follow from this.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    Failed,
    /// The load was not delivered, or the runs do not allow a verdict.
    Inconclusive,
    /// No bot joined.
    NotTested,
    /// It was cut short, or is still going.
    Interrupted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub index: u64,
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Merged {
    /// How many shards the run was split into, and how many of them are not in this sum.
    pub shards: u64,
    pub missing: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stage {
    pub name: String,
    /// Whether thresholds and comparisons count it as full load.
    pub judged: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Judgement {
    /// As in `action.p99 < 150ms`.
    pub threshold: String,
    /// A number in the threshold's unit, `"inf"`, or null.
    pub value: Value,
    pub outcome: ThresholdOutcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ThresholdOutcome {
    Passed,
    Failed,
    NoSamples,
}

impl Default for Manifest {
    fn default() -> Self {
        let catalog = Catalog::default();
        Self {
            format: FORMAT,
            status: Status::Running,
            verdict: None,
            summary: String::new(),
            valid: false,
            warnings: Vec::new(),
            thresholds: Vec::new(),
            label: String::new(),
            profile_name: String::new(),
            target: String::new(),
            practice: false,
            started: Timestamp::UNIX_EPOCH,
            seed: 0,
            threads: 1,
            shard: Shard { index: 0, count: 1 },
            merged: None,
            pair: None,
            looks: None,
            tool_version: env!("CARGO_PKG_VERSION").into(),
            machine: Machine::this(),
            server: None,
            learned: BTreeMap::new(),
            notices: Vec::new(),
            faults: Vec::new(),
            stopped_by: None,
            journal_lines: None,
            metrics: catalog.metric_names().to_vec(),
            counters: catalog.counter_names().to_vec(),
            join_metrics: Vec::new(),
            gauges: Vec::new(),
            groups: Vec::new(),
            stages: Vec::new(),
            late_budget: 0.02,
            threshold_rules: Thresholds::default(),
            profile: Value::Null,
        }
    }
}

impl Manifest {
    pub fn load(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(MANIFEST);
        let text = read_text(&path, MOST_MEBIBYTES);
        let text = text.map_err(|problem| Error::Refused(problem.to_string()))?;
        let damaged = |error| Error::unreadable(&path, format!("is damaged: {error}"));
        let json: Value = serde_json::from_str(&text).map_err(damaged)?;
        match json["format"].as_u64() {
            Some(FORMAT) => serde_json::from_str(&text).map_err(damaged),
            Some(other) => Err(Error::unreadable(
                &path,
                format!("has format {other}, which needs a newer tickswarm"),
            )),
            None => Err(Error::unreadable(&path, "was not written by tickswarm")),
        }
    }

    pub fn save(&self, folder: &Path) -> Result<(), Error> {
        let path = folder.join(MANIFEST);
        let mut json = serde_json::to_value(self).map_err(|it| Error::unwritable(&path, it))?;
        for free_text in ["warnings", "notices", "faults", "server", "learned"] {
            remove_typed(free_text, &mut json[free_text]);
        }
        replace_file(&path, format!("{json:#}\n"))
    }

    /// The label, or else the profile's name; safe to print.
    pub fn title(&self) -> String {
        match self.label.as_str() {
            "" => printable(&self.profile_name),
            label => printable(label),
        }
    }

    /// Everything that the run could measure, with the names of groups spelled out.
    pub fn names(&self) -> Names {
        Names {
            metrics: with_groups(&self.metrics, &self.groups),
            counters: with_groups(&self.counters, &self.groups),
            gauges: self.gauges.clone(),
            stages: self.stages.iter().map(|stage| stage.name.clone()).collect(),
            mishaps: self.result_rules().all_mishaps().collect(),
        }
    }

    /// What the run's protocol declares.
    pub fn result_rules(&self) -> ResultRules {
        let entry = protocol::ALL
            .iter()
            .find(|entry| self.profile["protocol"] == entry.name);
        entry.map_or(ResultRules::NONE, |entry| entry.results)
    }

    pub fn is_judged(&self, stage: &str) -> bool {
        (self.stages.iter()).any(|known| known.judged && known.name == stage)
    }

    /// Whether the figure is taken over the whole run: joins, and what scripts time on joining.
    pub fn is_about_joining(&self, figure: &Figure) -> bool {
        let metric = figure.plain_name();
        let groups = self.profile["groups"].as_array().into_iter().flatten();
        let scripts = || {
            groups
                .clone()
                .chain([&self.profile])
                .map(|it| &it["script"])
        };
        let is_timed_in = |part| scripts().any(|script| times_metric(&script[part], metric));
        figure.is_about_joining()
            || self.join_metrics.iter().any(|it| it == metric)
            || is_timed_in("join") && !is_timed_in("repeat")
    }
}

/// Whether any of these steps, however deep, is timed as this metric.
pub fn times_metric(steps: &Value, metric: &str) -> bool {
    match steps {
        Value::Array(items) => items.iter().any(|item| times_metric(item, metric)),
        Value::Object(keys) => {
            steps["metric"] == metric || keys.values().any(|it| times_metric(it, metric))
        }
        _ => false,
    }
}

/// Everything that any of these runs could measure.
pub fn names_of<'a>(manifests: impl IntoIterator<Item = &'a Manifest>) -> Names {
    let mut all = Names::default();
    for names in manifests.into_iter().map(Manifest::names) {
        all.mishaps = names.mishaps;
        for (list, more) in [
            (&mut all.metrics, names.metrics),
            (&mut all.counters, names.counters),
            (&mut all.gauges, names.gauges),
        ] {
            let known: BTreeSet<_> = list.iter().collect();
            let unknown: Vec<_> = more.into_iter().filter(|it| !known.contains(it)).collect();
            list.extend(unknown);
        }
    }
    all
}
