//! Which charts a run or a comparison gets, and what is on each.

use std::collections::BTreeSet;
use std::time::Duration;

use super::axis::percentile_name;
use super::chart::COLOURS;
use super::{Chart, Line, Scale};
use crate::model::{Distribution, Key};
use crate::profile::thresholds::{Figure, Names, Statistic};
use crate::report::headline::is_server_figure;
use crate::report::slices::Values;
use crate::report::text::{counted, span};
use crate::report::time_series::{Grid, MEDIAN, TAIL, TimeSeries};
use crate::store::Totals;

const MOST_SERVER_FIGURES: usize = 12;
const POINTS_PER_NINE: u32 = 20;
const MOST_NINES: f64 = 5.0;

/// A run, or one side of a comparison.
pub struct ChartedRuns<'a> {
    /// Goes before the name of each of its lines.
    pub prefix: &'static str,
    pub series: &'a [TimeSeries],
    pub at_full_load: &'a Totals,
}

pub struct ChartSet<'a> {
    pub sides: Vec<ChartedRuns<'a>>,
    pub grid: &'a Grid,
    pub headline: &'a str,
    pub names: Names,
}

impl ChartedRuns<'_> {
    /// At each point, the value of the middle run, or the higher of the two in the middle.
    fn typical<'c>(&'c self, of: impl Fn(&'c TimeSeries) -> Option<&'c Values>) -> Values {
        let runs: Vec<_> = self.series.iter().filter_map(of).collect();
        let middle = |point: usize| {
            let mut values: Vec<_> = runs.iter().filter_map(|run| run[point]).collect();
            values.sort_by(f64::total_cmp);
            values.get(values.len() / 2).copied()
        };
        (0..runs.first().map_or(0, |run| run.len()))
            .map(middle)
            .collect()
    }

    fn with_bots(&self, bots: u64, metric: &str) -> Distribution {
        let mut sum = Distribution::default();
        let runs = self.series.iter();
        (runs.filter_map(|run| run.by_bots.get(&bots)?.get(metric))).for_each(|it| sum.add(it));
        sum
    }
}

impl ChartSet<'_> {
    pub fn charts(&self) -> Vec<Chart> {
        let latency = |metric: &str, statistic: Statistic| {
            (
                statistic.to_string(),
                Figure::Latency(metric.into(), statistic),
            )
        };
        let rate = |name: &str| (name.to_owned(), Figure::PerSecond(name.into()));
        let total = |name: &str| (name.to_owned(), Figure::Total(name.into()));
        let gauge =
            |name: &str, of: &str| (name.to_owned(), Figure::Gauge(of.into(), Statistic::Mean));
        let times = |title: &str, metric: &str| {
            let statistics = [MEDIAN, TAIL, Statistic::Max].map(|it| latency(metric, it));
            let shown = &statistics[..if self.is_comparison() { 2 } else { 3 }];
            self.over_time(title, "ms", Scale::Wide, shown)
        };
        let headline = self.headline;
        let mut first = times(&format!("{headline} over time"), headline);
        first.bots = self.lines(&["bots online (right)"], |of, _| {
            of.typical(|it| Some(&it.bots))
        });
        (first.bots.iter_mut().enumerate()).for_each(|(side, line)| line.dash = side);
        let mut charts = vec![first, self.percentiles(), self.against_bots()];
        if !self.is_comparison() {
            charts.extend(self.tails());
        }
        let sent = ["moves_sent", "packets_received"].map(rate);
        let bytes = ["bytes_received", "bytes_sent"].map(rate);
        charts.extend([
            self.over_time("Throughput", "per second", Scale::Linear, &sent),
            self.over_time("Traffic", "bytes per second", Scale::Linear, &bytes),
            times("Time between server ticks", "tick"),
        ]);
        let of_server = self.names.gauges.iter().filter(|it| is_server_figure(it));
        charts.extend(of_server.take(MOST_SERVER_FIGURES).map(|name| {
            self.over_time(
                name,
                "the server's own figure",
                Scale::Linear,
                &[gauge("mean", name)],
            )
        }));
        let lost = (format!("{headline} lost"), Figure::Lost(headline.into()));
        let errors = [total("disconnects"), total("join_failures"), lost];
        let each = format!("in each {}", span(Duration::from_secs(self.grid.step_s)));
        let load = [
            gauge("CPU", "generator_cpu_percent"),
            gauge("steal time", "steal_percent"),
        ];
        charts.extend([
            self.over_time("Errors", &each, Scale::Linear, &errors),
            times("Generator: lateness", "lateness"),
            self.over_time("Generator: CPU", "%", Scale::Linear, &load),
        ]);
        charts
    }

    fn is_comparison(&self) -> bool {
        self.sides.len() > 1
    }

    /// In a comparison, colour tells the sides apart and dashes the lines of a side.
    fn lines(
        &self,
        names: &[impl AsRef<str>],
        values: impl Fn(&ChartedRuns<'_>, usize) -> Values,
    ) -> Vec<Line> {
        let mut lines = Vec::new();
        for (side, runs) in self.sides.iter().enumerate() {
            for (place, name) in names.iter().enumerate() {
                let (colour, dash) = if self.is_comparison() {
                    (side, place)
                } else {
                    (place, 0)
                };
                let name = format!("{}{}", runs.prefix, name.as_ref());
                let values = values(runs, place);
                lines.push(Line {
                    name,
                    colour,
                    dash,
                    values,
                });
            }
        }
        lines
    }

    fn over_time(
        &self,
        title: &str,
        unit: &str,
        y_scale: Scale,
        figures: &[(String, Figure)],
    ) -> Chart {
        let point = |point: usize| {
            let seconds = point as u64 * self.grid.step_s;
            (
                seconds as f64,
                format!("at {}", span(Duration::from_secs(seconds))),
            )
        };
        let names: Vec<_> = figures.iter().map(|(name, _)| name).collect();
        let has_repeats = self.sides.iter().any(|it| it.series.len() > 1);
        Chart {
            title: title.into(),
            unit: format!(
                "{unit}{}",
                if has_repeats {
                    ", median of the runs"
                } else {
                    ""
                }
            ),
            x_scale: Scale::Seconds,
            y_scale,
            points: (0..self.grid.points).map(point).collect(),
            lines: self.lines(&names, |of, place| {
                of.typical(|it| it.over_time(&figures[place].1))
            }),
            bots: Vec::new(),
        }
    }

    /// The p99 of each other metric, and of the headline in each group.
    fn tails(&self) -> Vec<Chart> {
        let chart = |title: &str, is_chosen: &dyn Fn(&Key) -> bool| {
            let metrics = self.names.metrics.iter().filter(|it| is_chosen(it));
            let figures = metrics.map(|it| (it.to_string(), Figure::Latency(it.clone(), TAIL)));
            let has_values = |(_, figure): &(String, Figure)| {
                let values = self.sides[0].series[0].over_time(figure);
                values.is_some_and(|values| values.iter().any(Option::is_some))
            };
            let figures: Vec<_> = figures.filter(has_values).take(COLOURS).collect();
            self.over_time(title, "p99 in ms", Scale::Wide, &figures)
        };
        let has_own_chart = |metric: &str| [self.headline, "tick", "lateness"].contains(&metric);
        vec![
            chart("Other metrics", &|it| {
                it.group().is_none() && !has_own_chart(it)
            }),
            chart("Groups", &|it| {
                it.group().is_some() && it.name() == self.headline
            }),
        ]
    }

    fn percentiles(&self) -> Chart {
        let asked = |metric: &str| {
            let sides = self
                .sides
                .iter()
                .map(|it| it.at_full_load.distribution(metric));
            sides.map(|it| it.asked()).max().unwrap_or(0)
        };
        let mut metrics = vec![self.headline];
        if !self.is_comparison() {
            let others = ["ping", "relay"].into_iter();
            metrics.extend(others.filter(|&it| it != self.headline && asked(it) > 0));
        }
        let nines = (asked(self.headline).max(10) as f64)
            .log10()
            .min(MOST_NINES);
        let places = 0..=(nines * f64::from(POINTS_PER_NINE)).ceil() as u32;
        let places: Vec<_> = places
            .map(|it| f64::from(it) / f64::from(POINTS_PER_NINE))
            .collect();
        let curve = |runs: &ChartedRuns<'_>, place: usize| {
            let of = runs.at_full_load.distribution(metrics[place]);
            let percentile = |nines: f64| Statistic::Percentile(100.0 - 100.0 / 10_f64.powf(nines));
            places.iter().map(|&it| of.millis(percentile(it))).collect()
        };
        Chart {
            title: "Percentiles at full load".into(),
            unit: "ms".into(),
            x_scale: Scale::Nines,
            y_scale: Scale::Wide,
            points: places.iter().map(|&it| (it, percentile_name(it))).collect(),
            lines: self.lines(&metrics, curve),
            bots: Vec::new(),
        }
    }

    fn against_bots(&self) -> Chart {
        let runs = self.sides.iter().flat_map(|it| it.series);
        let levels = runs.flat_map(|run| &run.by_bots);
        let levels = levels.filter(|(_, metrics)| metrics.contains_key(self.headline));
        let levels: BTreeSet<u64> = levels.map(|(&bots, _)| bots).collect();
        let statistics = [MEDIAN, TAIL];
        let values = |runs: &ChartedRuns<'_>, place: usize| {
            let at = |&bots| {
                runs.with_bots(bots, self.headline)
                    .millis(statistics[place])
            };
            levels.iter().map(at).collect()
        };
        Chart {
            title: format!("{} against bots online", self.headline),
            unit: "ms".into(),
            x_scale: Scale::Linear,
            y_scale: Scale::Wide,
            points: (levels
                .iter()
                .map(|&bots| (bots as f64, counted(bots, "bot"))))
            .collect(),
            lines: self.lines(&statistics.map(|it| it.to_string()), values),
            bots: Vec::new(),
        }
    }
}
