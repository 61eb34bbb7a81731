//! Turns a run's logs into its tables, its judgement, its summary and its page.

use std::path::Path;

use super::health;
use super::junit::junit;
use super::outline::Outline;
use super::page::{ChartSet, ChartedRuns, page};
use super::summary::Summary;
use super::thresholds::Limit;
use super::time_series::{Grid, TimeSeriesBuilder};
use super::verdict::RunVerdict;
use crate::profile::thresholds::Figure;
use crate::store::{Error, Manifest, Reader, Status, rebuild_tables, replace_file};

pub struct RunReport {
    /// As judged: with `valid`, `warnings` and `thresholds`.
    pub manifest: Manifest,
    /// For standard output. The warnings are not in it.
    pub summary: String,
    pub verdict: RunVerdict,
}

/// Rewrites everything in the folder but the logs. Call it after `Writer::finish`.
pub fn report(folder: &Path) -> Result<RunReport, Error> {
    let grid = Grid::new(&[&Outline::read(folder)?]);
    let mut builder = TimeSeriesBuilder::new(&grid);
    let mut run = rebuild_tables(folder, Reader::open(folder)?, |interval| {
        builder.add(interval)
    })?;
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
    // A live run's manifest is its own to write.
    if manifest.status != Status::Running {
        manifest.save(folder)?;
    }

    let summary = Summary::new(&run, &verdict);
    let series = [builder.finish()];
    let chart_set = ChartSet {
        sides: vec![ChartedRuns {
            prefix: "",
            series: &series,
            at_full_load: &run.at_full_load,
        }],
        grid: &grid,
        headline: &summary.headline,
        names: run.manifest.names(),
    };
    let document = summary.document();
    let suite = format!("tickswarm {}", run.manifest.profile_name);
    for (name, text) in [
        ("report.html", page(&document, &chart_set.charts(), 0)),
        ("summary.md", document.markdown()),
        ("junit.xml", junit(&suite, &summary.cases())),
    ] {
        replace_file(&folder.join(name), text)?;
    }
    Ok(RunReport {
        summary: summary.plain(folder),
        verdict,
        manifest: run.manifest,
    })
}
