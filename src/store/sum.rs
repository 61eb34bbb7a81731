//! Adds up the logs of runs that were made side by side, interval by interval.
//!
//! The runs are read in turn, a window of time from each. So memory holds one window and a bookmark
//! for each run, and two files are open for reading, however many runs there are.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Error, HISTOGRAMS, JOURNAL, MANIFEST, Manifest, Reader, Status, Writer};
use crate::model::{ErrorCount, Interval};

const WINDOW: Duration = Duration::from_secs(20);
/// Different messages that one interval keeps; the rest are counted together.
const MOST_ERRORS: usize = 256;

/// One interval, over the runs that have been read so far.
#[derive(Default)]
struct Sum {
    interval: Interval,

    /// By phase, kind and message.
    errors: BTreeMap<[String; 3], ErrorCount>,
}

impl Sum {
    fn add(&mut self, interval: Interval) {
        let sum = &mut self.interval;
        sum.add_outcomes(&interval);
        (sum.start, sum.stage) = (interval.start, interval.stage);
        sum.length = sum.length.max(interval.length);
        sum.bots_wanted = sum.bots_wanted.saturating_add(interval.bots_wanted);
        sum.bots_online = sum.bots_online.saturating_add(interval.bots_online);
        sum.time_wanted += interval.time_wanted;
        sum.time_online += interval.time_online;
        for (name, reading) in interval.gauges {
            // There is one server, whoever reads it. Of the generators, the one that is worst off matters.
            let is_own = !name.is_of_server();
            let kept = sum.gauges.entry(name).or_insert(reading);
            if is_own {
                *kept = kept.max(reading);
            }
        }
        for error in interval.errors {
            let mut key = [&error.phase, &error.kind, &error.message].map(String::clone);
            if self.errors.len() >= MOST_ERRORS && !self.errors.contains_key(&key) {
                key[2] = ErrorCount::OTHER_MESSAGES.to_owned();
            }
            let message = key[2].clone();
            let total = self.errors.entry(key).or_insert(ErrorCount {
                message,
                count: 0,
                ..error
            });
            total.count = total.count.saturating_add(error.count);
        }
    }

    fn finish(self) -> Interval {
        Interval {
            errors: self.errors.into_values().collect(),
            ..self.interval
        }
    }
}

/// Writes the sum of `runs`, which is not empty, as a run in `out`. If that fails, none is left.
pub fn write_sum(runs: &[PathBuf], out: &Path, manifest: Manifest) -> Result<(), Error> {
    // What a killed merge leaves must not pass for the whole.
    let unfinished = Manifest {
        status: Status::Running,
        faults: vec!["the merge did not finish; run it again".to_owned()],
        ..manifest.clone()
    };
    let mut writer = Writer::create(out, unfinished)?;
    let written = append_sums(runs, &mut writer).and_then(|()| {
        writer.manifest.faults = manifest.faults;
        writer.finish(manifest.status)
    });
    written.inspect_err(|_| remove_run(out))
}

/// Removes what a merge that was interrupted or killed left in `out`. Its shards still hold all of it.
pub fn remove_unfinished_sum(out: &Path) {
    let is_abandoned = |run: Manifest| {
        run.merged.is_some() && run.journal_lines.is_none() && run.status != Status::Running
    };
    if Reader::open(out).is_ok_and(|reader| is_abandoned(reader.manifest)) {
        remove_run(out);
    }
}

fn remove_run(folder: &Path) {
    for file in [JOURNAL, HISTOGRAMS, MANIFEST] {
        let _ = fs::remove_file(folder.join(file));
    }
    let _ = fs::remove_dir(folder);
}

fn append_sums(runs: &[PathBuf], writer: &mut Writer) -> Result<(), Error> {
    // For each run that has more: where, and the start of its next interval.
    let mut unread = Vec::new();
    for run in runs {
        unread.push((run, Reader::open(run)?.bookmark(), Duration::ZERO));
    }
    let mut reader = Reader::open(&runs[0])?;
    while let Some(from) = unread.iter().map(|&(_, _, next)| next).min() {
        let mut window = BTreeMap::<_, Sum>::new();
        for (run, mut bookmark, _) in std::mem::take(&mut unread) {
            reader.resume(run, bookmark)?;
            while let Some(interval) = reader.read()? {
                if interval.start >= from + WINDOW {
                    unread.push((run, bookmark, interval.start));
                    break;
                }
                // Late outcomes of earlier stages come after the interval whose start they bear.
                let mut stages = writer.manifest.stages.iter();
                let stage = Reverse(stages.position(|stage| stage.name == interval.stage));
                window
                    .entry((interval.start, stage))
                    .or_default()
                    .add(interval);
                bookmark = reader.bookmark();
            }
        }
        for sum in window.into_values() {
            writer.append(&sum.finish())?;
        }
    }
    Ok(())
}
