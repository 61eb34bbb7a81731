//! `versus`: the order of its runs, its waiting and retrying, and its verdict.

use std::net::TcpListener;
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;

use crate::support::{Finished, Folder, Server, repository, tickswarm};

const SHORT: &str = "--bots 4 --ramp 0.2 --duration 1.2 --out out --set load.late_budget=100% \
                     --set minecraft.view_distance=2 --set probes.rate=5 \
                     --set thresholds.online=>=0%";

fn versus(folder: &Folder, arguments: &str, whole: &[&str]) -> Finished {
    let mut command = folder.command(&format!("versus {SHORT} {arguments}"));
    Finished::of(command.args(whole))
}

fn json(folder: &Folder, name: &str) -> Value {
    serde_json::from_str(&folder.read(name)).unwrap()
}

#[test]
fn ticks_of_45_ms_are_worse_than_ticks_of_15_ms_though_both_keep_time() {
    let folder = Folder::new();
    let sides = [
        "--base-set=practice.flags=--flat --metrics-port 0 --tick-cost 15ms",
        "--new-set=practice.flags=--flat --metrics-port 0 --tick-cost 45ms",
        "--before=echo $TICKSWARM_SIDE$TICKSWARM_PAIR | tee -a order",
    ];
    let finished = versus(&folder, "--format json --label pr7", &sides).exits(1);
    let order = folder.read("order").replace('\n', " ");
    assert_eq!(
        order,
        "base1 new1 base2 new2 base3 new3 base4 new4 base5 new5 "
    );
    let comparison: Value = serde_json::from_str(&finished.stdout).unwrap();
    assert_eq!(comparison["design"], "pairs");
    let mut rows = comparison["rows"].as_array().unwrap().iter();
    let work = rows.find(|row| row["metric"] == "server.tick_ms").unwrap();
    assert!(work["base"].as_f64() >= Some(15.0) && work["new"].as_f64() >= Some(45.0));
    assert!(work["new"].as_f64() > work["base"].as_f64(), "{work}");
    assert_eq!(comparison["verdict"], "worse");
    assert_eq!(json(&folder, "out/new/4/run.json")["label"], "pr7-new");
    assert!(folder.path("out/report.html").exists());
    versus(&folder, "", &sides).exits(2).says("already holds");
}

#[test]
fn it_waits_for_a_server_and_holds_only_the_new_build_to_the_thresholds() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr();
    let (folder, port) = (Folder::new(), port.unwrap().port());
    let limits = "--min-change 100000% --min-change 100s --repeat 1";
    let sides = format!("--base 127.0.0.1:{port} --new localhost:{port} {limits}");
    let arguments = format!("versus {SHORT} {sides} --base-set thresholds.joins=0");
    let mut command = folder.command(&format!("{arguments} --before :>began"));
    let waiting = command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let waiting = waiting.spawn().unwrap();
    for _ in (0..600).take_while(|_| !folder.path("began").exists()) {
        std::thread::sleep(Duration::from_millis(50));
    }
    std::thread::sleep(Duration::from_secs(1));
    let _server = Server::start(&mut tickswarm(&format!(
        "serve minecraft --flat --port {port}"
    )));
    let finished = Finished::from(waiting.wait_with_output().unwrap());
    assert_ne!(finished.code, Some(1), "{}", finished.stdout);
    finished.says("in the base build, joins <= 0 did not hold");
    assert_eq!(folder.table("out/base/1/errors.csv").len(), 0);

    let folder = Folder::new();
    let finished = versus(&folder, &format!("{sides} --set thresholds.joins=0"), &[]);
    finished
        .exits(1)
        .says("Failed: in the new build, joins <= 0 did not hold");
    assert!(folder.read("out/summary.md").starts_with("### Failed:"));
    assert!(folder.read("out/junit.xml").contains("<failure"));
}

#[cfg(unix)]
#[test]
fn a_run_that_is_not_valid_is_set_aside_and_tried_a_bounded_number_of_times() {
    let folder = Folder::new();
    // `$PPID` is the generator, which is frozen in each run once its bots move.
    let freeze = "(n=0; until grep -qs moves_sent out/base/1/journal.jsonl; do sleep 0.05; \
                  [ $((n += 1)) = 600 ] && exit; done; kill -STOP $PPID; sleep 1; kill -CONT $PPID) &";
    let arguments = "--set load.late_budget=2% --retries 1 --before";
    let mut command = folder.command(&format!("versus {SHORT} {arguments}").replace("1.2", "4"));
    let finished = Finished::of(command.arg(freeze)).exits(4);
    finished.says("Trying again").says("out of --retries");
    for run in ["discarded/base/1-try1", "base/1"] {
        assert_eq!(
            json(&folder, &format!("out/{run}/run.json"))["valid"],
            false
        );
    }
    assert!(!folder.path("out/new").exists());
    assert!(folder.read("out/junit.xml").contains("out of --retries"));
}

#[test]
fn sides_with_different_loads_stop_after_one_pair() {
    let folder = Folder::new();
    let finished = versus(&folder, "--new-set movement.radius=9", &[]);
    finished.exits(4).says("movement.radius");
    assert!(folder.path("out/new/1").exists() && !folder.path("out/base/2").exists());
}

#[test]
fn what_could_not_give_a_verdict_ends_before_any_load() {
    let folder = Folder::new();
    for (arguments, code, words) in [
        ("", 2, "only one build"),
        ("--base practice --new=", 2, "new: there is no target"),
        ("--before=", 2, "the command is empty"),
        ("--new-set load.bot=1", 2, "--new-set: load.bot"),
        ("--before true --min-change acton=5%", 2, "`action`"),
        ("--before false", 3, "the --before command failed"),
        (
            "--before true --start-at 5 --repeat 3",
            4,
            "missed the start",
        ),
        ("--before false --dry-run", 0, "5 to 10 pairs of runs"),
        ("--before true --repeat 9..4", 2, "such as 5..10"),
    ] {
        versus(&folder, arguments, &[]).exits(code).says(words);
        assert!(!folder.path("out").exists(), "{arguments}");
    }
}

#[test]
fn a_server_that_never_lets_a_bot_in_is_given_up_on() {
    let full = Server::start(&mut tickswarm("serve minecraft --port 0 --max-players 0"));
    let arguments = format!("--target {} --before true --wait 0.5", full.address());
    let finished = versus(&Folder::new(), &arguments, &[]).exits(3);
    finished.says("was not ready within 500ms");
}

#[test]
fn the_profile_of_the_ci_example_is_accepted() {
    let mut command = tickswarm("versus --target 127.0.0.1:1 --before true --dry-run");
    command.env("STAGING_METRICS_URL", "http://127.0.0.1:1/metrics");
    let finished = Finished::of(command.arg(repository("deploy/ci/profile.toml")));
    finished.exits(0).says("server.tick_ms.mean < 45");
}
