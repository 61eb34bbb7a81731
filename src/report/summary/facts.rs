//! The load of a run as it was delivered, a sentence a line.

use serde_json::Value;

use super::Summary;
use crate::model::{Catalog, printable};
use crate::profile::Network;
use crate::profile::thresholds::{Figure, Statistic, Unit};
use crate::report::headline::is_server_figure;
use crate::report::text::{abridged, amount, counted, number, span};

const MOST_LISTED: usize = 16;

/// `None` for an empty list.
fn listed(lead: &str, separator: &str, items: impl Iterator<Item = String>) -> Option<String> {
    let items = abridged(items.collect(), MOST_LISTED);
    (!items.is_empty()).then(|| format!("{lead}: {}.", printable(&items.join(separator))))
}

/// What a `network` table adds; `None` if nothing.
fn added_by(table: &Value) -> Option<String> {
    let nothing = serde_json::to_value(Network::default()).ok()?;
    let keys = table.as_object()?.iter();
    let set = keys.filter(|&(key, value)| *value != nothing[key]);
    let told: Vec<_> = set
        .filter_map(|(key, value)| {
            let scope = if key == "loss" { " of datagrams" } else { "" };
            Some(format!("{key} {}{scope}", value.as_str()?))
        })
        .collect();
    (!told.is_empty()).then(|| told.join(", "))
}

impl Summary<'_> {
    pub(super) fn facts(&self) -> Vec<String> {
        let ((shown, when), whole) = (self.shown(), &self.run.whole);
        let rate = |name: &str| shown.figure(&Figure::PerSecond(name.into())).unwrap_or(0.0);
        let mut facts = vec![
            format!(
                "{when} ({}): {} online, {} moves/s, {} kB/s out, {} kB/s in.",
                span(shown.length),
                amount(shown.figure(&Figure::Online), Unit::Percent),
                number(rate("moves_sent")),
                number(rate("bytes_sent") / 1e3),
                number(rate("bytes_received") / 1e3),
            ),
            format!(
                "Whole run: {}, {}, {}.",
                counted(whole.counter("joins"), "join"),
                counted(whole.counter("join_failures"), "join failure"),
                counted(whole.counter("disconnects"), "disconnect"),
            ),
        ];
        let built_in = Catalog::default();
        let is_news = |name: &&String| {
            let is_told_elsewhere = built_in.counter_names().contains(name)
                && !["chats_sent", "setbacks"].contains(&name.as_str());
            !is_told_elsewhere && whole.counter(name) > 0
        };
        let counters = self.run.manifest.counters.iter().filter(is_news);
        let counters =
            counters.map(|name| format!("{} {name}", number(whole.counter(name) as f64)));
        facts.extend(listed("Also counted", ", ", counters));
        let of_server = shown.gauges.keys().filter(|name| is_server_figure(name));
        let of_server = of_server.filter_map(|name| {
            let mean = shown.figure(&Figure::Gauge(name.clone(), Statistic::Mean))?;
            Some(format!("{} {}", name.name(), number(mean)))
        });
        facts.extend(listed(
            "The server's own figures, as means",
            ", ",
            of_server,
        ));
        facts.extend(listed(
            "The times include a simulated network",
            "; ",
            self.networks(),
        ));
        facts
    }

    fn networks(&self) -> impl Iterator<Item = String> {
        let profile = &self.run.manifest.profile;
        let groups = profile["groups"].as_array().filter(|it| !it.is_empty());
        let tables = groups.map_or(std::slice::from_ref(profile), Vec::as_slice);
        tables.iter().filter_map(|tables| {
            let added = added_by(&tables["network"])?;
            Some(match tables["name"].as_str() {
                Some(group) => format!("{group} has {added}"),
                None => added,
            })
        })
    }
}
