//! A comparison for programs: CSV, JSON and JUnit, and the folder that holds every form.

use std::path::Path;

use serde_json::{Value, json};

use super::{Comparison, Row, Verdict};
use crate::report::junit::{Case, State, junit};
use crate::report::outline::Outline;
use crate::report::page::page;
use crate::report::text::csv_of;
use crate::store::{Error, json_number, replace_file};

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
            "verdict": self.verdict().to_string(),
            "summary": self.sentence(),
            "comparable": self.obstacles.is_empty(),
            "design": self.design,
            "base": side(&self.base),
            "new": side(&self.new),
            "warnings": self.warnings(),
            "rows": self.rows.iter().map(object).collect::<Value>(),
        })
    }

    fn junit(&self) -> String {
        let comparable = Case {
            name: "the runs are comparable".into(),
            message: self.warnings().join("; "),
            state: State::passed_if(!self.is_inconclusive()),
        };
        let rows = self.rows.iter().map(|row| Case {
            name: row.name(),
            message: format!("{}: {}", row.verdict, row.told()),
            state: match row.verdict {
                verdict if self.fails_on(verdict) => State::Failed,
                Verdict::Unsure => State::Skipped,
                _ => State::Passed,
            },
        });
        let cases: Vec<_> = [comparable].into_iter().chain(rows).collect();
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
        (files.iter()).try_for_each(|(name, text)| replace_file(&folder.join(name), text))
    }
}
