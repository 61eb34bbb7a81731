//! Bots on uneven ground, held to the game's rules by a referee that has its own copy of the world.

use std::process::Stdio;

use serde_json::Value;

use crate::support::{Folder, Server, node, tickswarm};

/// Lets bots wander until the referee's score is `enough`, or the run ends.
fn score(release: &str, flags: &str, enough: fn(&Value) -> bool) -> Value {
    let referee = Server::start(node("terrain/referee.js").arg(release));
    let (folder, target) = (Folder::new(), referee.address());
    let mut run = folder.command(&format!(
        "run steady --target {target} --bots 7 --ramp 0s --duration 90s --set probes.rate=0 \
         --set load.join_timeout=60s {flags}"
    ));
    let mut run = run
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let score = loop {
        let score = referee.next_line(|line| line["moves"].is_u64());
        if enough(&score) || run.try_wait().unwrap().is_some() {
            break score;
        }
    };
    run.kill().unwrap();
    run.wait().unwrap();
    println!("{release}: {score}");
    score
}

fn count(score: &Value, name: &str) -> u64 {
    score[name].as_u64().unwrap()
}

#[test]
fn the_referee_finds_no_fault_in_an_old_a_middle_and_a_new_release() {
    let is_enough = |score: &Value| count(score, "medianColumns") >= 100;
    let matches = ["1.8.8", "1.16.5", "1.21.1"]
        .map(|release| std::thread::spawn(move || score(release, "", is_enough)));
    for score in matches.map(|thread| thread.join().unwrap()) {
        let counts = |names: [&str; 4]| names.map(|name| count(&score, name));
        assert_eq!(
            counts(["joins", "kicks", "burns", "hardFalls"]),
            [7, 0, 0, 0],
            "{score}"
        );
        assert!(
            100 * count(&score, "setBacks") < count(&score, "moves"),
            "{score}"
        );
        assert!(is_enough(&score) && count(&score, "climbs") > 0, "{score}");
    }
}

#[test]
fn the_referee_objects_to_bots_that_walk_level() {
    let objects = |score: &Value| count(score, "kicks") > 0 && count(score, "setBacks") > 0;
    let score = score("1.21.1", "--set movement.terrain=false", objects);
    assert!(objects(&score), "{score}");
}

#[test]
fn the_summary_warns_of_set_backs_only_when_bots_ignore_the_hills() {
    for terrain in [true, false] {
        let server = Server::start(&mut tickswarm("serve minecraft --port 0 --view-distance 2"));
        let (folder, target) = (Folder::new(), server.address());
        let run = folder.run(&format!(
            "steady --target {target} --bots 20 --ramp 0s --duration 3s \
             --set movement.terrain={terrain}"
        ));
        let said = run.stdout + &run.stderr;
        assert_eq!(said.contains("Rubber-banding"), !terrain, "{said}");
        assert_eq!(folder.total("setbacks") == 0, terrain);
    }
}
