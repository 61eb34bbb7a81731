//! Finds one figure on a page in Prometheus's text format.
//!
//! Only the lines that a profile asks for are parsed, so an odd line elsewhere costs nothing.

use std::collections::BTreeSet;

use crate::model::Failure;
use crate::profile::server::{Query, Series};
use crate::profile::suggestion;

/// A figure as a page has it, added up over the series that match.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading {
    Level(f64),
    /// So far; it is of use as a rate.
    Total(f64),
    /// So far; they are of use as a mean.
    Observations {
        sum: f64,
        count: f64,
    },
    /// Not on the page yet, which the profile allows.
    Absent,
}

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

    /// `None` if no series matches.
    fn sum(&self, name: &str, wanted: &Series) -> Result<Option<f64>, Failure> {
        let mut sum = None;
        for line in self.lines_of(name) {
            let sample = Series::split(line).and_then(|(series, rest)| {
                Some((series, rest.split_whitespace().next()?.parse::<f64>().ok()?))
            });
            let (series, value) = sample.ok_or_else(|| {
                Failure::new("bad_figure", format!("a line of `{name}` cannot be read"))
                    .with_hint("Check the page with `promtool check metrics`.")
            })?;
            // Quantiles and buckets overlap, so their sum means nothing.
            let is_picked = |label| series.label(label).is_none() || wanted.label(label).is_some();
            if wanted.admits(&series) && is_picked("quantile") && is_picked("le") {
                *sum.get_or_insert(0.0) += value;
            }
        }
        Ok(sum)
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

    pub fn read(&self, query: &Query) -> Result<Reading, Failure> {
        let (wanted, name) = (&query.series, &query.series.name);
        let part = |ending| self.sum(&format!("{name}{ending}"), wanted);
        if let Some(value) = part("")? {
            return Ok(match self.is_counter(name) {
                true => Reading::Total(value),
                false => Reading::Level(value),
            });
        }
        match part("_sum")?.zip(part("_count")?) {
            Some((sum, count)) => Ok(Reading::Observations { sum, count }),
            None if query.may_be_absent => Ok(Reading::Absent),
            None => Err(Failure::new(
                "missing_figure",
                format!("the page has no such series of `{name}`"),
            )
            .with_hint("If it appears only after its first event, end the figure with `or 0`.")),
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
        match families.is_empty() {
            true => "it has no metrics at all, so check the URL's path".to_owned(),
            false => suggestion(&wanted.name, &Vec::from_iter(families)),
        }
    }
}

impl Reading {
    /// The figure over the time since an earlier reading; `None` where there is none to give.
    pub fn since(self, earlier: Option<(Self, f64)>) -> Result<Option<f64>, Failure> {
        let growth = |now: f64, then: f64| match now < then {
            true => Err(Failure::new("figure_reset", "a counter went down")
                .with_hint("The server restarted, or one of the series that are added up ended.")),
            false => Ok(now - then),
        };
        let value = match (self, earlier) {
            (Self::Absent, _) => 0.0,
            (Self::Level(value), _) => value,
            (Self::Total(now), Some((Self::Total(then), seconds))) => growth(now, then)? / seconds,
            (Self::Total(now), Some((Self::Absent, seconds))) => now / seconds,
            (Self::Observations { sum, count }, Some((Self::Absent, _))) => sum / count,
            (
                Self::Observations { sum, count },
                Some((
                    Self::Observations {
                        sum: sum_then,
                        count: count_then,
                    },
                    _,
                )),
            ) => match growth(count, count_then)? {
                0.0 => return Ok(None),
                observed => (sum - sum_then) / observed,
            },
            _ => return Ok(None),
        };
        // NaN is how a summary says that its window is empty.
        Ok(Some(value).filter(|value| !value.is_nan()))
    }
}
