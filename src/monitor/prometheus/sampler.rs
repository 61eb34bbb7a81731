//! Turns one page after another into figures: levels, rates and means. It has no clock.
//!
//! Each series is followed by itself, and only then added to the others. So one that is NaN, starts
//! or ends costs the others nothing, and each may have time stamps of its own.

use std::collections::BTreeMap;
use std::time::Duration;

use super::page::{Kind, Page, Point, Points};
use crate::model::Failure;
use crate::monitor::Sample;
use crate::profile::server::Query;

/// Results have no way to hold infinity, and readings are added up for their mean.
const LARGEST_VALUE: f64 = 1e100;

pub struct Sampler(Vec<(String, Query, History)>);

#[derive(Default)]
struct History {
    /// When the figure was last on a page.
    read_at: Option<Duration>,
    series: BTreeMap<Vec<(String, String)>, Latest>,
}

/// The latest sample of a series.
#[derive(Clone, Copy)]
struct Latest {
    point: Point,
    read_at: Duration,
    /// What it adds to the figure, until there is a newer sample.
    level: f64,
}

impl Sampler {
    pub fn new(queries: &[(String, Query)]) -> Self {
        let start = |(name, query)| (name, query, History::default());
        Self(queries.iter().cloned().map(start).collect())
    }

    /// `now` counts from any fixed moment.
    pub fn sample(&mut self, page: &str, now: Duration) -> Sample {
        let mut sample = Sample::default();
        for (name, query, history) in &mut self.0 {
            let value = Page(page).read(query).and_then(|(kind, points)| {
                match history
                    .advance(kind, points, now)?
                    .map(|it| it * query.factor)
                {
                    Some(value) if value.is_nan() || value.abs() > LARGEST_VALUE => {
                        Err(Failure::new("bad_figure", "its value is infinite"))
                    }
                    value => Ok(value),
                }
            });
            match value {
                Ok(value) => sample.values.extend(value.map(|it| (name.clone(), it))),
                Err(failure) => sample.failures.push(Failure {
                    message: format!("server.{name}: {}", failure.message),
                    ..failure
                }),
            }
        }
        sample
    }
}

impl History {
    /// The figure over the time since the last page; `None` if this one has nothing new of it.
    fn advance(
        &mut self,
        kind: Kind,
        points: Points,
        now: Duration,
    ) -> Result<Option<f64>, Failure> {
        let (earlier, last_page) = (std::mem::take(&mut self.series), self.read_at.replace(now));
        let (mut total, mut observed) = (0.0, 0.0);
        let (mut is_new, mut went_down) = (kind == Kind::Absent, false);
        for (labels, point) in points {
            let known = earlier.get(&labels).copied();
            let mut latest = Latest {
                point,
                read_at: now,
                level: 0.0,
            };
            // NaN is how a summary says that its window is empty.
            if point.value.is_nan() {
                self.series.insert(
                    labels,
                    Latest {
                        level: 0.0,
                        ..known.unwrap_or(latest)
                    },
                );
                continue;
            }
            // A series that was not on the last page has counted from zero since.
            let zero = last_page.map(|read_at| Latest {
                point: Point::default(),
                read_at,
                level: 0.0,
            });
            let before = known.or(zero).filter(|it| !it.point.value.is_nan());
            let seconds = before.and_then(|before| match (before.point.stamp_s, point.stamp_s) {
                (Some(then), Some(stamp)) => Some(stamp - then),
                (None, None) => Some((now - before.read_at).as_secs_f64()),
                _ => None,
            });
            match (kind, before.zip(seconds)) {
                (_, Some((before, 0.0))) => latest = before,
                (Kind::Gauge, _) => (latest.level, is_new) = (point.value, true),
                (Kind::Counter, Some((before, seconds @ 0.0..))) => {
                    went_down |= point.value < before.point.value;
                    (latest.level, is_new) =
                        ((point.value - before.point.value).max(0.0) / seconds, true);
                }
                (Kind::Observations, Some((before, _))) => {
                    went_down |= point.count < before.point.count;
                    total += point.value - before.point.value;
                    observed += point.count - before.point.count;
                }
                _ => {}
            }
            total += latest.level;
            self.series.insert(labels, latest);
        }
        if went_down {
            return Err(Failure::new("figure_reset", "a counter went down")
                .with_hint("The server restarted."));
        }
        Ok(if observed > 0.0 {
            Some(total / observed)
        } else {
            is_new.then_some(total)
        })
    }
}
