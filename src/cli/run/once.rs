//! Sets up one run, hands it to the control loop, and closes its result folder.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::at_stage::AtStage;
use super::progress::Progress;
use super::{Flags, shard};
use crate::cli::target::{Target, cannot_start, lack_of_room};
use crate::cli::{Exit, Stop, interrupt, report, terminal};
use crate::control::{self, JoinWatch, LiveServer, ResultSink, Sink};
use crate::model::printable;
use crate::monitor::Monitor;
use crate::scenario::Scenario;
use crate::store::{self, Manifest, Status, Writer};
use crate::swarm::{GaugeSource, GeneratorGauges, RunConfig, Swarm};

/// What sets one run apart from others with the same flags.
#[derive(Default)]
pub struct RunOverrides {
    /// In place of `--out`.
    pub folder: Option<PathBuf>,
    pub pair: Option<String>,
    pub looks: Option<u32>,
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
        let exit =
            report::show(&self.folder).map_err(|stop| with_recovery_hint(&self.folder, stop))?;
        match &self.cause {
            _ if self.interrupted => Ok(Exit::Interrupted),
            Some(cause) => Err(Exit::Untestable.because(format_args!("no bot joined: {cause}"))),
            None => Ok(exit),
        }
    }
}

/// Adds to a failure to write that the run is not lost.
fn with_recovery_hint(folder: &Path, stop: Stop) -> Stop {
    match stop.exit {
        Exit::Unwritable => stop.exit.because(format_args!(
            "{}\n  The seconds that were written are kept; `tickswarm report {}` makes their tables.",
            stop.message,
            folder.display()
        )),
        _ => stop,
    }
}

pub fn run_once(flags: &Flags, overrides: &RunOverrides) -> Result<FinishedRun, Stop> {
    let (profile, practice) = flags.source.open(&flags.overrides())?;
    // First, since reading the scenario takes time and memory for each bot.
    let threads = flags.check_limits(&profile)?;
    let mut scenario = flags.scenario(profile)?;
    if flags.share().index > 0 && !overrides.stands_alone {
        scenario.forgo_server_figures();
    }
    let target = Target::find(&scenario, practice.as_ref(), flags.source.allow_public)?;
    if let Some(folder) = overrides.folder.as_ref().or(flags.out.as_ref()) {
        store::check_free(folder)?;
    }
    shard::start(flags.start_at)?;
    let listener = flags.live.map(listen).transpose()?;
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
    notices.extend(lack_of_room(&survey, scenario.plan.bots(), None).filter(|_| is_first_to_come));
    notices
        .iter()
        .for_each(|notice| terminal::warn(printable(notice)));
    let (started, origin) = match factories {
        Ok(_) => shard::await_start(flags.start_at)?,
        Err(_) => shard::start(flags.start_at)?,
    };
    let manifest = Manifest {
        label: flags.label.as_deref().unwrap_or_default().trim().to_owned(),
        target: target.address.to_string(),
        practice: practice.is_some(),
        started,
        threads,
        pair: overrides.pair.clone(),
        looks: overrides.looks,
        server: survey.and_then(Result::ok),
        notices,
        ..control::manifest(&scenario, flags.share())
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
            let outcome = send_load(
                flags,
                listener,
                &Arc::new(config),
                &scenario,
                &target,
                origin,
                &mut writer,
            );
            writer.manifest.learned = scenario.learned(&factories);
            (writer.manifest.notices).extend(Scenario::notices(&factories));
            outcome
        }
        Err(failure) => (control::record_refusal(&mut writer, &failure))
            .map(|()| Some(failure.to_string()))
            .map_err(Stop::from),
    };
    let interrupted = interrupt::count() > 0;
    let finished = writer.finish(if interrupted {
        Status::Interrupted
    } else {
        Status::Complete
    });
    let cause = cause.map_err(|stop| with_recovery_hint(&folder, stop))?;
    finished.map_err(|error| with_recovery_hint(&folder, error.into()))?;
    Ok(FinishedRun {
        folder,
        interrupted,
        cause,
    })
}

fn listen(port: u16) -> Result<TcpListener, Stop> {
    let announced = LiveServer::listen(port).and_then(|listener| {
        terminal::note(format_args!("Live at http://{}/", listener.local_addr()?));
        Ok(listener)
    });
    announced.map_err(|error| {
        Exit::BadInput.because(format_args!(
            "--live {port}: {error}; give another port, or 0 for any free one"
        ))
    })
}

/// Sends the load and stores each second of it. Gives the cause if no bot joined.
fn send_load(
    flags: &Flags,
    listener: Option<TcpListener>,
    config: &Arc<RunConfig>,
    scenario: &Scenario,
    target: &Target,
    origin: Instant,
    writer: &mut Writer,
) -> Result<Option<String>, Stop> {
    let mut sources: Vec<Box<dyn GaugeSource>> = vec![Box::new(GeneratorGauges::now())];
    if let Some(sampling) = &scenario.sampling {
        let monitor = Monitor::start(sampling, &target.pool, origin).map_err(cannot_start)?;
        sources.push(Box::new(monitor));
    }
    let live = |listener| LiveServer::start(listener, writer.folder(), scenario, config.shard);
    let mut live = listener.map(live).transpose().map_err(cannot_start)?;
    let at_stage = |command| AtStage::start(command, &config.plan, writer.folder());
    let mut at_stage = flags.at_stage.as_deref().map(at_stage);
    let swarm = Swarm::launch(config, &target.pool, origin, writer.manifest.threads)
        .map_err(cannot_start)?;
    let mut join_watch = JoinWatch::new(config);
    let mut progress = Progress::start(config.plan.end().since_start());
    let mut results = ResultSink::new(writer);
    let mut sinks: Vec<&mut dyn Sink> = vec![&mut join_watch, &mut results, &mut progress];
    sinks.extend(live.as_mut().map(|it| it as &mut dyn Sink));
    sinks.extend(at_stage.as_mut().map(|it| it as &mut dyn Sink));
    let outcome = control::run(swarm, sources, &mut sinks, interrupt::count)?;
    (writer.manifest.notices).extend(at_stage.into_iter().flat_map(AtStage::finish));
    writer.manifest.notices.extend(outcome.warnings);
    writer
        .manifest
        .faults
        .extend(outcome.fault.map(String::from));
    Ok(join_watch.cause())
}
