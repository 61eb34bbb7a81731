//! Figures from a server's page for Prometheus.

pub mod page;
pub mod sampler;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Obstacle, Sample, Scraper};
use crate::model::{Failure, decode};
use crate::profile::server::PageSource;
use crate::swarm::ThreadPools;
use page::{Kind, Page};
use sampler::Sampler;

pub struct PageScraper {
    source: PageSource,
    pool: Arc<ThreadPools>,
    sampler: Sampler,
    began: Instant,
}

impl PageScraper {
    pub fn new(source: PageSource, pool: Arc<ThreadPools>) -> Self {
        Self {
            sampler: Sampler::new(&source.queries),
            source,
            pool,
            began: Instant::now(),
        }
    }

    fn fetch(&self, timeout: Duration) -> Result<String, Failure> {
        let mut request = self.source.request.clone();
        request.timeout = timeout;
        let response = self.pool.runtime().block_on(self.pool.web().fetch(request));
        let response = response.map_err(|failure| match failure.kind {
            "web_timeout" => {
                failure.with_hint("If the page is always this slow, raise server.every.")
            }
            _ => failure,
        })?;
        let (address, status) = (&self.source.address, response.status);
        let failure = Failure::new(
            "web_status",
            format!("{address} answered with HTTP {status}"),
        );
        Err(match status {
            200 => return Ok(decode(&response.body).into_owned()),
            401 | 403 if self.source.has_credentials => failure
                .with_hint("The page refused the token or the password; check it, and its rights.")
                .without_retry(),
            401 | 403 => failure
                .with_hint("Give server.token, or user:password@ in server.url.")
                .without_retry(),
            404 => {
                failure.with_hint("Check the path in server.url; most exporters serve /metrics.")
            }
            _ => failure.with_hint("See the exporter's log."),
        })
    }
}

impl Scraper for PageScraper {
    fn preview(&mut self, timeout: Duration) -> Result<Vec<(String, String)>, Obstacle> {
        let text = self
            .fetch(timeout)
            .map_err(|failure| Obstacle::Unanswered("url", failure))?;
        let page = Page(&text);
        let mut lines = Vec::new();
        for (name, query) in &self.source.queries {
            let (kind, points) = page.read(query).map_err(|mut failure| {
                failure.message += &format!("; {}", page.nearest(&query.series));
                Obstacle::Misnamed(self.source.figures.at(name).problem(failure))
            })?;
            let known = || points.values().filter(|point| !point.value.is_nan());
            let sum: f64 = known().map(|point| point.value).sum();
            let count: f64 = known().map(|point| point.count).sum();
            let scaled = |value: f64| (value * query.factor * 1e3).round() / 1e3;
            let words = match kind {
                Kind::Absent => "not on the page yet, so 0".to_owned(),
                _ if known().next().is_none() => "NaN for now, which is no value".to_owned(),
                Kind::Gauge => format!("a gauge, now {}", scaled(sum)),
                Kind::Counter => "a counter, read as its growth per second".to_owned(),
                Kind::Observations => format!("a mean, so far {}", scaled(sum / count.max(1.0))),
            };
            lines.push((name.clone(), words));
        }
        Ok(lines)
    }

    fn scrape(&mut self, timeout: Duration) -> Sample {
        let asked = self.began.elapsed();
        match self.fetch(timeout) {
            Ok(page) => self
                .sampler
                .sample(&page, (asked + self.began.elapsed()) / 2),
            Err(failure) => Err(failure).into(),
        }
    }
}
