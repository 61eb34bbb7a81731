//! What a run writes to its result folder: the manifest, and each interval.

use super::{GRACE, Sink};
use crate::model::{ErrorCount, Failure, Interval};
use crate::profile::thresholds::Figure;
use crate::report::Watch;
use crate::scenario::Scenario;
use crate::store::{self, Error, Manifest, Writer};
use crate::swarm::{Halt, Partition};

/// What is known of a run from its profile alone.
pub fn manifest(scenario: &Scenario, Partition { index, count }: Partition) -> Manifest {
    let stages = scenario.profile.stages.iter().map(|stage| store::Stage {
        name: stage.name.clone(),
        judged: stage.judged,
    });
    Manifest {
        profile_name: scenario.profile.name.clone(),
        seed: scenario.seed,
        shard: store::Shard { index, count },
        metrics: scenario.catalog.metric_names().to_vec(),
        counters: scenario.catalog.counter_names().to_vec(),
        join_metrics: scenario.catalog.join_metric_names().to_vec(),
        groups: scenario.group_names(),
        stages: stages.collect(),
        late_budget: scenario.profile.settings.load.late_budget.0,
        threshold_rules: scenario.thresholds.clone(),
        profile: scenario.resolved(),
        ..Manifest::default()
    }
}

/// Leaves a folder that says why no bot was sent.
pub fn record_refusal(writer: &mut Writer, failure: &Failure) -> Result<(), Error> {
    writer.append(&Interval {
        stage: writer.manifest.stages[0].name.clone(),
        errors: vec![ErrorCount::once("status", failure)],
        ..Interval::default()
    })
}

/// Stores each interval, and stops the run once a threshold has stayed broken for `stop_after`.
pub struct ResultSink<'a> {
    writer: &'a mut Writer,
    thresholds: Watch,
}

impl<'a> ResultSink<'a> {
    pub fn new(writer: &'a mut Writer) -> Self {
        let mut watched = writer.manifest.clone();
        // A shard's rate is a part of the run's, and so tells nothing.
        if watched.shard.count > 1 {
            let rules = &mut watched.threshold_rules.rules;
            rules.retain(|rule| !matches!(rule.figure, Figure::PerSecond(_)));
        }
        let thresholds = Watch::new(&watched);
        Self { writer, thresholds }
    }
}

impl Sink for ResultSink<'_> {
    fn accept(&mut self, interval: &Interval, halt: &Halt) -> Result<(), Error> {
        let broken = self.thresholds.feed(interval);
        if let Some(threshold) = broken.filter(|_| !interval.length.is_zero()) {
            self.writer.stop_by(threshold);
            halt.request(GRACE);
        }
        self.writer.append(interval)
    }
}
