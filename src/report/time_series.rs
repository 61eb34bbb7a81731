//! How a run went, at the resolution of a chart: its size does not grow with the run's length.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use super::headline::PROBES;
use super::outline::Outline;
use crate::model::{Interval, Stall};
use crate::profile::thresholds::{Figure, Names, Statistic};
use crate::store::{Totals, names_of};

const MOST_POINTS: u64 = 900;
const MOST_LEVELS: u64 = 25;
/// Stalls that are shorter than this and follow each other at once are the ticks of an overloaded
/// server, and so a result of its load.
const LONGEST_SLOW_TICK: Duration = Duration::from_secs(2);
pub const MEDIAN: Statistic = Statistic::Percentile(50.0);
pub const TAIL: Statistic = Statistic::Percentile(99.0);

/// One for each point or figure; `None` where there are no samples.
pub type Values = Vec<Option<f64>>;

/// The higher of the two in the middle.
pub fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

/// The points that the charts of several runs share.
pub struct Grid {
    /// Seconds from one point to the next.
    pub step_s: u64,
    pub points: usize,
    most_bots: u64,
    figures: Vec<Figure>,
}

impl Grid {
    pub fn around(runs: &[&Outline]) -> Self {
        let wholes = Vec::from_iter(runs.iter().map(|run| run.stages.whole()));
        Self::new(
            names_of(runs.iter().map(|run| &run.manifest)),
            wholes.iter().map(|it| it.length).max().unwrap_or_default(),
            wholes.iter().map(|it| it.most_wanted).max().unwrap_or(0),
        )
    }

    pub fn new(names: Names, length: Duration, most_bots: u64) -> Self {
        let mut figures = Vec::new();
        for metric in names.metrics {
            let latency = |statistic| Figure::Latency(metric.clone(), statistic);
            if metric.group().is_none() {
                figures.extend([MEDIAN, TAIL, Statistic::Max].map(latency));
                figures.extend([Figure::Answers(metric.clone()), Figure::Lost(metric)]);
            } else if PROBES.contains(&metric.name()) {
                figures.push(latency(TAIL));
            }
        }
        for counter in names.counters.into_iter().filter(|it| it.group().is_none()) {
            figures.extend([Figure::PerSecond(counter.clone()), Figure::Total(counter)]);
        }
        let mean = |name| Figure::Gauge(name, Statistic::Mean);
        figures.extend(names.gauges.into_iter().map(mean));
        let seconds = (length.as_secs_f64().ceil() as u64).max(1);
        let step_s = seconds.div_ceil(MOST_POINTS);
        Self {
            step_s,
            points: seconds.div_ceil(step_s) as usize,
            most_bots,
            figures,
        }
    }
}

/// Give it each interval with `add`, and call `flush` before reading it. More may be added after.
pub struct TimeSeries {
    pub step_s: u64,
    /// The fewest that were online at each point, so that a dip shows.
    pub bots: Values,
    most_bots: u64,
    over_time: Vec<(Figure, Values)>,
    stalls: Vec<Stall>,
    /// The latest point, and its intervals so far.
    open: (usize, Totals),
}

/// A statistic of one metric at one point.
#[derive(Clone, Copy)]
pub struct Reading {
    pub point: usize,
    pub millis: f64,
    pub answers: f64,
}

impl TimeSeries {
    pub fn new(grid: &Grid) -> Self {
        let blank = |figure: &Figure| (figure.clone(), vec![None; grid.points]);
        Self {
            step_s: grid.step_s,
            bots: vec![None; grid.points],
            most_bots: grid.most_bots,
            over_time: grid.figures.iter().map(blank).collect(),
            stalls: Vec::new(),
            open: Default::default(),
        }
    }

    fn point_at(&self, time: Duration) -> usize {
        ((time.as_secs() / self.step_s) as usize).min(self.bots.len() - 1)
    }

    pub fn time_of(&self, points: Range<usize>) -> Range<Duration> {
        let time = |point: usize| Duration::from_secs(point as u64 * self.step_s);
        time(points.start)..time(points.end)
    }

    pub fn add(&mut self, interval: &Interval) {
        let point = self.point_at(interval.start);
        if point > self.open.0 {
            self.flush();
            self.open = (point, Totals::default());
        }
        self.open.1.add(interval);
        self.stalls.extend(&interval.stalls);
        if !interval.length.is_zero() {
            let online = interval.bots_online as f64;
            self.bots[point] = Some(self.bots[point].map_or(online, |fewest| fewest.min(online)));
        }
    }

    pub fn flush(&mut self) {
        let (point, totals) = &self.open;
        for (figure, values) in &mut self.over_time {
            values[*point] = totals.figure(figure);
        }
    }

    pub fn over_time(&self, figure: &Figure) -> Option<&Values> {
        let found = self.over_time.iter().find(|(known, _)| known == figure);
        found.map(|(_, values)| values)
    }

    /// The readings at each number of bots online, rounded to a few levels. Left out are the points
    /// that a stall touched, and those after the last peak: what they show is not the cost of their bots.
    pub fn by_bots(&self, metric: &str, statistic: Statistic) -> BTreeMap<u64, Vec<Reading>> {
        let mut levels = BTreeMap::<_, Vec<_>>::new();
        let values = self.over_time(&Figure::Latency(metric.into(), statistic));
        let Some((values, answers)) = values.zip(self.over_time(&Figure::Answers(metric.into())))
        else {
            return levels;
        };
        let width = self.most_bots.div_ceil(MOST_LEVELS).max(1);
        let level = |bots: f64| ((bots as u64 + width / 2) / width * width).min(self.most_bots);
        let at_points = Vec::from_iter(self.bots.iter().map(|bots| bots.map(level)));
        let last_peak = (0..at_points.len()).max_by_key(|&point| at_points[point]);
        let is_stalled = self.stalled_points();
        for point in (0..=last_peak.unwrap_or(0)).filter(|&point| !is_stalled[point]) {
            if let (Some(level), Some(millis), Some(answers)) =
                (at_points[point], values[point], answers[point])
            {
                levels.entry(level).or_default().push(Reading {
                    point,
                    millis,
                    answers,
                });
            }
        }
        levels
    }

    fn stalled_points(&self) -> Vec<bool> {
        let mut is_stalled = vec![false; self.bots.len()];
        let adjoin = |first: usize| {
            let pair = self.stalls.get(first..first + 2);
            pair.is_some_and(|it| it[1].start <= it[0].end() + Stall::SHORTEST)
        };
        for (place, stall) in self.stalls.iter().enumerate() {
            let is_slow_tick = stall.length < LONGEST_SLOW_TICK
                && (adjoin(place) || place > 0 && adjoin(place - 1));
            if !is_slow_tick {
                // The answers that it held up come just after it.
                is_stalled
                    [self.point_at(stall.start)..=self.point_at(stall.end() + Stall::SHORTEST)]
                    .fill(true);
            }
        }
        is_stalled
    }
}
