//! How a run went, at the resolution of a chart: its size does not grow with the run's length.

use std::collections::BTreeMap;

use super::outline::Outline;
use super::slices::{Slices, Values};
use crate::model::{Accumulator, Distribution, Interval, Key};
use crate::profile::thresholds::{Figure, Statistic};
use crate::store::names_of;

const MOST_POINTS: u64 = 400;
const MOST_LEVELS: u64 = 25;
pub const MEDIAN: Statistic = Statistic::Percentile(50.0);
pub const TAIL: Statistic = Statistic::Percentile(99.0);

/// The points that the charts of several runs share.
pub struct Grid {
    /// Seconds from one point to the next.
    pub step_s: u64,
    pub points: usize,
    bots_per_level: u64,
    most_bots: u64,
    figures: Vec<Figure>,
}

impl Grid {
    pub fn new(runs: &[&Outline]) -> Self {
        let wholes: Vec<_> = runs.iter().map(|run| run.stages.whole()).collect();
        let seconds = wholes
            .iter()
            .map(|it| it.length.as_secs_f64().ceil() as u64);
        let seconds = seconds.max().unwrap_or(0).max(1);
        let most_bots = wholes.iter().map(|it| it.most_wanted).max().unwrap_or(0);
        let names = names_of(runs.iter().map(|run| &run.manifest));
        let mut figures = Vec::new();
        for metric in names.metrics {
            figures.push(Figure::Latency(metric.clone(), TAIL));
            if metric.group().is_none() {
                figures
                    .extend([MEDIAN, Statistic::Max].map(|it| Figure::Latency(metric.clone(), it)));
                figures.push(Figure::Lost(metric));
            }
        }
        for counter in names.counters.into_iter().filter(|it| it.group().is_none()) {
            figures.extend([Figure::PerSecond(counter.clone()), Figure::Total(counter)]);
        }
        let mean = |name| Figure::Gauge(name, Statistic::Mean);
        figures.extend(names.gauges.into_iter().map(mean));
        let step_s = seconds.div_ceil(MOST_POINTS);
        Self {
            step_s,
            points: seconds.div_ceil(step_s) as usize,
            bots_per_level: most_bots.div_ceil(MOST_LEVELS).max(1),
            most_bots,
            figures,
        }
    }
}

pub struct TimeSeriesBuilder<'a> {
    grid: &'a Grid,
    slices: Slices<'a>,
    bots: Values,
    by_bots: BTreeMap<u64, BTreeMap<Key, Accumulator>>,
}

pub struct TimeSeries {
    /// The fewest that were online at each point, so that a dip shows.
    pub bots: Values,
    over_time: Vec<(Figure, Values)>,
    /// For each number of bots online, each metric.
    pub by_bots: BTreeMap<u64, BTreeMap<Key, Distribution>>,
}

impl<'a> TimeSeriesBuilder<'a> {
    pub fn new(grid: &'a Grid) -> Self {
        Self {
            grid,
            slices: Slices::new(&grid.figures),
            bots: vec![None; grid.points],
            by_bots: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, interval: &Interval) {
        let Grid {
            step_s,
            points,
            bots_per_level,
            most_bots,
            ..
        } = *self.grid;
        let point = ((interval.start.as_secs() / step_s) as usize).min(points - 1);
        self.slices.add(point, interval);
        if interval.length.is_zero() {
            return;
        }
        let online = interval.bots_online as f64;
        self.bots[point] = Some(self.bots[point].map_or(online, |fewest| fewest.min(online)));
        let level = (interval.bots_online.min(most_bots) + bots_per_level / 2) / bots_per_level;
        let pools = self
            .by_bots
            .entry((level * bots_per_level).min(most_bots))
            .or_default();
        for (metric, distribution) in &interval.latencies {
            if metric.group().is_none() && metric.name() != "lateness" {
                pools.entry(metric.clone()).or_default().add(distribution);
            }
        }
    }

    pub fn finish(self) -> TimeSeries {
        let (_, points) = self.slices.finish(self.grid.points);
        let column = |(place, figure): (usize, &Figure)| {
            (figure.clone(), points.iter().map(|it| it[place]).collect())
        };
        let settle = |pools: BTreeMap<Key, Accumulator>| {
            (pools
                .into_iter()
                .map(|(metric, pool)| (metric, pool.distribution())))
            .collect()
        };
        let by_bots = self.by_bots.into_iter();
        TimeSeries {
            bots: self.bots,
            over_time: self.grid.figures.iter().enumerate().map(column).collect(),
            by_bots: by_bots.map(|(bots, pools)| (bots, settle(pools))).collect(),
        }
    }
}

impl TimeSeries {
    pub fn over_time(&self, figure: &Figure) -> Option<&Values> {
        let found = self.over_time.iter().find(|(known, _)| known == figure);
        found.map(|(_, values)| values)
    }
}
