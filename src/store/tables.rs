//! Derives the CSV tables from the logs, in one pass.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use super::csv_writer::CsvWriter;
use super::messages::Messages;
use super::timeline::Timeline;
use super::{Error, Manifest, Reader, Stages, Totals, decimal, spreadsheet_safe};
use crate::model::{Direction, ErrorCount, Interval, printable};
use crate::profile::thresholds::{Figure, Names, Statistic, WHOLE_RUN};

#[derive(Clone, Debug, PartialEq)]
pub struct ErrorRow {
    pub phase: String,
    pub kind: String,
    pub message: String,
    pub hint: String,
    pub count: u64,
    pub first_s: u64,
    pub last_s: u64,
}

/// A run, added up.
pub struct Contents {
    pub manifest: Manifest,
    pub stages: Stages,
    pub whole: Totals,
    pub at_full_load: Totals,
    /// The most frequent first; their text is printable.
    pub errors: Vec<ErrorRow>,
}

#[derive(Clone, Default)]
pub struct ContentsBuilder {
    stages: Stages,
    errors: Errors,
}

impl ContentsBuilder {
    pub fn add(&mut self, interval: &Interval) {
        self.stages.add(interval);
        self.errors.add(interval);
    }

    pub fn finish(self, manifest: Manifest) -> Contents {
        Contents {
            whole: self.stages.whole(),
            at_full_load: self.stages.at_full_load(&manifest),
            manifest,
            stages: self.stages,
            errors: self.errors.into_rows(),
        }
    }
}

#[derive(Clone, Default)]
struct Errors {
    /// The writer has bounded them already, but a journal may have come from anywhere.
    messages: Messages,
    /// By phase, kind and message.
    places: BTreeMap<[String; 3], usize>,
    rows: Vec<ErrorRow>,
}

impl Errors {
    fn add(&mut self, interval: &Interval) {
        let second = interval.start.as_secs();
        let cleaned = interval.errors.iter().map(|error| ErrorCount {
            phase: printable(&error.phase),
            kind: printable(&error.kind),
            message: printable(&error.message),
            hint: printable(&error.hint),
            count: error.count,
        });
        for error in self.messages.fold(cleaned) {
            let key = [&error.phase, &error.kind, &error.message].map(String::clone);
            let place = *self.places.entry(key).or_insert(self.rows.len());
            match self.rows.get_mut(place) {
                Some(row) => {
                    (row.count, row.last_s) = (row.count.saturating_add(error.count), second)
                }
                None => self.rows.push(ErrorRow {
                    phase: error.phase,
                    kind: error.kind,
                    message: error.message,
                    hint: error.hint,
                    count: error.count,
                    first_s: second,
                    last_s: second,
                }),
            }
        }
    }

    fn into_rows(self) -> Vec<ErrorRow> {
        let mut rows = self.rows;
        rows.sort_by(|a, b| (&a.phase, &a.kind).cmp(&(&b.phase, &b.kind)));
        rows.sort_by_key(|row| (Reverse(row.count), row.first_s));
        rows
    }
}

/// Writes every table of the run that `reader` reads, and shows each interval to `observe`.
pub fn rebuild_tables(
    folder: &Path,
    mut reader: Reader,
    mut observe: impl FnMut(&Interval),
) -> Result<Contents, Error> {
    let mut timeline = Timeline::create(folder, &reader.manifest)?;
    let mut sum = ContentsBuilder::default();
    reader.drain(|interval| {
        sum.add(&interval);
        observe(&interval);
        timeline.add(interval)
    })?;
    timeline.finish()?;
    let contents = sum.finish(reader.manifest);
    let names = contents.manifest.names();
    let mut stages: Vec<_> = contents.stages.iter().collect();
    stages.push((WHOLE_RUN, &contents.whole));
    write_latencies(folder, &names, &stages)?;
    write_throughput(folder, &names, &stages)?;
    write_traffic(folder, &stages)?;
    write_errors(folder, &contents.errors)?;
    write_stalls(folder, &contents.stages)?;
    Ok(contents)
}

fn create_table(folder: &Path, name: &str, columns: &str) -> Result<CsvWriter, Error> {
    CsvWriter::create(&folder.join(name), &columns.split(',').collect::<Vec<_>>())
}

fn write_latencies(folder: &Path, names: &Names, stages: &[(&str, &Totals)]) -> Result<(), Error> {
    let columns =
        "stage,metric,count,lost,min_ms,mean_ms,p50_ms,p90_ms,p95_ms,p99_ms,p999_ms,max_ms";
    let mut latency = create_table(folder, "latency.csv", columns)?;
    let mut histogram = create_table(
        folder,
        "histogram.csv",
        "stage,metric,upper_ms,count,percentile",
    )?;
    let mut statistics = vec![Statistic::Min, Statistic::Mean];
    statistics.extend([50.0, 90.0, 95.0, 99.0, 99.9].map(Statistic::Percentile));
    statistics.push(Statistic::Max);
    for (stage, totals) in stages {
        for metric in &names.metrics {
            let of = totals.distribution(metric);
            if of.asked() == 0 {
                continue;
            }
            let key = [spreadsheet_safe(stage), spreadsheet_safe(metric)];
            let counts = [of.answers().to_string(), of.lost.to_string()];
            let values = statistics.iter().map(|&which| decimal(of.millis(which)));
            latency.row(key.clone().into_iter().chain(counts).chain(values))?;
            let mut so_far = 0;
            let lost = (of.lost > 0).then_some((f64::INFINITY, of.lost));
            for (upper_ms, count) in of.buckets().chain(lost) {
                so_far += count;
                let percentile = (1e8 * so_far as f64 / of.asked() as f64).floor() / 1e6;
                let cells = [decimal(upper_ms), count.to_string(), percentile.to_string()];
                histogram.row(key.clone().into_iter().chain(cells))?;
            }
        }
    }
    latency.finish()?;
    histogram.finish()
}

fn write_throughput(folder: &Path, names: &Names, stages: &[(&str, &Totals)]) -> Result<(), Error> {
    let mut table = create_table(folder, "throughput.csv", "stage,counter,total,per_second")?;
    for (stage, totals) in stages {
        for counter in &names.counters {
            table.row([
                spreadsheet_safe(stage),
                spreadsheet_safe(counter),
                totals.counter(counter).to_string(),
                decimal(totals.figure(&Figure::PerSecond(counter.clone()))),
            ])?;
        }
    }
    table.finish()
}

fn write_traffic(folder: &Path, stages: &[(&str, &Totals)]) -> Result<(), Error> {
    let mut table = create_table(folder, "traffic.csv", "stage,direction,kind,count,bytes")?;
    for (stage, totals) in stages {
        for direction in Direction::ALL {
            for (kind, volume) in totals.traffic_by_kind(direction) {
                let text = [stage, direction.name(), &printable(kind)].map(spreadsheet_safe);
                table.row(
                    text.into_iter()
                        .chain([volume.count, volume.bytes].map(|it| it.to_string())),
                )?;
            }
        }
    }
    table.finish()
}

fn write_errors(folder: &Path, errors: &[ErrorRow]) -> Result<(), Error> {
    let mut table = create_table(
        folder,
        "errors.csv",
        "phase,kind,message,count,first_s,last_s,hint",
    )?;
    for row in errors {
        table.row([
            spreadsheet_safe(&row.phase),
            spreadsheet_safe(&row.kind),
            spreadsheet_safe(&row.message),
            row.count.to_string(),
            row.first_s.to_string(),
            row.last_s.to_string(),
            spreadsheet_safe(&row.hint),
        ])?;
    }
    table.finish()
}

fn write_stalls(folder: &Path, stages: &Stages) -> Result<(), Error> {
    let mut table = create_table(
        folder,
        "stalls.csv",
        "start_s,duration_ms,stage,ended,ping_stalled",
    )?;
    for (stage, totals) in stages.iter() {
        for stall in &totals.stalls {
            table.row([
                decimal(stall.start.as_secs_f64()),
                stall.length.as_millis().to_string(),
                spreadsheet_safe(stage),
                stall.has_ended.to_string(),
                stall
                    .ping_stalled
                    .map(|it| it.to_string())
                    .unwrap_or_default(),
            ])?;
        }
    }
    table.finish()
}
