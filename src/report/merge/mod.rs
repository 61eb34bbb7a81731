//! Makes one run of its shards: checks that they belong together, and says what the sum is worth.

mod shard_match;
mod shard_set;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::outline::Outline;
use super::text::span;
use crate::model::printable;
use crate::store::{Error, Manifest, Merged, Shard, Status, write_sum};
use shard_set::{ShardSet, shards_named};

/// Past this, shards that are not valid are only listed, without their reasons.
const MOST_REASONS: usize = 5;

/// Writes the logs and the manifest of the whole into `out`; `report` then judges it.
pub fn merge(folders: &[PathBuf], out: &Path, is_partial_allowed: bool) -> Result<(), Error> {
    let shards = ShardSet::read(folders)?;
    let absence = shards.absence();
    if let Some(absence) = absence.as_ref().filter(|_| !is_partial_allowed) {
        return Err(Error::Refused(format!(
            "{absence}; give every shard's folder, or merge those that there are with --partial"
        )));
    }
    let runs: Vec<_> = shards.folders.values().cloned().collect();
    let mut whole = MergedManifest::new(Manifest::load(&runs[0])?);
    for run in &runs {
        whole.add(&Outline::read(run)?);
    }
    let mut manifest = whole.finish();
    manifest.merged = Some(Merged {
        shards: shards.count,
        missing: shards.count - runs.len() as u64,
    });
    let partial = absence.map(|absence| format!("this is a partial merge: {absence}"));
    manifest.faults.splice(..0, partial);
    write_sum(&runs, out, manifest)
}

/// The manifest of the whole, as the shards are looked at one by one.
struct MergedManifest {
    manifest: Manifest,
    /// How long each shard ran that was not stopped on purpose.
    lengths: Vec<(u64, Duration)>,
    /// The shards that are not valid, with a reason for the first few.
    flawed: BTreeMap<u64, Option<String>>,
    unsynchronised: Vec<u64>,
}

impl MergedManifest {
    fn new(first: Manifest) -> Self {
        let manifest = Manifest {
            status: Status::Complete,
            shard: Shard { index: 0, count: 1 },
            threads: 0,
            verdict: None,
            summary: String::new(),
            valid: false,
            warnings: Vec::new(),
            thresholds: Vec::new(),
            faults: Vec::new(),
            journal_lines: None,
            ..first
        };
        Self {
            manifest,
            lengths: Vec::new(),
            flawed: BTreeMap::new(),
            unsynchronised: Vec::new(),
        }
    }

    fn add(&mut self, run: &Outline) {
        let (whole, shard) = (&mut self.manifest, &run.manifest);
        let (index, length) = (shard.shard.index, run.stages.whole().length);
        whole.threads = whole.threads.saturating_add(shard.threads);
        whole.learned.extend(shard.learned.clone());
        whole.server = whole.server.take().or_else(|| shard.server.clone());
        whole.stopped_by = whole.stopped_by.take().or_else(|| shard.stopped_by.clone());
        for notice in &shard.notices {
            if !whole.notices.contains(notice) {
                whole.notices.push(notice.clone());
            }
        }
        if shard.machine.clock_synchronised != Some(true) {
            whole.machine.clock_synchronised = shard.machine.clock_synchronised;
            self.unsynchronised.push(index);
        }
        if shard.status != Status::Complete {
            whole.status = Status::Interrupted;
            self.mark_invalid(index, format!("it was interrupted after {}", span(length)));
        } else if shard.stopped_by.is_none() {
            self.lengths.push((index, length));
        }
        // Each is held to the budget by itself: in the sum, the others would water its lateness down.
        if let Some(fault) = run.verdict.faults.first() {
            self.mark_invalid(index, printable(fault));
        } else if !shard.valid {
            let reason = format!(
                "its run.json says so; see `tickswarm report {}`",
                run.name()
            );
            self.mark_invalid(index, reason);
        }
    }

    fn mark_invalid(&mut self, index: u64, reason: String) {
        let reason = (self.flawed.len() < MOST_REASONS).then_some(reason);
        self.flawed.entry(index).or_insert(reason);
    }

    fn finish(mut self) -> Manifest {
        // The bots of a shard that gave up are not even counted as wanted from then on.
        let lengths = std::mem::take(&mut self.lengths);
        let longest = lengths.iter().map(|it| it.1).max().unwrap_or_default();
        for (index, length) in lengths.into_iter().filter(|it| it.1 < longest) {
            let (length, longest) = (span(length), span(longest));
            let reason = format!(
                "it gave up after {length} of {longest}; see errors.csv, and check that its \
                 machine reaches the server"
            );
            self.mark_invalid(index, reason);
        }
        let mut manifest = self.manifest;
        let mut others = Vec::new();
        for (index, reason) in self.flawed {
            match reason {
                Some(reason) => manifest.faults.push(format!("shard {index}: {reason}")),
                None => others.push(index),
            }
        }
        let others = shards_named(others.iter().map(|&it| it..it + 1));
        (manifest.faults).extend(others.map(|others| format!("{others} too")));
        let unsynchronised = shards_named(self.unsynchronised.iter().map(|&it| it..it + 1));
        manifest.notices.extend(unsynchronised.map(|shards| {
            format!(
                "the clock of {shards} was not known to be synchronised, so the shards' seconds \
                 may not line up. Run a time service such as chrony on each machine"
            )
        }));
        manifest
    }
}
