//! A wall clock that is set, or that stands still. libfaketime leaves the steady clock alone.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use super::*;

fn libfaketime() -> PathBuf {
    let architectures = std::fs::read_dir("/usr/lib").unwrap().flatten();
    let folders = architectures
        .map(|entry| entry.path())
        .chain(["/usr/lib".into()]);
    let mut places = folders.map(|folder| folder.join("faketime/libfaketimeMT.so.1"));
    let found = places.find(|path| path.exists());
    found.expect("libfaketime is missing; tools/test installs it")
}

/// `setting` is an offset in seconds, as `+60`, or a time at which the clock stands.
fn set_clock(folder: &Folder, setting: &str) {
    folder.write("clock.new", setting);
    std::fs::rename(folder.path("clock.new"), folder.path("clock")).unwrap();
}

fn start(folder: &Folder, arguments: &str) -> Running {
    let mut command = folder.command(arguments);
    command
        .env("LD_PRELOAD", libfaketime())
        .env("FAKETIME_TIMESTAMP_FILE", folder.path("clock"))
        .env("FAKETIME_NO_CACHE", "1")
        .env("FAKETIME_DONT_FAKE_MONOTONIC", "1")
        .env("FAKETIME_FORCE_MONOTONIC_FIX", "0")
        .env("TZ", "UTC");
    Running::start(&mut command)
}

#[test]
fn a_jump_in_either_direction_changes_no_latency_and_no_second() {
    each(["+3600", "-3600"], |jump| {
        let folder = Folder::new();
        set_clock(&folder, "+0");
        let slow = "--set practice.flags=--delay=100ms";
        let run = start(
            &folder,
            &format!("run {QUICK} {slow} --duration 5m --out out"),
        );
        await_online(&folder, 3);
        set_clock(&folder, jump);
        (0..2).for_each(|_| await_online(&folder, 3));
        run.interrupt().exits(130);
        let ping = folder.latency("all", "ping");
        assert!(ping.number("min_ms") >= 50.0, "{jump}: {ping:?}");
        assert!(ping.number("max_ms") < 10_000.0, "{jump}: {ping:?}");
        assert_eq!(folder.total("disconnects"), 0);
        let timeline = folder.table("out/timeline.csv");
        let times = timeline
            .iter()
            .map(|row| row.text("utc").parse::<jiff::Timestamp>().unwrap());
        let seconds: Vec<_> = times.map(|time| time.as_second()).collect();
        assert!(
            seconds.len() >= 3 && seconds.is_sorted_by(|a, b| a + 1 == *b),
            "{seconds:?}"
        );
    });
}

#[test]
fn a_start_time_follows_a_clock_that_is_set_during_the_wait() {
    each(
        [("2030-01-01 11:59:59.5", 0), ("2030-01-01 12:30:00", 4)],
        |(setting, code)| {
            let folder = Folder::new();
            set_clock(&folder, "2030-01-01 11:00:00");
            let run = format!("run {QUICK} --duration 1 --start-at 2030-01-01T12:00:00Z --out out");
            let mut run = start(&folder, &run);
            let mut notes = BufReader::new(run.child().stderr.as_mut().unwrap()).lines();
            assert!(notes.any(|line| line.unwrap().starts_with("Waiting")));
            set_clock(&folder, setting);
            run.finish().exits(code);
        },
    );
}

#[test]
fn runs_of_the_same_second_each_get_a_folder_and_only_one_gets_a_named_one() {
    let folder = Folder::new();
    set_clock(&folder, "2030-01-01 12:00:00");
    let run = |out| start(&folder, &format!("run {QUICK} --duration 1 {out}"));
    let runs = ["", "", "--out out", "--out out"].map(run);
    let mut codes = runs.map(|run| run.finish().code.unwrap());
    codes[2..].sort();
    assert_eq!(codes, [0, 0, 0, 2]);
    let stem = "results/20300101T120000Z-kcp-smoke";
    for run in [stem, &format!("{stem}-2"), "out"] {
        let counters = folder.read(&format!("{run}/throughput.csv"));
        assert!(counters.contains("all,joins,3,"), "{counters}");
    }
}
