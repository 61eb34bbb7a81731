//! One load of a search for capacity: whether it held, and whose limit it met if not.

use std::path::Path;

use serde::Serialize;

use crate::model::printable;
use crate::profile::thresholds::GENERATOR_GAUGES;
use crate::report::RunReport;
use crate::report::thresholds::Limit;
use crate::store::{Manifest, ThresholdOutcome};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StepOutcome {
    Held,
    Broke,
    /// No threshold failed, but one had no samples.
    #[serde(rename = "no_samples")]
    Unmeasured,
    /// The load was not delivered, so the step says nothing of the server.
    Generator,
}

pub struct Step {
    pub bots: u64,
    pub outcome: StepOutcome,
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

    fn is_on_generator(&self) -> bool {
        let name = self.rule.figure.name();
        GENERATOR_GAUGES.contains(&name)
            || matches!(self.rule.figure.plain_name(), "lateness" | "sends_late")
    }

    fn describe(&self) -> String {
        format!(
            "{} was {}",
            printable(&self.rule.to_string()),
            self.amount()
        )
    }
}

impl Step {
    /// A load that was refused before any of it was sent.
    pub fn unsent(bots: u64, cause: &str) -> Self {
        Self {
            bots,
            outcome: StepOutcome::Generator,
            limits: Vec::new(),
            fault: Some(printable(cause)),
            run: None,
        }
    }

    pub fn judged(bots: u64, place: &Path, report: RunReport) -> Self {
        let (manifest, limits) = (report.manifest, report.verdict.limits);
        let with = |outcome| (limits.iter()).filter(move |it| it.outcome == outcome);
        let own = with(ThresholdOutcome::Failed).find(|it| it.is_on_generator());
        let not_valid = manifest.warnings.first().filter(|_| !manifest.valid);
        let fault = not_valid
            .map(|it| printable(it))
            .or(own.map(Limit::describe));
        Self {
            bots,
            outcome: match () {
                () if fault.is_some() => StepOutcome::Generator,
                () if with(ThresholdOutcome::Failed).count() > 0 => StepOutcome::Broke,
                () if with(ThresholdOutcome::NoSamples).count() > 0 => StepOutcome::Unmeasured,
                () => StepOutcome::Held,
            },
            fault,
            limits,
            run: Some((place.display().to_string(), manifest)),
        }
    }

    /// Takes a step that failed no threshold as held, without those that had no samples.
    pub fn waive_unmeasured(&mut self) {
        (self.limits).retain(|it| it.outcome != ThresholdOutcome::NoSamples);
        self.outcome = StepOutcome::Held;
    }

    /// The thresholds that the outcome is owed to.
    pub fn broken(&self) -> impl Iterator<Item = &Limit> {
        let wanted = match self.outcome {
            StepOutcome::Broke => Some(ThresholdOutcome::Failed),
            StepOutcome::Unmeasured => Some(ThresholdOutcome::NoSamples),
            StepOutcome::Held | StepOutcome::Generator => None,
        };
        (self.limits.iter()).filter(move |it| Some(it.outcome) == wanted)
    }

    pub fn broken_names(&self) -> String {
        Vec::from_iter(self.broken().map(Limit::name)).join(" and ")
    }

    /// The outcome with its cause.
    pub fn describe(&self) -> String {
        match self.outcome {
            StepOutcome::Held => "held".to_owned(),
            StepOutcome::Broke => Vec::from_iter(self.broken().map(Limit::describe)).join("; "),
            StepOutcome::Unmeasured => format!("{} had no samples", self.broken_names()),
            StepOutcome::Generator => self.fault.clone().unwrap_or_default(),
        }
    }
}
