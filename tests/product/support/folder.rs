//! A scratch folder that a test runs the command in, and the result files found there.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;

use super::{Finished, tickswarm};

pub struct Folder(tempfile::TempDir);

#[derive(Clone, Debug)]
pub struct Row(HashMap<String, String>);

impl Row {
    #[track_caller]
    pub fn text(&self, column: &str) -> &str {
        &self.0[column]
    }

    #[track_caller]
    pub fn number(&self, column: &str) -> f64 {
        self.text(column).parse().expect("a number")
    }
}

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).expect(name)
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = tickswarm(arguments);
        command.current_dir(self.0.path());
        command
    }

    pub fn execute(&self, arguments: &str) -> Finished {
        Finished::of(&mut self.command(arguments))
    }

    /// `run` into `out`. A busy test machine makes sends late, so lateness is not judged.
    pub fn run(&self, arguments: &str) -> Finished {
        self.execute(&format!(
            "run {arguments} --out out --set load.late_budget=100%"
        ))
    }

    #[track_caller]
    pub fn table(&self, name: &str) -> Vec<Row> {
        let mut reader = csv::Reader::from_path(self.path(name)).expect(name);
        reader.deserialize().map(|row| Row(row.unwrap())).collect()
    }

    #[track_caller]
    fn row(&self, table: &str, stage: &str, column: &str, name: &str) -> Row {
        let mut rows = self.table(table).into_iter();
        let found = rows.find(|row| row.text("stage") == stage && row.text(column) == name);
        found.unwrap_or_else(|| panic!("no {stage} {name} in:\n{}", self.read(table)))
    }

    /// A row of the `latency.csv` in `out`.
    #[track_caller]
    pub fn latency(&self, stage: &str, metric: &str) -> Row {
        self.row("out/latency.csv", stage, "metric", metric)
    }

    /// A counter's total over the whole run in `out`.
    #[track_caller]
    pub fn total(&self, counter: &str) -> u64 {
        let row = self.row("out/throughput.csv", "all", "counter", counter);
        row.number("total") as u64
    }

    /// The `run.json` in `out`.
    #[track_caller]
    pub fn manifest(&self) -> serde_json::Value {
        serde_json::from_str(&self.read("out/run.json")).unwrap()
    }
}
