//! A judged run in a screenful.

use std::fmt::Write;
use std::path::Path;

use super::health::is_unsupported;
use super::text::{Table, amount, counted, number, span};
use crate::model::printable;
use crate::profile::thresholds::{Figure, Statistic, Unit};
use crate::store::{Contents, ErrorRow, Status, ThresholdOutcome, Totals};

const MOST_METRICS: usize = 12;
const MOST_ERRORS: usize = 3;

pub struct Summary<'a> {
    pub run: &'a Contents,
    /// The figure of each threshold.
    values: &'a [Option<f64>],
}

impl<'a> Summary<'a> {
    pub fn new(run: &'a Contents, values: &'a [Option<f64>]) -> Self {
        Self { run, values }
    }

    /// Full load, or all there is of a run that never got there.
    pub fn shown(&self) -> (&'a Totals, &'static str) {
        match self.run.at_full_load.length.is_zero() {
            true => (&self.run.whole, "Before full load"),
            false => (&self.run.at_full_load, "At full load"),
        }
    }

    pub fn heading(&self) -> String {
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
    pub fn judgements(&self) -> impl Iterator<Item = (String, ThresholdOutcome, String)> {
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

    pub fn verdict(&self) -> String {
        let manifest = &self.run.manifest;
        let broken: Vec<_> = (self.judgements())
            .filter(|(_, outcome, _)| *outcome != ThresholdOutcome::Passed)
            .map(|(rule, _, value)| format!("{rule} ({value})"))
            .collect();
        let verdict = match (&manifest.stopped_by, broken.as_slice()) {
            _ if self.run.whole.counter("joins") == 0 => "Not tested: no bot joined.".into(),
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

    /// The load as it was delivered, a sentence a line.
    pub fn facts(&self) -> Vec<String> {
        let ((shown, when), whole) = (self.shown(), &self.run.whole);
        let rate = |name: &str| shown.figure(&Figure::PerSecond(name.into())).unwrap_or(0.0);
        let mut facts = vec![
            format!(
                "{when} ({}): {} online, {} moves/s, {} kB/s out, {} kB/s in.",
                span(shown.length),
                amount(shown.figure(&Figure::Online), Unit::Percent),
                number(rate("moves_sent")),
                number(rate("bytes_sent") / 1e3),
                number(rate("bytes_received") / 1e3),
            ),
            format!(
                "Whole run: {}, {}, {}.",
                counted(whole.counter("joins"), "join"),
                counted(whole.counter("join_failures"), "join failure"),
                counted(whole.counter("disconnects"), "disconnect"),
            ),
        ];
        let of_server = shown.gauges.keys().filter_map(|name| {
            let mean = shown.figure(&Figure::Gauge(name.clone(), Statistic::Mean))?;
            Some(format!(
                "{} {}",
                name.strip_prefix("server.")?,
                number(mean)
            ))
        });
        let of_server = of_server.collect::<Vec<_>>().join(", ");
        if !of_server.is_empty() {
            facts.push(format!(
                "The server's own figures, as means: {}.",
                printable(&of_server)
            ));
        }
        facts
    }

    /// At full load; over the whole run for joins, and for what happened only before full load.
    pub fn latencies(&self) -> Table {
        let columns = [
            "ms", ">count", ">lost", ">p50", ">p90", ">p99", ">p99.9", ">max",
        ];
        let mut table = Table::new(&columns);
        for metric in self.run.manifest.names().metrics {
            let mut of = self.shown().0.distribution(&metric);
            if of.asked() == 0 || Figure::Answers(metric.clone()).is_about_joining() {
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

    pub fn thresholds(&self) -> Table {
        let mut table = Table::new(&["threshold", ">value", "outcome"]);
        table
            .rows
            .extend(self.judgements().map(|(rule, outcome, value)| {
                let held = outcome == ThresholdOutcome::Passed;
                vec![rule, value, if held { "held" } else { "FAILED" }.into()]
            }));
        table
    }

    pub fn plain(&self, folder: &Path) -> String {
        let mut text = format!("{}\n{}\n", self.heading(), self.facts().join("\n"));
        let mut latencies = self.latencies();
        let left_out = latencies.rows.len().saturating_sub(MOST_METRICS);
        latencies.rows.truncate(MOST_METRICS);
        if !latencies.rows.is_empty() {
            let _ = write!(text, "\n{}", latencies.plain());
        }
        if left_out > 0 {
            let _ = writeln!(text, "and {left_out} more in latency.csv");
        }
        text += &errors(&self.run.errors);
        let _ = write!(
            text,
            "\n{}\n{}\n",
            self.thresholds().plain(),
            self.verdict()
        );
        text + &format!("Results: {}\n", printable(&folder.to_string_lossy()))
    }
}

fn errors(rows: &[ErrorRow]) -> String {
    let mut text = String::from(if rows.is_empty() { "" } else { "\nErrors:\n" });
    for row in rows.iter().take(MOST_ERRORS) {
        let count = number(row.count as f64);
        let _ = writeln!(
            text,
            "  {count} × {} in {}: {}",
            row.kind, row.phase, row.message
        );
        if !row.hint.is_empty() && !text.contains(&row.hint) {
            let _ = writeln!(text, "    {}", row.hint);
        }
    }
    if rows.len() > MOST_ERRORS {
        let _ = writeln!(
            text,
            "  and {} more in errors.csv",
            rows.len() - MOST_ERRORS
        );
    }
    text
}
