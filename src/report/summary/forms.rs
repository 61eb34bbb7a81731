//! A run's summary for the terminal, for a page or a pull request, and for CI.

use std::fmt::Write;
use std::path::Path;

use super::Summary;
use crate::model::{Catalog, Key, printable};
use crate::report::about::about;
use crate::report::document::Document;
use crate::report::junit::Case;
use crate::report::text::{Table, number, printable_path};
use crate::report::traffic;
use crate::store::{ErrorRow, Status};

/// With these, the longest summary is about 45 lines, and a usual one 20.
const MOST_METRICS: usize = 14;
const MOST_THRESHOLDS: usize = 8;
const MOST_ERRORS: usize = 3;

impl Summary<'_> {
    /// The lower, the surer of a place on the screen.
    fn rank(&self, metric: &str, built_in: &Catalog) -> u8 {
        let key = Key::from(metric);
        let (own, is_of_group) = (key.name(), key.group().is_some());
        match own {
            _ if own == self.headline => u8::from(is_of_group) * 3,
            _ if is_of_group => 5 + u8::from(own != "ping"),
            "join" | "ping" | "tick" | "lateness" => 1,
            _ if !built_in.metric_names().iter().any(|it| it == own) => 2,
            _ => 4,
        }
    }

    pub fn plain(&self, folder: &Path) -> String {
        let mut text = format!(
            "{}\n{}{}\n",
            self.heading(),
            self.document().plain_findings(),
            self.facts().join("\n")
        );
        let built_in = Catalog::default();
        let rank = |row: &[String]| self.rank(&row[0], &built_in);
        text += &(self.latencies()).plain_within(MOST_METRICS, rank, "latency.csv");
        text += &errors(&self.run.errors);
        let held = |row: &[String]| u8::from(row[2] == "held");
        text += &(self.thresholds()).plain_within(MOST_THRESHOLDS, held, "run.json");
        let folder = printable_path(folder);
        text + &format!("\n{}\nResults: {folder}\n", self.verdict.sentence)
    }

    pub fn document(&self) -> Document {
        let manifest = &self.run.manifest;
        let mut errors = Table::new(&[">count", "phase", "kind", "message", "remedy"]);
        errors.rows.extend(self.run.errors.iter().map(|row| {
            let text = [&row.phase, &row.kind, &row.message, &row.hint].map(String::clone);
            [number(row.count as f64)].into_iter().chain(text).collect()
        }));
        Document {
            verdict: self.verdict.sentence.clone(),
            tone: self.verdict.outcome.into(),
            heading: self.heading(),
            facts: self.facts(),
            warnings: manifest.warnings.iter().map(|it| printable(it)).collect(),
            tables: vec![
                ("Thresholds", self.thresholds()),
                ("Latency", self.latencies()),
                ("Errors", errors),
            ],
            about: about(&[manifest]),
            findings: self.findings.clone(),
            breakdowns: traffic::breakdowns(&[self.shown().0], self.shown().1),
            ..Document::default()
        }
    }

    /// A run that exits with anything but 0 has a case that fails.
    pub fn cases(&self) -> Vec<Case> {
        let manifest = &self.run.manifest;
        let ran_out = manifest.status == Status::Complete && manifest.stopped_by.is_none();
        let own = [
            ("bots joined", self.run.whole.counter("joins") > 0),
            ("the run is valid", manifest.valid),
            ("the run went to its end", ran_out),
        ];
        let own = own.map(|(name, held)| {
            let message = if held { "" } else { &self.verdict.sentence };
            Case::new(name, message.to_owned(), held)
        });
        let mut failures = self.verdict.failures.iter();
        let thresholds = self.verdict.limits.iter().map(|limit| {
            let failure = (!limit.holds()).then(|| failures.next().cloned()).flatten();
            let message = failure.unwrap_or_else(|| limit.amount());
            Case::new(printable(&limit.rule.to_string()), message, limit.holds())
        });
        own.into_iter().chain(thresholds).collect()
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
