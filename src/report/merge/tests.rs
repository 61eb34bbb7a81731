//! Made-up shards, merged and read back.

use std::fs;

use jiff::Timestamp;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use tempfile::{TempDir, tempdir};

use super::*;
use crate::model::{Direction, ErrorCount, Interval, Volume};
use crate::report::report;
use crate::store::tests::{manifest, second, write};
use crate::store::{Reader, Writer};

fn shard(index: u64, count: u64) -> Manifest {
    let mut manifest = Manifest {
        shard: Shard { index, count },
        valid: true,
        profile: json!({"protocol": "minecraft", "load": {"bots": 300}}),
        ..manifest()
    };
    manifest.machine.clock_synchronised = Some(true);
    manifest
}

struct Desk(TempDir);

impl Desk {
    /// Healthy shards of three seconds, in folders named after their index.
    fn with(indices: &[u64], count: u64) -> Self {
        let desk = Self(tempdir().unwrap());
        for &index in indices {
            let folder = desk.at(&index.to_string());
            write(&folder, shard(index, count), (0..3).map(second));
        }
        desk
    }

    fn at(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn merge(&self, names: &str, is_partial_allowed: bool) -> Result<Manifest, String> {
        let folders: Vec<_> = names.split(' ').map(|name| self.at(name)).collect();
        let _ = fs::remove_dir_all(self.at("out"));
        merge(&folders, &self.at("out"), is_partial_allowed).map_err(|it| it.to_string())?;
        Ok(report(&self.at("out")).unwrap().manifest)
    }

    #[track_caller]
    fn refuses(&self, names: &str, cause: &str) {
        let error = self.merge(names, false).unwrap_err();
        assert!(error.contains(cause), "{error}");
        assert!(!self.at("out").exists());
    }

    #[track_caller]
    fn is_not_valid(&self, names: &str, reason: &str) -> Manifest {
        let whole = self.merge(names, true).unwrap();
        assert!(!whole.valid);
        assert!(whole.warnings[0].contains(reason), "{:?}", whole.warnings);
        whole
    }
}

/// A ramp that ends within a second, with late outcomes of it long after.
fn blank_intervals(random: &mut StdRng) -> Vec<Interval> {
    let (ramp, end) = (
        random.random_range(1..9000),
        random.random_range(9001..70_000),
    );
    let (mut intervals, mut start) = (Vec::new(), 0_u64);
    while start < end {
        let (stage, last) = if start < ramp {
            ("ramp", ramp)
        } else {
            ("steady", end)
        };
        let until = last.min((start / 1000 + 1) * 1000);
        let blank = |stage: &str, millis| Interval {
            start: Duration::from_millis(start),
            length: Duration::from_millis(millis),
            stage: stage.into(),
            ..Interval::default()
        };
        intervals.push(blank(stage, until - start));
        intervals.extend((start >= ramp && random.random_bool(0.2)).then(|| blank("ramp", 0)));
        intervals.extend((until == end).then(|| blank("steady", 0)));
        start = until;
    }
    intervals
}

/// Adds one random thing, which follows from `seed`, to an interval.
fn happen(interval: &mut Interval, seed: u64) {
    let mut random = StdRng::seed_from_u64(seed);
    let metric = ["join", "ping", "action"][random.random_range(0..3)];
    match random.random_range(0..20) {
        0 => interval.latencies.entry(metric.into()).or_default().lost += 1,
        1..=3 if !interval.length.is_zero() => {
            let is_online = random.random_bool(0.9);
            interval.bots_wanted += 1;
            interval.bots_online += u64::from(is_online);
            interval.time_wanted += interval.length;
            interval.time_online += interval.length * u32::from(is_online);
        }
        4..=6 => {
            let counter = ["joins", "moves_sent"][random.random_range(0..2)];
            interval.count(&counter.into(), random.random_range(1..1000));
        }
        7 => interval.errors.push(ErrorCount {
            kind: metric.into(),
            message: "Server closed".into(),
            count: random.random_range(1..5),
            ..ErrorCount::default()
        }),
        _ => {
            let millis = f64::exp(random.random_range(0.0..17.0)) / 1e3;
            let latencies = interval.latencies.entry(metric.into()).or_default();
            latencies.add(&crate::model::Distribution::of_millis([millis]));
        }
    }
}

#[test]
fn any_split_of_the_samples_merges_into_the_tables_of_no_split() {
    for seed in 0..8 {
        let mut random = StdRng::seed_from_u64(seed);
        let count = random.random_range(1..=7);
        let mut whole = blank_intervals(&mut random);
        let mut parts = vec![whole.clone(); count];
        for _ in 0..random.random_range(1..1500) {
            let (place, event) = (random.random_range(0..whole.len()), random.random());
            // Uneven, so that some shards have nothing in some intervals.
            let part = random
                .random_range(0..count)
                .min(random.random_range(0..count));
            happen(&mut whole[place], event);
            happen(&mut parts[part][place], event);
        }
        let desk = Desk::with(&[], 0);
        let has_news = |it: &Interval| {
            !(it.length.is_zero()
                && it.latencies.is_empty()
                && it.counters.is_empty()
                && it.errors.is_empty())
        };
        write(&desk.at("whole"), shard(0, 1), whole);
        report(&desk.at("whole")).unwrap();
        for (index, part) in parts.into_iter().enumerate() {
            let (folder, part) = (desk.at(&index.to_string()), part.into_iter());
            write(
                &folder,
                shard(index as u64, count as u64),
                part.filter(has_news),
            );
        }
        let names: Vec<_> = (0..count).rev().map(|index| index.to_string()).collect();
        assert!(desk.merge(&names.join(" "), false).unwrap().valid);
        for table in ["latency", "histogram", "throughput", "timeline", "errors"] {
            let [merged, unsplit] = ["out", "whole"]
                .map(|run| fs::read_to_string(desk.at(&format!("{run}/{table}.csv"))).unwrap());
            assert_eq!(merged, unsplit, "{table} with seed {seed}");
        }
    }
}

#[test]
fn missing_and_duplicate_shards_are_named() {
    let desk = Desk::with(&[1, 2, 5], 9);
    desk.refuses("1 2 5", "shards 0, 3-4, 6-8 of 9 are missing");
    desk.refuses("1 2 1", "1 is shard 1/9 too");
    let whole = desk.is_not_valid("5 2 1", "partial merge: shards 0, 3-4, 6-8 of 9");
    let merged = whole.merged.unwrap();
    assert_eq!((merged.shards, merged.missing), (9, 6));
    fs::rename(desk.at("out"), desk.at("sum")).unwrap();
    desk.refuses("1 sum", "sum is a merged run");
    Desk::with(&[0], 2).refuses("0", "shard 1 of 2 is missing");
    Desk::with(&[0], u64::MAX).refuses("0", "shards 1-18446744073709551614 of");
}

#[test]
fn shards_of_another_run_are_refused_with_what_differs() {
    type Change = fn(&mut Manifest);
    let changes: [(&str, Change); 6] = [
        ("the seed (7 against 0)", |it| it.seed = 7),
        ("shards (3 against 2)", |it| it.shard.count = 3),
        ("server (b:1 against", |it| it.target = "b:1".into()),
        ("version of tickswarm", |it| it.tool_version = "0".into()),
        ("load.bots (5 against 300)", |it| {
            it.profile["load"]["bots"] = json!(5)
        }),
        ("start (1970-01-01T00:00:02Z", |it| {
            it.started = Timestamp::from_second(2).unwrap()
        }),
    ];
    for (cause, change) in changes {
        let (desk, mut stranger) = (Desk::with(&[0], 2), shard(1, 2));
        change(&mut stranger);
        write(&desk.at("stranger"), stranger, []);
        desk.refuses("0 stranger", "stranger is not a shard of the same run");
        desk.refuses("0 stranger", cause);
    }
}

#[test]
fn machines_may_differ_and_a_loose_clock_is_only_a_warning() {
    let (desk, mut other) = (Desk::with(&[0], 2), shard(1, 2));
    other.profile["load"]["source_addresses"] = json!(["10.0.0.2"]);
    other.machine.clock_synchronised = Some(false);
    other.threads = 4;
    write(&desk.at("loose"), other, (0..3).map(second));
    let whole = desk.merge("0 loose", false).unwrap();
    assert_eq!((whole.valid, whole.threads), (true, 5));
    assert!(whole.warnings[0].starts_with("the clock of shard 1 was not"));
    let warnings = Desk::with(&[0, 1], 2).merge("0 1", false).unwrap().warnings;
    assert_eq!(warnings, [""; 0]);
}

#[test]
fn one_shard_that_did_not_deliver_spoils_the_whole() {
    let desk = Desk::with(&[0, 1], 3);
    // 3% of its own sends, which is 1% of all.
    let late = (0..3).map(second).map(|mut interval| {
        interval.counters.insert("sends_late".into(), 60);
        interval
    });
    write(&desk.at("late"), shard(2, 3), late);
    desk.is_not_valid("0 1 late", "shard 2: the generator was frozen");
    write(&desk.at("short"), shard(2, 3), [second(0)]);
    desk.is_not_valid("0 1 short", "shard 2: it gave up after 1s of 3s");
    let mut writer = Writer::create(&desk.at("killed"), shard(2, 3)).unwrap();
    writer.append(&second(0)).unwrap();
    desk.refuses("0 1 killed", "killed is still running");
    drop(writer);
    let whole = desk.is_not_valid("0 1 killed", "shard 2: it was interrupted after 1s");
    assert_eq!(whole.status, Status::Interrupted);
}

#[test]
fn gauges_show_the_busiest_generator_and_the_server_once() {
    let desk = Desk::with(&[], 2);
    for (index, cpu) in [(0, 30.0), (1, 80.0)] {
        let gauges = [("generator_cpu_percent", cpu), ("server.players", 200.0)];
        let mut interval = second(0);
        interval.gauges = gauges.map(|(name, it)| (name.into(), it)).into();
        write(&desk.at(&index.to_string()), shard(index, 2), [interval]);
    }
    desk.merge("0 1", false).unwrap();
    let interval = Reader::open(&desk.at("out")).unwrap().read().unwrap();
    let readings: Vec<_> = interval.unwrap().gauges.into_values().collect();
    assert_eq!(readings, [80.0, 200.0]);
}

#[test]
fn a_damaged_shard_leaves_no_half_of_a_run() {
    let desk = Desk::with(&[0, 1], 2);
    let log = desk.at("1/histograms.hlog");
    let damaged = fs::read_to_string(&log).unwrap().replace("HISTF", "HIST!");
    fs::write(&log, damaged).unwrap();
    desk.refuses("0 1", "histograms.hlog: line 6 is damaged");
}

#[test]
fn only_a_merge_that_was_abandoned_gives_way_to_the_next() {
    let desk = Desk::with(&[0, 1], 2);
    let is_cleared = |name: &str| {
        crate::store::remove_unfinished_sum(&desk.at(name));
        crate::store::check_free(&desk.at(name)).is_ok()
    };
    let merged = desk.merge("0 1", false).unwrap().merged;
    assert!(!is_cleared("out"));
    drop(Writer::create(&desk.at("killed run"), manifest()).unwrap());
    assert!(!is_cleared("killed run"));
    let merging = Writer::create(
        &desk.at("sum"),
        Manifest {
            merged,
            ..manifest()
        },
    )
    .unwrap();
    assert!(!is_cleared("sum"));
    drop(merging);
    let left = report(&desk.at("sum")).unwrap().manifest;
    assert_eq!(left.status, Status::Interrupted);
    assert!(is_cleared("sum"));
}

#[test]
fn traffic_by_kind_adds_up_over_shards_and_to_the_byte_counter() {
    let desk = Desk::with(&[], 2);
    for (index, kind) in [(0, "=chunk"), (1, "move")] {
        let mut interval = second(0);
        interval.count(&"bytes_received".into(), 100);
        for (kind, bytes) in [("move", 60), (kind, 35)] {
            (interval.traffic).add_kind(Direction::In, &kind.into(), Volume::one(bytes));
        }
        write(&desk.at(&index.to_string()), shard(index, 2), [interval]);
    }
    desk.merge("0 1", false).unwrap();
    let table = fs::read_to_string(desk.at("out/traffic.csv")).unwrap();
    let rows = "all,in,move,3,155\nall,in,'=chunk,1,35\nall,in,(overhead),0,10\n";
    assert!(table.ends_with(rows), "{table}");
}
