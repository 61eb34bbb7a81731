//! Compares simulated builds on a noisy machine, to measure false alarms and power.
//!
//! `cargo test --release --lib simulation -- --ignored --nocapture` prints the table that is in
//! `docs/comparing.md`.

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use super::*;
use crate::model::Distribution;
use crate::store::tests::manifest;
use crate::store::{Manifest, StallFinder, Status};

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
            interval.counters.insert("sends_due".into(), 20 * BOTS);
            let pause_share = if random.random_bool(PAUSES_A_SECOND) {
                PAUSE_MS / 1e3
            } else {
                0.0
            };
            let at = |share: f64| number * 1000 + (share * 1e3) as u64;
            interval.actions.answered_ms = if pause_share > 0.0 {
                vec![(at(0.0), at(0.4)), (at(0.42 + pause_share), at(0.999))]
            } else {
                vec![(at(0.0), at(0.999))]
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

/// A build's runs so far, and the intervals of each.
struct Series {
    machine: Machine,
    design: Design,
    looks: u32,
    sides: [Vec<Outline>; 2],
    logs: Vec<Vec<Interval>>,
}

impl Series {
    fn new(seed: u64, design: Design, looks: u32) -> Self {
        let machine = Machine {
            random: SmallRng::seed_from_u64(seed),
            levels: std::array::from_fn(|_| Wander::new(BETWEEN_RUNS, RUN_TO_RUN)),
        };
        Self {
            machine,
            design,
            looks,
            sides: Default::default(),
            logs: Vec::new(),
        }
    }

    fn run(&mut self, side: usize, slowdown: f64) {
        static TEMPLATE: LazyLock<Manifest> = LazyLock::new(manifest);
        let manifest = Manifest {
            status: Status::Complete,
            seed: self.logs.len() as u64,
            pair: (self.design == Design::Pairs).then(|| self.sides[side].len().to_string()),
            looks: Some(self.looks),
            ..TEMPLATE.clone()
        };
        let (mut finder, mut log) = (StallFinder::new(&manifest), Vec::new());
        for interval in self.machine.run([0.0, slowdown][side]) {
            log.extend(finder.feed(&interval));
            log.push(interval);
        }
        log.extend(finder.finish());
        let outline = Outline::of(Path::new(""), manifest, &mut |observe| {
            log.iter().for_each(observe);
            Ok(())
        });
        self.sides[side].push(outline.unwrap());
        self.logs.push(log);
    }

    fn compare(&self) -> Comparison {
        let replay = |run: &Outline, observe: &mut dyn FnMut(&Interval)| {
            self.logs[run.manifest.seed as usize]
                .iter()
                .for_each(observe);
            Ok(())
        };
        let [base, new] = self.sides.clone();
        let comparison = Comparison::replayed(base, new, Settings::default(), &replay).unwrap();
        assert_eq!(
            (comparison.design, comparison.is_not_comparable()),
            (self.design, false)
        );
        comparison
    }
}

/// As `versus` does it for pairs; else all of one side, and then all of the other.
fn compare_once(seed: u64, design: Design, runs: RangeInclusive<u32>, slowdown: f64) -> Comparison {
    let mut series = Series::new(seed, design, runs.clone().count() as u32);
    if design != Design::Pairs {
        (0..2 * runs.end()).for_each(|turn| series.run((turn / runs.end()) as usize, slowdown));
        return series.compare();
    }
    loop {
        (0..2).for_each(|side| series.run(side, slowdown));
        let pairs = series.sides[0].len() as u32;
        let so_far = runs.contains(&pairs).then(|| series.compare());
        if let Some(last) = so_far.filter(|it| it.is_decided() || pairs == *runs.end()) {
            return last;
        }
    }
}

/// The percentages of `worse` and of `same`, and the mean number of runs on a side.
fn outcomes(trials: u64, design: Design, runs: RangeInclusive<u32>, slowdown: f64) -> [f64; 3] {
    let mut sums = [0.0; 3];
    for seed in 0..trials {
        let comparison = compare_once(seed, design, runs.clone(), slowdown);
        let percent = |verdict| {
            if comparison.verdict() == verdict {
                100.0
            } else {
                0.0
            }
        };
        let own = [
            percent(Verdict::Worse),
            percent(Verdict::Same),
            comparison.base.len() as f64,
        ];
        sums.iter_mut()
            .zip(own)
            .for_each(|(sum, own)| *sum += own / trials as f64);
    }
    sums
}

#[test]
fn versus_calls_a_build_the_same_as_itself() {
    let [worse, same, _] = outcomes(20, Design::Pairs, 5..=10, 0.0);
    assert!(worse <= 5.0 && same >= 75.0, "{worse}% worse, {same}% same");
}

#[test]
fn versus_finds_a_build_that_is_15_percent_slower() {
    assert!(outcomes(20, Design::Pairs, 5..=10, 0.15)[0] >= 89.0);
}

#[test]
#[ignore = "prints the table of the docs, and takes minutes"]
fn table() {
    println!(
        "| Runs per side | Same build: `worse` | Same build: `same` | 15% slower: `worse` | 25% slower: `worse` | Same build: mean runs per side |"
    );
    for (name, design, runs) in [
        ("1", Design::Blocks, 1..=1),
        ("5 to 10, through `versus`", Design::Pairs, 5..=10),
    ] {
        let [[false_alarms, same, mean_runs], [at_15, ..], [at_25, ..]] =
            [0.0, 0.15, 0.25].map(|by| outcomes(500, design, runs.clone(), by));
        println!(
            "| {name} | {false_alarms:.1}% | {same:.1}% | {at_15:.1}% | {at_25:.1}% | {mean_runs:.1} |"
        );
        assert!(false_alarms <= 5.0);
        assert!(runs.count() == 1 || false_alarms <= 3.0 && same >= 80.0 && at_15 >= 95.0);
    }
}
