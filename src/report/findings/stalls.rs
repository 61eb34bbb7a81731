//! Stalls: how many, how long, whether they keep a period, and which of the server's threads stood still.

use std::time::Duration;

use super::median;
use crate::model::Stall;
use crate::profile::thresholds::Unit;
use crate::report::document::{Finding, Mark};
use crate::report::text::{amount, clock, length, number};

/// The search for a period, and the marks on a chart, take no more stalls than this.
const MOST_STALLS: usize = 300;
/// The share of the stalls that must have a successor one period later.
const LEAST_REGULAR: f64 = 0.7;
/// Anything that recurs faster is a game loop that is slow throughout.
const SHORTEST_PERIOD_S: f64 = 1.0;

pub fn find(stalls: &[Stall]) -> Option<Finding> {
    let mut stalls = stalls.to_vec();
    stalls.sort_by_key(|stall| stall.start);
    let longest = stalls.iter().max_by_key(|stall| stall.length)?;
    let (most, at) = (length(longest.length), clock(longest.start));
    let usual = median(stalls.iter().map(|it| it.length.as_secs_f64()));
    let (count, usual) = (
        number(stalls.len() as f64),
        length(Duration::from_secs_f64(usual)),
    );
    let rhythm = rhythm(&stalls[..stalls.len().min(MOST_STALLS)]);
    let seen = match (stalls.len(), &rhythm) {
        (1, _) if !longest.has_ended => {
            format!("The game loop stalled at {at}, and never came back.")
        }
        (1, _) => format!("The game loop stalled once, for {most} at {at}."),
        (_, None) if usual == most => {
            format!("The game loop stalled {count} times, for up to {most} (at {at}).")
        }
        (_, Some(rhythm)) => format!(
            "The game loop stalled {rhythm}: {count} times, usually for {usual}, and for {most} at {at}."
        ),
        (_, None) => format!(
            "The game loop stalled {count} times, usually for {usual}, and for {most} at {at}."
        ),
    };
    // The longest are the ones that a reader looks for.
    let mut marked = Vec::from_iter(&stalls);
    marked.sort_by_key(|stall| std::cmp::Reverse(stall.length));
    Some(Finding {
        text: format!("{seen} {}", threads(&stalls, rhythm.is_some())),
        marks: Vec::from_iter(
            marked
                .iter()
                .take(MOST_STALLS)
                .map(|it| Mark::Time(it.start..it.end())),
        ),
    })
}

/// What `ping` shows of the network thread. A short stall may have had no ping in flight.
fn threads(stalls: &[Stall], is_periodic: bool) -> String {
    let known = Vec::from_iter(stalls.iter().filter_map(|stall| stall.ping_stalled));
    let (held, all) = (known.iter().filter(|it| **it).count(), known.len());
    let task = if is_periodic {
        "a task on a timer, such as a save"
    } else {
        "slow work in a tick, such as a save or a plugin"
    };
    if all == 0 {
        "This run has no `ping`, so it cannot tell a pause of the whole process from one of the game loop alone.".into()
    } else if 4 * held >= 3 * all {
        "`ping` stalled too, so the network thread stood still as well: likely a garbage collection, or a pause of the machine or the network.".into()
    } else if 4 * held <= all {
        format!("`ping` was answered meanwhile, so only the game loop stood still: likely {task}.")
    } else {
        format!(
            "`ping` stalled too in {held} of them, which is likely a garbage collection; the rest are likely {task}."
        )
    }
}

/// As in `every 15 s`. A task that comes every so many ticks is put off by each stall, so if the
/// stalls differ in length, only the time between them is regular.
fn rhythm(stalls: &[Stall]) -> Option<String> {
    let starts = Vec::from_iter(stalls.iter().map(|it| it.start.as_secs_f64()));
    let without_stalls = stalls.iter().scan(0.0, |stalled_s, stall| {
        let start_s = stall.start.as_secs_f64() - *stalled_s;
        *stalled_s += stall.length.as_secs_f64();
        Some(start_s)
    });
    let spelled = |starts: &[f64]| Some(amount(Some(period_s(starts)?), Unit::Plain));
    let by_the_clock = spelled(&starts).map(|it| format!("every {it} s"));
    by_the_clock.or_else(|| {
        Some(format!(
            "after every {} s of running",
            spelled(&Vec::from_iter(without_stalls))?
        ))
    })
}

/// The time after which most stalls recur. A few may be missing, and a few be strays.
fn period_s(starts: &[f64]) -> Option<f64> {
    // The gaps of about this length, from each stall to any later one.
    let gaps_near = |period: f64| {
        // A start is only as exact as the probes are dense.
        let slack = (0.02 * period + 0.3).min(0.1 * period);
        Vec::from_iter(starts.iter().map(|start| {
            let later = starts.partition_point(|it| *it < start + period - slack);
            Some(starts.get(later)? - start).filter(|gap| *gap <= period + slack)
        }))
    };
    let candidates = (1..=3).flat_map(|skip| {
        starts
            .iter()
            .zip(starts.iter().skip(skip))
            .map(|(a, b)| b - a)
    });
    let fit = |period: f64| {
        let (once, twice) = (gaps_near(period), gaps_near(2.0 * period));
        let gaps = Vec::from_iter(once.iter().flatten().copied());
        let skipped = once
            .iter()
            .zip(twice)
            .filter(|(once, twice)| once.is_none() && twice.is_some());
        let score = gaps.len() as f64 + skipped.count() as f64 / 2.0;
        let is_regular = gaps.len() >= 2 && score >= LEAST_REGULAR * (starts.len() - 1) as f64;
        is_regular.then(|| (score, gaps.iter().sum::<f64>() / gaps.len() as f64))
    };
    // A multiple of the period fits as well, and among dense stalls so does any long time.
    let usual_gap = median(starts.windows(2).map(|it| it[1] - it[0]));
    let fits = candidates
        .filter(|it| (SHORTEST_PERIOD_S..1.5 * usual_gap).contains(it))
        .filter_map(fit);
    Some(fits.max_by(|a, b| a.0.total_cmp(&b.0))?.1)
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn a_period_is_found_past_a_missing_and_a_stray_stall() {
        let period = period_s(&[3.0, 18.1, 32.9, 41.0, 48.0, 63.1, 93.0, 108.0, 122.9]).unwrap();
        assert!((period - 15.0).abs() < 0.1, "{period}");
        assert_eq!([period_s(&[3.0]), period_s(&[3.0, 18.0])], [None; 2]);
    }

    #[test]
    fn a_task_that_counts_ticks_is_regular_though_its_stalls_grow() {
        let stalls = [
            (4000, 1000),
            (20_000, 1600),
            (36_600, 2500),
            (54_100, 4000),
            (73_100, 900),
        ];
        let stalls = stalls.map(|(start, length)| Stall {
            start: Duration::from_millis(start),
            length: Duration::from_millis(length),
            has_ended: true,
            ping_stalled: None,
        });
        let rhythm = rhythm(&stalls).unwrap();
        assert!(rhythm.starts_with("after every 15"), "{rhythm}");
    }

    #[test]
    fn stalls_at_random_times_seldom_have_a_period() {
        let mut random = SmallRng::seed_from_u64(1);
        let has_period = |round: &usize| {
            let mut starts =
                Vec::from_iter((0..3 + round % 20).map(|_| random.random_range(0.0..300.0)));
            starts.sort_by(f64::total_cmp);
            period_s(&starts).is_some()
        };
        let found = (0..400).filter(has_period).count();
        assert!(found <= 4, "{found}");
    }
}
