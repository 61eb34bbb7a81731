//! Which shards of a run are there, and which are missing or there twice.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use super::shard_match::differences;
use crate::report::text::printable_path;
use crate::store::{Error, Manifest, Reader, Shard, Status};

const MOST_SPANS_NAMED: usize = 20;

pub struct ShardSet {
    pub count: u64,
    /// By index; never empty.
    pub folders: BTreeMap<u64, PathBuf>,
}

impl ShardSet {
    /// Refuses all but distinct, finished shards of one run. `given` is not empty.
    pub fn read(given: &[PathBuf]) -> Result<Self, Error> {
        let first = Manifest::load(&given[0])?;
        let mut folders = BTreeMap::new();
        for folder in given {
            let manifest = Reader::open(folder)?.manifest;
            let Shard { index, count } = manifest.shard;
            let differences = differences(&first, &manifest).join(", ");
            let cause = if manifest.merged.is_some() {
                "is a merged run; give only the shards".to_owned()
            } else if manifest.status == Status::Running {
                "is still running; wait for it to end".to_owned()
            } else if index >= count {
                format!("is damaged: there is no shard {index}/{count}")
            } else if !differences.is_empty() {
                format!(
                    "is not a shard of the same run as {}: they differ in {differences}. Give \
                     every shard the same profile, flags and --start-at",
                    printable_path(&given[0])
                )
            } else if let Some(twin) = folders.insert(index, folder.clone()) {
                format!(
                    "is a duplicate: {} is shard {index}/{count} too; give each shard once",
                    printable_path(&twin)
                )
            } else {
                continue;
            };
            return Err(Error::Refused(format!(
                "{} {cause}",
                printable_path(folder)
            )));
        }
        let count = first.shard.count;
        Ok(Self { count, folders })
    }

    /// Names the missing shards, if there are any.
    pub fn absence(&self) -> Option<String> {
        let present = || self.folders.keys().copied();
        let starts = [0].into_iter().chain(present().map(|index| index + 1));
        let gaps = starts.zip(present().chain([self.count]));
        let missing = shards_named(gaps.map(|(start, end)| start..end))?;
        let verb = match self.count - self.folders.len() as u64 {
            1 => "is",
            _ => "are",
        };
        Some(format!("{missing} of {} {verb} missing", self.count))
    }
}

/// As in `shard 3` or `shards 0, 4-7`, from rising spans of indices; `None` if all are empty.
pub fn shards_named(spans: impl Iterator<Item = Range<u64>>) -> Option<String> {
    let mut joined: Vec<Range<u64>> = Vec::new();
    for span in spans.filter(|span| !span.is_empty()) {
        match joined.last_mut().filter(|last| last.end == span.start) {
            Some(last) => last.end = span.end,
            None => joined.push(span),
        }
    }
    let told = joined
        .iter()
        .take(MOST_SPANS_NAMED)
        .map(|span| match span.end - span.start {
            1 => span.start.to_string(),
            _ => format!("{}-{}", span.start, span.end - 1),
        });
    let told = told.collect::<Vec<_>>().join(", ");
    match joined.as_slice() {
        [] => None,
        [only] if only.end - only.start == 1 => Some(format!("shard {told}")),
        many if many.len() > MOST_SPANS_NAMED => Some(format!("shards {told} and more")),
        _ => Some(format!("shards {told}")),
    }
}
