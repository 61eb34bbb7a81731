//! Decides, before the heavy reading, what is measured and in what units it is compared.

use std::time::Duration;

use super::Settings;
use crate::model::Key;
use crate::profile::thresholds::{Figure, Statistic};
use crate::report::course::Grid;
use crate::report::headline::{PROBES, is_server_figure};
use crate::report::outline::Outline;
use crate::store::Manifest;

const MOST_BLOCKS: u64 = 10;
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
            Scope::Joining => run.time_joining(),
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
    /// Of the first new run.
    pub manifest: Manifest,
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
        let (figures, named) = match settings.figures.is_empty() {
            true => usual_figures(&runs),
            false => (settings.figures.clone(), settings.figures.clone()),
        };
        let cut = |scope| Cut::new(scope, design, &runs);
        Self {
            design,
            cuts: scopes.into_iter().map(cut).collect(),
            figures,
            named,
            manifest,
            grid: settings.draws_charts.then(|| Grid::new(&runs)),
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

fn usual_figures(runs: &[&Outline]) -> (Vec<Figure>, Vec<Figure>) {
    let (mut figures, mut named) = (Vec::new(), Vec::new());
    let is_of_server = |figure: &Figure| match figure {
        Figure::Latency(metric, _) | Figure::LostPercent(metric) => metric.name() != "lateness",
        Figure::Gauge(name, _) => is_server_figure(name),
        _ => false,
    };
    for Outline { manifest, .. } in runs {
        let rules = manifest.threshold_rules.rules.iter();
        named.extend(rules.map(|rule| rule.figure.clone()).filter(is_of_server));
        let mut own = Vec::new();
        for metric in manifest.names().metrics {
            let mut statistics = [50.0, 95.0, 99.0].map(Statistic::Percentile).to_vec();
            statistics.extend(PROBES.contains(&metric.as_str()).then_some(Statistic::Max));
            let latency = |statistic| Figure::Latency(metric.clone(), statistic);
            own.extend(statistics.into_iter().map(latency));
            own.push(Figure::LostPercent(metric));
        }
        let mean = |name: &Key| Figure::Gauge(name.clone(), Statistic::Mean);
        own.extend(manifest.gauges.iter().map(mean));
        for figure in own.iter().chain(&named).filter(|it| is_of_server(it)) {
            if !figures.contains(figure) {
                // Beside the other figures of the same name.
                let last = figures.iter().rposition(|it| it.name() == figure.name());
                figures.insert(last.map_or(figures.len(), |at| at + 1), figure.clone());
            }
        }
    }
    figures.push(Figure::Online);
    figures.extend(["disconnects", "join_failures"].map(|name| Figure::Total(name.into())));
    (figures, named)
}
