//! A comparison for programs: CSV, JSON and JUnit, and the folder that holds every form.

use std::path::Path;

use serde_json::{Value, json};

use super::{Comparison, Row, Verdict};
use crate::model::printable;
use crate::report::document::Document;
use crate::report::junit::{Case, State, junit};
use crate::report::outline::Outline;
use crate::report::page::page;
use crate::report::text::csv_of;
use crate::store::{Error, Outcome, json_number, replace_files};

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Markdown,
    Csv,
    Json,
}

const COLUMNS: [&str; 14] = [
    "metric",
    "statistic",
    "base",
    "new",
    "change_percent",
    "verdict",
    "low_percent",
    "high_percent",
    "unit",
    "change",
    "low",
    "high",
    "min_change",
    "findable",
];

/// In the order of `COLUMNS`.
fn cells(row: &Row) -> [Value; COLUMNS.len()] {
    let (low, high) = (
        row.estimate.map(|it| it.low),
        row.estimate.map(|it| it.high),
    );
    [
        row.metric().into(),
        row.figure.statistic().into(),
        json_number(row.base),
        json_number(row.new),
        json_number(row.percent(row.change())),
        row.verdict.to_string().into(),
        json_number(row.percent(low)),
        json_number(row.percent(high)),
        row.figure.unit().symbol().into(),
        json_number(row.change()),
        json_number(low),
        json_number(high),
        json_number(row.matters),
        json_number(row.estimate.map(|it| it.findable)),
    ]
}

impl Comparison {
    pub fn formatted(&self, format: Format) -> String {
        match format {
            Format::Table => self.plain(),
            Format::Markdown => self.document().markdown(),
            Format::Csv => csv_of(&COLUMNS, self.rows.iter().map(cells)),
            Format::Json => format!("{:#}\n", self.json()),
        }
    }

    fn json(&self) -> Value {
        let side = |runs: &[Outline]| {
            let folders: Vec<_> = runs
                .iter()
                .map(|run| run.folder.to_string_lossy())
                .collect();
            json!({ "label": runs[0].manifest.label, "runs": folders })
        };
        let object = |row| COLUMNS.into_iter().zip(cells(row)).collect::<Value>();
        json!({
            "format": 1,
            "verdict": self.verdict_name(),
        "outcome": self.outcome(),
            "summary": self.sentence(),
            "comparable": self.obstacles.is_empty(),
            "design": self.design,
            "base": side(&self.base),
            "new": side(&self.new),
            "warnings": self.warnings(),
            "findings": Vec::from_iter(self.findings().into_iter().map(|it| it.text)),
            "rows": self.rows.iter().map(object).collect::<Value>(),
        })
    }

    fn junit(&self) -> String {
        let (warnings, is_comparable) = (self.warnings().join("; "), !self.is_not_comparable());
        let comparable = Case::new("the runs are comparable", warnings, is_comparable);
        let rows = self.rows.iter().map(|row| Case {
            name: row.name(),
            message: format!("{}: {}", row.verdict, row.describe()),
            state: match row.verdict {
                Verdict::Worse => State::Failed,
                Verdict::Unsure => State::Skipped,
                _ => State::Passed,
            },
        });
        let has_passed = self.outcome() == Outcome::Passed;
        let whole = Case::new("the new build passes", self.sentence(), has_passed);
        let breaches = self
            .failing_breaches()
            .map(|breach| Case::new(printable(&breach.rule), breach.told.clone(), false));
        let cases: Vec<_> = [whole, comparable]
            .into_iter()
            .chain(breaches)
            .chain(rows)
            .collect();
        junit("tickswarm compare", &cases)
    }

    pub fn write(&self, folder: &Path) -> Result<(), Error> {
        let files = [
            ("comparison.csv", self.formatted(Format::Csv)),
            ("comparison.json", self.formatted(Format::Json)),
            ("summary.md", self.formatted(Format::Markdown)),
            ("junit.xml", self.junit()),
            ("report.html", page(&self.document(), &self.charts, 1)),
        ];
        replace_files(folder, &files)
    }
}

/// For a series that ended before its comparison: whoever reads only the files must see why.
pub fn write_unfinished(folder: &Path, outcome: Outcome, cause: &str) -> Result<(), Error> {
    let document = Document {
        verdict: format!("Not compared: {}", printable(cause)),
        tone: outcome.into(),
        heading: "The series ended early".into(),
        ..Document::default()
    };
    let json = json!({ "format": 1, "verdict": "unsure", "outcome": outcome, "summary": document.verdict, "comparable": false, "rows": [] });
    let case = Case::new("the new build passes", document.verdict.clone(), false);
    let files = [
        ("comparison.json", format!("{json:#}\n")),
        ("summary.md", document.markdown()),
        ("junit.xml", junit("tickswarm compare", &[case])),
        ("report.html", page(&document, &[], 1)),
    ];
    replace_files(folder, &files)
}
