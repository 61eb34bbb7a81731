//! Shards as processes of their own, and their merge, held to what the witness counted.

use std::process::{Child, Stdio};
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::json;

use crate::support::{Finished, Folder, witness};

const SHORT: &str = "run steady --ramp 1s --duration 2s --set load.late_budget=100%";

fn now() -> u64 {
    let since = SystemTime::now().duration_since(UNIX_EPOCH);
    since.unwrap().as_secs()
}

#[test]
fn three_shards_merge_into_what_the_witness_counted() {
    let (folder, witness) = (Folder::new(), witness("--encrypt --compress 256"));
    let profile = "thresholds.joins = '== 50'\nload = {bots = 50, ramp = 1, duration = 2, \
                   late_budget = '100%', source_addresses = ['127.0.0.1']}";
    folder.write("fifty.toml", profile);
    let (target, start) = (witness.address(), now() + 8);
    let launch = |index: u64, flags: &str, variables: &[(&str, &str)]| -> Child {
        let mut command = folder.command(&format!(
            "run fifty.toml --target {target} --start-at {start} --out shards/{index} {flags}"
        ));
        command.envs(variables.iter().copied());
        let piped = command.stdout(Stdio::piped()).stderr(Stdio::piped());
        piped.spawn().unwrap()
    };
    let task = [("SLURM_PROCID", "1"), ("SLURM_STEP_NUM_TASKS", "3")];
    let pod = [("JOB_COMPLETION_INDEX", "2"), ("TICKSWARM_SHARDS", "3")];
    let shards = [
        launch(0, "--shard 0/3", &task),
        launch(1, "", &task),
        launch(2, "", &pod),
    ];
    for (index, shard) in shards.into_iter().enumerate() {
        // No shard has 50 joins by itself.
        let finished = Finished::from(shard.wait_with_output().unwrap());
        finished.exits(1).says(&format!("This is shard {index}/3"));
    }
    let seen = witness.stop().pop().unwrap();

    let merge = folder.execute("merge shards/0 shards/2 --out out");
    merge.exits(2).says("shard 1 of 3 is missing");
    let merge = folder.execute("merge shards/0 shards/2 --out part --partial");
    merge.exits(4).says("this is a partial merge");
    let merge = folder.execute("merge shards --out out");
    merge.exits(0).says("50 bots");
    assert_eq!(
        (&seen["joins"], &seen["violations"]),
        (&json!(50), &json!(0))
    );
    assert_eq!(folder.total("joins"), 50);
    assert_eq!(folder.total("moves_sent"), seen["all_moves"]);
    assert!(folder.total("moves_sent") > 500);
    let merged = json!({"shards": 3, "missing": 0});
    assert_eq!(folder.manifest()["merged"], merged);

    let again = folder.execute("merge shards --out out");
    again.exits(2).says("already holds a run");
    folder.execute("report out").exits(0);
    let comparison = folder.execute("compare out out --format csv");
    // It is too short to decide anything, but is read like any run.
    comparison.exits(4).says("action,p50");
}

#[test]
fn a_shard_that_misses_its_start_sends_nothing() {
    let (folder, witness) = (Folder::new(), witness(""));
    let (target, start) = (witness.address(), now() - 5);
    let late = format!("{SHORT} --target {target} --shard 1/2 --start-at {start} --out out");
    folder.execute(&late).exits(4).says("missed the start time");
    assert!(!folder.path("out").exists());
    assert_eq!(witness.stop().pop().unwrap()["joins"], 0);
}

#[test]
fn what_cannot_work_is_refused_with_its_remedy() {
    for (flags, remedy) in [
        ("--shard 3/3", "from 0 to N-1"),
        ("--shard 0/3 --bots 2", "use fewer shards"),
        ("--start-at 2030-01-31T12:00:00", "with its zone"),
        ("--set load.source_addresses=['0.0.0.0']", "`ip address`"),
    ] {
        let dry_run = format!("{SHORT} --dry-run {flags}");
        Folder::new().execute(&dry_run).exits(2).says(remedy);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn too_few_open_files_are_noticed_before_the_start() {
    let mut command = std::process::Command::new("sh");
    command.args([
        "-c",
        r#"ulimit -n 200 && exec "$0" run --dry-run --bots 500"#,
    ]);
    let refusal = Finished::of(command.arg(env!("CARGO_BIN_EXE_tickswarm"))).exits(2);
    let refusal = refusal.says("this machine allows 200; raise the hard limit");
    refusal.says("local ports").says("MiB of memory");
}
