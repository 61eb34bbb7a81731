//! Many bots dropped at once.

use std::ops::Range;

use crate::profile::thresholds::Figure;
use crate::report::document::{Finding, Mark};
use crate::report::text::{clock, counted, span};
use crate::report::time_series::TimeSeries;
use crate::store::Contents;

/// A burst is at least this many bots, and this share of them all, within the window.
const LEAST_BOTS: f64 = 3.0;
const LEAST_SHARE: f64 = 0.05;
const WINDOW_S: u64 = 3;
/// And it is this many times what the drops of the rest of the run would put there.
const LEAST_FACTOR: f64 = 10.0;

pub fn find(run: &Contents, series: &TimeSeries) -> Option<Finding> {
    let drops = series.over_time(&Figure::Total("disconnects".into()))?;
    let drops = Vec::from_iter(drops.iter().map_while(|it| *it));
    let within = |points: Range<usize>| drops[points].iter().sum::<f64>();
    let window = WINDOW_S.div_ceil(series.step_s) as usize;
    let sums = Vec::from_iter(drops.windows(window).map(|it| it.iter().sum::<f64>()));
    // The median is 0 for drops that are sparse, so their mean counts too, short of the bursts.
    let floor = LEAST_BOTS.max(LEAST_SHARE * run.whole.most_wanted as f64);
    let calm = sums.iter().filter(|&&it| it < floor).sum::<f64>() / sums.len() as f64;
    let least = floor.max(LEAST_FACTOR * calm.max(super::median(sums.iter().copied())));
    let mut bursts: Vec<Range<usize>> = Vec::new();
    for start in (0..sums.len()).filter(|&start| sums[start] >= least) {
        let hit = || (start..start + window).filter(|&point| drops[point] > 0.0);
        let (first, end) = (hit().next()?, hit().next_back()? + 1);
        match bursts.last_mut() {
            Some(last) if first <= last.end => last.end = end,
            _ => bursts.push(first..end),
        }
    }
    bursts.sort_by(|a, b| within(b.clone()).total_cmp(&within(a.clone())));
    let largest = bursts.first()?;
    let time = series.time_of(largest.clone());
    let mut text = format!(
        "{} were dropped within {} at {}",
        counted(within(largest.clone()) as u64, "bot"),
        span(time.end - time.start),
        clock(time.start)
    );
    if bursts.len() > 1 {
        text += &format!(", in the largest of {} bursts", bursts.len());
    }
    let (from_s, to_s) = (time.start.as_secs(), time.end.as_secs());
    let mut errors = run
        .errors
        .iter()
        .filter(|it| it.phase == "play" && it.first_s < to_s && it.last_s >= from_s);
    if let Some(error) = errors.find(|it| it.count as f64 >= within(largest.clone()) / 2.0) {
        text += &format!(
            ", with the error `{}`: {}",
            error.kind,
            error.message.trim_end_matches('.')
        );
    }
    let mut stalls = run.whole.stalls.iter();
    let is_in_stall =
        stalls.any(|it| it.start < time.end && it.end().as_secs() + WINDOW_S >= from_s);
    text += if is_in_stall {
        ". It was in or just after a stall, so likely a time-out."
    } else {
        ". Likely one event on the server or its proxy, such as a restart or an exception."
    };
    let marks = bursts
        .into_iter()
        .map(|points| Mark::Time(series.time_of(points)));
    Some(Finding {
        text,
        marks: marks.collect(),
    })
}
