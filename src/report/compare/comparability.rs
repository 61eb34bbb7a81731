//! Whether runs put the same load on their servers, and so can be compared.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::model::{Key, printable};
use crate::profile::Group;
use crate::profile::thresholds::Figure;
use crate::report::outline::Outline;
use crate::report::text::{abridged, number};
use crate::store::{Manifest, Status, Totals};

/// Keys that say where a server is, or how a run is judged, but not what load it gets.
const NOT_LOAD: [&str; 2] = ["load.late_budget", "load.source_addresses"];
/// What a run learns under `METRIC_definition` says how it timed that metric.
const DEFINITION: &str = "_definition";
const AUTO: &str = "auto";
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
    keys.retain(|key, _| !NOT_LOAD.iter().any(|start| key.starts_with(start)));
    let rules = manifest.result_rules();
    let settled = |(key, value): (String, String)| {
        // A list's items count as the list.
        let named = key.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit());
        let Some((group, setting)) = setting_of(named, protocol) else {
            return Some((key, value));
        };
        let is_named = |name: &str| {
            setting
                .strip_suffix(name)
                .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        let found = rules.found.iter().find(|(name, _)| *name == setting);
        let value = match found {
            _ if rules.places.iter().any(|it| is_named(it)) => return None,
            _ if rules.switches.iter().any(|it| is_named(it)) => "set".to_owned(),
            // `auto` and the choice that it led to are one load.
            Some((_, learned)) => {
                let group = group
                    .and_then(|index| manifest.groups.get(index))
                    .filter(|_| manifest.groups.len() > 1);
                let learned =
                    group.map_or(Key::from(*learned), |group| Key::of_group(group, learned));
                manifest
                    .learned
                    .get(learned.as_str())
                    .cloned()
                    .unwrap_or(value)
            }
            None => value,
        };
        Some((key, value))
    };
    let mut keys: BTreeMap<_, _> = keys.into_iter().filter_map(settled).collect();
    if manifest.shard.count > 1 {
        keys.insert("shards".into(), manifest.shard.count.to_string());
    }
    keys
}

/// For a key in a protocol's table: the place of its group in the list, and the rest of the key.
fn setting_of<'a>(key: &'a str, protocol: &str) -> Option<(Option<usize>, &'a str)> {
    let (group, rest) = match key
        .strip_prefix("groups.")
        .and_then(|rest| rest.split_once('.'))
    {
        Some((index, rest)) => (index.parse().ok(), rest),
        None => (None, key),
    };
    Some((group, rest.strip_prefix(protocol)?.strip_prefix('.')?))
}

/// The metrics that these runs did not all time in the same way.
pub fn redefined_metrics(runs: &[&Outline]) -> Vec<String> {
    let definitions = |run: &&Outline| -> BTreeSet<_> {
        let learned = run.manifest.learned.iter();
        learned
            .filter_map(|(key, value)| {
                Some((
                    Key::from(key.as_str())
                        .name()
                        .strip_suffix(DEFINITION)?
                        .to_owned(),
                    value.clone(),
                ))
            })
            .collect()
    };
    let all: Vec<_> = runs.iter().map(definitions).collect();
    let unshared = all
        .iter()
        .flatten()
        .filter(|it| !all.iter().all(|run| run.contains(it)));
    let metrics: BTreeSet<_> = unshared.map(|(metric, _)| metric.clone()).collect();
    metrics.into_iter().collect()
}

/// Each key that differs, with both values.
pub fn differences(first: &Manifest, other: &Manifest) -> Vec<String> {
    let (ours, theirs) = (load_of(first), load_of(other));
    // A server that answers nothing leaves `auto` as it was, and is worse, not unlike.
    let found = first.result_rules().found;
    let is_open = |key: &String| {
        found.iter().any(|(name, _)| key.ends_with(name))
            && [&ours, &theirs]
                .iter()
                .any(|keys| keys.get(key).is_some_and(|it| it == AUTO))
    };
    // Under another protocol, the keys of both tables only bury the cause.
    let keys: BTreeSet<_> = match ours.get_key_value("protocol") {
        Some((key, protocol)) if theirs.get(key) != Some(protocol) => [key].into(),
        _ => ours.keys().chain(theirs.keys()).collect(),
    };
    let spelled = |value: Option<&String>| value.map_or("unset".into(), |it| printable(it));
    let differing = keys
        .into_iter()
        .filter(|&key| ours.get(key) != theirs.get(key) && !is_open(key));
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
        Status::Complete => format!("is not valid: {}", printable(run.verdict.faults.first()?)),
    };
    Some(format!("{} {flaw}", run.name()))
}

pub fn obstacles(base: &[Outline], new: &[Outline]) -> Vec<String> {
    let (first, mut obstacles) = (&base[0], Vec::new());
    let mut told = BTreeSet::new();
    for run in base.iter().chain(new) {
        let keys = abridged(differences(&first.manifest, &run.manifest), MOST_KEYS_NAMED);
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
    let empty = base.iter().filter(|run| run.time_joining.is_zero());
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
    let deliveries = base[0]
        .manifest
        .result_rules()
        .deliveries
        .iter()
        .map(|&counter| (counter, 5.0_f64));
    for (counter, least) in deliveries.chain([("bytes_received", 1e3)]) {
        let rate = |side: &Totals| side.figure(&Figure::PerSecond(counter.into()));
        let (before, after) = (rate(&of_base).unwrap_or(0.0), rate(&of_new).unwrap_or(0.0));
        // A server that broke sends less for that reason.
        let both_work = base
            .iter()
            .chain(new)
            .flat_map(|run| run.verdict.broken())
            .all(|(limit, _)| !limit.is_about_health);
        if both_work && before.max(after) > least.max(MOST_WORK_RATIO * before.min(after)) {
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
