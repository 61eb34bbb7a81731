//! Samples the server's own figures on a thread of its own, which a run never waits for.

pub mod page;
pub mod sampler;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use super::{GaugeSource, ThreadPools};
use crate::model::{ErrorCount, Failure, Interval, Key, decode, printable, secrets};
use crate::profile::Problem;
use crate::profile::server::{SCRAPED, Sampling};
use page::{Page, Reading};
use sampler::{Sample, Sampler};

/// A scrape starts this long before its second ends, so that it is back in time to be part of it.
const LEAD: Duration = Duration::from_millis(200);
/// For a look outside a run: an exporter's first page is often its slowest.
const FIRST_PATIENCE: Duration = Duration::from_secs(5);

fn fetch(
    sampling: &Sampling,
    pool: &ThreadPools,
    least_patience: Duration,
) -> Result<String, Failure> {
    let mut request = sampling.request.clone();
    request.timeout = request.timeout.max(least_patience);
    let response = pool.runtime().block_on(pool.web().fetch(request));
    let response = response.map_err(|failure| match failure.kind {
        "web_timeout" => failure.with_hint("If the page is always this slow, raise server.every."),
        _ => failure,
    })?;
    let (address, status) = (&sampling.address, response.status);
    let failure = Failure::new(
        "web_status",
        format!("{address} answered with HTTP {status}"),
    );
    Err(match status {
        200 => return Ok(decode(&response.body).into_owned()),
        401 | 403 if sampling.has_credentials => failure
            .with_hint("The page refused the token or the password; check it, and its rights.")
            .without_retry(),
        401 | 403 => failure
            .with_hint("Give server.token, or user:password@ in server.url.")
            .without_retry(),
        404 => failure.with_hint("Check the path in server.url; most exporters serve /metrics."),
        _ => failure.with_hint("See the exporter's log."),
    })
}

/// Why a run would not get its figures.
pub enum Obstacle {
    Unanswered(Failure),
    Misnamed(Problem),
}

/// Reads the page once, and says in words what each figure is there.
pub fn preview(sampling: &Sampling, pool: &ThreadPools) -> Result<Vec<(String, String)>, Obstacle> {
    let text = fetch(sampling, pool, FIRST_PATIENCE).map_err(Obstacle::Unanswered)?;
    let page = Page(&text);
    let mut lines = Vec::new();
    for (name, query) in &sampling.queries {
        let reading = page.read(query).map_err(|mut failure| {
            failure.message += &format!("; {}", page.nearest(&query.series));
            Obstacle::Misnamed(sampling.table.at("figures").at(name).problem(failure))
        })?;
        let scaled = |value: f64| (value * query.factor * 1e3).round() / 1e3;
        let words = match reading {
            Reading::Level(value) => format!("a gauge, now {}", scaled(value)),
            Reading::Total(_) => "a counter, read as its growth a second".to_owned(),
            Reading::Observations { sum, count } => {
                format!("a mean, so far {}", scaled(sum / count.max(1.0)))
            }
            Reading::Absent => "not on the page yet, so 0".to_owned(),
        };
        lines.push((format!("server.{name}"), words));
    }
    Ok(lines)
}

/// Scrapes until `stop` is dropped.
fn scrape(
    sampling: &Sampling,
    pool: &ThreadPools,
    origin: Instant,
    stop: &Receiver<()>,
    post: &Sender<Sample>,
) {
    let (mut sampler, began) = (Sampler::new(&sampling.queries), Instant::now());
    for number in 0.. {
        let due = origin + sampling.every * number - LEAD;
        // After a freeze, a burst of scrapes would give rates over no time at all.
        if number > 0 && due.elapsed() > sampling.every {
            continue;
        }
        let pause = due.saturating_duration_since(Instant::now());
        if stop.recv_timeout(pause) != Err(RecvTimeoutError::Timeout) {
            return;
        }
        let asked = began.elapsed();
        let sample = match fetch(sampling, pool, Duration::ZERO) {
            Ok(page) => sampler.sample(&page, (asked + began.elapsed()) / 2),
            Err(failure) => Sample {
                failures: vec![failure],
                ..Sample::default()
            },
        };
        // The first, from before the load, is only for rates and means to start from.
        if number > 0 && post.send(sample).is_err() {
            return;
        }
    }
}

pub struct Scraper {
    inbox: Receiver<Sample>,
    _stop: Sender<()>,
    /// The figures that have had no value yet.
    silent: BTreeSet<String>,
    scrapes: u64,
    failed_scrapes: u64,
    first_failure: Option<Failure>,
}

impl Scraper {
    /// The run starts at `origin`.
    pub fn start(
        sampling: &Sampling,
        pool: &Arc<ThreadPools>,
        origin: Instant,
    ) -> io::Result<Self> {
        let ((post, inbox), (stop, stopped)) = (channel(), channel());
        let silent = sampling.queries.iter().map(|it| it.0.clone()).collect();
        let (sampling, pool) = (sampling.clone(), Arc::clone(pool));
        let work = move || scrape(&sampling, &pool, origin, &stopped, &post);
        (std::thread::Builder::new().name("scraper".into())).spawn(work)?;
        Ok(Self {
            inbox,
            _stop: stop,
            silent,
            scrapes: 0,
            failed_scrapes: 0,
            first_failure: None,
        })
    }
}

impl GaugeSource for Scraper {
    fn annotate(&mut self, interval: &mut Interval) {
        let mut readings: BTreeMap<String, Vec<f64>> = BTreeMap::new();
        for Sample { values, failures } in self.inbox.try_iter() {
            let scraped = if failures.is_empty() { 100.0 } else { 0.0 };
            for (name, value) in values.into_iter().chain([(SCRAPED.to_owned(), scraped)]) {
                self.silent.remove(&name);
                readings.entry(name).or_default().push(value);
            }
            self.scrapes += 1;
            self.failed_scrapes += u64::from(!failures.is_empty());
            for failure in failures {
                interval.errors.push(ErrorCount {
                    phase: "scrape".to_owned(),
                    kind: failure.kind.to_owned(),
                    message: printable(&failure.message),
                    hint: failure.hint.to_string(),
                    count: 1,
                });
                self.first_failure.get_or_insert(failure);
            }
        }
        for (name, values) in readings {
            let mean = values.iter().sum::<f64>() / values.len() as f64;
            interval.gauges.insert(Key::of_server(&name), mean);
        }
    }

    fn warnings(&self) -> Vec<String> {
        if let Some(Failure { message, hint, .. }) = &self.first_failure {
            let (failed, all) = (self.failed_scrapes, self.scrapes);
            return vec![printable(&format!(
                "the server's own figures have gaps: {failed} of {all} scrapes failed, the first \
                 with: {}. {hint}",
                secrets::hide(message)
            ))];
        }
        let silent = Vec::from_iter(self.silent.iter().map(|name| format!("server.{name}")));
        Vec::from_iter((!silent.is_empty()).then(|| {
            format!(
                "there is no value of {}: the server observed nothing, or server.every is too \
                 long for this run",
                silent.join(", ")
            )
        }))
    }
}
