//! For tests: the real worker and a real profile against a practice service, on a virtual clock.
//!
//! The link takes 0.1 ms each way. For loss, jitter and delay, give the profile a `[network]`
//! table or wrap the service in `Faulty`; both are seeded. There is no survey, so pin the version.

mod heap;
mod link_fault;
mod tests;
mod wire;

use std::collections::VecDeque;
use std::net::{Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::model::{Address, ErrorCount, Failure, Interval, Moment, WebRequest, WebResponse};
use crate::net::{Candidates, Guard};
use crate::practice::Service;
use crate::profile::thresholds::Statistic;
use crate::profile::{Problem, Profile};
use crate::protocol;
use crate::scenario::Scenario;
use crate::store::Totals;
use crate::swarm::{
    BackgroundTasks, Collector, Done, Halt, Message, Outcome, Partition, Sender, Task, Worker,
};
pub use heap::peak_mebibytes;
pub use wire::Freeze;
use wire::Wire;

type WebHandler<'a> = Box<dyn FnMut(WebRequest) -> Result<WebResponse, Failure> + 'a>;

pub struct Simulation<'a> {
    pub profile: String,
    pub seed: u64,
    pub share: Partition,
    /// The target's name. `dual.test` has an IPv6 address first, at which nothing listens.
    pub host: &'static str,
    pub freeze: Option<Freeze>,
    /// What each read costs the generator.
    pub read_time: Duration,
    /// Answers each web request at once.
    pub web: WebHandler<'a>,
}

/// Reads and checks a profile's text as `run` does.
pub fn scenario(profile: &str, seed: u64) -> Result<Scenario, Problem> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("test.toml");
    std::fs::write(&path, profile).unwrap();
    let protocols: Vec<_> = protocol::ALL.iter().map(|entry| entry.name).collect();
    let profile = Profile::open(path.to_str().unwrap(), &[], &protocols)?;
    Scenario::read(profile, seed, Timestamp::UNIX_EPOCH)
}

impl Simulation<'_> {
    pub fn of(profile: impl Into<String>) -> Self {
        Self {
            profile: profile.into(),
            seed: 0,
            share: Partition::ALL,
            host: "127.0.0.1",
            freeze: None,
            read_time: Duration::ZERO,
            web: Box::new(|_| Err(Failure::new("web_unreachable", "there is no web server"))),
        }
    }

    pub fn run(self, service: &mut impl Service) -> Results {
        let scenario = scenario(&self.profile, self.seed).unwrap_or_else(|it| panic!("{it}"));
        let target = Address::new(self.host, scenario.entry.default_port);
        let factories = scenario.prepare(&target, &None).unwrap();
        let config = scenario.config(&factories, Timestamp::UNIX_EPOCH);
        let mut transport = config.wrap(Wire::new(service, self.freeze, self.read_time));
        let mut background = InstantTasks {
            web: self.web,
            done: VecDeque::new(),
        };
        let (mut collector, mut intervals) = (Collector::new(1), Vec::new());
        let mut post = |message| {
            if let Message::Slice(slice) = message {
                intervals.extend(collector.add(&config, 0, Some(slice)));
            }
        };
        Worker::new(
            &config,
            self.share,
            &mut *transport,
            &mut background,
            &mut post,
        )
        .run(&Halt::default());
        Results { intervals }
    }
}

pub struct Results {
    pub intervals: Vec<Interval>,
}

impl Results {
    /// Of one stage, or of `all`.
    pub fn totals(&self, stage: &str) -> Totals {
        let mut totals = Totals::default();
        let chosen = self
            .intervals
            .iter()
            .filter(|it| stage == "all" || it.stage == stage);
        chosen.for_each(|interval| totals.add(interval));
        totals
    }

    /// A percentile from 0 to 100, in milliseconds.
    #[track_caller]
    pub fn millis(&self, stage: &str, metric: &str, percentile: f64) -> f64 {
        let distribution = self.totals(stage).distribution(metric);
        let value = distribution.millis(Statistic::Percentile(percentile));
        value.unwrap_or_else(|| panic!("no {metric} in {stage}; errors: {:?}", self.errors()))
    }

    pub fn total(&self, counter: &str) -> u64 {
        self.totals("all").counter(counter)
    }

    pub fn errors(&self) -> Vec<&ErrorCount> {
        self.intervals.iter().flat_map(|it| &it.errors).collect()
    }
}

/// Background tasks that take no time. Every name is this machine; an IP address meets the real guard.
struct InstantTasks<'a> {
    web: WebHandler<'a>,
    done: VecDeque<Done>,
}

impl BackgroundTasks for InstantTasks<'_> {
    fn known(&self, _: &Address) -> Option<Arc<Candidates>> {
        None
    }

    fn start(&mut self, sender: Sender, now: Moment, task: Task) {
        let outcome = match task {
            Task::Compute(job) => Outcome::Computed(job()),
            Task::Fetch(ticket, request) => Outcome::Fetched(ticket, (self.web)(*request)),
            Task::Resolve(link, address) => {
                let ip = address.host.parse().unwrap_or([127, 0, 0, 1].into());
                let closed = (address.host == "dual.test").then_some(Ipv6Addr::LOCALHOST.into());
                let all = closed
                    .into_iter()
                    .chain([ip])
                    .map(|ip| SocketAddr::new(ip, address.port));
                let found = || Candidates::new(all.collect()).into();
                let found = Guard::default().check(&address.host, ip).map(|()| found());
                Outcome::Resolved(link, address, found)
            }
        };
        self.done.push_back(Done {
            sender,
            submitted: now,
            finished: now,
            lag: Duration::ZERO,
            outcome,
        });
    }

    fn take(&mut self) -> Option<Done> {
        self.done.pop_front()
    }

    fn is_idle(&self) -> bool {
        self.done.is_empty()
    }
}
