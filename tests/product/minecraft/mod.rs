//! Minecraft bots against servers that we did not write.

mod gate;
mod minestom;
mod releases;
mod squid;
mod staging;
mod strangers;
mod tables;
mod witness;

use serde_json::Value;

use crate::support::Folder;

/// Asserts that `metric` was timed so many times or more, and gives how many were lost. On a busy
/// machine the generator is sometimes not running when an answer comes, and counts it as undated.
#[track_caller]
fn timed(folder: &Folder, metric: &str, least: f64) -> f64 {
    let rows = folder.table("out/latency.csv");
    let row = (rows.iter()).find(|row| (row.text("stage"), row.text("metric")) == ("all", metric));
    let (count, lost) = row.map_or((0.0, 0.0), |row| (row.number("count"), row.number("lost")));
    let undated = folder.total("probes_undated") as f64;
    assert!(
        count + undated >= least,
        "{metric}: {count} timed, {undated} undated"
    );
    lost
}

/// What a strict server printed, after checking that it found no flaw in any packet.
#[track_caller]
fn flawless(lines: Vec<Value>) -> Vec<Value> {
    let flaws: Vec<_> = lines.iter().filter_map(|line| line.get("flaw")).collect();
    assert!(flaws.is_empty(), "{flaws:#?}");
    lines
}
