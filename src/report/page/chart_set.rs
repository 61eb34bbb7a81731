//! Which charts a run or a comparison gets, and what is on each.

use std::collections::BTreeMap;
use std::time::Duration;

use super::axis::percentile_name;
use super::chart::COLOURS;
use super::{Chart, Line, Scale};
use crate::model::Key;
use crate::profile::thresholds::{Figure, Names, Statistic};
use crate::report::headline::is_server_figure;
use crate::report::text::{clock, counted, span};
use crate::report::time_series::{Grid, MEDIAN, TAIL, TimeSeries, Values, median};
use crate::store::{Contents, Totals};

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
    /// At each point, the value of the middle run.
    fn typical<'c>(&'c self, of: impl Fn(&'c TimeSeries) -> Option<&'c Values>) -> Values {
        let runs: Vec<_> = self.series.iter().filter_map(of).collect();
        let at = |point: usize| median(runs.iter().filter_map(|run| run[point]).collect());
        (0..runs.first().map_or(0, |run| run.len()))
            .map(at)
            .collect()
    }
}

impl<'a> ChartSet<'a> {
    pub fn of_run(
        run: &'a Contents,
        series: &'a TimeSeries,
        grid: &'a Grid,
        headline: &'a str,
    ) -> Self {
        let runs = ChartedRuns {
            prefix: "",
            series: std::slice::from_ref(series),
            at_full_load: &run.at_full_load,
        };
        Self {
            sides: vec![runs],
            grid,
            headline,
            names: run.manifest.names(),
        }
    }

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
        charts.push(times("Time between server ticks", "tick"));
        let of_server = self.names.gauges.iter().filter(|it| is_server_figure(it));
        charts.extend(of_server.take(MOST_SERVER_FIGURES).map(|name| {
            self.over_time(
                name,
                "the server's own figure",
                if name.ends_with("_ms") {
                    Scale::Wide
                } else {
                    Scale::Linear
                },
                &[gauge("mean", name)],
            )
        }));
        if self.is_comparison() {
            let others = self
                .names
                .metrics
                .iter()
                .filter(|it| self.is_other_metric(it) && self.is_timed_throughout(it));
            charts.extend(
                others
                    .take(COLOURS)
                    .map(|it| times(&format!("{it} over time"), it)),
            );
        } else {
            charts.push(self.tails("Other metrics", |it| self.is_other_metric(it)));
            charts.push(self.tails("Groups", |it| it.group().is_some() && it.name() == headline));
        }
        let rates = |title, names: &[&str]| {
            let figures = Vec::from_iter(names.iter().copied().map(rate));
            self.over_time(title, "per second", Scale::Linear, &figures)
        };
        charts.extend([
            rates("Moves", &["moves_sent"]),
            rates("Chunks", &["chunks_received"]),
            rates("Packets", &["packets_received", "packets_sent"]),
            rates("Bytes", &["bytes_received", "bytes_sent"]),
        ]);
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
            let middle = seconds as f64 + self.grid.step_s as f64 / 2.0;
            (
                middle,
                format!("at {}", clock(Duration::from_secs(seconds))),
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

    fn is_other_metric(&self, metric: &Key) -> bool {
        metric.group().is_none() && ![self.headline, "tick", "lateness"].contains(&metric.as_str())
    }

    fn is_timed_throughout(&self, metric: &Key) -> bool {
        self.sides
            .iter()
            .any(|it| it.at_full_load.distribution(metric).answers() > 0)
    }

    /// The p99 of the chosen metrics of a run; of the slowest, where there are more than colours.
    fn tails(&self, title: &str, is_chosen: impl Fn(&Key) -> bool) -> Chart {
        let run = &self.sides[0];
        let tail = |metric: &Key| Figure::Latency(metric.clone(), TAIL);
        let has_values = |metric: &&Key| {
            let values = run.series[0].over_time(&tail(metric));
            values.is_some_and(|values| values.iter().any(Option::is_some))
        };
        let mut metrics = Vec::from_iter(
            self.names
                .metrics
                .iter()
                .filter(|it| is_chosen(it))
                .filter(has_values),
        );
        if metrics.len() > COLOURS {
            let micros = |metric: &Key| {
                run.at_full_load
                    .figure(&tail(metric))
                    .map(|it| (it * 1e3) as u64)
            };
            metrics.sort_by_cached_key(|metric| std::cmp::Reverse(micros(metric)));
        }
        let figures = Vec::from_iter(
            metrics
                .iter()
                .take(COLOURS)
                .map(|it| (it.to_string(), tail(it))),
        );
        self.over_time(title, "p99 in ms", Scale::Wide, &figures)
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

    /// At each number of bots, the middle one of the points that had so many.
    fn against_bots(&self) -> Chart {
        let statistics = [MEDIAN, TAIL];
        let by_bots = |runs: &ChartedRuns<'_>, statistic| {
            let mut levels = BTreeMap::<_, Vec<_>>::new();
            for (bots, readings) in runs
                .series
                .iter()
                .flat_map(|it| it.by_bots(self.headline, statistic))
            {
                levels
                    .entry(bots)
                    .or_default()
                    .extend(readings.iter().map(|it| it.millis));
            }
            levels
        };
        let mut levels = Vec::from_iter(
            self.sides
                .iter()
                .flat_map(|it| by_bots(it, MEDIAN).into_keys()),
        );
        levels.sort();
        levels.dedup();
        // One number of bots makes no curve.
        levels.truncate(if levels.len() == 1 { 0 } else { levels.len() });
        let values = |runs: &ChartedRuns<'_>, place: usize| {
            let mut known = by_bots(runs, statistics[place]);
            levels
                .iter()
                .map(|bots| median(known.remove(bots)?))
                .collect()
        };
        Chart {
            title: format!("{} against bots online", self.headline),
            unit: "ms, without stalls".into(),
            x_scale: Scale::Bots,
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
