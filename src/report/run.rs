//! Turns a run's logs into its tables, its judgement, its summary and its page.

use std::path::Path;

use super::health;
use super::junit::junit;
use super::outline::Outline;
use super::page::{ChartSet, page};
use super::summary::Summary;
use super::thresholds::Limit;
use super::time_series::{Grid, TimeSeries};
use super::verdict::RunVerdict;
use crate::profile::thresholds::Figure;
use crate::store::{Contents, Error, Manifest, Reader, Status, rebuild_tables, replace_files};

pub struct RunReport {
    /// As judged: with `valid`, `warnings` and `thresholds`.
    pub manifest: Manifest,
    /// For standard output. The warnings are not in it.
    pub summary: String,
    pub verdict: RunVerdict,
}

/// Gives the verdict, and puts it into the manifest.
pub(super) fn judge(run: &mut Contents) -> RunVerdict {
    let verdict = RunVerdict::new(&run.manifest, &run.stages);
    let manifest = &mut run.manifest;
    (manifest.verdict, manifest.summary) = (Some(verdict.outcome), verdict.sentence.clone());
    let mut listed = Vec::from_iter(&verdict.limits);
    listed.sort_by_key(|it| {
        (
            !it.is_written && it.rule.figure != Figure::Online,
            it.is_written,
        )
    });
    manifest.thresholds = listed.into_iter().map(Limit::judgement).collect();
    manifest.valid = verdict.faults.is_empty();
    manifest.warnings = (verdict
        .faults
        .iter()
        .map(|fault| format!("not valid: {fault}")))
    .chain(manifest.notices.iter().cloned())
    .chain(health::cautions(manifest, &run.whole))
    .collect();
    verdict
}

/// Rewrites everything in the folder but the logs. Call it after `Writer::finish`.
pub fn report(folder: &Path) -> Result<RunReport, Error> {
    let grid = Grid::around(&[&Outline::read(folder)?]);
    let mut series = TimeSeries::new(&grid);
    let mut run = rebuild_tables(folder, Reader::open(folder)?, |it| series.add(it))?;
    series.flush();
    let verdict = judge(&mut run);
    // A live run's manifest is its own to write.
    if run.manifest.status != Status::Running {
        run.manifest.save(folder)?;
    }

    let summary = Summary::new(&run, &verdict, &series);
    let charts = ChartSet::of_run(&run, &series, &grid, &summary.headline).charts();
    let document = summary.document();
    let suite = format!("tickswarm {}", run.manifest.profile_name);
    let files = [
        ("report.html", page(&document, &charts, 0)),
        ("summary.md", document.markdown()),
        ("junit.xml", junit(&suite, &summary.cases())),
    ];
    replace_files(folder, &files)?;
    Ok(RunReport {
        summary: summary.plain(folder),
        verdict,
        manifest: run.manifest,
    })
}
