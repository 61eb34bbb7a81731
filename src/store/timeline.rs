//! `timeline.csv`: a row for each second, written as the intervals stream past.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;

use super::csv_writer::CsvWriter;
use super::{Error, Manifest, decimal, spreadsheet_safe};
use crate::model::{Distribution, Interval, Key};
use crate::profile::thresholds::{Names, Statistic};

const OF_A_METRIC: [&str; 5] = ["count", "p50_ms", "p99_ms", "max_ms", "lost"];

pub struct Timeline {
    table: CsvWriter,
    names: Names,
    started: Timestamp,
    /// The intervals of the second that is not written yet, as one.
    pending: Option<Interval>,
}

impl Timeline {
    pub fn create(folder: &Path, manifest: &Manifest) -> Result<Self, Error> {
        let names = manifest.names();
        let first = ["time_s", "utc", "stage", "bots_wanted", "bots_online"];
        let mut columns = first.map(String::from).to_vec();
        columns.extend(names.counters.iter().map(Key::to_string));
        for metric in &names.metrics {
            columns.extend(OF_A_METRIC.map(|ending| format!("{metric}_{ending}")));
        }
        columns.extend(names.gauges.iter().map(Key::to_string));
        Ok(Self {
            table: CsvWriter::create(&folder.join("timeline.csv"), &columns)?,
            names,
            started: manifest.started,
            pending: None,
        })
    }

    pub fn add(&mut self, interval: Interval) -> Result<(), Error> {
        match &mut self.pending {
            Some(second) if interval.start.as_secs() <= second.start.as_secs() => {
                join(second, interval)
            }
            pending => {
                if let Some(second) = pending.replace(interval) {
                    self.write(&second)?;
                }
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<(), Error> {
        if let Some(second) = self.pending.take() {
            self.write(&second)?;
        }
        self.table.finish()
    }

    fn write(&mut self, second: &Interval) -> Result<(), Error> {
        let time_s = second.start.as_secs();
        let utc = self.started.checked_add(Duration::from_secs(time_s));
        let mut cells = vec![
            time_s.to_string(),
            utc.map(|utc| format!("{utc:.3}")).unwrap_or_default(),
            spreadsheet_safe(&second.stage),
            second.bots_wanted.to_string(),
            second.bots_online.to_string(),
        ];
        let count = |key: &Key| second.counter(key).to_string();
        cells.extend(self.names.counters.iter().map(count));
        let nothing = Distribution::default();
        for metric in &self.names.metrics {
            let of = second.latencies.get(metric).unwrap_or(&nothing);
            cells.extend([
                of.answers().to_string(),
                decimal(of.millis(Statistic::Percentile(50.0))),
                decimal(of.millis(Statistic::Percentile(99.0))),
                decimal(of.millis(Statistic::Max)),
                of.lost.to_string(),
            ]);
        }
        let reading = |key: &Key| decimal(second.gauges.get(key).copied());
        cells.extend(self.names.gauges.iter().map(reading));
        self.table.row(cells)
    }
}

/// A second that two stages share bears the name of the one with more of it.
fn join(second: &mut Interval, part: Interval) {
    second.add_outcomes(&part);
    if !part.length.is_zero() {
        (second.bots_wanted, second.bots_online) = (part.bots_wanted, part.bots_online);
    }
    if part.length > second.length {
        (second.stage, second.length) = (part.stage, part.length);
    }
    second.gauges.extend(part.gauges);
}
