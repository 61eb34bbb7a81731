//! The group of bots, and the timed step, that fare much worse than the rest at full load.

use serde_json::Value;

use crate::model::{Distribution, Key};
use crate::profile::Network;
use crate::profile::thresholds::{Figure, Statistic};
use crate::report::document::{Finding, Mark};
use crate::report::text::{millis, percent};
use crate::store::{Contents, times_metric};

const LEAST_TRIES: u64 = 40;
/// Steps are far rarer than probes, and must differ by far more.
const LEAST_STEP_TRIES: u64 = 10;

/// By how much one thing must be slower than another: so many times, and so many milliseconds.
struct Margin(f64, f64);

const OF_GROUPS: Margin = Margin(2.0, 20.0);
const OF_STEPS: Margin = Margin(5.0, 250.0);

pub fn find(run: &Contents, headline: &str) -> Vec<Finding> {
    let outcomes = |key: &str| run.at_full_load.distribution(key);
    let profile = &run.manifest.profile;
    let groups = run
        .manifest
        .groups
        .iter()
        .filter(|name| !has_simulated_network(profile, name));
    let groups = groups.map(|name| Key::of_group(name, headline));
    let groups = Vec::from_iter(groups.filter(|key| outcomes(key).asked() >= LEAST_TRIES));
    let of_groups = groups.iter().filter_map(|key| {
        let mut rest = Distribution::default();
        groups.iter().filter(|other| *other != key).for_each(|other| rest.add(&outcomes(other)));
        let (factor, told) = contrast(&outcomes(key), &rest, OF_GROUPS)?;
        let text = format!(
            "The group `{}` suffers: its `{headline}` {told} in the other groups. Likely what its bots do, or where they are, costs the server more.",
            key.group()?
        );
        Some((factor, key.clone(), text))
    });
    let steps = run.manifest.metrics.iter().map(|name| Key::from(&**name));
    let is_repeated_step = |key: &Key| {
        times_metric(profile, key) && !run.manifest.is_about_joining(&Figure::Answers(key.clone()))
    };
    let steps =
        steps.filter(|key| is_repeated_step(key) && outcomes(key).asked() >= LEAST_STEP_TRIES);
    let of_steps = steps.filter_map(|key| {
        let (factor, told) = contrast(&outcomes(&key), &outcomes(headline), OF_STEPS)?;
        let text = format!(
            "The step `{key}` suffers: it {told} for `{headline}`. Likely the cause is in what handles that step, such as a database, and not in the game loop."
        );
        Some((factor, key, text))
    });
    [worst(of_groups), worst(of_steps)]
        .into_iter()
        .flatten()
        .collect()
}

fn worst(all: impl Iterator<Item = (f64, Key, String)>) -> Option<Finding> {
    let (_, key, text) = all.max_by(|a, b| a.0.total_cmp(&b.0))?;
    let marks = vec![Mark::Line(key.to_string())];
    Some(Finding { text, marks })
}

/// How many times worse `own` is than `rest`, and the evidence; `None` if not by the margin.
fn contrast(
    own: &Distribution,
    rest: &Distribution,
    Margin(factor, more_ms): Margin,
) -> Option<(f64, String)> {
    let lost = |of: &Distribution| 100.0 * of.lost as f64 / of.asked() as f64;
    if rest.asked() < LEAST_TRIES {
        return None;
    }
    if own.lost >= 5 && lost(own) >= 2.0 + 5.0 * lost(rest) {
        let told = format!(
            "was lost in {} of its tries, against {}",
            percent(lost(own)),
            percent(lost(rest))
        );
        return Some((f64::INFINITY, told));
    }
    // A tail counts where enough tries lie in it.
    let tail = (own.asked() >= 5 * LEAST_TRIES).then_some(Statistic::Percentile(90.0));
    [Statistic::Percentile(50.0)]
        .into_iter()
        .chain(tail)
        .find_map(|statistic| {
            let (own, rest) = (own.millis(statistic)?, rest.millis(statistic)?);
            let told = format!(
                "has a {statistic} of {}, against {}",
                millis(own),
                millis(rest)
            );
            (own.is_finite() && own >= (factor * rest).max(rest + more_ms))
                .then_some((own / rest, told))
        })
}

/// Such a group is meant to be slower.
fn has_simulated_network(profile: &Value, group: &str) -> bool {
    let mut groups = profile["groups"].as_array().into_iter().flatten();
    let network = groups
        .find(|it| it["name"] == group)
        .map(|it| &it["network"]);
    let plain = serde_json::to_value(Network::default()).ok();
    network.is_some_and(|it| it.is_object() && Some(it) != plain.as_ref())
}
