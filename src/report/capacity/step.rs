//! One load of a search for capacity: whether it held, and whose limit it met if not.

use std::path::Path;

use serde::Serialize;

use crate::model::printable;
use crate::profile::thresholds::{GENERATOR_GAUGES, Threshold};
use crate::report::text::amount;
use crate::store::{Judgement, Manifest, ThresholdOutcome};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Held,
    Broke,
    /// No threshold failed, but one had no samples.
    #[serde(rename = "no_samples")]
    Unmeasured,
    /// The load was not delivered, so the step says nothing of the server.
    Generator,
}

/// A threshold, and how one run met it.
pub struct Limit {
    pub rule: Threshold,
    pub judgement: Judgement,
}

pub struct Step {
    pub bots: u64,
    pub outcome: Outcome,
    pub limits: Vec<Limit>,
    /// Why the generator did not deliver the load.
    pub fault: Option<String>,
    /// The run's folder within the search's, and its manifest.
    pub run: Option<(String, Manifest)>,
}

impl Limit {
    /// The figure, with its stage if it has one.
    pub fn name(&self) -> String {
        match &self.rule.stage {
            Some(stage) => format!("stage.{stage}.{}", self.rule.figure),
            None => self.rule.figure.to_string(),
        }
    }

    pub fn value(&self) -> Option<f64> {
        let value = &self.judgement.value;
        value.as_f64().or_else(|| value.as_str()?.parse().ok())
    }

    pub fn amount(&self) -> String {
        amount(self.value(), self.rule.figure.unit())
    }

    fn is_on_generator(&self) -> bool {
        let name = self.rule.figure.name();
        GENERATOR_GAUGES.contains(&name)
            || matches!(self.rule.figure.plain_name(), "lateness" | "sends_late")
    }

    fn told(&self) -> String {
        format!("{} was {}", self.judgement.threshold, self.amount())
    }
}

impl Step {
    /// A load that was refused before any of it was sent.
    pub fn unsent(bots: u64, cause: &str) -> Self {
        Self {
            bots,
            outcome: Outcome::Generator,
            limits: Vec::new(),
            fault: Some(printable(cause)),
            run: None,
        }
    }

    /// `manifest` is as `report` left it.
    pub fn judged(bots: u64, place: &Path, manifest: Manifest) -> Self {
        let limit = |(rule, judgement): (&Threshold, &Judgement)| {
            let mut judgement = judgement.clone();
            // It may have recovered in the moments that the run took to stop.
            if manifest.stopped_by.as_ref() == Some(&judgement.threshold) {
                judgement.outcome = ThresholdOutcome::Failed;
            }
            let rule = rule.clone();
            Limit { rule, judgement }
        };
        let rules = manifest.threshold_rules.rules.iter();
        let limits: Vec<_> = rules.zip(&manifest.thresholds).map(limit).collect();
        let with = |outcome| (limits.iter()).filter(move |it| it.judgement.outcome == outcome);
        let own = with(ThresholdOutcome::Failed).find(|it| it.is_on_generator());
        let not_valid = manifest.warnings.first().filter(|_| !manifest.valid);
        let fault = not_valid.map(|it| printable(it)).or(own.map(Limit::told));
        Self {
            bots,
            outcome: match () {
                () if fault.is_some() => Outcome::Generator,
                () if with(ThresholdOutcome::Failed).count() > 0 => Outcome::Broke,
                () if with(ThresholdOutcome::NoSamples).count() > 0 => Outcome::Unmeasured,
                () => Outcome::Held,
            },
            fault,
            limits,
            run: Some((place.display().to_string(), manifest)),
        }
    }

    /// Takes a step that failed no threshold as held, without those that had no samples.
    pub fn waive_unmeasured(&mut self) {
        (self.limits).retain(|it| it.judgement.outcome != ThresholdOutcome::NoSamples);
        self.outcome = Outcome::Held;
    }

    /// The thresholds that the outcome is owed to.
    pub fn broken(&self) -> impl Iterator<Item = &Limit> {
        let wanted = match self.outcome {
            Outcome::Broke => Some(ThresholdOutcome::Failed),
            Outcome::Unmeasured => Some(ThresholdOutcome::NoSamples),
            Outcome::Held | Outcome::Generator => None,
        };
        (self.limits.iter()).filter(move |it| Some(it.judgement.outcome) == wanted)
    }

    pub fn culprits(&self) -> String {
        Vec::from_iter(self.broken().map(Limit::name)).join(" and ")
    }

    /// The outcome with its cause.
    pub fn told(&self) -> String {
        match self.outcome {
            Outcome::Held => "held".to_owned(),
            Outcome::Broke => Vec::from_iter(self.broken().map(Limit::told)).join("; "),
            Outcome::Unmeasured => format!("{} had no samples", self.culprits()),
            Outcome::Generator => self.fault.clone().unwrap_or_default(),
        }
    }
}
