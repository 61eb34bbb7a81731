//! Which figures get a row in a comparison, and which way each is better.

use super::plan::{Plan, Scope};
use super::side::Measured;

use crate::profile::thresholds::{Figure, Statistic};

use crate::store::Manifest;

/// One bad second can add this much. A longer wait gets a row of its own.
pub const BAD_SECOND_MS: f64 = 1e3;
/// A metric's count gets a row once the new build has less than this share of the base's.
const DRYING_UP: f64 = 0.8;

/// Whether a figure gets a row in this scope. `values` are those of the base and of the new build.
pub fn is_shown(
    figure: &Figure,
    values: [Option<f64>; 2],
    sides: [&Measured; 2],
    scope: &Scope,
    plan: &Plan,
    headline: &str,
) -> bool {
    let Some(most) = values.into_iter().flatten().reduce(f64::max) else {
        return false;
    };
    let rules = plan.manifest.result_rules();
    let is_delivery =
        matches!(figure, Figure::Total(key) if rules.deliveries.contains(&key.name()));
    let is_joining = plan.manifest.is_about_joining(figure) || is_delivery;
    let is_headline = figure.name() == headline;
    let percentile = match figure {
        Figure::Latency(_, Statistic::Percentile(percent)) => Some(*percent),
        _ => None,
    };
    match (scope, figure) {
        (Scope::Stage(_), _) => {
            is_headline && !is_joining && matches!(percentile, Some(50.0 | 99.0))
        }
        _ if is_joining != (*scope == Scope::Joining) => false,
        _ if plan.named.contains(figure) => true,
        _ if is_delivery => most > 0.0 && values[1] == Some(0.0),
        (_, Figure::Answers(key)) => {
            let is_scheduled = !is_joining && !rules.incidental.contains(&key.name());
            is_scheduled && values[1].is_some_and(|new| new < DRYING_UP * most)
        }
        (_, Figure::LostPercent(_) | Figure::Stalls(_)) => is_headline || most > 0.0,
        (_, Figure::Total(key)) => {
            most > 0.0 || ["disconnects", "join_failures"].contains(&key.name())
        }
        (_, Figure::Latency(key, Statistic::Max)) => sides
            .iter()
            .any(|side| side.sum.distribution(key).slowest_answer_ms() > BAD_SECOND_MS),
        // A bot joins once, which leaves too few samples for a far tail.
        _ if is_joining => percentile != Some(99.0),
        _ => is_headline || percentile != Some(95.0),
    }
}

pub fn is_better_when_higher(figure: &Figure, manifest: &Manifest) -> bool {
    let rules = manifest.threshold_rules.rules.iter();
    let mut own = rules
        .filter(|rule| rule.figure.name() == figure.name())
        .peekable();
    match figure {
        Figure::Online | Figure::Answers(_) => true,
        Figure::Gauge(..) if own.peek().is_some() => own.all(|rule| rule.holds(f64::INFINITY)),
        Figure::Gauge(key, _) => key
            .name()
            .to_lowercase()
            .split('_')
            .any(|word| word == "tps"),
        Figure::Total(key) | Figure::PerSecond(key) => {
            let name = key.name();
            name == "joins"
                || name.ends_with("_sent")
                || manifest.result_rules().deliveries.contains(&name)
        }
        _ => false,
    }
}

/// Whether the new runs looked for this figure, so that its absence is the server's doing.
pub fn is_expected(figure: &Figure, [base, new]: [&Manifest; 2]) -> bool {
    let is_set = |value: &serde_json::Value| !value.is_null();
    match figure {
        Figure::Gauge(key, _) => {
            let [base, new] = [base, new].map(|it| &it.profile["server"]);
            let mut sources = base.as_object().into_iter().flatten();
            sources.all(|(name, value)| {
                !is_set(value)
                    || is_set(&new[name])
                    || !["url", "pid", "rcon"].contains(&name.as_str())
            }) && is_set(&base["figures"][key.name()]) == is_set(&new["figures"][key.name()])
        }
        _ => {
            let name = figure.plain_name();
            new.metrics.iter().any(|it| it == name)
                && !new.result_rules().incidental.contains(&name)
        }
    }
}
