//! Adds up the logs of runs that were made side by side, interval by interval.
//!
//! The runs are read in turn, a window of time from each. So memory holds one window and a bookmark
//! for each run, and two files are open for reading, however many runs there are.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{
    Accumulator, Error, HISTOGRAMS, JOURNAL, MANIFEST, Manifest, Reader, Record, Status, Writer,
};
use crate::model::{ErrorCount, Interval, Latencies};

const WINDOW: Duration = Duration::from_secs(20);
/// Different messages that one interval keeps; the rest are counted together.
const MOST_ERRORS: usize = 256;

/// One interval, over the runs that have been read so far.
#[derive(Default)]
struct Sum {
    interval: Interval,
    latencies: BTreeMap<String, Accumulator>,
    /// By phase, kind and message.
    errors: BTreeMap<[String; 3], ErrorCount>,
}

impl Sum {
    fn add(&mut self, record: Record) {
        let sum = &mut self.interval;
        (sum.start, sum.stage) = (record.start, record.stage);
        sum.length = sum.length.max(record.length);
        sum.bots_wanted = sum.bots_wanted.saturating_add(record.bots_wanted);
        sum.bots_online = sum.bots_online.saturating_add(record.bots_online);
        sum.time_wanted += record.time_wanted;
        sum.time_online += record.time_online;
        for (name, distribution) in record.latencies {
            self.latencies.entry(name).or_default().add(&distribution);
        }
        for (name, count) in record.counters {
            let total = sum.counters.entry(name).or_default();
            *total = total.saturating_add(count);
        }
        for (name, reading) in record.gauges {
            // There is one server, whoever reads it. Of the generators, the one that is worst off matters.
            let is_own = !name.starts_with("server.");
            let kept = sum.gauges.entry(name).or_insert(reading);
            if is_own {
                *kept = kept.max(reading);
            }
        }
        for error in record.errors {
            let mut key = [error.phase, error.kind, error.message];
            if self.errors.len() >= MOST_ERRORS && !self.errors.contains_key(&key) {
                key[2] = ErrorCount::OTHER_MESSAGES.to_owned();
            }
            let total = self.errors.entry(key).or_insert_with_key(|key| {
                let [phase, kind, message] = key.clone();
                ErrorCount {
                    phase,
                    kind,
                    message,
                    hint: error.hint,
                    count: 0,
                }
            });
            total.count = total.count.saturating_add(error.count);
        }
    }

    fn finish(self) -> Interval {
        let latencies = self.latencies.into_iter();
        Interval {
            latencies: latencies.map(|(name, of)| (name, unpack(&of))).collect(),
            errors: self.errors.into_values().collect(),
            ..self.interval
        }
    }
}

/// Every bucket's count goes back into the bucket that it came from, so nothing is rounded twice.
fn unpack(pool: &Accumulator) -> Latencies {
    let distribution = pool.distribution();
    let mut latencies = Latencies {
        lost: distribution.lost,
        ..Latencies::default()
    };
    for (upper_ms, count) in distribution.buckets() {
        let micros = (upper_ms * 1e3).round() as u64;
        if latencies.answers.record_n(micros, count).is_err() {
            latencies.answers.saturating_record_n(micros, count);
        }
    }
    latencies
}

/// Writes the sum of `runs`, which is not empty, as a run in `out`. If that fails, none is left.
pub fn write_sum(runs: &[PathBuf], out: &Path, manifest: Manifest) -> Result<(), Error> {
    let status = manifest.status;
    // What a killed merge leaves must not pass for the whole.
    let unfinished = Manifest {
        status: Status::Running,
        ..manifest
    };
    let mut writer = Writer::create(out, unfinished)?;
    let written = append_sums(runs, &mut writer).and_then(|()| writer.finish(status));
    written.inspect_err(|_| {
        for file in [MANIFEST, JOURNAL, HISTOGRAMS] {
            let _ = fs::remove_file(out.join(file));
        }
        let _ = fs::remove_dir(out);
    })
}

fn append_sums(runs: &[PathBuf], writer: &mut Writer) -> Result<(), Error> {
    // For each run that has more: where, and the start of its next record.
    let mut unread = Vec::new();
    for run in runs {
        unread.push((run, Reader::open(run)?.bookmark(), Duration::ZERO));
    }
    let mut reader = Reader::open(&runs[0])?;
    while let Some(from) = unread.iter().map(|&(_, _, next)| next).min() {
        let mut window = BTreeMap::<_, Sum>::new();
        for (run, mut bookmark, _) in std::mem::take(&mut unread) {
            reader.resume(run, bookmark)?;
            while let Some(record) = reader.read()? {
                if record.start >= from + WINDOW {
                    unread.push((run, bookmark, record.start));
                    break;
                }
                // Late outcomes of earlier stages come after the interval whose start they bear.
                let mut stages = writer.manifest.stages.iter();
                let stage = Reverse(stages.position(|stage| stage.name == record.stage));
                window.entry((record.start, stage)).or_default().add(record);
                bookmark = reader.bookmark();
            }
        }
        for sum in window.into_values() {
            writer.append(&sum.finish())?;
        }
    }
    Ok(())
}
