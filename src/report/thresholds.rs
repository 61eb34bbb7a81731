//! Holds a run to its thresholds: at the end, and while it runs if it is to stop early.

use std::time::Duration;

use super::health::is_unsupported;
use crate::model::Interval;
use crate::profile::thresholds::{Figure, Threshold, WHOLE_RUN};
use crate::store::{Judgement, Manifest, Stages, ThresholdOutcome, Totals, json_number};

fn covers(rule: &Threshold, manifest: &Manifest, stage: &str) -> bool {
    match &rule.stage {
        Some(named) => named == stage || named == WHOLE_RUN,
        None => manifest.is_about_joining(&rule.figure) || manifest.is_judged(stage),
    }
}

/// The figure that each rule limits; `None` where it has no samples.
pub fn values(manifest: &Manifest, stages: &Stages, whole: &Totals) -> Vec<Option<f64>> {
    let value = |rule: &Threshold| match &rule.figure {
        Figure::Latency(metric, _) if is_unsupported(metric, whole) => None,
        figure => (stages.sum(|stage| covers(rule, manifest, stage))).figure(figure),
    };
    manifest.threshold_rules.rules.iter().map(value).collect()
}

pub fn judge(rule: &Threshold, value: Option<f64>) -> Judgement {
    Judgement {
        threshold: rule.to_string(),
        value: json_number(value),
        outcome: match value {
            None => ThresholdOutcome::NoSamples,
            Some(value) if rule.holds(value) => ThresholdOutcome::Passed,
            Some(_) => ThresholdOutcome::Failed,
        },
    }
}

/// Tells a run when to stop early. It does nothing unless the profile has `stop_after`.
pub struct Watch {
    manifest: Manifest,
    /// For each rule, what it covers so far, and when it began to fail.
    progress: Vec<(Totals, Option<Duration>)>,
}

impl Watch {
    pub fn new(manifest: &Manifest) -> Self {
        Self {
            manifest: manifest.clone(),
            progress: vec![Default::default(); manifest.threshold_rules.rules.len()],
        }
    }

    /// The threshold that has now been failing for long enough, for `Manifest::stopped_by`.
    pub fn feed(&mut self, interval: &Interval) -> Option<String> {
        let thresholds = &self.manifest.threshold_rules;
        let patience = thresholds.stop_after?.0;

        let mut broken = None;
        for (rule, (totals, since)) in thresholds.rules.iter().zip(&mut self.progress) {
            if covers(rule, &self.manifest, &interval.stage) {
                totals.add(interval);
                let value = totals.figure(&rule.figure);
                let fails = value.is_some_and(|value| is_broken_so_far(rule, value));
                *since = fails.then(|| since.unwrap_or(interval.end()));
            }
            if since.is_some_and(|since| interval.end() >= since + patience) {
                broken.get_or_insert_with(|| rule.to_string());
            }
        }
        broken
    }
}

/// A count that is still too low may yet get there.
fn is_broken_so_far(rule: &Threshold, value: f64) -> bool {
    let grows = matches!(
        rule.figure,
        Figure::Total(_) | Figure::Answers(_) | Figure::Lost(_)
    );
    !rule.holds(value) && !(grows && (rule.holds(f64::INFINITY) || value < rule.limit))
}
