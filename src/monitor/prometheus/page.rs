//! Finds one figure on a page in Prometheus's text format.
//!
//! Only the lines that a profile asks for are parsed, so an odd line elsewhere costs nothing.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::Failure;
use crate::profile::server::{Query, Series};
use crate::profile::suggestion;

/// Later than this, a time stamp counts milliseconds; OpenMetrics counts seconds.
const LATEST_STAMP_IN_SECONDS: f64 = 1e11;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Gauge,
    Counter,
    /// A histogram's or summary's sum and count, which are of use as a mean.
    Observations,
    /// Not on the page yet, which the profile allows.
    Absent,
}

/// One series on one page.
#[derive(Clone, Copy, Debug, Default)]
pub struct Point {
    pub value: f64,
    /// Of observations, whose sum is `value`.
    pub count: f64,
    /// When the exporter says that it took the sample, in seconds.
    pub stamp_s: Option<f64>,
}

/// The series that match a query, by their labels.
pub type Points = BTreeMap<Vec<(String, String)>, Point>;

pub struct Page<'a>(pub &'a str);

impl Page<'_> {
    fn lines(&self) -> impl Iterator<Item = &str> {
        self.0.lines().map(str::trim)
    }

    fn declared_type(&self, name: &str) -> Option<&str> {
        self.lines().find_map(|line| {
            let mut words = line.strip_prefix('#')?.split_whitespace();
            (words.next()? == "TYPE" && words.next()? == name).then(|| words.next())?
        })
    }

    fn lines_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        (self.lines()).filter(move |line| Series::name_in(line) == Some(name))
    }

    fn points(&self, name: &str, wanted: &Series) -> Result<Points, Failure> {
        let mut points = Points::new();
        for line in self.lines_of(name) {
            let sample = Series::split(line).and_then(|(series, rest)| {
                let mut numbers = rest.split_whitespace().map(|it| it.parse::<f64>().ok());
                Some((series, numbers.next()??, numbers.next().flatten()))
            });
            let (series, value, stamp) = sample.ok_or_else(|| {
                Failure::new("bad_figure", format!("a line of `{name}` cannot be read"))
                    .with_hint("Check the page with `promtool check metrics`.")
            })?;
            // Quantiles and buckets overlap, so their sum means nothing.
            let is_picked = |label| series.label(label).is_none() || wanted.label(label).is_some();
            if wanted.admits(&series) && is_picked("quantile") && is_picked("le") {
                let mut labels =
                    Vec::from_iter(series.labels.into_iter().map(|it| (it.name, it.value)));
                labels.sort();
                let in_seconds = |it: f64| {
                    if it > LATEST_STAMP_IN_SECONDS {
                        it / 1e3
                    } else {
                        it
                    }
                };
                let point = points.entry(labels).or_default();
                point.value += value;
                point.stamp_s = stamp.filter(|it| it.is_normal()).map(in_seconds);
            }
        }
        Ok(points)
    }

    fn is_counter(&self, name: &str) -> bool {
        let is_part = |ending| {
            let family = name.strip_suffix(ending);
            let kind = family.and_then(|family| self.declared_type(family));
            matches!(kind, Some("summary" | "histogram"))
        };
        match self.declared_type(name) {
            Some("counter") => true,
            // Some exporters name gauges `_total`.
            Some("gauge") => false,
            _ => name.ends_with("_total") || ["_sum", "_count", "_bucket"].into_iter().any(is_part),
        }
    }

    pub fn read(&self, query: &Query) -> Result<(Kind, Points), Failure> {
        let (wanted, name) = (&query.series, &query.series.name);
        let part = |ending| self.points(&format!("{name}{ending}"), wanted);
        let points = part("")?;
        if !points.is_empty() {
            let kind = if self.is_counter(name) {
                Kind::Counter
            } else {
                Kind::Gauge
            };
            return Ok((kind, points));
        }
        let (mut sums, counts) = (part("_sum")?, part("_count")?);
        sums.retain(|labels, sum| counts.get(labels).map(|it| sum.count = it.value).is_some());
        if !sums.is_empty() {
            Ok((Kind::Observations, sums))
        } else if query.may_be_absent {
            Ok((Kind::Absent, sums))
        } else {
            let message = format!("the page has no such series of `{name}`");
            let hint = "If it appears only after its first event, end the figure with `or 0`.";
            Err(Failure::new("missing_figure", message).with_hint(hint))
        }
    }

    /// What the page has that is most like a series which it lacks.
    pub fn nearest(&self, wanted: &Series) -> String {
        let counted = format!("{}_count", wanted.name);
        if let Some(line) = (self.lines_of(&counted).chain(self.lines_of(&wanted.name))).next() {
            return format!("it has lines like `{line}`");
        }
        // A long name is no metric's, and similarity is slow to work out.
        let names = self.lines().filter_map(Series::name_in);
        let names: BTreeSet<_> = names.filter(|name| name.len() < 200).collect();
        let family = |name: &&str| {
            let stem = name.strip_suffix("_sum").or(name.strip_suffix("_count"));
            let stem = stem.filter(|stem| names.contains(&*format!("{stem}_sum")));
            stem.unwrap_or(name).to_owned()
        };
        let families: BTreeSet<_> = names.iter().map(family).collect();
        if families.is_empty() {
            return "it has no metrics at all, so check the URL's path".to_owned();
        }
        suggestion(&wanted.name, &Vec::from_iter(families))
    }
}
