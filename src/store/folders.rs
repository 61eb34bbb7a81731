//! Names new result folders, and finds old ones by path or label.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::{Error, JOURNAL, MANIFEST, Manifest};
use crate::profile::suggestion;

const RESULTS: &str = "results";
/// `results/NAME/base/1` is the deepest that a run is put.
const DEEPEST: usize = 3;

/// Makes `results/<UTC time>-<name>`, with a number after it if that is taken.
pub fn fresh_folder(name: &str, now: Timestamp) -> Result<PathBuf, Error> {
    let results = Path::new(RESULTS);
    fs::create_dir_all(results).map_err(|error| Error::unwritable(results, error))?;
    let plain = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | '.');
    let name = name.trim().chars().take(48);
    let name: String = name.map(|c| if plain(c) { c } else { '-' }).collect();
    let stem = format!(
        "{}-{}",
        now.strftime("%Y%m%dT%H%M%SZ"),
        name.trim_end_matches('.')
    );
    let (mut folder, mut number) = (results.join(&stem), 1);
    loop {
        match fs::create_dir(&folder) {
            Ok(()) => return Ok(folder),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            Err(error) => return Err(Error::unwritable(&folder, error)),
        }
        folder = results.join(format!("{stem}-{number}"));
    }
}

pub(super) fn taken(folder: &Path) -> Error {
    Error::unreadable(
        folder,
        "already holds a run; pick another folder with --out",
    )
}

/// Refuses a folder that holds a run, or the runs of `--repeat`, `versus` or `capacity`.
pub fn check_free(folder: &Path) -> Result<(), Error> {
    let has_runs = ["", "1", "base/1", "new/1"]
        .iter()
        .any(|inner| is_run(&folder.join(inner)));
    if has_runs || folder.join(JOURNAL).exists() || folder.join("capacity.json").exists() {
        Err(taken(folder))
    } else {
        Ok(())
    }
}

/// Refuses a run's folder as the place for another report, which would replace the run's own.
pub fn check_no_run(folder: &Path) -> Result<(), Error> {
    if is_run(folder) {
        Err(taken(folder))
    } else {
        Ok(())
    }
}

fn is_run(folder: &Path) -> bool {
    folder.join(MANIFEST).exists()
}

/// The runs at most `depth` folders down, with `2` before `10`.
fn runs_within(folder: &Path, depth: usize) -> Vec<PathBuf> {
    if is_run(folder) {
        return vec![folder.to_owned()];
    }
    let Some(depth) = depth.checked_sub(1) else {
        return Vec::new();
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut children: Vec<_> = entries.map(|entry| entry.file_name()).collect();
    children.sort_by_key(|name| (name.to_string_lossy().parse::<u64>().ok(), name.clone()));
    let within = |name| runs_within(&folder.join(name), depth);
    children.into_iter().flat_map(within).collect()
}

/// The run in a folder, the runs right under it, or the newest run or repeats with that label.
/// The list is never empty.
pub fn find_runs(folder_or_label: &Path) -> Result<Vec<PathBuf>, Error> {
    find_under(Path::new(RESULTS), folder_or_label)
}

/// Whether a run is one of those that `--repeat` numbers. Right under `results`, a number is a name.
fn is_repeat(run: &Path, results: &Path) -> bool {
    let name = run.file_name().unwrap_or_default().to_string_lossy();
    run.parent() != Some(results) && name.parse::<u64>().is_ok()
}

/// Every run under a folder, oldest first, with repeats of one label together; or those of a label.
/// No list is empty.
pub fn find_builds(folder_or_label: &Path) -> Result<Vec<Vec<PathBuf>>, Error> {
    let mut builds: Vec<(Manifest, Vec<PathBuf>)> = Vec::new();
    for run in runs_within(folder_or_label, DEEPEST) {
        let manifest = Manifest::load(&run)?;
        let continues = |(first, runs): &&mut (Manifest, Vec<PathBuf>)| {
            let are_repeats = [&run, &runs[0]].map(|it| is_repeat(it, Path::new(RESULTS)));
            are_repeats == [true; 2]
                && run.parent() == runs[0].parent()
                && manifest.label == first.label
        };
        match builds.last_mut().filter(continues) {
            Some((_, runs)) => runs.push(run),
            None => builds.push((manifest, vec![run])),
        }
    }
    if builds.is_empty() {
        return Ok(vec![find_runs(folder_or_label)?]);
    }
    builds.sort_by_key(|(first, _)| first.started);
    Ok(builds.into_iter().map(|(_, runs)| runs).collect())
}

pub(super) fn find_under(results: &Path, wanted: &Path) -> Result<Vec<PathBuf>, Error> {
    if wanted.as_os_str().is_empty() {
        return Err(Error::Refused("the name of a run is empty".into()));
    }
    let runs = match wanted.parent() {
        Some(folder) if wanted.is_file() && is_run(folder) => vec![Path::new(".").join(folder)],
        _ => runs_within(wanted, 1),
    };
    if !runs.is_empty() {
        return Ok(runs);
    }
    let label = wanted.to_string_lossy();
    let known: Vec<_> = (runs_within(results, DEEPEST).into_iter())
        .filter_map(|folder| Some((Manifest::load(&folder).ok()?, folder)))
        .collect();
    let labelled = || (known.iter()).filter(|(manifest, _)| manifest.title() == label.trim());
    // A merged run has the label and the start of its shards.
    let age = |(manifest, _): &&(Manifest, _)| (manifest.started, manifest.merged.is_some());
    if let Some((_, newest)) = labelled().max_by_key(age) {
        let folders = labelled().map(|(_, folder)| folder.clone());
        return Ok(if is_repeat(newest, results) {
            folders
                .filter(|run| run.parent() == newest.parent())
                .collect()
        } else {
            vec![newest.clone()]
        });
    }
    let by_name = runs_within(&results.join(wanted), 1);
    if !by_name.is_empty() {
        return Ok(by_name);
    }
    let mut labels: Vec<_> = known.iter().map(|(manifest, _)| manifest.title()).collect();
    labels.sort();
    labels.dedup();
    let advice = if labels.is_empty() {
        "`tickswarm run` makes one".to_owned()
    } else {
        suggestion(&label, &labels)
    };
    let cause = format!("is no folder with a run, and no label under {RESULTS}/; {advice}");
    Err(Error::unreadable(wanted, cause))
}
