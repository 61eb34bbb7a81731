//! Turns a run's logs into its tables, its judgement and its summary.

use std::path::Path;

use super::{health, summary, thresholds};
use crate::store::{Error, Manifest, Reader, Status, ThresholdOutcome, rebuild_tables};

pub struct RunReport {
    /// As judged: with `valid`, `warnings` and `thresholds`.
    pub manifest: Manifest,
    /// For standard output. The warnings are not in it.
    pub summary: String,
    pub any_joined: bool,
    pub thresholds_held: bool,
}

/// Rewrites everything in the folder but the logs. Call it after `Writer::finish`.
pub fn report(folder: &Path) -> Result<RunReport, Error> {
    let mut run = rebuild_tables(folder, Reader::open(folder)?, |_| {})?;
    let values = thresholds::values(&run.manifest, &run.stages, &run.whole);
    let manifest = &mut run.manifest;
    let rules = manifest.threshold_rules.rules.iter().zip(&values);
    manifest.thresholds = rules
        .map(|(rule, &value)| thresholds::judge(rule, value))
        .collect();
    let faults = health::faults(manifest, &run.whole, &run.at_full_load);
    manifest.valid = faults.is_empty();
    manifest.warnings = (faults.iter().map(|fault| format!("not valid: {fault}")))
        .chain(manifest.notices.iter().cloned())
        .chain(health::cautions(&run.whole))
        .collect();
    // A live run's manifest is its own to write.
    if manifest.status != Status::Running {
        manifest.save(folder)?;
    }
    let all_passed = (manifest.thresholds.iter()).all(|of| of.outcome == ThresholdOutcome::Passed);
    Ok(RunReport {
        thresholds_held: all_passed && manifest.stopped_by.is_none(),
        any_joined: run.whole.counter("joins") > 0,
        summary: summary::Summary::new(&run, &values).plain(folder),
        manifest: run.manifest,
    })
}
