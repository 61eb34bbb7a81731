//! Intervals added up: over a stage, a block of seconds or a whole run.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Manifest;
use crate::model::{
    Accumulator, Direction, Distribution, ErrorCount, Failure, Interval, Key, Stall, Traffic,
    Volume, rank,
};
use crate::profile::thresholds::{Figure, StallFigure, Statistic};

#[derive(Clone, Debug, Default)]
pub struct Totals {
    pub length: Duration,
    pub time_wanted: Duration,
    pub time_online: Duration,
    pub most_wanted: u64,
    pub latencies: BTreeMap<Key, Accumulator>,
    pub counters: BTreeMap<Key, u64>,
    pub traffic: Traffic,
    /// Every reading.
    pub gauges: BTreeMap<Key, Vec<f64>>,
    pub stalls: Vec<Stall>,
    /// The first time that the generator ran out of something.
    pub shortage: Option<ErrorCount>,
}

impl Totals {
    pub fn add(&mut self, interval: &Interval) {
        self.length += interval.length;
        self.time_wanted += interval.time_wanted;
        self.time_online += interval.time_online;
        self.most_wanted = self.most_wanted.max(interval.bots_wanted);
        for (name, distribution) in &interval.latencies {
            self.latencies
                .entry(name.clone())
                .or_default()
                .add(distribution);
        }
        self.count(&interval.counters);
        self.traffic.add(&interval.traffic);
        self.stalls.extend(&interval.stalls);
        let shortage = || (interval.errors.iter()).find(|it| it.kind == Failure::OWN_LIMIT);
        self.shortage = self.shortage.take().or_else(|| shortage().cloned());
        for (name, &reading) in &interval.gauges {
            self.gauges.entry(name.clone()).or_default().push(reading);
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        self.length += other.length;
        self.time_wanted += other.time_wanted;
        self.time_online += other.time_online;
        self.most_wanted = self.most_wanted.max(other.most_wanted);
        for (name, sum) in &other.latencies {
            self.latencies
                .entry(name.clone())
                .or_default()
                .add(&sum.distribution());
        }
        self.count(&other.counters);
        self.traffic.add(&other.traffic);
        self.stalls.extend(&other.stalls);
        self.shortage = self.shortage.take().or_else(|| other.shortage.clone());
        for (name, readings) in &other.gauges {
            self.gauges
                .entry(name.clone())
                .or_default()
                .extend(readings);
        }
    }

    fn count(&mut self, counters: &BTreeMap<Key, u64>) {
        for (name, &count) in counters {
            let total = self.counters.entry(name.clone()).or_default();
            *total = total.saturating_add(count);
        }
    }

    pub fn counter(&self, name: &str) -> u64 {
        self.counters.get(name).copied().unwrap_or(0)
    }

    /// The most bytes first. The bytes that belong to no kind, such as a transport's headers and
    /// acknowledgements, are one more, so that all add up to the byte counter.
    pub fn traffic_by_kind(&self, direction: Direction) -> Vec<(&str, Volume)> {
        let all = self.counter(if direction == Direction::In {
            "bytes_received"
        } else {
            "bytes_sent"
        });
        let mut kinds = Vec::from_iter(self.traffic.kinds(direction));
        let bytes = kinds
            .iter()
            .fold(all, |rest, it| rest.saturating_sub(it.1.bytes));
        if bytes > 0 && !self.traffic.is_empty() {
            kinds.push(("(overhead)", Volume { count: 0, bytes }));
        }
        kinds.sort_by_key(|it| std::cmp::Reverse(it.1.bytes));
        kinds
    }

    /// What a mishap is a share of: a counter, or else the bots.
    pub fn basis(&self, per: Option<&str>) -> u64 {
        per.map_or(self.most_wanted, |counter| self.counter(counter))
    }

    pub fn distribution(&self, metric: &str) -> Distribution {
        (self.latencies.get(metric).map(Accumulator::distribution)).unwrap_or_default()
    }

    /// In the figure's unit; `None` where there are no samples.
    pub fn figure(&self, figure: &Figure) -> Option<f64> {
        let ratio = |part: f64, whole: f64| (whole > 0.0).then(|| part / whole);
        let probes = |metric: &Key| Some(self.distribution(metric)).filter(|of| of.asked() > 0);
        match figure {
            Figure::Online => {
                let share = ratio(
                    self.time_online.as_secs_f64(),
                    self.time_wanted.as_secs_f64(),
                );
                share.map(|share| share.min(1.0) * 100.0)
            }
            Figure::Latency(metric, statistic) => probes(metric)?.millis(*statistic),
            Figure::Answers(metric) => Some(probes(metric)?.answers() as f64),
            Figure::Lost(metric) => Some(probes(metric)?.lost as f64),
            Figure::LostPercent(metric) => {
                probes(metric).and_then(|of| ratio(100.0 * of.lost as f64, of.asked() as f64))
            }
            Figure::Total(name) => (!self.length.is_zero()).then(|| self.counter(name) as f64),
            Figure::Percent(name, per) => ratio(
                100.0 * self.counter(name) as f64,
                self.basis(per.as_deref()) as f64,
            ),
            Figure::Stalls(which) => {
                let lengths = self
                    .stalls
                    .iter()
                    .map(|stall| stall.length.as_secs_f64() * 1e3);
                // Without probes there is no telling.
                (self.latencies.contains_key("action") || !self.stalls.is_empty()).then(|| {
                    match which {
                        StallFigure::Count => lengths.len() as f64,
                        StallFigure::Max => lengths.fold(0.0, f64::max),
                        StallFigure::Total => lengths.fold(0.0, |sum, length| sum + length),
                    }
                })
            }
            Figure::PerSecond(name) => ratio(self.counter(name) as f64, self.length.as_secs_f64()),
            Figure::Gauge(name, statistic) => Some(summarize(self.gauges.get(name)?, *statistic)),
        }
    }
}

fn summarize(readings: &[f64], statistic: Statistic) -> f64 {
    let count = readings.len();
    let place = match statistic {
        Statistic::Mean => return readings.iter().sum::<f64>() / count as f64,
        Statistic::Min => 1,
        Statistic::Max => count,
        Statistic::Percentile(percent) => (rank(percent, count as u64) as usize).min(count),
    };
    *(readings
        .to_vec()
        .select_nth_unstable_by(place - 1, f64::total_cmp))
    .1
}

impl<'a> FromIterator<&'a Self> for Totals {
    fn from_iter<I: IntoIterator<Item = &'a Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.into_iter().for_each(|part| sum.absorb(part));
        sum
    }
}

/// The totals of each stage that the run reached, in order.
#[derive(Clone, Debug, Default)]
pub struct Stages(Vec<(String, Totals)>);

impl Stages {
    pub fn add(&mut self, interval: &Interval) {
        let known = self.0.iter().position(|(name, _)| *name == interval.stage);
        let index = known.unwrap_or_else(|| {
            self.0.push((interval.stage.clone(), Totals::default()));
            self.0.len() - 1
        });
        self.0[index].1.add(interval);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Totals)> {
        self.0.iter().map(|(name, totals)| (name.as_str(), totals))
    }

    /// For keeping many runs in memory.
    pub fn forget_latencies(&mut self) {
        self.0
            .iter_mut()
            .for_each(|(_, totals)| totals.latencies.clear());
    }

    /// The sum of the stages whose names are chosen.
    pub fn sum(&self, is_chosen: impl Fn(&str) -> bool) -> Totals {
        let chosen = self.iter().filter(|(name, _)| is_chosen(name));
        chosen.map(|(_, totals)| totals).collect()
    }

    pub fn whole(&self) -> Totals {
        self.sum(|_| true)
    }

    pub fn at_full_load(&self, manifest: &Manifest) -> Totals {
        self.sum(|stage| manifest.is_judged(stage))
    }
}
