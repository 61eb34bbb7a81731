//! The report of a run that is still going, kept up to date one interval at a time.

use std::time::Duration;

use super::document::{Document, Tone};
use super::page::{Chart, ChartSet, page};
use super::prometheus::exposition;
use super::run::judge;
use super::summary::Summary;
use super::time_series::{Grid, TimeSeries};
use crate::model::{Interval, printable};
use crate::store::{Contents, ContentsBuilder, Manifest, StallFinder};

pub struct LiveReport {
    manifest: Manifest,
    grid: Grid,
    series: TimeSeries,
    sum: ContentsBuilder,
    stalls: StallFinder,
    /// The latest interval that has a length. Its gauges are the latest of each.
    latest: Interval,
}

impl LiveReport {
    /// The manifest must name every gauge to come. The charts span the `planned` length throughout.
    pub fn new(manifest: Manifest, planned: Duration, most_bots: u64) -> Self {
        let grid = Grid::new(manifest.names(), planned, most_bots);
        Self {
            series: TimeSeries::new(&grid),
            sum: ContentsBuilder::default(),
            stalls: StallFinder::new(&manifest),
            latest: Interval::default(),
            grid,
            manifest,
        }
    }

    pub fn add(&mut self, interval: &Interval) {
        for interval in self.stalls.feed(interval).iter().chain([interval]) {
            self.sum.add(interval);
            self.series.add(interval);
        }
        if !interval.length.is_zero() {
            let earlier = std::mem::replace(&mut self.latest, interval.clone());
            // The server's figures stand until the next scrape, which takes them away if it fails.
            if !interval.gauges.keys().any(|it| it.is_of_server()) {
                (self.latest.gauges)
                    .extend(earlier.gauges.into_iter().filter(|it| it.0.is_of_server()));
            }
        }
    }

    /// With the stall that is under way, if there is one.
    fn contents(&self) -> Contents {
        let mut sum = self.sum.clone();
        self.stalls
            .clone()
            .finish()
            .iter()
            .for_each(|stall| sum.add(stall));
        sum.finish(self.manifest.clone())
    }

    pub(super) fn document(&mut self) -> (Document, Vec<Chart>) {
        self.series.flush();
        let mut run = self.contents();
        let verdict = judge(&mut run);
        let summary = Summary::new(&run, &verdict, &self.series);
        let mut document = Document {
            is_live: true,
            ..summary.document()
        };
        // Limits are on full load, and would all be without samples.
        if run.at_full_load.length.is_zero() {
            document.verdict = "Still running, and not yet at full load.".into();
            document.tone = Tone::Doubtful;
            document.tables.retain(|(title, _)| *title != "Thresholds");
        }
        let Interval {
            stage,
            bots_online,
            bots_wanted,
            ..
        } = &self.latest;
        if !stage.is_empty() {
            let now = format!(
                "Now, in {}: {bots_online} of {bots_wanted} bots online.",
                printable(stage)
            );
            document.facts.insert(0, now);
        }
        let charts = ChartSet::of_run(&run, &self.series, &self.grid, &summary.headline).charts();
        (document, charts)
    }

    pub fn page(&mut self) -> String {
        let (document, charts) = self.document();
        page(&document, &charts, 0)
    }

    /// In Prometheus's text format.
    pub fn metrics(&self) -> String {
        exposition(&self.contents(), &self.latest)
    }
}
