//! The result folder, written and read back; and made-up runs for the tests of `report`.

use std::fs;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tempfile::tempdir;

use super::*;
use crate::model::{Distribution, ErrorCount, Interval};
use crate::profile::thresholds::Statistic;

pub fn manifest() -> Manifest {
    let stage = |name: &str, judged| Stage {
        name: name.into(),
        judged,
    };
    Manifest {
        profile_name: "steady".into(),
        target: "127.0.0.1:25565".into(),
        stages: vec![stage("ramp", false), stage("steady", true)],
        ..Manifest::default()
    }
}

pub fn latencies(millis: impl IntoIterator<Item = f64>, lost: u64) -> Distribution {
    let mut latencies = Distribution::of_millis(millis);
    latencies.lost = lost;
    latencies
}

/// A healthy second of 100 bots, whose actions take 2 ms. They all join in second 0, the ramp.
pub fn second(number: u64) -> Interval {
    let joins = if number == 0 { 100 } else { 0 };
    let counters = [("joins", joins), ("sends_due", 2000), ("moves_sent", 2000)];
    Interval {
        start: Duration::from_secs(number),
        length: Duration::from_secs(1),
        stage: if number == 0 { "ramp" } else { "steady" }.into(),
        bots_wanted: 100,
        bots_online: 100,
        time_wanted: Duration::from_secs(100),
        time_online: Duration::from_secs(100),
        latencies: [("action".into(), latencies([2.0; 100], 0))].into(),
        counters: counters.map(|(name, count)| (name.into(), count)).into(),
        ..Interval::default()
    }
}

pub fn write(folder: &Path, manifest: Manifest, intervals: impl IntoIterator<Item = Interval>) {
    let mut writer = Writer::create(folder, manifest).unwrap();
    for interval in intervals {
        writer.append(&interval).unwrap();
    }
    writer.finish(Status::Complete).unwrap();
}

fn read_all(folder: &Path) -> Result<Vec<Interval>, Error> {
    let mut reader = Reader::open(folder)?;
    std::iter::from_fn(|| reader.read().transpose()).collect()
}

fn table(intervals: Vec<Interval>, name: &str) -> String {
    let folder = tempdir().unwrap();
    write(folder.path(), manifest(), intervals);
    rebuild_tables(folder.path(), Reader::open(folder.path()).unwrap(), |_| {}).unwrap();
    fs::read_to_string(folder.path().join(name)).unwrap()
}

#[test]
fn what_is_read_back_has_the_percentiles_that_the_library_gives() {
    let mut random = StdRng::seed_from_u64(1);
    let mut histograms = Vec::new();
    let intervals: Vec<_> = (0..40)
        .map(|number| {
            let widest = random.random_range(0.1..20.0);
            let samples = 0..random.random_range(1..3000);
            let samples = samples.map(|_| f64::exp(random.random_range(0.0..widest)) / 1e3 - 1e-3);
            let mut interval = second(number);
            let samples: Vec<_> = samples.map(|millis| millis.max(0.0)).collect();
            let mut histogram = hdrhistogram::Histogram::<u64>::new(3).unwrap();
            for millis in &samples {
                histogram += Duration::from_secs_f64(millis / 1e3).as_micros() as u64;
            }
            histograms.push(histogram);
            let answers = latencies(samples, 0);
            interval.latencies.insert("ping".into(), answers);
            interval
        })
        .collect();
    let folder = tempdir().unwrap();
    write(folder.path(), manifest(), intervals.clone());
    assert_eq!(read_all(folder.path()).unwrap(), intervals);
    for (interval, theirs) in intervals.iter().zip(&histograms) {
        let ours = |statistic| interval.latencies["ping"].millis(statistic).unwrap();
        for percent in [25.0, 50.0, 93.75] {
            let expected = theirs.value_at_percentile(percent) as f64 / 1e3;
            assert_eq!(ours(Statistic::Percentile(percent)), expected);
        }
        assert_eq!(ours(Statistic::Min), theirs.min() as f64 / 1e3);
        assert_eq!(ours(Statistic::Max), theirs.max() as f64 / 1e3);
    }
}

#[test]
fn a_run_cut_at_any_byte_keeps_its_whole_seconds() {
    let folder = tempdir().unwrap();
    let mut writer = Writer::create(folder.path(), manifest()).unwrap();
    (0..3).for_each(|number| writer.append(&second(number)).unwrap());
    let status = || Reader::open(folder.path()).unwrap().manifest.status;
    assert_eq!(status(), Status::Running);
    drop(writer);
    for name in [JOURNAL, HISTOGRAMS] {
        let path = folder.path().join(name);
        let whole = fs::read(&path).unwrap();
        let last_line = whole[..whole.len() - 1].iter().rposition(|&b| b == b'\n');
        for length in last_line.unwrap() + 1..whole.len() {
            fs::write(&path, &whole[..length]).unwrap();
            assert_eq!(read_all(folder.path()).unwrap().len(), 2);
        }
        fs::write(&path, whole).unwrap();
    }
    assert_eq!(status(), Status::Interrupted);
}

#[test]
fn a_finished_run_that_was_cut_or_changed_is_refused_and_crlf_is_not() {
    let folder = tempdir().unwrap();
    write(folder.path(), manifest(), (0..3).map(second));
    for name in [JOURNAL, HISTOGRAMS] {
        let path = folder.path().join(name);
        let whole = fs::read_to_string(&path).unwrap();
        let changed = whole.replace("HISTF", "HIST!").replace("stage", "phase");
        for (text, cause) in [
            (&whole[..whole.len() - 9], "shorter"),
            (&changed, "damaged"),
        ] {
            fs::write(&path, text).unwrap();
            let error = read_all(folder.path()).unwrap_err().to_string();
            assert!(error.contains(name) && error.contains(cause), "{error}");
        }
        fs::write(&path, whole.replace('\n', "\r\n")).unwrap();
        assert_eq!(read_all(folder.path()).unwrap().len(), 3);
    }
}

#[test]
fn only_one_of_many_writers_gets_a_folder() {
    let folder = tempdir().unwrap();
    let claim = || Writer::create(&folder.path().join("out"), manifest()).is_ok();
    let winners = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|_| scope.spawn(claim)).collect();
        let claims = threads.into_iter().map(|thread| thread.join().unwrap());
        claims.filter(|&won| won).count()
    });
    assert_eq!(winners, 1);
    write(&folder.path().join("1"), manifest(), []);
    assert!(check_free(folder.path()).is_err());
}

#[test]
fn lost_probes_rank_above_all_answers_in_the_stage_that_asked() {
    let late = Interval {
        start: Duration::from_secs(1),
        stage: "ramp".into(),
        latencies: [("action".into(), latencies([], 2))].into(),
        ..Interval::default()
    };
    let intervals = vec![second(0), second(1), late];
    let latency = table(intervals.clone(), "latency.csv");
    let rows: Vec<_> = latency.lines().skip(1).collect();
    assert_eq!(rows[0], "ramp,action,100,2,2,2,2,2,2,inf,inf,inf");
    assert_eq!(rows[1], "steady,action,100,0,2,2,2,2,2,2,2,2");
    assert_eq!(rows[2], "all,action,200,2,2,2,2,2,2,2,inf,inf");
    assert!(table(intervals.clone(), "histogram.csv").ends_with("all,action,inf,2,100\n"));
    assert!(table(intervals.clone(), "throughput.csv").contains("all,disconnects,0,0\n"));
    let timeline = table(intervals, "timeline.csv");
    let last = timeline.lines().nth(2).unwrap();
    assert!(last.starts_with("1,1970-01-01T00:00:01.000Z,steady,100,100,"));
    assert!(last.contains(",100,2,inf,inf,2,") && timeline.lines().count() == 3);
}

#[test]
fn every_second_reaches_the_timeline_however_the_batches_fall() {
    for seconds in [0, 31, 32, 33, 200] {
        let timeline = table((0..seconds).map(second).collect(), "timeline.csv");
        assert_eq!(timeline.lines().count() as u64, 1 + seconds);
    }
}

#[test]
fn errors_are_harmless_in_a_spreadsheet_and_bounded_but_all_counted() {
    let kicked = |number| Interval {
        errors: vec![ErrorCount {
            phase: "play".into(),
            kind: "kicked".into(),
            message: format!("\t=cmd|{number}"),
            hint: "Ask".into(),
            count: 2,
        }],
        ..second(number)
    };
    let errors = table((0..60).map(kicked).collect(), "errors.csv");
    let rows: Vec<_> = errors.lines().skip(1).collect();
    assert_eq!(rows.len(), 51);
    assert_eq!(rows[0], "play,kicked,(other messages),20,50,59,Ask");
    assert_eq!(rows[1], "play,kicked,'=cmd|0,2,0,0,Ask");
}

#[test]
fn a_label_finds_the_newest_run_with_its_repeats() {
    let results = tempdir().unwrap();
    let runs = [("z", "v1"), ("a", "v1"), ("r/2", "v2"), ("r/10", "v2")];
    for (second, (name, label)) in (0..).zip(runs) {
        let manifest = Manifest {
            label: label.into(),
            started: Timestamp::from_second(second).unwrap(),
            ..manifest()
        };
        write(&results.path().join(name), manifest, []);
    }
    let find = |label: &str| folders::find_under(results.path(), Path::new(label));
    let at = |name| results.path().join(name);
    assert_eq!(find("v1").unwrap(), [at("a")]);
    assert_eq!(find("v2").unwrap(), [at("r/2"), at("r/10")]);
    assert!(find("v3").unwrap_err().to_string().contains("v1, v2"));
    assert!(find("").is_err());
}

#[test]
fn the_threshold_that_stopped_a_run_outlives_a_kill() {
    let folder = tempdir().unwrap();
    let mut writer = Writer::create(folder.path(), manifest()).unwrap();
    for (number, threshold) in (0..).zip(["first", "second"]) {
        writer.stop_by(threshold.into());
        writer.append(&second(number)).unwrap();
    }
    drop(writer);
    let stored = Reader::open(folder.path()).unwrap().manifest.stopped_by;
    assert_eq!(stored.as_deref(), Some("first"));
}
