//! One run, from its profile to its closed result folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::progress::Progress;
use super::{Flags, limits, shard};
use crate::cli::target::{Target, cannot_start, lack_of_room};
use crate::cli::{Exit, Stop, interrupt, report, terminal};
use crate::model::{ErrorCount, Failure, Interval, Moment, printable};
use crate::profile::server::Sampling;
use crate::scenario::Scenario;
use crate::store::{self, Manifest, Status, Writer};
use crate::swarm::scraper::Scraper;
use crate::swarm::{GeneratorGauges, Partition, RunConfig, Swarm, SwarmEvent};

/// How long probes in flight are waited for when a run ends early.
const GRACE: Duration = Duration::from_secs(2);
const BOTS_FOR_A_THREAD: u64 = 100;

/// What sets one run apart from others with the same flags.
#[derive(Default)]
pub struct RunOverrides {
    /// In place of `--out`.
    pub folder: Option<PathBuf>,
    pub pair: Option<String>,
    /// Whether it is judged by itself even if it is a shard.
    pub stands_alone: bool,
}

/// A run whose logs are complete. `show`, or `report::report`, makes its tables.
pub struct FinishedRun {
    pub folder: PathBuf,
    pub interrupted: bool,
    /// Why no bot joined, if none did.
    pub cause: Option<String>,
}

impl FinishedRun {
    pub fn show(&self) -> Result<Exit, Stop> {
        let exit = report::show(&self.folder).map_err(|stop| salvageable(&self.folder, stop))?;
        match &self.cause {
            _ if self.interrupted => Ok(Exit::Interrupted),
            Some(cause) => Err(Exit::Untestable.because(format_args!("no bot joined: {cause}"))),
            None => Ok(exit),
        }
    }
}

/// Adds to a failure to write that the run is not lost.
fn salvageable(folder: &Path, stop: Stop) -> Stop {
    match stop.exit {
        Exit::Unwritable => stop.exit.because(format_args!(
            "{}\n  The seconds that were written are kept; `tickswarm report {}` makes their tables.",
            stop.message,
            folder.display()
        )),
        _ => stop,
    }
}

impl Flags {
    pub fn share(&self) -> Partition {
        self.shard.unwrap_or(Partition::ALL)
    }

    /// This process's bots and threads.
    pub(super) fn bots_and_threads(&self, scenario: &Scenario) -> Result<(u64, usize), Stop> {
        let (all, Partition { count, .. }) = (scenario.plan.bots(), self.share());
        if count > all {
            return Err(Exit::BadInput.because(format!(
                "{all} bots cannot fill {count} shards; use fewer shards"
            )));
        }
        let bots = self.share().of(all).count() as u64;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let enough = cores.min(bots.div_ceil(BOTS_FOR_A_THREAD) as usize);
        Ok((bots, self.threads.map_or(enough, usize::from)))
    }

    /// Refuses a load that this machine cannot hold, and gives the threads for one that it can.
    pub fn check_limits(&self, scenario: &Scenario) -> Result<usize, Stop> {
        let (bots, threads) = self.bots_and_threads(scenario)?;
        let sources = &scenario.profile.settings.load.source_addresses;
        limits::check(bots, threads, sources).map(|()| threads)
    }
}

pub fn run_once(flags: &Flags, overrides: &RunOverrides) -> Result<FinishedRun, Stop> {
    let (profile, practice) = flags.source.open(&flags.overrides())?;
    let mut scenario = Scenario::read(
        profile,
        flags.seed,
        flags.start_at.unwrap_or_else(Timestamp::now),
    )?;
    if flags.share().index > 0 && !overrides.stands_alone {
        scenario.forgo_server_figures();
    }
    let threads = flags.check_limits(&scenario)?;
    let target = Target::find(&scenario, practice.as_ref(), flags.source.allow_public)?;
    if let Some(folder) = overrides.folder.as_ref().or(flags.out.as_ref()) {
        store::check_free(folder)?;
    }
    shard::start(flags.start_at)?;
    interrupt::watch();
    terminal::note(match practice {
        Some(_) => format!(
            "Testing the built-in practice server, at {}",
            target.address
        ),
        None => format!("Testing {}", target.address),
    });
    let survey = target.survey(&scenario, None)?;
    let factories = target.prepare(&scenario, &survey);
    if factories.is_ok() {
        target.preview(&scenario)?;
    }
    let mut notices = scenario.warnings();
    notices.extend(
        survey
            .iter()
            .flatten()
            .flat_map(|facts| facts.warnings.clone()),
    );
    // Without a common start, other shards may have taken their slots already.
    let is_first_to_come = flags.share().count == 1 || flags.start_at.is_some();
    notices.extend(lack_of_room(&survey, scenario.plan.bots()).filter(|_| is_first_to_come));
    notices
        .iter()
        .for_each(|notice| terminal::warn(printable(notice)));
    let (started, origin) = match factories {
        Ok(_) => shard::await_start(flags.start_at)?,
        Err(_) => shard::start(flags.start_at)?,
    };
    let manifest = Manifest {
        target: target.address.to_string(),
        practice: practice.is_some(),
        started,
        threads,
        pair: overrides.pair.clone(),
        server: survey.and_then(Result::ok),
        notices,
        ..manifest(flags, &scenario)
    };
    let folder = overrides
        .folder
        .clone()
        .map_or_else(|| flags.folder(&scenario.profile.name), Ok)?;
    let mut writer = Writer::create(&folder, manifest)?;
    let cause = match factories {
        Ok(factories) => {
            let mut config = scenario.config(&factories, started);
            config.shard = flags.share();
            let sampling = scenario.sampling.as_ref();
            let outcome = send_load(&Arc::new(config), sampling, &target, origin, &mut writer);
            writer.manifest.learned = learned(&scenario, &factories);
            outcome
        }
        Err(failure) => record_refusal(&mut writer, &failure),
    };
    let interrupted = interrupt::count() > 0;
    let finished = writer.finish(if interrupted {
        Status::Interrupted
    } else {
        Status::Complete
    });
    let cause = cause.map_err(|stop| salvageable(&folder, stop))?;
    finished.map_err(|error| salvageable(&folder, error.into()))?;
    Ok(FinishedRun {
        folder,
        interrupted,
        cause,
    })
}

/// What is known of a run from its flags and profile alone.
fn manifest(flags: &Flags, scenario: &Scenario) -> Manifest {
    let Partition { index, count } = flags.share();
    let stages = scenario.profile.stages.iter().map(|stage| store::Stage {
        name: stage.name.clone(),
        judged: stage.judged,
    });
    Manifest {
        label: flags.label.as_deref().unwrap_or_default().trim().to_owned(),
        profile_name: scenario.profile.name.clone(),
        seed: scenario.seed,
        shard: store::Shard { index, count },
        metrics: scenario.catalog.metric_names().to_vec(),
        counters: scenario.catalog.counter_names().to_vec(),
        groups: scenario.group_names(),
        stages: stages.collect(),
        late_budget: scenario.profile.settings.load.late_budget.0,
        threshold_rules: scenario.thresholds.clone(),
        profile: scenario.resolved(),
        ..Manifest::default()
    }
}

fn learned(
    scenario: &Scenario,
    factories: &[Arc<dyn crate::model::SessionFactory>],
) -> std::collections::BTreeMap<String, String> {
    let of_group = |(group, factory): (String, &Arc<dyn crate::model::SessionFactory>)| {
        let prefix = if factories.len() > 1 {
            group + "."
        } else {
            String::new()
        };
        (factory.learned().into_iter()).map(move |(key, value)| (format!("{prefix}{key}"), value))
    };
    scenario
        .group_names()
        .into_iter()
        .zip(factories)
        .flat_map(of_group)
        .collect()
}

/// Leaves a folder that says why no bot was sent.
fn record_refusal(writer: &mut Writer, failure: &Failure) -> Result<Option<String>, Stop> {
    writer.append(&Interval {
        stage: writer.manifest.stages[0].name.clone(),
        errors: vec![ErrorCount {
            phase: "status".to_owned(),
            kind: failure.kind.to_owned(),
            message: printable(&failure.message),
            hint: failure.hint.to_string(),
            count: 1,
        }],
        ..Interval::default()
    })?;
    Ok(Some(failure.to_string()))
}

/// Follows whether any bot gets in, so that a run which tests nothing ends early and says why.
struct JoinWatch {
    give_up_at: Moment,
    is_placed: bool,
    has_joined: bool,
    first_error: Option<ErrorCount>,
}

impl JoinWatch {
    fn new(config: &RunConfig) -> Self {
        let first = config.plan.visit(config.shard.index, None);
        Self {
            give_up_at: first.map_or(Moment::NEVER, |visit| visit.from)
                + config.load.join_timeout.0,
            is_placed: false,
            has_joined: false,
            first_error: None,
        }
    }

    /// True once it is time to give up.
    fn feed(&mut self, interval: &Interval) -> bool {
        let joins = interval.latencies.get("join");
        self.has_joined |= interval.counters.contains_key("joins");
        self.is_placed |= self.has_joined || joins.is_some_and(|joins| !joins.answers.is_empty());
        if self.first_error.is_none() {
            self.first_error = interval
                .errors
                .iter()
                .max_by_key(|error| error.count)
                .cloned();
        }
        let end = Moment::START + interval.start + interval.length;
        !self.is_placed && self.first_error.is_some() && end >= self.give_up_at
    }

    fn cause(self) -> Option<String> {
        let error = self
            .first_error
            .map(|error| Failure::new("", error.message).with_hint(error.hint));
        let cause = error.map_or("the run ended first; make it longer".to_owned(), |error| {
            error.to_string()
        });
        (!self.has_joined).then_some(cause)
    }
}

/// Sends the load and stores each second of it. Gives the cause if no bot joined.
fn send_load(
    config: &Arc<RunConfig>,
    sampling: Option<&Sampling>,
    target: &Target,
    origin: Instant,
    writer: &mut Writer,
) -> Result<Option<String>, Stop> {
    let scraper = sampling.map(|sampling| Scraper::start(sampling, &target.pool, origin));
    let mut scraper = scraper.transpose().map_err(cannot_start)?;
    let mut swarm = Swarm::launch(config, &target.pool, origin, writer.manifest.threads)
        .map_err(cannot_start)?;
    let progress = Progress::start(config.plan.end().since_start());
    let (mut generator_gauges, mut watch) =
        (GeneratorGauges::now(), shard::watch(&writer.manifest));
    let mut join_watch = JoinWatch::new(config);
    while let Some(event) = swarm.next(interrupt::REACTION) {
        match interrupt::count() {
            0 => {}
            1 => swarm.halt.request(GRACE),
            _ => swarm.halt.request(Duration::ZERO),
        }
        let SwarmEvent::Interval(mut interval) = event else {
            continue;
        };
        if join_watch.feed(&interval) {
            swarm.halt.request(Duration::ZERO);
        }
        generator_gauges.annotate(&mut interval);
        if let Some(scraper) = &mut scraper {
            scraper.annotate(&mut interval);
        }
        if let Some(threshold) = watch.feed(&interval).filter(|_| !interval.length.is_zero()) {
            writer.stop_by(threshold);
            swarm.halt.request(GRACE);
        }
        writer.append(&interval)?;
        progress.show(&interval);
    }
    (writer.manifest.notices).extend(scraper.and_then(Scraper::finish));
    if !swarm.join() {
        writer
            .manifest
            .faults
            .push("a worker crashed; please report this as a bug".to_owned());
    }
    Ok(join_watch.cause())
}
