//! Which figures a comparison looks at.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::Key;
use crate::profile::thresholds::{Figure, StallFigure, Statistic};
use crate::report::headline::{PROBES, is_server_figure};
use crate::report::outline::Outline;
use crate::store::names_of;

/// All that may become a row, and those of them that a threshold names.
pub fn usual_figures(runs: &[&Outline]) -> (Vec<Figure>, Vec<Figure>) {
    let is_of_server = |figure: &Figure| match figure {
        Figure::Latency(metric, _) | Figure::LostPercent(metric) => metric.name() != "lateness",
        Figure::Gauge(name, _) => is_server_figure(name),
        _ => false,
    };
    let rules = runs
        .iter()
        .flat_map(|run| &run.manifest.threshold_rules.rules);
    let named: Vec<_> = rules
        .map(|rule| rule.figure.clone())
        .filter(is_of_server)
        .collect();
    let mut named_by_key = BTreeMap::<_, Vec<_>>::new();
    named
        .iter()
        .for_each(|it| named_by_key.entry(it.name()).or_default().push(it.clone()));
    let with_named = |key: &Key, mut own: Vec<Figure>| {
        for figure in named_by_key.get(key.as_str()).into_iter().flatten() {
            if !own.contains(figure) {
                own.push(figure.clone());
            }
        }
        own
    };

    let names = names_of(runs.iter().map(|run| &run.manifest));
    let mut figures = Vec::new();
    for metric in names.metrics.iter().filter(|it| it.name() != "lateness") {
        let mut statistics = [50.0, 95.0, 99.0].map(Statistic::Percentile).to_vec();
        statistics.extend(PROBES.contains(&metric.as_str()).then_some(Statistic::Max));
        let times = statistics
            .into_iter()
            .map(|it| Figure::Latency(metric.clone(), it));
        let counts = [Figure::LostPercent, Figure::Answers].map(|figure| figure(metric.clone()));
        figures.extend(with_named(metric, times.chain(counts).collect()));
    }
    for gauge in names.gauges.iter().filter(|it| is_server_figure(it)) {
        figures.extend(with_named(
            gauge,
            vec![Figure::Gauge(gauge.clone(), Statistic::Mean)],
        ));
    }
    figures.extend([StallFigure::Count, StallFigure::Total].map(Figure::Stalls));
    figures.push(Figure::Online);
    let rules = runs[0].manifest.result_rules();
    let counters = rules
        .all_mishaps()
        .map(|it| it.counter)
        .chain(rules.deliveries.iter().copied());
    // A counter that some runs did not keep is not known to be zero in them.
    let is_kept = |name: &&str| {
        runs.iter()
            .all(|run| run.manifest.counters.iter().any(|it| it == name))
    };
    let mut seen = BTreeSet::new();
    let counters = counters.filter(is_kept).filter(|name| seen.insert(*name));
    figures.extend(counters.map(|name| Figure::Total(name.into())));
    (figures, named)
}
