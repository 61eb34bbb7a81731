//! A judged run in a screenful.

mod facts;
mod forms;

use super::headline::headline;
use super::health::is_unsupported;
use super::text::{Table, amount, counted, number, span};
use crate::model::printable;
use crate::profile::thresholds::{Figure, Statistic, Unit};
use crate::store::{Contents, Status, ThresholdOutcome, Totals};

pub struct Summary<'a> {
    run: &'a Contents,
    pub headline: String,
    /// The figure of each threshold.
    values: &'a [Option<f64>],
}

impl<'a> Summary<'a> {
    pub fn new(run: &'a Contents, values: &'a [Option<f64>]) -> Self {
        let headline = headline(&run.manifest, &[&run.whole]);
        Self {
            run,
            headline,
            values,
        }
    }

    /// Full load, or all there is of a run that never got there.
    fn shown(&self) -> (&'a Totals, &'static str) {
        match self.run.at_full_load.length.is_zero() {
            true => (&self.run.whole, "Before full load"),
            false => (&self.run.at_full_load, "At full load"),
        }
    }

    fn heading(&self) -> String {
        let manifest = &self.run.manifest;
        let version = manifest.server.as_ref().map(|facts| facts.version.as_str());
        let target = match version.filter(|version| !version.is_empty()) {
            _ if manifest.practice => "the built-in practice server".into(),
            Some(version) => format!("{} ({version})", manifest.target),
            None => manifest.target.clone(),
        };
        format!(
            "{}: {} against {} for {}",
            manifest.title(),
            counted(self.run.whole.most_wanted, "bot"),
            printable(&target),
            span(self.run.whole.length)
        )
    }

    /// Each threshold with its outcome and its value in words.
    fn judgements(&self) -> impl Iterator<Item = (String, ThresholdOutcome, String)> {
        let manifest = &self.run.manifest;
        let rules = manifest.threshold_rules.rules.iter().zip(self.values);
        (rules.zip(&manifest.thresholds)).map(|((rule, &value), judgement)| {
            let value = match value {
                None => "no samples".into(),
                value => amount(value, rule.figure.unit()),
            };
            (printable(&judgement.threshold), judgement.outcome, value)
        })
    }

    fn verdict(&self) -> String {
        let manifest = &self.run.manifest;
        let broken: Vec<_> = (self.judgements())
            .filter(|(_, outcome, _)| *outcome != ThresholdOutcome::Passed)
            .map(|(rule, _, value)| format!("{rule} did not hold ({value})"))
            .collect();
        let verdict = match (&manifest.stopped_by, broken.as_slice()) {
            _ if self.run.whole.counter("joins") == 0 => "Not tested: no bot joined.".into(),
            _ if !manifest.faults.is_empty() => "Not valid: the warnings say why.".into(),
            _ if !manifest.valid => "Not valid: the generator could not deliver the load.".into(),
            (Some(rule), _) => format!("Failed: stopped early, on {}.", printable(rule)),
            (None, []) => "Passed: the load was delivered and every threshold held.".into(),
            (None, [only]) => format!("Failed: {only}."),
            (None, [first, rest @ ..]) => format!("Failed: {first}, and {} more.", rest.len()),
        };
        match manifest.status {
            Status::Complete => verdict,
            Status::Interrupted => format!("Interrupted. Up to then: {verdict}"),
            Status::Running => format!("Still running. So far: {verdict}"),
        }
    }

    /// At full load; over the whole run for joins, and for what happened only before full load.
    fn latencies(&self) -> Table {
        let columns = [
            "ms", ">count", ">lost", ">p50", ">p90", ">p99", ">p99.9", ">max",
        ];
        let mut table = Table::new(&columns);
        for metric in self.run.manifest.names().metrics {
            let mut of = self.shown().0.distribution(&metric);
            if of.asked() == 0
                || self
                    .run
                    .manifest
                    .is_about_joining(&Figure::Answers(metric.clone()))
            {
                of = self.run.whole.distribution(&metric);
            }
            if of.asked() == 0 {
                continue;
            }
            let mut row = vec![
                printable(&metric),
                number(of.answers() as f64),
                number(of.lost as f64),
            ];
            if is_unsupported(&metric, &self.run.whole) {
                row.extend(["unsupported", "", "", "", ""].map(String::from));
            } else {
                let statistics = [50.0, 90.0, 99.0, 99.9, 100.0].map(Statistic::Percentile);
                row.extend(statistics.map(|which| amount(of.millis(which), Unit::Plain)));
            }
            table.rows.push(row);
        }
        table
    }

    fn thresholds(&self) -> Table {
        let mut table = Table::new(&["threshold", ">value", "outcome"]);
        table
            .rows
            .extend(self.judgements().map(|(rule, outcome, value)| {
                let held = outcome == ThresholdOutcome::Passed;
                vec![rule, value, if held { "held" } else { "FAILED" }.into()]
            }));
        table
    }
}
