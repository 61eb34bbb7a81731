//! A run in little memory: its counts for each stage and its verdict, without the histograms.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::text::printable_path;
use super::verdict::RunVerdict;
use crate::model::{Interval, Key};
use crate::store::{Error, Manifest, Reader, Stages, Totals};

/// The stragglers after this share of the joins do not make joining last longer.
const MOST_JOINS: f64 = 0.9;

#[derive(Clone)]
pub struct Outline {
    pub folder: PathBuf,
    pub manifest: Manifest,
    pub stages: Stages,
    /// Worked out afresh, since a killed run never wrote one.
    pub verdict: RunVerdict,
    /// From the start until nearly all joins were done.
    pub time_joining: Duration,
}

/// Shows each interval of a run, in order, to the function that it is given.
pub type Replay<'a> = &'a mut dyn FnMut(&mut dyn FnMut(&Interval)) -> Result<(), Error>;

impl Outline {
    pub fn read(folder: &Path) -> Result<Self, Error> {
        let reader = Reader::open(folder)?;
        let manifest = reader.manifest.clone();
        let rules = manifest.threshold_rules.rules.iter();
        let named: Vec<Key> = rules
            .filter_map(|rule| rule.figure.key().cloned())
            .collect();
        // Decoding is most of the work, and these are all that a verdict looks at.
        let mut reader = reader.only(move |key| {
            named.contains(key) || key.group().is_none() && key.name() != "lateness"
        });
        Self::of(folder, manifest, &mut |observe| reader.replay(observe))
    }

    pub fn of(folder: &Path, manifest: Manifest, replay: Replay<'_>) -> Result<Self, Error> {
        let (mut stages, mut joins, mut all) = (Stages::default(), Vec::new(), 0_u64);
        replay(&mut |interval| {
            stages.add(interval);
            if let count @ 1.. = interval.counter("joins") {
                all = all.saturating_add(count);
                joins.push((interval.end(), all));
            }
        })?;
        let verdict = RunVerdict::new(&manifest, &stages);
        stages.forget_latencies();
        let done = joins
            .iter()
            .find(|&&(_, so_far)| so_far as f64 >= MOST_JOINS * all as f64);
        Ok(Self {
            folder: folder.to_owned(),
            manifest,
            stages,
            verdict,
            time_joining: done.map_or(Duration::ZERO, |&(end, _)| end),
        })
    }

    /// The folder, safe to print.
    pub fn name(&self) -> String {
        printable_path(&self.folder)
    }

    pub fn at_full_load(&self) -> Totals {
        self.stages.at_full_load(&self.manifest)
    }
}
