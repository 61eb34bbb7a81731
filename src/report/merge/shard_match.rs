//! Whether two runs are shards of one: made at one time, of one plan, against one server.

use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::model::printable;
use crate::report::text::abridged;
use crate::store::Manifest;

/// Without `--start-at`, shards that were launched together still start a moment apart.
const MOST_APART: SignedDuration = SignedDuration::from_secs(1);
/// Keys of a profile that may differ from machine to machine. The target is compared as it was found.
const LOCAL: [&str; 4] = ["source_addresses", "file", "description", "target"];
const MOST_NAMED: usize = 8;

/// Each thing that differs, with the other's value and then the first's.
pub fn differences(first: &Manifest, other: &Manifest) -> Vec<String> {
    let is_apart = first.started.duration_since(other.started).abs() > MOST_APART;
    let shared = |of: &Manifest| {
        // A shard that ended early has learned less.
        let mut learned = of.learned.clone();
        learned.retain(|key, _| first.learned.contains_key(key) && other.learned.contains_key(key));
        // Only shard 0 reads the server's own figures, and so only it has rules about them.
        let rules = of.threshold_rules.rules.iter();
        let rules = rules.filter(|rule| !rule.figure.is_of_server());
        let rules = rules.map(ToString::to_string);
        json!({
            "the number of shards": of.shard.count,
            "the start": is_apart.then_some(of.started),
            "the server": if of.practice { "practice" } else { &of.target },
            "the seed": of.seed,
            "the version of tickswarm": of.tool_version,
            "thresholds": rules.collect::<Vec<_>>().join(", "),
            "learned": learned,
        })
    };
    let mut local = LOCAL.to_vec();
    if first.practice {
        // Each shard has started a server of its own, which set its own ports and keys here.
        local.extend(first.profile["protocol"].as_str());
        local.push("server");
    }
    let mut found = Vec::new();
    walk("", [&shared(other), &shared(first)], &[], &mut found);
    walk("", [&other.profile, &first.profile], &local, &mut found);
    abridged(found, MOST_NAMED)
}

fn walk(key: &str, values: [&Value; 2], skipped: &[&str], found: &mut Vec<String>) {
    let below = |name: &str| format!("{key}{}{name}", if key.is_empty() { "" } else { "." });
    match values {
        [one, other] if one == other => {}
        [Value::Object(one), Value::Object(other)] => {
            let only_in_other = other.keys().filter(|name| !one.contains_key(*name));
            for name in one.keys().chain(only_in_other) {
                if !skipped.contains(&name.as_str()) {
                    walk(&below(name), values.map(|it| &it[name]), skipped, found);
                }
            }
        }
        [Value::Array(one), Value::Array(other)] if one.len() == other.len() => {
            for index in 0..one.len() {
                let items = values.map(|it| &it[index]);
                walk(&below(&index.to_string()), items, skipped, found);
            }
        }
        _ => {
            let [one, other] = values.map(|value| match value {
                Value::Null => "unset".to_owned(),
                Value::String(text) => printable(text),
                value => printable(&value.to_string()),
            });
            found.push(format!("{} ({one} against {other})", printable(key)));
        }
    }
}
