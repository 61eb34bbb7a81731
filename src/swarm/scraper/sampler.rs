//! Turns one page after another into figures: levels, rates and means. It has no clock.

use std::time::Duration;

use super::page::{Page, Reading};
use crate::model::Failure;
use crate::profile::server::Query;

pub struct Sampler {
    queries: Vec<(String, Query)>,
    /// For each query, its last reading and when that was taken.
    last: Vec<Option<(Reading, Duration)>>,
}

/// What one scrape gave.
#[derive(Debug, Default)]
pub struct Sample {
    /// By the figure's name, without its `server.`.
    pub values: Vec<(String, f64)>,
    pub failures: Vec<Failure>,
}

impl Sampler {
    pub fn new(queries: &[(String, Query)]) -> Self {
        Self {
            queries: queries.to_vec(),
            last: vec![None; queries.len()],
        }
    }

    /// `now` counts from any fixed moment.
    pub fn sample(&mut self, page: &str, now: Duration) -> Sample {
        let mut sample = Sample::default();
        for ((name, query), last) in self.queries.iter().zip(&mut self.last) {
            let value = Page(page).read(query).and_then(|reading| {
                let earlier = last.replace((reading, now));
                let earlier = earlier.map(|(it, then)| (it, (now - then).as_secs_f64()));
                match reading.since(earlier)?.map(|value| value * query.factor) {
                    // Results have no way to hold it, and readings are added up for their mean.
                    Some(value) if value.abs() > 1e100 => {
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
