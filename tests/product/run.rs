//! `run` against the witness: what it reports is what the server saw.

use serde_json::Value;

use crate::support::{Finished, Folder, Server, witness};

fn last_report(witness: Server) -> Value {
    let report = witness.stop().pop().unwrap();
    assert_eq!(report["violations"], 0);
    report
}

#[test]
fn the_counts_are_the_servers_and_every_file_is_written() {
    let (folder, witness) = (
        Folder::new(),
        witness("--encrypt --compress 256 --delay-ms 20 --relay"),
    );
    let load = "--bots 30 --ramp 1s --duration 4s --threads 2 --set thresholds.online=>0%";
    folder
        .run(&format!(
            "steady --target localhost:{} {load}",
            witness.port()
        ))
        .exits(0)
        .says("Results: out");
    let seen = last_report(witness);
    assert_eq!((folder.total("joins"), &seen["joins"]), (30, &30.into()));
    assert_eq!(seen["all_moves"], folder.total("moves_sent"));
    for metric in ["ping", "action"] {
        let row = folder.latency("all", metric);
        assert!((19.0..500.0).contains(&row.number("p50_ms")) && row.number("lost") == 0.0);
    }
    assert_eq!(folder.table("out/timeline.csv").len(), 5);
    assert!(
        folder
            .read("out/histograms.hlog")
            .contains("Tag=handshake,")
    );
    assert!(folder.read("out/report.html").contains("<svg"));
    let manifest = folder.manifest();
    assert_eq!(
        (&manifest["format"], &manifest["status"]),
        (&1.into(), &"complete".into())
    );
    assert_eq!(manifest["profile"]["load"]["bots"], 30);
    assert_eq!(manifest["server"]["protocol_number"], 767);
}

#[test]
fn the_portable_paths_send_the_same() {
    let (folder, witness) = (Folder::new(), witness("--encrypt --compress 256 --crowd 5"));
    let load =
        "--bots 10 --ramp 0 --duration 3 --set thresholds.online=>0% --set load.late_budget=100%";
    let mut run = folder.command(&format!(
        "run steady --target {} {load} --out out",
        witness.address()
    ));
    Finished::of(run.env("TICKSWARM_PORTABLE", "1")).exits(0);
    assert_eq!(
        last_report(witness)["all_moves"],
        folder.total("moves_sent")
    );
    assert!(folder.latency("all", "action").number("count") > 0.0);
}

#[test]
fn stages_and_chat_reach_the_server_as_planned() {
    let (folder, witness) = (Folder::new(), witness(""));
    folder.write(
        "plan.toml",
        "load.stages = [{ name = 'a', bots = 10, hold = 3 }, { name = 'b', bots = 30, hold = 3 },
                        { name = 'c', bots = 5, hold = 3 }]
         script.repeat = [{ rate = 2, steps = [{ chat = 'I am {name}' }] }]
         thresholds.online = '> 0%'",
    );
    folder
        .run(&format!("plan.toml --target {}", witness.address()))
        .exits(0);
    let timeline = folder.table("out/timeline.csv");
    assert_eq!(
        [2, 5, 8].map(|second| timeline[second].number("bots_online")),
        [10.0, 30.0, 5.0]
    );
    let seen = last_report(witness);
    assert!(folder.total("chats_sent") > 100);
    assert_eq!(
        (&seen["chats"], &seen["joins"]),
        (&folder.total("chats_sent").into(), &30.into())
    );
}

#[test]
fn a_kick_is_counted_with_its_reason_and_is_harmless_in_a_spreadsheet() {
    let (folder, witness) = (Folder::new(), witness("--kick-at 2"));
    let load = "--bots 5 --ramp 0 --duration 6s --set load.rejoin=false";
    folder
        .run(&format!("steady --target {} {load}", witness.address()))
        .exits(1);
    let errors = folder.table("out/errors.csv");
    assert_eq!(
        (errors[0].text("kind"), errors[0].number("count")),
        ("kicked", 5.0)
    );
    assert!(errors[0].text("message").starts_with("'="));
    assert_eq!(folder.total("disconnects"), 5);
}

#[test]
fn a_server_that_admits_few_of_the_bots_does_not_pass() {
    let folder = Folder::new();
    let load = "--bots 300 --ramp 1s --duration 2s --threads 1 --set minecraft.view_distance=2";
    let small = "--set practice.flags=--max-players=20";
    folder
        .run(&format!("{load} {small}"))
        .exits(1)
        .says("20 free slots for 300 bots");
    assert_eq!(folder.total("joins"), 20);
}

#[test]
fn repeats_get_folders_of_their_own_and_no_run_is_overwritten() {
    let (folder, witness) = (Folder::new(), witness(""));
    let load = "--bots 2 --ramp 0 --duration 2s --set thresholds.online=>0%";
    let run = format!("--target {} {load} --repeat 2", witness.address());
    folder.run(&run).exits(0);
    let first = folder.read("out/1/run.json");
    assert_ne!(first, folder.read("out/2/run.json"));
    folder.run(&run).exits(2).says("already holds a run");
    assert_eq!(first, folder.read("out/1/run.json"));
}

#[test]
fn bad_input_is_refused_with_its_remedy_before_anything_is_sent() {
    let (folder, witness) = (Folder::new(), witness(""));
    folder.write("typo.toml", "[load]\nbots = 5\nduraton = '1s'");
    folder.write("few.csv", "name,password\nalice,a\n");
    for (arguments, remedy) in [
        ("typo.toml", "typo.toml:3"),
        ("typo.toml", "`duration`"),
        ("stedy", "`steady`"),
        ("--bots -1", "--bots"),
        ("--duration soon", "30s"),
        ("--set movement.pattern=wonder", "`wander`"),
        ("--set thresholds.acton.p99=1s", "action.p99"),
        ("--set accounts.file=few.csv", "1 accounts for 50 bots"),
        ("--set accounts.name=bot", "{n}"),
        ("--shard 3/3", "0/3"),
    ] {
        folder
            .run(&format!("{arguments} --target {}", witness.address()))
            .exits(2)
            .says(remedy);
    }
    folder.run("steady").exits(2).says("--target practice");
    folder.run("--target=").exits(2).says("there is no target");
    assert!(!folder.path("out").exists());
    assert_eq!(last_report(witness)["bytes_in"], 0);
}

#[test]
fn a_dry_run_prints_the_plan_and_sends_nothing() {
    let (folder, witness) = (Folder::new(), witness(""));
    let plan = folder
        .run(&format!(
            "spike --bots 80 --dry-run --target {}",
            witness.address()
        ))
        .exits(0);
    let rush = plan
        .stdout
        .lines()
        .find(|line| line.starts_with("rush"))
        .unwrap();
    assert_eq!(
        rush.split_whitespace().collect::<Vec<_>>(),
        ["rush", "1m20s", "80", "5s", "30s", "70", "0", "no"]
    );
    plan.says("1,600").says("open files");
    assert!(!folder.path("out").exists());
    assert_eq!(last_report(witness)["bytes_in"], 0);
}
