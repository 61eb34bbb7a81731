//! Reads the server's own figures during a run. Each source has a thread, which the run never waits for.

mod coverage;
mod process;
pub mod prometheus;
mod rcon;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::model::{ErrorCount, Failure, Interval, Key, printable, secrets};
use crate::profile::Problem;
use crate::profile::server::{SCRAPED, Sampling, Source};
use crate::swarm::{GaugeSource, ThreadPools};
use coverage::Coverage;

/// A scrape starts this long before its second ends, so that it is back in time to be part of it.
const LEAD: Duration = Duration::from_millis(200);
/// A scrape has ended, one way or the other, this long before the next is due.
const MARGIN: Duration = Duration::from_millis(50);
/// For a look outside a run: a server's first answer is often its slowest.
const FIRST_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a scrape in flight is waited for at the end. Cuberite keeps a reference to the
/// connection of an RCON command that it has yet to answer, so we do not close one lightly.
const LAST_TIMEOUT: Duration = Duration::from_secs(1);

/// What one scrape gave.
#[derive(Debug, Default)]
pub struct Sample {
    /// By the figure's name, without its `server.`.
    pub values: Vec<(String, f64)>,
    pub failures: Vec<Failure>,
}

impl From<Result<Vec<(String, f64)>, Failure>> for Sample {
    fn from(outcome: Result<Vec<(String, f64)>, Failure>) -> Self {
        match outcome {
            Ok(values) => Self {
                values,
                failures: Vec::new(),
            },
            Err(failure) => Self {
                values: Vec::new(),
                failures: vec![failure],
            },
        }
    }
}

/// Why a run would not get its figures.
pub enum Obstacle {
    /// It may pass, as while a server starts. With the key of `[server]` that names the source.
    Unanswered(&'static str, Failure),
    Misnamed(Problem),
}

/// One way to a server's figures. Either `preview` is called once, or `scrape` again and again.
trait Scraper: Send {
    /// Each figure's name, and in words how it is read.
    fn preview(&mut self, timeout: Duration) -> Result<Vec<(String, String)>, Obstacle>;

    /// Ends within `timeout`.
    fn scrape(&mut self, timeout: Duration) -> Sample;
}

fn scraper(source: &Source, pool: &Arc<ThreadPools>) -> Box<dyn Scraper> {
    let pool = Arc::clone(pool);
    match source.clone() {
        Source::Page(page) => Box::new(prometheus::PageScraper::new(*page, pool)),
        Source::Process(process) => Box::new(process::ProcessScraper::new(process)),
        Source::Rcon(rcon) => Box::new(rcon::RconScraper::new(rcon, pool)),
    }
}

/// Reads each source once, and says in words what each figure is.
pub fn preview(
    sampling: &Sampling,
    pool: &Arc<ThreadPools>,
) -> Result<Vec<(String, String)>, Obstacle> {
    let mut lines = Vec::new();
    for source in &sampling.sources {
        let figures = scraper(source, pool).preview(FIRST_TIMEOUT.max(sampling.every))?;
        lines.extend(
            figures
                .into_iter()
                .map(|(name, words)| (format!("server.{name}"), words)),
        );
    }
    Ok(lines)
}

/// Scrapes until the sender of `stop` is dropped.
fn scrape_until(
    stop: &Receiver<()>,
    mut scraper: Box<dyn Scraper>,
    origin: Instant,
    every: Duration,
    post: &Sender<Sample>,
) {
    for number in 0.. {
        let due = origin + every * number - LEAD;
        // After a freeze, a burst of scrapes would give rates over no time at all.
        if number > 0 && due.elapsed() > every {
            continue;
        }
        if stop.recv_timeout(due.saturating_duration_since(Instant::now()))
            != Err(RecvTimeoutError::Timeout)
        {
            return;
        }
        let sample = scraper.scrape(every - MARGIN);
        // The first, from before the load, is only for rates and means to start from.
        if number > 0 && post.send(sample).is_err() {
            return;
        }
    }
}

#[derive(Default)]
pub struct Monitor {
    sources: Vec<(Receiver<Sample>, Coverage)>,
    threads: Vec<JoinHandle<()>>,
    stops: Vec<Sender<()>>,
}

impl Monitor {
    /// The run starts at `origin`.
    pub fn start(
        sampling: &Sampling,
        pool: &Arc<ThreadPools>,
        origin: Instant,
    ) -> io::Result<Self> {
        let mut monitor = Self::default();
        for source in &sampling.sources {
            let ((post, inbox), (stop, stopped)) = (channel(), channel());
            let (scraper, every) = (scraper(source, pool), sampling.every);
            let work = move || scrape_until(&stopped, scraper, origin, every, &post);
            monitor.threads.push(
                std::thread::Builder::new()
                    .name("scraper".into())
                    .spawn(work)?,
            );
            monitor.sources.push((inbox, Coverage::new(source.names())));
            monitor.stops.push(stop);
        }
        Ok(monitor)
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        self.stops.clear();
        let give_up_at = Instant::now() + LAST_TIMEOUT;
        while !self.threads.iter().all(JoinHandle::is_finished) && Instant::now() < give_up_at {
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

impl GaugeSource for Monitor {
    fn annotate(&mut self, interval: &mut Interval) {
        for (inbox, coverage) in &mut self.sources {
            let mut readings: BTreeMap<String, Vec<f64>> = BTreeMap::new();
            for mut sample in inbox.try_iter() {
                for failure in &mut sample.failures {
                    failure.message = printable(&secrets::hide(&failure.message));
                }
                coverage.add(&sample);
                let scraped = if sample.failures.is_empty() {
                    100.0
                } else {
                    0.0
                };
                for (name, value) in sample.values.into_iter().chain([(SCRAPED.into(), scraped)]) {
                    readings.entry(name).or_default().push(value);
                }
                let failures = sample.failures.iter();
                (interval.errors).extend(failures.map(|it| ErrorCount::once("scrape", it)));
            }
            for (name, values) in readings {
                let mean = values.iter().sum::<f64>() / values.len() as f64;
                // Only `scraped_percent` comes from several sources, and the worst of them counts.
                let gauge = interval.gauges.entry(Key::of_server(&name)).or_insert(mean);
                *gauge = gauge.min(mean);
            }
        }
    }

    fn warnings(&self) -> Vec<String> {
        self.sources
            .iter()
            .flat_map(|(_, coverage)| coverage.warnings())
            .collect()
    }
}
