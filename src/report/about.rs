//! When, with what and where runs were made, so that a page can be read without its folder.

use super::text::{abridged, counted};
use crate::model::printable;
use crate::store::Manifest;

const MOST_VALUES: usize = 3;

/// Each a name and a value. Where the runs differ, a value lists what they have.
pub fn about(runs: &[&Manifest]) -> Vec<(&'static str, String)> {
    let listed = |of: &dyn Fn(&Manifest) -> String| {
        let mut values = Vec::new();
        for value in runs.iter().map(|run| printable(&of(run))) {
            if !value.is_empty() && !values.contains(&value) {
                values.push(value);
            }
        }
        abridged(values, MOST_VALUES).join("; ")
    };
    let starts = runs.iter().map(|run| run.started);
    let mut dates = Vec::from_iter(
        [starts.clone().min(), starts.max()]
            .iter()
            .flatten()
            .map(|it| it.strftime("%Y-%m-%d %H:%M UTC").to_string()),
    );
    dates.dedup();
    let all = [
        ("Date", dates.join(" to ")),
        ("Profile", listed(&|run| run.profile_name.clone())),
        ("Seed", listed(&|run| run.seed.to_string())),
        (
            "Server",
            listed(&|run| run.server.iter().map(|it| it.version.as_str()).collect()),
        ),
        (
            "Client release",
            listed(&|run| {
                run.learned
                    .get("client_version")
                    .cloned()
                    .unwrap_or_default()
            }),
        ),
        (
            "Measured by",
            listed(&|run| format!("tickswarm {}", run.tool_version)),
        ),
        ("Bots' machine", listed(&machine)),
    ];
    all.into_iter()
        .filter(|(_, value)| !value.is_empty())
        .collect()
}

fn machine(run: &Manifest) -> String {
    let of = &run.machine;
    let parts = [
        of.processor.clone(),
        counted(of.cores as u64, "core"),
        format!("{} {} {}", of.os, of.kernel, of.architecture),
    ];
    let text = Vec::from_iter(parts.into_iter().filter(|it| !it.is_empty())).join(", ");
    match &run.merged {
        Some(merged) => format!("{text} (the first of {} shards)", merged.shards),
        None => text,
    }
}
