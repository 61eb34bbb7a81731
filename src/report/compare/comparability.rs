//! Whether runs put the same load on their servers, and so can be compared.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::model::printable;
use crate::profile::Group;
use crate::profile::thresholds::Figure;
use crate::report::outline::Outline;
use crate::report::text::number;
use crate::store::{Manifest, Status, Totals};

/// Keys that say where a server is, or how a run is judged, but not what load it gets.
const NOT_LOAD: [&str; 2] = ["load.late_budget", "load.source_addresses"];
/// The same, as the last word of a key in a protocol's table.
const PLACES: [&str; 9] = [
    "url",
    "host",
    "server",
    "authority",
    "key",
    "secret",
    "file",
    "proto",
    "paths",
];
const MOST_KEYS_NAMED: usize = 8;
const MOST_WORK_RATIO: f64 = 1.25;

fn flatten(key: String, value: &Value, into: &mut BTreeMap<String, String>) {
    match value {
        Value::Null => {}
        Value::Object(table) => {
            (table.iter()).for_each(|(name, inner)| flatten(format!("{key}.{name}"), inner, into))
        }
        Value::Array(items) => (items.iter().enumerate())
            .for_each(|(index, item)| flatten(format!("{key}.{index}"), item, into)),
        Value::String(text) => drop(into.insert(key, text.clone())),
        Value::Number(it) => drop(into.insert(key, it.as_f64().unwrap_or(0.0).to_string())),
        Value::Bool(it) => drop(into.insert(key, it.to_string())),
    }
}

/// Each setting that shapes the load, by its dotted key.
fn load_of(manifest: &Manifest) -> BTreeMap<String, String> {
    let mut keys = BTreeMap::new();
    let protocol = manifest.profile["protocol"].as_str().unwrap_or_default();
    for table in ["protocol", "load", "groups", protocol]
        .iter()
        .chain(&Group::TABLES)
    {
        flatten(table.to_string(), &manifest.profile[table], &mut keys);
    }
    keys.retain(|key, _| {
        let is_protocols = key.split('.').rev().skip(1).any(|part| part == protocol);
        let last_word = key.rsplit(['.', '_']).find(|it| it.parse::<u32>().is_err());
        // `auto` and the choice that it led to are one load.
        let is_learned = match key.as_str() {
            "minecraft.version" => manifest.learned.contains_key("client_version"),
            "minecraft.action_probe" => manifest.learned.contains_key("action_probe"),
            _ => false,
        };
        let is_place = is_protocols && last_word.is_some_and(|word| PLACES.contains(&word));
        !(is_learned || is_place || NOT_LOAD.iter().any(|start| key.starts_with(start)))
    });
    if manifest.shard.count > 1 {
        keys.insert("shards".into(), manifest.shard.count.to_string());
    }
    keys
}

/// Each key that differs, with both values.
pub fn differences(first: &Manifest, other: &Manifest) -> Vec<String> {
    let (mut ours, mut theirs) = (load_of(first), load_of(other));
    for (key, value) in &first.learned {
        if let Some(other) = other.learned.get(key) {
            ours.insert(key.clone(), value.clone());
            theirs.insert(key.clone(), other.clone());
        }
    }
    // Under another protocol, the keys of both tables only bury the cause.
    let keys: BTreeSet<_> = match ours.get_key_value("protocol") {
        Some((key, protocol)) if theirs.get(key) != Some(protocol) => [key].into(),
        _ => ours.keys().chain(theirs.keys()).collect(),
    };
    let spelled = |value: Option<&String>| value.map_or("unset".into(), |it| printable(it));
    let differing = keys
        .into_iter()
        .filter(|&key| ours.get(key) != theirs.get(key));
    let told = differing.map(|key| {
        let (ours, theirs) = (spelled(ours.get(key)), spelled(theirs.get(key)));
        format!("{} ({ours} against {theirs})", printable(key))
    });
    told.collect()
}

/// Why a run can be compared with no other.
pub fn flaw(run: &Outline) -> Option<String> {
    let flaw = match run.manifest.status {
        Status::Running => "is still running".into(),
        Status::Interrupted => "was interrupted".into(),
        Status::Complete => format!("is not valid: {}", printable(run.faults().first()?)),
    };
    Some(format!("{} {flaw}", run.name()))
}

pub fn obstacles(base: &[Outline], new: &[Outline]) -> Vec<String> {
    let (first, mut obstacles) = (&base[0], Vec::new());
    let mut told = BTreeSet::new();
    for run in base.iter().chain(new) {
        let mut keys = differences(&first.manifest, &run.manifest);
        if keys.len() > MOST_KEYS_NAMED {
            let more = keys.split_off(MOST_KEYS_NAMED).len();
            keys.push(format!("and {more} more"));
        }
        if !keys.is_empty() && told.insert(keys.clone()) {
            let (first, other, keys) = (first.name(), run.name(), keys.join(", "));
            obstacles.push(format!("{first} and {other} differ in {keys}"));
        }
    }
    obstacles.extend(base.iter().chain(new).filter_map(flaw));
    for runs in [base, new] {
        let shard = |run: &Outline| run.manifest.shard.index;
        if let Some(other) = runs.iter().find(|run| shard(run) != shard(&runs[0])) {
            let (first, other) = (runs[0].name(), other.name());
            obstacles.push(format!(
                "{first} and {other} are shards, not repeats: merge them first"
            ));
        }
    }
    // A new build that lets no one in is simply worse.
    let empty = base.iter().filter(|run| run.time_joining().is_zero());
    obstacles.extend(empty.map(|run| format!("no bot joined in {}", run.name())));
    obstacles
}

/// What leaves the runs comparable, but may explain a change.
pub fn cautions(base: &[Outline], new: &[Outline]) -> Vec<String> {
    let mut cautions = Vec::new();
    let [of_base, of_new] = [base, new].map(|runs| {
        let totals: Vec<_> = runs.iter().map(Outline::at_full_load).collect();
        totals.iter().collect::<Totals>()
    });
    // Below these rates a second, a ratio is only the luck of a few packets.
    for (counter, least) in [("chunks_received", 5.0_f64), ("bytes_received", 1e3)] {
        let rate = |side: &Totals| side.figure(&Figure::PerSecond(counter.into()));
        let (before, after) = (rate(&of_base).unwrap_or(0.0), rate(&of_new).unwrap_or(0.0));
        if before.max(after) > least.max(MOST_WORK_RATIO * before.min(after)) {
            cautions.push(format!(
                "the servers did different work: {counter} was {} a second in the base and {} in \
                 the new build. Check that they have the same world and view distance",
                number(before),
                number(after)
            ));
        }
    }
    let (first, other) = (&base[0].manifest, &new[0].manifest);
    if first.practice != other.practice {
        cautions.push("only one side ran against the built-in practice server".into());
    }
    for runs in [base, new] {
        let label = |run: &Outline| run.manifest.title();
        if let Some(other) = runs.iter().find(|run| label(run) != label(&runs[0])) {
            let (first, other) = (label(&runs[0]), label(other));
            cautions.push(format!(
                "runs labelled {first} and {other} are pooled as one build"
            ));
        }
    }
    let machine = |of: &Manifest| (of.machine.processor.clone(), of.machine.cores);
    if machine(first) != machine(other) {
        cautions.push("the two sides' loads came from different kinds of machine".into());
    }
    let place = |run: &Outline| run.folder.canonicalize().ok();
    let places: Vec<_> = base.iter().filter_map(place).collect();
    if let Some(shared) = (new.iter()).find(|run| place(run).is_some_and(|it| places.contains(&it)))
    {
        cautions.push(format!("{} is on both sides", shared.name()));
    }
    for run in base.iter().chain(new) {
        if let Some(rule) = &run.manifest.stopped_by {
            let (name, rule) = (run.name(), printable(rule));
            cautions.push(format!("{name} stopped early, on {rule}, so it is shorter"));
        }
    }
    cautions
}
