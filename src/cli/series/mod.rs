//! What `versus` and `capacity` share: one run after another, each on a server that is ready, and
//! made again if it was not valid.

mod before;
mod readiness;

use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::run::{self, Flags, RunOverrides, run_once};
use super::source::Practice;
use super::target::Target;
use super::{Exit, Stop, interrupt, terminal};
use crate::model::printable;
use crate::profile::Time;
use crate::report::{self, RunReport};
use crate::scenario::Scenario;
use crate::store::{self, Status};

const DISCARDED: &str = "discarded";

#[derive(clap::Args)]
#[group(id = "series")]
pub struct Options {
    /// A shell command that deploys or resets the server before each run
    #[arg(long, value_name = "COMMAND", value_parser = super::command::parse)]
    pub before: Option<String>,
    /// How long to keep trying, before each run, until the server lets a bot in
    #[arg(long, value_name = "TIME", default_value = "2m")]
    wait: Time,
    /// How often a run that was not valid is made again
    #[arg(long, value_name = "N", default_value_t = 2)]
    #[arg(value_parser = clap::value_parser!(u32).range(..=100))]
    retries: u32,
}

/// A run with everything checked that can be checked before a packet is sent.
pub struct Prepared {
    pub scenario: Scenario,
    pub target: Target,
    pub practice: Option<Practice>,
}

pub fn prepare(flags: &Flags) -> Result<Prepared, Stop> {
    let (profile, practice) = flags.source.open(&flags.overrides())?;
    flags.check_limits(&profile)?;
    let scenario = Scenario::read(profile, flags.seed, Timestamp::now())?;
    Ok(Prepared {
        target: Target::find(&scenario, practice.as_ref(), flags.source.allow_public)?,
        scenario,
        practice,
    })
}

/// One run of a series.
pub struct Turn<'a> {
    pub flags: &'a Flags,
    /// Within the series' folder, as in `base/1`.
    pub place: PathBuf,
    pub pair: Option<String>,
    pub looks: Option<u32>,
    /// What `--before` is told.
    pub environment: Vec<(&'static str, String)>,
}

pub struct Series<'a> {
    pub folder: PathBuf,
    flags: &'a Flags,
    options: &'a Options,
}

impl<'a> Series<'a> {
    /// Takes the folder, and waits for `--start-at`.
    pub fn open(flags: &'a Flags, profile_name: &str, options: &'a Options) -> Result<Self, Stop> {
        run::start(flags.start_at)?;
        let series = Self {
            folder: flags.folder(profile_name)?,
            flags,
            options,
        };
        let mut parts = ["base", "new", "steps", DISCARDED].into_iter();
        if parts.any(|part| series.folder.join(part).exists()) {
            return Err(Exit::BadInput.because(format_args!(
                "{}: already holds runs; pick another folder with --out",
                series.folder.display()
            )));
        }
        if flags.share().count > 1 {
            terminal::warn(
                "this sends and counts only its own shard's bots, and keeps no step with other \
                 shards. For the whole load, use `run --shard`, `merge` and `compare`",
            );
        }
        interrupt::watch();
        interrupt::sleep_until(run::await_start(flags.start_at)?.1)?;
        Ok(series)
    }

    /// The report of the first try that was valid, or else of the last. Bots joined in it.
    pub fn run(&self, turn: &Turn<'_>) -> Result<RunReport, Stop> {
        let flags = Flags {
            start_at: None,
            ..turn.flags.clone()
        };
        let folder = self.folder.join(&turn.place);
        let mut tries = 1;
        loop {
            let report = self.try_once(&flags, turn, &folder)?;
            if report.manifest.valid || tries > self.options.retries {
                return Ok(report);
            }
            let name = format!("{}-try{tries}", turn.place.display());
            let aside = self.folder.join(DISCARDED).join(name);
            let moved = fs::create_dir_all(&aside).and_then(|()| {
                // Not every system lets a folder replace an empty one.
                fs::remove_dir(&aside)?;
                fs::rename(&folder, &aside)
            });
            moved.map_err(|error| store::Error::unwritable(&aside, error))?;
            terminal::warn(format_args!(
                "{}. Trying again; that run is now in {}",
                printable(&report.manifest.warnings[0]),
                aside.display()
            ));
            tries += 1;
        }
    }

    fn try_once(&self, flags: &Flags, turn: &Turn<'_>, folder: &Path) -> Result<RunReport, Stop> {
        interrupt::check()?;
        if let Some(command) = &self.options.before {
            before::execute(command, &turn.environment)?;
        }
        readiness::wait(flags, self.options.wait)?;
        let overrides = RunOverrides {
            folder: Some(folder.to_owned()),
            pair: turn.pair.clone(),
            looks: turn.looks,
            stands_alone: true,
        };
        let ran = run_once(flags, &overrides)?;
        let report = report::report(folder)?;
        match ran.cause {
            _ if report.manifest.status == Status::Interrupted => {
                Err(Exit::Interrupted.because("interrupted"))
            }
            Some(cause) => Err(Exit::Untestable.because(format_args!("no bot joined: {cause}"))),
            None => Ok(report),
        }
    }
}

impl Drop for Series<'_> {
    fn drop(&mut self) {
        self.flags.remove_if_empty(&self.folder);
    }
}
