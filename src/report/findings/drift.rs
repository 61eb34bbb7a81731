//! Latency, tick time or memory that keeps growing while the load stays the same.

use std::ops::Range;

use super::{median, scatter};
use crate::model::Key;
use crate::profile::thresholds::{Figure, Statistic};
use crate::report::document::{Finding, Mark};
use crate::report::text::{millis, number, span};
use crate::report::time_series::{MEDIAN, TimeSeries};
use crate::store::Contents;

/// The steady time is cut into this many blocks, of which each must lie above the last but one.
const BLOCKS: usize = 6;
const SHORTEST_S: u64 = 60;
/// In less time than this, servers are still warming up, so only steep growth counts.
const SOAK_S: u64 = 300;
const LEAST_DEVIATIONS: f64 = 6.0;

#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Latency,
    ServerTime,
    Memory,
}

pub fn find(run: &Contents, series: &TimeSeries, headline: &str) -> Vec<Finding> {
    let Some(steady) = steady_points(run, series) else {
        return Vec::new();
    };
    let time = series.time_of(steady.clone());
    let seconds = (time.end - time.start).as_secs();
    let of_server = run
        .manifest
        .gauges
        .iter()
        .map(|it| Key::from(&**it))
        .filter(Key::is_of_server);
    let of_server = of_server
        .filter_map(|key| Some((subject_of(key.name())?, Figure::Gauge(key, Statistic::Mean))));
    let latency = (Subject::Latency, Figure::Latency(headline.into(), MEDIAN));
    let finding = |(subject, figure): (Subject, Figure)| {
        let values = series.over_time(&figure)?[steady.clone()].iter().flatten();
        let (from, to) = growth(
            &Vec::from_iter(values.copied().filter(|it| it.is_finite())),
            subject,
            seconds,
        )?;
        let (name, during) = (
            figure.key()?,
            format!("in {} of steady load", span(time.end - time.start)),
        );
        let text = match subject {
            Subject::Latency | Subject::ServerTime => format!(
                "{}`{name}` drifted from {} to {} {during}. Likely something piles up on the server, such as entities, chunks or a queue.",
                if subject == Subject::Latency {
                    "The median "
                } else {
                    ""
                },
                millis(from),
                millis(to)
            ),
            Subject::Memory => format!(
                "The low points of `{name}` grew from {} to {} {during}, and did not level off. Likely a leak, or a cache or heap that has yet to reach its limit.",
                number(from),
                number(to)
            ),
        };
        // A band over the whole of every chart would point at nothing.

        let marks = vec![Mark::Trend(name.to_string(), time.clone())];
        Some(Finding { text, marks })
    };
    [latency]
        .into_iter()
        .chain(of_server)
        .filter_map(finding)
        .collect()
}

fn subject_of(figure: &str) -> Option<Subject> {
    let figure = figure.to_lowercase();
    if figure.ends_with("_ms") {
        return Some(Subject::ServerTime);
    }
    (["memory", "heap", "rss"]
        .iter()
        .any(|it| figure.contains(it)))
    .then_some(Subject::Memory)
}

/// The part of the longest stage at full load in which the bots had all come.
fn steady_points(run: &Contents, series: &TimeSeries) -> Option<Range<usize>> {
    let mut end_s = 0.0;
    let stages = run.stages.iter().map(|(name, totals)| {
        let start_s = end_s;
        end_s += totals.length.as_secs_f64();
        (
            name,
            (start_s / series.step_s as f64).ceil() as usize
                ..(end_s / series.step_s as f64) as usize,
        )
    });
    let judged = stages.filter(|(name, _)| run.manifest.is_judged(name));
    let (_, points) = judged.max_by_key(|(_, points)| points.len())?;
    let bots = series.bots.get(points.clone())?;
    let most = bots.iter().flatten().copied().fold(0.0, f64::max);
    let first = points.start + bots.iter().position(|&it| it >= Some(0.95 * most))?;
    ((points.end - first) as u64 * series.step_s >= SHORTEST_S).then_some(first..points.end)
}

/// The values of the first and the last block, if they grew throughout, by enough to matter.
fn growth(values: &[f64], subject: Subject, seconds: u64) -> Option<(f64, f64)> {
    let per_block = Some(values.len() / BLOCKS).filter(|&it| it >= 3)?;
    let blocks = values
        .rchunks_exact(per_block)
        .take(BLOCKS)
        .rev()
        .map(|block| match subject {
            // A collected heap goes up and down, and a leak raises what is left after each collection.
            Subject::Memory => block.iter().copied().fold(f64::INFINITY, f64::min),
            _ => median(block.iter().copied()),
        });
    let blocks = Vec::from_iter(blocks);
    let (first, middle, last) = (blocks[0], blocks[BLOCKS / 2], blocks[BLOCKS - 1]);
    let least = match subject {
        Subject::Latency => (0.3 * first).max(5.0),
        Subject::ServerTime => (0.3 * first).max(2.0),
        Subject::Memory if seconds >= SOAK_S => 0.1 * first,
        Subject::Memory => 0.5 * first,
    };
    let noise = scatter(values) / (per_block as f64).sqrt();
    let is_throughout =
        blocks.windows(3).all(|it| it[2] > it[0]) && last - middle >= 0.2 * (last - first);
    (is_throughout && last - first > least.max(LEAST_DEVIATIONS * noise)).then_some((first, last))
}
