//! `capacity`, against limits that are counts, so that a busy machine cannot move them.

use serde_json::{Value, json};

use crate::support::{Finished, Folder};

const SHORT: &str = "--ramp 0.2 --duration 1.5 --out out --set load.late_budget=100% \
                     --set minecraft.view_distance=2";

fn search(folder: &Folder, arguments: &str, code: i32) -> (Finished, Value) {
    let finished = folder.execute(&format!("capacity {SHORT} {arguments}"));
    let finished = finished.exits(code);
    let answer = serde_json::from_str(&folder.read("out/capacity.json"));
    (finished, answer.unwrap())
}

fn loads(answer: &Value) -> Value {
    let steps = answer["steps"].as_array().unwrap();
    steps.iter().map(|step| step["bots"].clone()).collect()
}

#[test]
fn finds_the_player_limit_of_a_server_and_names_what_broke() {
    let folder = Folder::new();
    let profile = "target = 'practice'\npractice.flags = '--flat --max-players 5'\n\
                   [thresholds]\njoin_failures = 0\nonline = '>= 0%'";
    folder.write("full.toml", profile);
    let (finished, answer) = search(&folder, "full.toml --bots 4", 0);
    finished.says("The server holds 5 players; at 6, join_failures broke first.");
    assert_eq!(loads(&answer), json!([4, 8, 6, 5]));
    assert_eq!(
        (&answer["holds"], &answer["limit"]),
        (&json!(5), &json!("server"))
    );
    let rows = folder.table("out/capacity.csv");
    let outcomes: Vec<_> = rows.iter().map(|row| row.text("outcome")).collect();
    assert_eq!(outcomes, ["held", "held", "broke", "broke"]);
    assert!(
        folder
            .path("out")
            .join(rows[2].text("run"))
            .join("latency.csv")
            .exists()
    );
    assert!(folder.read("out/report.html").contains("<svg"));
}

#[test]
fn a_limit_of_the_generator_is_not_blamed_on_the_server() {
    let folder = Folder::new();
    folder.write("three.csv", "name\nann\nbob\ncyd\n");
    let arguments = "--bots 2 --set accounts.file=three.csv --set thresholds.online=>=0%";
    let (finished, answer) = search(&folder, arguments, 4);
    (finished.says("holds at least 3 players; at 4, the generator")).says("3 accounts for 4 bots");
    assert_eq!(answer["limit"], "generator");
}

#[test]
fn stops_at_the_ceiling_and_repeats_a_step_until_most_runs_agree() {
    let folder = Folder::new();
    let arguments = "--bots 9 --max-bots 2 --repeat 3 --set thresholds.online=>=0%";
    let (finished, answer) = search(&folder, arguments, 0);
    finished.says("holds at least 2 players, the most that were tried");
    assert_eq!(
        (loads(&answer), &answer["fails_at"]),
        (json!([2]), &Value::Null)
    );
    assert!(folder.path("out/steps/2/2").exists() && !folder.path("out/steps/2/3").exists());
}

#[test]
fn without_thresholds_a_lagging_server_still_fails() {
    let folder = Folder::new();
    let arguments = "--bots 2 --set probes.rate=5 --set practice.flags=--tick-cost=200ms";
    let (finished, answer) = search(&folder, arguments, 1);
    finished.says("held no load").says("action.p99 < 150ms was");
    assert_eq!(
        (loads(&answer), &answer["holds"]),
        (json!([2, 1]), &json!(0))
    );
}

#[test]
fn a_threshold_without_samples_ends_the_search() {
    let folder = Folder::new();
    let arguments = "--bots 2 --set probes.rate=0";
    let finished = folder.execute(&format!("capacity {SHORT} {arguments}"));
    finished.exits(2).says("nothing would tell");
    let limits = "--set thresholds.action.p99=1s --set thresholds.online=>=0%";
    let finished = folder.execute(&format!("capacity {SHORT} {arguments} {limits}"));
    finished
        .exits(1)
        .says("action.p99 had no samples with 2 bots");
}
