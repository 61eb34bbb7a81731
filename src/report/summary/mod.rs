//! A judged run in a screenful.

mod facts;
mod forms;

use super::document::Finding;
use super::findings::findings;
use super::headline::headline;
use super::text::{Table, amount, counted, number, span};
use super::time_series::TimeSeries;
use super::verdict::RunVerdict;
use crate::model::printable;
use crate::profile::thresholds::{Figure, Statistic, Unit};
use crate::store::{Contents, Totals};

pub struct Summary<'a> {
    run: &'a Contents,
    pub headline: String,
    verdict: &'a RunVerdict,
    findings: Vec<Finding>,
}

impl<'a> Summary<'a> {
    pub fn new(run: &'a Contents, verdict: &'a RunVerdict, series: &TimeSeries) -> Self {
        let headline = headline(&run.manifest, &[&run.whole]);
        Self {
            findings: findings(run, series, &headline),
            run,
            headline,
            verdict,
        }
    }

    /// Full load, or all there is of a run that never got there.
    fn shown(&self) -> (&'a Totals, &'static str) {
        if self.run.at_full_load.length.is_zero() {
            (&self.run.whole, "Before full load")
        } else {
            (&self.run.at_full_load, "At full load")
        }
    }

    fn heading(&self) -> String {
        let manifest = &self.run.manifest;
        let version = manifest.server.as_ref().map(|facts| facts.version.as_str());
        let target = match version.filter(|version| !version.is_empty()) {
            _ if manifest.practice => "the built-in practice server".into(),
            Some(version) => format!("{} ({version})", manifest.target),
            None => manifest.target.clone(),
        };
        format!(
            "{}: {} against {} for {}",
            manifest.title(),
            counted(self.bots(), "bot"),
            printable(&target),
            span(self.run.whole.length)
        )
    }

    /// With churn, some are away at any one time, and count all the same.
    fn bots(&self) -> u64 {
        let manifest = &self.run.manifest;
        let (load, shard) = (&manifest.profile["load"], manifest.shard);
        let planned = load["bots"].as_u64().filter(|_| load["churn"].is_object());
        planned.map_or(self.run.whole.most_wanted, |all| {
            all.saturating_sub(shard.index).div_ceil(shard.count.max(1))
        })
    }

    /// At full load; over the whole run for joins, and for what happened only before full load.
    fn latencies(&self) -> Table {
        let columns = [
            "ms", ">count", ">lost", ">p50", ">p90", ">p99", ">p99.9", ">max", "over",
        ];
        let mut table = Table::new(&columns);
        for metric in self.run.manifest.names().metrics {
            let (mut of, mut over) = (self.run.at_full_load.distribution(&metric), "full load");
            if of.asked() == 0
                || self
                    .run
                    .manifest
                    .is_about_joining(&Figure::Answers(metric.clone()))
            {
                (of, over) = (self.run.whole.distribution(&metric), "whole run");
            }
            if of.asked() == 0 {
                continue;
            }
            let mut row = vec![
                printable(&metric),
                number(of.answers() as f64),
                number(of.lost as f64),
            ];
            let statistics = [50.0, 90.0, 99.0, 99.9, 100.0].map(Statistic::Percentile);
            row.extend(statistics.map(|which| amount(of.millis(which), Unit::Plain)));
            row.push(over.into());
            table.rows.push(row);
        }
        table
    }

    fn thresholds(&self) -> Table {
        let mut table = Table::new(&["threshold", ">value", "outcome"]);
        let notable = self
            .verdict
            .limits
            .iter()
            .filter(|limit| limit.is_notable());
        table.rows.extend(notable.map(|limit| {
            let outcome = if limit.holds() { "held" } else { "FAILED" };
            vec![
                printable(&limit.rule.to_string()),
                limit.amount(),
                outcome.into(),
            ]
        }));
        table
    }
}
