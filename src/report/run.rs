//! Turns a run's logs into its tables, its judgement, its summary and its page.

use std::path::Path;

use super::course::{Grid, Tracer};
use super::junit::junit;
use super::outline::Outline;
use super::page::{Gallery, Subject, page};
use super::summary::Summary;
use super::{health, thresholds};
use crate::store::{
    Error, Manifest, Reader, Status, ThresholdOutcome, rebuild_tables, replace_file,
};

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
    let grid = Grid::new(&[&Outline::read(folder)?]);
    let mut tracer = Tracer::new(&grid);
    let mut run = rebuild_tables(folder, Reader::open(folder)?, |interval| {
        tracer.add(interval)
    })?;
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

    let summary = Summary::new(&run, &values);
    let courses = [tracer.finish()];
    let gallery = Gallery {
        subjects: vec![Subject {
            prefix: "",
            courses: &courses,
            at_full_load: &run.at_full_load,
        }],
        grid: &grid,
        headline: &summary.headline,
        names: run.manifest.names(),
    };
    let document = summary.document();
    let suite = format!("tickswarm {}", run.manifest.profile_name);
    for (name, text) in [
        ("report.html", page(&document, &gallery.charts(), 0)),
        ("summary.md", document.markdown()),
        ("junit.xml", junit(&suite, &summary.cases())),
    ] {
        replace_file(&folder.join(name), text)?;
    }
    let mut outcomes = run.manifest.thresholds.iter().map(|of| of.outcome);
    Ok(RunReport {
        thresholds_held: outcomes.all(|it| it == ThresholdOutcome::Passed)
            && run.manifest.stopped_by.is_none(),
        any_joined: run.whole.counter("joins") > 0,
        summary: summary.plain(folder),
        manifest: run.manifest,
    })
}
