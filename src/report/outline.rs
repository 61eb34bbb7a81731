//! A quick first look at a run: all of it but the answers' histograms, which are most of the work.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::health;
use crate::model::{Interval, printable};
use crate::store::{Error, Manifest, Reader, Stages, Totals};

/// The stragglers after this share of the joins do not make joining last longer.
const MOST_JOINS: f64 = 0.9;

#[derive(Clone)]
pub struct Outline {
    pub folder: PathBuf,
    pub manifest: Manifest,
    pub stages: Stages,
    /// At the end of each interval in which bots joined, how many had so far.
    joins: Vec<(Duration, u64)>,
}

impl Outline {
    pub fn new(folder: &Path, manifest: Manifest) -> Self {
        Self {
            folder: folder.to_owned(),
            manifest,
            stages: Stages::default(),
            joins: Vec::new(),
        }
    }

    pub fn read(folder: &Path) -> Result<Self, Error> {
        let mut reader = Reader::open(folder)?.only(|_| false);
        let mut outline = Self::new(folder, reader.manifest.clone());
        while let Some(interval) = reader.read()? {
            outline.add(&interval);
        }
        Ok(outline)
    }

    pub fn add(&mut self, interval: &Interval) {
        self.stages.add(interval);
        if let Some(&joins) = interval.counters.get("joins") {
            let so_far = self.joins.last().map_or(0, |&(_, so_far)| so_far);
            (self.joins).push((interval.end(), so_far.saturating_add(joins)));
        }
    }

    /// The folder, safe to print.
    pub fn name(&self) -> String {
        printable(&self.folder.to_string_lossy())
    }

    pub fn at_full_load(&self) -> Totals {
        self.stages.at_full_load(&self.manifest)
    }

    /// Worked out afresh, since a killed run never wrote `valid`.
    pub fn faults(&self) -> Vec<String> {
        health::faults(&self.manifest, &self.stages.whole(), &self.at_full_load())
    }

    /// From the start until nearly all joins were done.
    pub fn time_joining(&self) -> Duration {
        let all = self.joins.last().map_or(0, |&(_, all)| all) as f64;
        let done = (self.joins.iter()).find(|&&(_, so_far)| so_far as f64 >= MOST_JOINS * all);
        done.map_or(Duration::ZERO, |&(end, _)| end)
    }
}
