//! Compares the runs of two builds. `docs/comparing.md` gives the method and its reasons.

mod blocks;
mod candidates;
mod comparability;
mod conclusion;
mod estimate;
mod figures;
mod formats;
mod plan;
mod row;
mod side;

#[cfg(test)]
mod simulation;
mod size;
#[cfg(test)]
mod tests;
mod words;

use std::path::PathBuf;

pub use comparability::obstacles;
pub use formats::{Format, write_unfinished};
pub use plan::Design;
pub use row::{Row, Verdict};
pub use size::MinChange;
pub use words::{side_folder, side_name};

use super::headline::headline;
use super::outline::Outline;
use super::page::{Chart, ChartSet, ChartedRuns};
use crate::model::{Interval, Key, printable};
use crate::profile::thresholds::Figure;
use crate::store::{Error, Reader, names_of};
use conclusion::Breach;
use plan::Plan;
use side::Side;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub min_changes: Vec<MinChange>,
    pub fails_on_unsure: bool,
    /// Fails a new build that does not meet the profile's own thresholds.
    pub enforces_thresholds: bool,
    /// Judges runs that are not comparable as if they were.
    pub force: bool,
    pub draws_charts: bool,
    /// In place of the usual rows.
    pub figures: Vec<Figure>,
}

pub struct Comparison {
    pub base: Vec<Outline>,
    pub new: Vec<Outline>,
    pub settings: Settings,
    pub design: Design,
    /// The metric that a player feels most, of those that were measured.
    pub headline: String,
    pub rows: Vec<Row>,
    /// Why the runs are not comparable; empty if they are.
    pub obstacles: Vec<String>,
    breaches: Vec<Breach>,
    pub cautions: Vec<String>,
    charts: Vec<Chart>,
}

/// Shows each interval of a run, in order, to the function that it is given.
type Replay<'a> = dyn Fn(&Outline, &mut dyn FnMut(&Interval)) -> Result<(), Error> + Sync + 'a;

/// Does the work of both sides at once.
fn both<S: Sync + ?Sized, T: Send>(
    [base, new]: [&S; 2],
    work: impl Fn(&S) -> Result<T, Error> + Sync,
) -> Result<[T; 2], Error> {
    std::thread::scope(|scope| {
        let base = scope.spawn(|| work(base));
        let new = work(new);
        Ok([base.join().expect("reading does not panic")?, new?])
    })
}

impl Comparison {
    /// Neither list may be empty.
    pub fn read(base: &[PathBuf], new: &[PathBuf], settings: Settings) -> Result<Self, Error> {
        let outline = |runs: &[PathBuf]| runs.iter().map(|run| Outline::read(run)).collect();
        let [base, new] = both([base, new], outline)?;
        Self::of(base, new, settings)
    }

    pub fn of(base: Vec<Outline>, new: Vec<Outline>, settings: Settings) -> Result<Self, Error> {
        // Our own lateness has the widest histograms, and is no part of a verdict unless it is asked for.
        let is_named = (settings.figures.iter()).any(|it| it.plain_name() == "lateness");
        let draws_charts = settings.draws_charts;
        let is_wanted = move |key: &Key| {
            key.name() != "lateness" || is_named || draws_charts && key.group().is_none()
        };
        Self::replayed(base, new, settings, &|run, observe| {
            Reader::open(&run.folder)?.only(is_wanted).replay(observe)
        })
    }

    fn replayed(
        mut base: Vec<Outline>,
        mut new: Vec<Outline>,
        settings: Settings,
        replay: &Replay<'_>,
    ) -> Result<Self, Error> {
        let plan = Plan::new(&mut base, &mut new, &settings);
        let sides = both([&base[..], &new[..]], |runs| {
            Side::measure(runs, &plan, replay)
        })?;
        let at_full_load = sides.each_ref().map(|side| &side.cuts[0].sum);
        let headline = headline(&plan.manifest, &at_full_load);
        let subject = |side: usize| ChartedRuns {
            prefix: ["base ", "new "][side],
            series: &sides[side].series,
            at_full_load: at_full_load[side],
        };
        let chart_set = plan.grid.as_ref().map(|grid| ChartSet {
            sides: vec![subject(0), subject(1)],
            grid,
            headline: &headline,
            names: names_of(base.iter().chain(&new).map(|run| &run.manifest)),
        });
        let mut cautions = comparability::cautions(&base, &new);
        cautions.extend(plan.redefined.iter().map(|metric| format!("`{}` is left out, since the runs come from releases of tickswarm that time it differently; run both again", printable(metric))));
        let mut breaches = Vec::new();
        // Chosen figures are followed for their own sake.
        if settings.figures.is_empty() {
            cautions.extend(conclusion::base_warnings(
                &base,
                settings.enforces_thresholds,
            ));
            breaches = conclusion::breaches(&base, &new, settings.enforces_thresholds);
        }
        let mut comparison = Self {
            charts: chart_set.map(|it| it.charts()).unwrap_or_default(),
            rows: row::rows(&sides, &plan, &headline, &settings),
            obstacles: comparability::obstacles(&base, &new),
            breaches,
            cautions,
            design: plan.design,
            headline,
            base,
            new,
            settings,
        };
        // A script that reads only the rows must not take a change of load for one of the build.
        if comparison.is_not_comparable() {
            (comparison.rows.iter_mut()).for_each(|row| row.verdict = Verdict::Unsure);
        }
        Ok(comparison)
    }
}
