//! Holds a run to its limits: at the end, and while it runs if it is to stop early.

use std::collections::BTreeMap;
use std::time::Duration;

use super::text::amount;
use crate::model::Interval;
use crate::profile::thresholds::{Figure, Threshold, WHOLE_RUN};
use crate::store::{
    Judgement, Manifest, Stages, StallFinder, ThresholdOutcome, Totals, json_number,
};

/// A threshold or a built-in limit, and how one run met it.
#[derive(Clone, Debug)]
pub struct Limit {
    pub rule: Threshold,
    /// Whether the profile has this rule, which may replace a built-in one.
    pub is_written: bool,
    /// Whether it is a built-in limit, or replaces one.
    pub is_about_health: bool,
    /// `None` where the figure has no samples.
    pub value: Option<f64>,
    pub outcome: ThresholdOutcome,
}

impl Limit {
    pub fn holds(&self) -> bool {
        self.outcome == ThresholdOutcome::Passed
    }

    /// Whether a table lists it. The built-in limits that held would only bury the profile's own.
    pub fn is_notable(&self) -> bool {
        self.is_written || !self.holds() || self.rule.figure == Figure::Online
    }

    pub fn amount(&self) -> String {
        let unit = self.rule.figure.unit();
        match self.value {
            None => "no samples".into(),
            // Rounded to its limit, a value that broke it would seem to hold.
            Some(value)
                if !self.holds()
                    && value != self.rule.limit
                    && amount(Some(value), unit) == amount(Some(self.rule.limit), unit) =>
            {
                format!("{value:.4}{}", unit.symbol())
            }
            value => amount(value, unit),
        }
    }

    pub fn judgement(&self) -> Judgement {
        Judgement {
            threshold: self.rule.to_string(),
            value: json_number(self.value),
            outcome: self.outcome,
        }
    }
}

/// Each of the run's limits, not judged yet. Those about the server's health come first.
pub fn limits(manifest: &Manifest) -> Vec<Limit> {
    let limit = |rule: &Threshold, is_written, is_about_health| Limit {
        rule: rule.clone(),
        is_written,
        is_about_health,
        value: None,
        outcome: ThresholdOutcome::NoSamples,
    };
    let mut written: Vec<_> = manifest.threshold_rules.rules.iter().collect();
    let mut limits = Vec::new();
    for built_in in Threshold::built_in(&manifest.names()) {
        let own: Vec<_> = written
            .extract_if(.., |rule| rule.replaces(&built_in))
            .collect();
        limits.extend(own.is_empty().then(|| limit(&built_in, false, true)));
        limits.extend(own.into_iter().map(|rule| limit(rule, true, true)));
    }
    limits.extend(written.into_iter().map(|rule| limit(rule, true, false)));
    limits
}

/// The stage that a rule looks at; `None` is all those at full load.
fn scope<'a>(rule: &'a Threshold, manifest: &Manifest) -> Option<&'a str> {
    (rule.stage.as_deref()).or(manifest.is_about_joining(&rule.figure).then_some(WHOLE_RUN))
}

fn covers(scope: Option<&str>, manifest: &Manifest, stage: &str) -> bool {
    scope.map_or(manifest.is_judged(stage), |named| {
        named == stage || named == WHOLE_RUN
    })
}

/// The value that a limit is held to. Lost pings fail a run only if it has no `action` to show a silent server.
fn value_of(limit: &Limit, totals: &Totals) -> Option<f64> {
    let is_stand_in = !limit.is_written && limit.rule.figure.name() == "ping";
    let is_left_out = is_stand_in && totals.distribution("action").asked() > 0;
    totals.figure(&limit.rule.figure).filter(|_| !is_left_out)
}

/// A built-in limit on something that this run's bots never did is left out.
pub fn judge(manifest: &Manifest, stages: &Stages) -> Vec<Limit> {
    let (mut limits, mut sums) = (limits(manifest), BTreeMap::new());
    for limit in &mut limits {
        let scope = scope(&limit.rule, manifest);
        let sum = || stages.sum(|stage| covers(scope, manifest, stage));
        limit.value = value_of(
            limit,
            sums.entry(scope.map(str::to_owned)).or_insert_with(sum),
        );
        // It may have recovered in the moments that the run took to stop.
        let has_stopped_it = manifest.stopped_by == Some(limit.rule.to_string());
        limit.outcome = match limit.value {
            None => ThresholdOutcome::NoSamples,
            Some(value) if limit.rule.holds(value) && !has_stopped_it => ThresholdOutcome::Passed,
            Some(_) => ThresholdOutcome::Failed,
        };
    }
    limits.retain(|it| it.value.is_some() || it.is_written || it.rule.figure == Figure::Online);
    limits
}

/// Tells a run when to stop early. It does nothing unless the profile has `stop_after`.
pub struct Watch {
    manifest: Manifest,
    stalls: StallFinder,
    /// What each scope has covered so far.
    sums: BTreeMap<Option<String>, Totals>,
    /// Each limit with its scope, and when it began to fail.
    rules: Vec<(Limit, Option<String>, Option<Duration>)>,
}

impl Watch {
    pub fn new(manifest: &Manifest) -> Self {
        let watched = |limit: Limit| {
            let scope = scope(&limit.rule, manifest).map(str::to_owned);
            (limit, scope, None)
        };
        let rules: Vec<_> = limits(manifest).into_iter().map(watched).collect();
        Self {
            manifest: manifest.clone(),
            stalls: StallFinder::new(manifest),
            sums: rules
                .iter()
                .map(|(_, scope, _)| (scope.clone(), Totals::default()))
                .collect(),
            rules,
        }
    }

    /// The threshold that has now been failing for long enough, for `Manifest::stopped_by`.
    pub fn feed(&mut self, interval: &Interval) -> Option<String> {
        let stop_after = self.manifest.threshold_rules.stop_after?.0;
        for part in self.stalls.feed(interval).iter().chain([interval]) {
            let sums = self.sums.iter_mut();
            let covering =
                sums.filter(|(scope, _)| covers(scope.as_deref(), &self.manifest, &part.stage));
            covering.for_each(|(_, totals)| totals.add(part));
        }
        let mut broken = None;
        for (limit, scope, since) in &mut self.rules {
            let (rule, value) = (&limit.rule, value_of(limit, &self.sums[scope]));
            let fails = value.is_some_and(|value| is_broken_so_far(rule, value));
            *since = fails.then(|| since.unwrap_or(interval.end()));
            if since.is_some_and(|since| interval.end() >= since + stop_after) {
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
        Figure::Total(_) | Figure::Answers(_) | Figure::Lost(_) | Figure::Stalls(_)
    );
    !rule.holds(value) && !(grows && (rule.holds(f64::INFINITY) || value < rule.limit))
}
