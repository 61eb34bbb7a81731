//! What stands out in a run, each in a sentence with its evidence. A cause is only ever "likely".
//!
//! Findings read the points that the charts show, so each can be checked there. `docs/findings.md`
//! gives their rules.

mod drift;
mod drops;
mod knee;
mod outliers;
mod stalls;
#[cfg(test)]
mod tests;

use super::document::Finding;
use super::time_series::TimeSeries;
use crate::model::printable;
use crate::store::Contents;

/// `headline` is the metric that a player feels most.
pub fn findings(run: &Contents, series: &TimeSeries, headline: &str) -> Vec<Finding> {
    let mut findings = Vec::from_iter(stalls::find(&run.whole.stalls));
    findings.extend(drops::find(run, series));
    findings.extend(knee::find(series, headline));
    findings.extend(drift::find(run, series, headline));
    findings.extend(outliers::find(run, headline));
    findings
        .iter_mut()
        .for_each(|it| it.text = printable(&it.text));
    findings
}

/// 0 without values.
fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    super::time_series::median(values.into_iter().collect()).unwrap_or(0.0)
}

/// The standard deviation of values about their trend, from the steps between neighbours, so that
/// neither the trend nor a spike counts.
fn scatter(values: &[f64]) -> f64 {
    let bends = values
        .windows(3)
        .map(|it| (it[0] - 2.0 * it[1] + it[2]).abs());
    // A normal variable's median size is 0.6745 of its deviation, and a bend has six times the variance.
    median(bends) / 0.6745 / 6_f64.sqrt()
}
