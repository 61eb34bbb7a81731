//! What a report shows first: the metric that a player feels most, and the server's own figures.

use crate::model::Key;
use crate::profile::server::SCRAPED;
use crate::profile::thresholds::Figure;
use crate::store::{Manifest, Totals};

pub const PROBES: [&str; 2] = ["action", "ping"];

/// `action`, or else the first metric that any of these runs timed.
pub fn headline(manifest: &Manifest, at_full_load: &[&Totals]) -> String {
    let is_steady = |metric: &&str| {
        *metric != "lateness" && !manifest.is_about_joining(&Figure::Answers((*metric).into()))
    };
    let others = manifest
        .metrics
        .iter()
        .map(String::as_str)
        .filter(is_steady);
    let is_timed =
        |metric: &&str| (at_full_load.iter()).any(|sum| sum.distribution(metric).asked() > 0);
    let found = PROBES.into_iter().chain(others).find(is_timed);
    found.unwrap_or("join").to_owned()
}

/// Whether a gauge was read from the server, rather than being about us or about the reading.
pub fn is_server_figure(gauge: &Key) -> bool {
    gauge.is_of_server() && gauge.name() != SCRAPED
}
