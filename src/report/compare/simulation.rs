//! Compares simulated builds on a noisy machine, to measure false alarms and power.
//!
//! `cargo test --release --lib simulation -- --ignored --nocapture` prints the table that is in
//! `docs/comparing.md`.

use std::path::Path;
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use super::*;
use crate::model::Distribution;
use crate::store::tests::manifest;
use crate::store::{Manifest, Status};

const BOTS: u64 = 50;
const RAMP_SECONDS: u64 = 5;
const STEADY_SECONDS: u64 = 60;
/// Each with its median in milliseconds.
const PROBED: [(&str, f64); 3] = [("ping", 8.0), ("action", 30.0), ("relay", 55.0)];
const JOINING: [(&str, f64); 3] = [("connect", 8.0), ("handshake", 25.0), ("join", 200.0)];
/// These three are standard deviations of a logarithm.
const BETWEEN_SAMPLES: f64 = 0.4;
const BETWEEN_SECONDS: f64 = 0.1;
const BETWEEN_RUNS: f64 = 0.05;
const SECOND_TO_SECOND: f64 = 0.8;
const RUN_TO_RUN: f64 = 0.7;
const PAUSE_MS: f64 = 200.0;
const PAUSES_A_SECOND: f64 = 1.0 / 60.0;

/// The logarithm of a level that wanders, each step correlated with the last.
struct Wander {
    deviation: f64,
    correlation: f64,
    now: Option<f64>,
}

impl Wander {
    fn new(deviation: f64, correlation: f64) -> Self {
        Self {
            deviation,
            correlation,
            now: None,
        }
    }

    fn step(&mut self, random: &mut SmallRng) -> f64 {
        let shock = self.deviation * random.sample::<f64, _>(StandardNormal);
        let fresh = (1.0 - self.correlation.powi(2)).sqrt();
        *(self.now).insert(
            self.now
                .map_or(shock, |last| self.correlation * last + fresh * shock),
        )
    }
}

/// Each metric wanders by itself, which gives the rows the most chances of a false alarm.
struct Machine {
    random: SmallRng,
    levels: [Wander; 6],
}

impl Machine {
    /// Only `action` is slowed, so no other row can find the change for it.
    fn run(&mut self, slowdown: f64) -> Vec<Interval> {
        let Self { random, levels } = self;
        let mut levels = (levels.each_mut()).map(|it| {
            (
                it.step(random),
                Wander::new(BETWEEN_SECONDS, SECOND_TO_SECOND),
            )
        });
        let second = |number: u64| {
            let is_ramp = number < RAMP_SECONDS;
            let mut interval = Interval::default();
            (interval.start, interval.length) =
                (Duration::from_secs(number), Duration::from_secs(1));
            interval.stage = if is_ramp { "ramp" } else { "steady" }.into();
            (interval.bots_wanted, interval.bots_online) = (BOTS, BOTS);
            interval.time_wanted = Duration::from_secs(BOTS);
            interval.time_online = interval.time_wanted;
            let count = if is_ramp { BOTS / RAMP_SECONDS } else { BOTS };
            (interval.counters).extend(is_ramp.then(|| ("joins".into(), count)));
            let pause_share = if random.random_bool(PAUSES_A_SECOND) {
                PAUSE_MS / 1e3
            } else {
                0.0
            };
            let metrics = JOINING.iter().chain(&PROBED).zip(&mut levels);
            for (&(metric, median_ms), (of_run, of_second)) in
                metrics.skip(if is_ramp { 0 } else { 3 }).take(3)
            {
                let factor = if metric == "action" {
                    1.0 + slowdown
                } else {
                    1.0
                };
                let level = factor * median_ms * (*of_run + of_second.step(random)).exp();
                let samples = (0..count).map(|_| {
                    let spread = BETWEEN_SAMPLES * random.sample::<f64, _>(StandardNormal);
                    // A probe that arrives in the pause waits for the rest of it.
                    let waited_ms = (pause_share - random.random::<f64>()).max(0.0) * 1e3;
                    level * spread.exp() + waited_ms
                });
                (interval.latencies).insert(metric.into(), Distribution::of_millis(samples));
            }
            interval
        };
        (0..RAMP_SECONDS + STEADY_SECONDS).map(second).collect()
    }
}

fn compare_once(seed: u64, design: Design, runs: usize, slowdown: f64) -> Verdict {
    let mut machine = Machine {
        random: SmallRng::seed_from_u64(seed),
        levels: std::array::from_fn(|_| Wander::new(BETWEEN_RUNS, RUN_TO_RUN)),
    };
    let (mut sides, mut logs) = ([Vec::new(), Vec::new()], Vec::new());
    let template = manifest();
    for turn in 0..2 * runs {
        let side = if design == Design::Pairs {
            turn % 2
        } else {
            turn / runs
        };
        let manifest = Manifest {
            status: Status::Complete,
            seed: turn as u64,
            pair: (design == Design::Pairs).then(|| (turn / 2).to_string()),
            ..template.clone()
        };
        let mut outline = Outline::new(Path::new(""), manifest);
        let intervals = machine.run([0.0, slowdown][side]);
        intervals.iter().for_each(|interval| outline.add(interval));
        sides[side].push(outline);
        logs.push(intervals);
    }
    let replay = |run: &Outline, observe: &mut dyn FnMut(&Interval)| {
        logs[run.manifest.seed as usize].iter().for_each(observe);
        Ok(())
    };
    let [base, new] = sides;
    let comparison = Comparison::replayed(base, new, Settings::default(), &replay).unwrap();
    assert_eq!(
        (comparison.design, comparison.is_inconclusive()),
        (design, false)
    );
    comparison.verdict()
}

fn percent_worse(trials: u64, design: Design, runs: usize, slowdown: f64) -> f64 {
    let verdicts = (0..trials).map(|seed| compare_once(seed, design, runs, slowdown));
    100.0 * verdicts.filter(|&it| it == Verdict::Worse).count() as f64 / trials as f64
}

#[test]
fn versus_seldom_calls_a_build_worse_than_itself() {
    assert!(percent_worse(40, Design::Pairs, 5, 0.0) <= 5.0);
}

#[test]
fn five_pairs_find_a_quarter_more_latency() {
    assert!(percent_worse(40, Design::Pairs, 5, 0.25) >= 90.0);
}

#[test]
#[ignore = "prints the table of the docs, and takes minutes"]
fn table() {
    println!("| Runs a side | Same build | 15% slower | 25% slower |");
    for (name, design, runs) in [
        ("1", Design::Blocks, 1),
        ("5, one side after the other", Design::Runs, 5),
        ("3, through `versus`", Design::Pairs, 3),
        ("5, through `versus`", Design::Pairs, 5),
        ("10, through `versus`", Design::Pairs, 10),
    ] {
        let shares = [0.0, 0.15, 0.25].map(|by| percent_worse(500, design, runs, by));
        println!(
            "| {name} | {} |",
            shares.map(|it| format!("{it:.1}%")).join(" | ")
        );
        assert!(design != Design::Pairs || shares[0] <= 5.0);
        assert!(design != Design::Pairs || runs < 5 || shares[2] >= 90.0);
    }
}
