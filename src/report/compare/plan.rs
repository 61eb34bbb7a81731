//! Decides, before the heavy reading, what is measured and in what units it is compared.

use std::time::Duration;

use super::Settings;
use super::candidates::usual_figures;
use super::comparability::redefined_metrics;

use crate::profile::thresholds::Figure;
use crate::report::time_series::Grid;

use crate::report::outline::Outline;
use crate::store::Manifest;

const MOST_BLOCKS: u64 = 10;
const DRIFT: f64 = 0.03;
const JOINING_DRIFT: f64 = 0.12;
/// With fewer, the scatter between units is too poorly known to be of use.
pub const FEWEST_UNITS: usize = 3;

/// What counts as one independent observation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Design {
    /// Two runs that were made back to back.
    Pairs,
    Runs,
    /// The same stretch of seconds on both sides.
    Blocks,
}

/// The part of a run that a figure is taken over.
#[derive(Clone, Debug, PartialEq)]
pub enum Scope {
    FullLoad,
    /// The whole run, with its blocks where the joins are.
    Joining,
    Stage(String),
}

impl Scope {
    pub fn covers(&self, manifest: &Manifest, stage: &str) -> bool {
        match self {
            Self::FullLoad => manifest.is_judged(stage),
            Self::Joining => true,
            Self::Stage(name) => name == stage,
        }
    }
}

/// A scope, cut into equal blocks. What comes after `length` goes to the last.
pub struct Cut {
    pub scope: Scope,
    pub blocks: usize,
    length: Duration,
}

impl Cut {
    fn new(scope: Scope, design: Design, runs: &[&Outline]) -> Self {
        let lengths = runs.iter().map(|run| match scope {
            Scope::Joining => run.time_joining,
            _ => (run.stages.sum(|stage| scope.covers(&run.manifest, stage))).length,
        });
        let length = lengths.min().unwrap_or_default();
        // Neighbouring seconds are much alike, so a block is two or more where the run allows.
        let seconds = length.as_secs();
        let blocks = match design {
            Design::Blocks => (seconds / 2).max(seconds.min(5)).clamp(1, MOST_BLOCKS),
            Design::Pairs | Design::Runs => 1,
        };
        Self {
            scope,
            blocks: blocks as usize,
            length,
        }
    }

    /// The noise between the sides that this cut's units cannot show, as a standard deviation.
    pub fn drift(&self, design: Design) -> f64 {
        match (design, &self.scope) {
            (Design::Pairs, _) => 0.0,
            // Joining is over in seconds, so one passing mood of the machine colours all its blocks.
            (Design::Blocks, Scope::Joining) => JOINING_DRIFT,
            _ => DRIFT,
        }
    }

    pub fn block_at(&self, elapsed: Duration) -> usize {
        let share = elapsed.div_duration_f64(self.length);
        ((share * self.blocks as f64) as usize).min(self.blocks - 1)
    }
}

pub struct Plan {
    pub design: Design,
    /// Full load, joining, and then each judged stage if there are several.
    pub cuts: Vec<Cut>,
    /// All that may become a row.
    pub figures: Vec<Figure>,
    /// Those that the user asked for, here or in a threshold.
    pub named: Vec<Figure>,
    /// Metrics that the runs did not all time in the same way.
    pub redefined: Vec<String>,
    /// Of the first new run.
    pub manifest: Manifest,
    pub base_manifest: Manifest,
    pub grid: Option<Grid>,
}

impl Plan {
    /// Puts paired runs in the same order.
    pub fn new(base: &mut [Outline], new: &mut [Outline], settings: &Settings) -> Self {
        let design = match base.len() + new.len() {
            _ if pair_up(base, new) => Design::Pairs,
            runs if runs > FEWEST_UNITS => Design::Runs,
            _ => Design::Blocks,
        };
        let runs: Vec<_> = base.iter().chain(&*new).collect();
        let manifest = new[0].manifest.clone();
        let judged = manifest.stages.iter().filter(|stage| stage.judged);
        let stages: Vec<_> = judged.map(|it| Scope::Stage(it.name.clone())).collect();
        let mut scopes = vec![Scope::FullLoad, Scope::Joining];
        if stages.len() > 1 && settings.figures.is_empty() {
            scopes.extend(stages);
        }
        let (mut figures, named) = if settings.figures.is_empty() {
            usual_figures(&runs)
        } else {
            (settings.figures.clone(), settings.figures.clone())
        };
        let redefined = redefined_metrics(&runs);
        figures.retain(|figure| !redefined.iter().any(|metric| metric == figure.plain_name()));
        let cut = |scope| Cut::new(scope, design, &runs);
        Self {
            design,
            cuts: scopes.into_iter().map(cut).collect(),
            figures,
            named,
            redefined,
            manifest,
            base_manifest: base[0].manifest.clone(),
            grid: settings.draws_charts.then(|| Grid::around(&runs)),
        }
    }
}

fn pair_up(base: &mut [Outline], new: &mut [Outline]) -> bool {
    let keys = |runs: &[Outline]| {
        let keys = runs.iter().map(|run| run.manifest.pair.clone());
        keys.collect::<Option<std::collections::BTreeSet<_>>>()
            .filter(|keys| keys.len() == runs.len() && keys.len() >= FEWEST_UNITS)
    };
    let are_paired = keys(base).is_some_and(|keys_of_base| Some(keys_of_base) == keys(new));
    if are_paired {
        for runs in [base, new] {
            runs.sort_by(|a, b| a.manifest.pair.cmp(&b.manifest.pair));
        }
    }
    are_paired
}
