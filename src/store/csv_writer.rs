//! A CSV file being written, and how numbers and outside text are spelled in one.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Error;
use super::replace::draft_of;
use crate::model::printable;

/// Text that a spreadsheet shows rather than runs.
pub fn spreadsheet_safe(text: &str) -> String {
    let text = printable(text);
    let formula = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    if text.trim_start().starts_with(formula) {
        format!("'{text}")
    } else {
        text
    }
}

fn rounded(number: f64) -> f64 {
    // A server's figure may be a small fraction of its unit, such as seconds a tick.
    let scale = if number.abs() < 1.0 { 1e6 } else { 1e3 };
    (number * scale).round() / scale + 0.0
}

/// Three decimals, or six below 1; `inf`; or nothing where there is no value.
pub fn decimal(number: impl Into<Option<f64>>) -> String {
    (number.into().map(|number| rounded(number).to_string())).unwrap_or_default()
}

/// JSON has no infinity, so that is the string `"inf"`.
pub fn json_number(number: impl Into<Option<f64>>) -> Value {
    match number.into() {
        Some(number) if number.is_infinite() => number.to_string().into(),
        number => number.map(rounded).into(),
    }
}

/// The old table stays in place until `finish`.
pub(super) struct CsvWriter {
    path: PathBuf,
    writer: csv::Writer<File>,
}

impl CsvWriter {
    pub fn create(path: &Path, columns: &[impl AsRef<str>]) -> Result<Self, Error> {
        let writer = csv::Writer::from_path(draft_of(path));
        let mut table = Self {
            path: path.to_owned(),
            writer: writer.map_err(|error| Error::unwritable(path, error))?,
        };
        table.row(columns.iter().map(|name| spreadsheet_safe(name.as_ref())))?;
        Ok(table)
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) -> Result<(), Error> {
        (self.writer.write_record(cells)).map_err(|error| Error::unwritable(&self.path, error))
    }

    pub fn finish(mut self) -> Result<(), Error> {
        let done =
            (self.writer.flush()).and_then(|()| fs::rename(draft_of(&self.path), &self.path));
        done.map_err(|error| Error::unwritable(&self.path, error))
    }
}

impl Drop for CsvWriter {
    fn drop(&mut self) {
        let _ = fs::remove_file(draft_of(&self.path));
    }
}
