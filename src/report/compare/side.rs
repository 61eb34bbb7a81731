//! Reads the runs of one build into the figures of each unit, and of all of them together.

use std::time::Duration;

use super::Replay;
use super::blocks::Blocks;
use super::plan::{Design, Plan};
use crate::profile::thresholds::{Figure, StallFigure};
use crate::report::outline::Outline;
use crate::report::time_series::{TimeSeries, Values};
use crate::store::{Error, Totals};

/// One scope of every run of a side.
#[derive(Default)]
pub struct Measured {
    pub sum: Totals,
    /// For each run, the values of each block.
    pub runs: Vec<Vec<Values>>,
}

pub struct Side {
    /// In the order of `Plan::cuts`.
    pub cuts: Vec<Measured>,
    /// One for each run, if the plan has a grid.
    pub series: Vec<TimeSeries>,
}

/// One figure of one side.
pub struct Sample {
    /// Of all runs together; a count is that of one run on average.
    pub whole: f64,
    pub units: Vec<Option<f64>>,
    /// How much one event adds to a unit that is as long as a run.
    pub event: f64,
}

impl Side {
    pub fn measure(runs: &[Outline], plan: &Plan, replay: &Replay<'_>) -> Result<Self, Error> {
        let mut cuts: Vec<_> = plan.cuts.iter().map(|_| Measured::default()).collect();
        let mut series = Vec::new();
        for run in runs {
            let mut of_run = plan.grid.as_ref().map(TimeSeries::new);
            let start = |_| (Blocks::new(&plan.figures), Duration::ZERO);
            let mut open: Vec<_> = plan.cuts.iter().map(start).collect();
            replay(run, &mut |interval| {
                of_run.iter_mut().for_each(|it| it.add(interval));
                for (cut, (blocks, elapsed)) in plan.cuts.iter().zip(&mut open) {
                    if cut.scope.covers(&run.manifest, &interval.stage) {
                        blocks.add(cut.block_at(*elapsed + interval.length / 2), interval);
                        *elapsed += interval.length;
                    }
                }
            })?;
            of_run.iter_mut().for_each(TimeSeries::flush);
            series.extend(of_run);
            for ((cut, (blocks, _)), measured) in plan.cuts.iter().zip(open).zip(&mut cuts) {
                let (sum, values) = blocks.finish(cut.blocks);
                measured.sum.absorb(&sum);
                measured.runs.push(values);
            }
        }
        Ok(Self { cuts, series })
    }
}

impl Measured {
    /// Of the figure at this place in the plan; `None` if it has no samples.
    pub fn sample(&self, plan: &Plan, place: usize) -> Option<Sample> {
        let figure = &plan.figures[place];
        let (runs, blocks) = (self.runs.len() as f64, self.runs[0].len());
        let is_count = matches!(
            figure,
            Figure::Total(_)
                | Figure::Lost(_)
                | Figure::Answers(_)
                | Figure::Stalls(StallFigure::Count | StallFigure::Total)
        );
        let value =
            |values: &Values| Some(values[place]? * if is_count { blocks } else { 1 } as f64);
        let across_runs = |block: usize| {
            let values = self.runs.iter().map(|run| value(&run[block]));
            Some(values.sum::<Option<f64>>()? / runs)
        };
        Some(Sample {
            whole: self.sum.figure(figure)? / if is_count { runs } else { 1.0 },
            units: match plan.design {
                Design::Blocks => (0..blocks).map(across_runs).collect(),
                Design::Pairs | Design::Runs => {
                    self.runs.iter().map(|run| value(&run[0])).collect()
                }
            },
            event: match figure {
                Figure::Online => 100.0 / self.sum.most_wanted.max(1) as f64,
                Figure::LostPercent(metric) => {
                    100.0 * runs / self.sum.distribution(metric).asked() as f64
                }
                // A second without answers weighs as one event.
                Figure::Stalls(StallFigure::Total) => 1e3,
                _ => 1.0,
            },
        })
    }
}
