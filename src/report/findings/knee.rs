//! The number of bots at which latency bends upwards, if it does.

use super::{median, scatter};
use crate::report::document::{Finding, Mark};
use crate::report::text::{counted, millis};
use crate::report::time_series::{MEDIAN, Reading, TimeSeries};

/// Each end of the curve rests on at least this many points of the time charts, and answers.
const LEAST_POINTS: usize = 5;
const LEAST_ANSWERS: f64 = 60.0;
/// At the top, latency must be this many times that at the bottom, and this much more.
const LEAST_FACTOR: f64 = 2.0;
/// In place of that for the time between ticks, which does not vary until they are full.
const LEAST_FACTOR_OF_TICKS: f64 = 1.25;
const LEAST_RISE_MS: f64 = 10.0;
/// How far the knee must lie under the straight line between the ends: as a share of the rise, and
/// in standard deviations of the curve.
const LEAST_BEND: f64 = 0.15;
const LEAST_DEVIATIONS: f64 = 4.0;

type Level = (u64, Vec<Reading>);

/// The bots and the latency at one end of the curve, and that end's readings.
fn end<'a>(levels: impl Iterator<Item = &'a Level>) -> Option<(f64, f64, Vec<Reading>)> {
    let (mut bots, mut readings) = (Vec::new(), Vec::<Reading>::new());
    for (level, more) in levels {
        bots.extend(more.iter().map(|_| *level as f64));
        readings.extend(more);
        if readings.len() >= LEAST_POINTS
            && readings.iter().map(|it| it.answers).sum::<f64>() >= LEAST_ANSWERS
        {
            return Some((
                median(bots),
                median(readings.iter().map(|it| it.millis)),
                readings,
            ));
        }
    }
    None
}

/// Where answers wait for a tick's work, they slow down steadily, and only the ticks show a bend.
pub fn find(series: &TimeSeries, headline: &str) -> Option<Finding> {
    bend(series, headline, LEAST_FACTOR).or_else(|| bend(series, "tick", LEAST_FACTOR_OF_TICKS))
}

fn bend(series: &TimeSeries, metric: &str, factor: f64) -> Option<Finding> {
    let mut levels = Vec::from_iter(series.by_bots(metric, MEDIAN));
    levels
        .iter_mut()
        .for_each(|(_, readings)| readings.retain(|it| it.millis.is_finite()));
    levels.retain(|(_, readings)| !readings.is_empty());
    let (few, low, _) = end(levels.iter())?;
    let (many, high, mut at_top) = end(levels.iter().rev())?;
    // What rises only after the load has come is drift.
    at_top.sort_by_key(|reading| reading.point);
    let on_arrival = median(at_top.iter().take(LEAST_POINTS).map(|it| it.millis));
    if many <= few || high.min(on_arrival) < (factor * low).max(low + LEAST_RISE_MS) {
        return None;
    }
    let typical =
        |(bots, readings): &Level| (*bots as f64, median(readings.iter().map(|it| it.millis)));
    let curve = Vec::from_iter(levels.iter().map(typical));
    let rise = high.min(on_arrival) - low;
    let under_line = |&(bots, value): &(f64, f64)| low + rise * (bots - few) / (many - few) - value;
    let still_flat = curve
        .iter()
        .filter(|it| it.0 < many && it.1 <= factor * low + 1.0);
    let knee = still_flat.max_by(|a, b| under_line(a).total_cmp(&under_line(b)))?;
    let noise = scatter(&Vec::from_iter(
        curve.iter().filter(|it| it.0 <= knee.0).map(|it| it.1),
    ));
    (under_line(knee) >= (LEAST_BEND * rise).max(LEAST_DEVIATIONS * noise)).then(|| Finding {
        text: format!(
            "Latency bends at about {}: the median `{metric}` is {} with few, {} there, and {} with {many}. \
             Likely the server's work stops fitting in its tick there.",
            counted(knee.0 as u64, "bot"),
            millis(low),
            millis(knee.1),
            millis(high),
        ),
        marks: vec![Mark::Bots(knee.0)],
    })
}
