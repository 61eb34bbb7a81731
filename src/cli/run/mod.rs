//! `tickswarm run`: its flags, and one run after another for `--repeat`.

mod at_stage;
mod dry_run;
mod limits;
mod memory;
mod once;
mod progress;
mod repeat;
mod shard;

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::source::Source;
use super::{Exit, Stop, command, terminal};
use crate::profile::{Override, Problem, Profile, parse_timestamp};
use crate::scenario::Scenario;
use crate::store;
use crate::swarm::Partition;
pub use once::{RunOverrides, run_once};
pub use repeat::Repeat;
pub use shard::{await_start, start};

#[derive(Clone, clap::Args)]
pub struct Flags {
    #[command(flatten)]
    pub source: Source,
    /// Bots at full load
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    pub bots: Option<String>,
    /// The time over which they join, such as 30s
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub ramp: Option<String>,
    /// The time at full load, after the ramp, such as 2m
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub duration: Option<String>,
    /// The folder for the results [default: results/<UTC time>-<label or profile>]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// A name for the run, such as the build's, by which `compare` finds it
    #[arg(long, value_name = "TEXT")]
    pub label: Option<String>,
    /// Worker threads [default: one for each 100 bots, up to one a core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// The same seed gives the same joins, turns and script choices
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Make this many runs, in the folders 1 to N
    #[arg(long, value_name = "N")]
    pub repeat: Option<Repeat>,
    /// Run only this share of the bots, counting from 0 [default: as Slurm or Kubernetes says]
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Partition>,
    /// Start at this moment, in RFC 3339 or Unix seconds
    #[arg(long, value_name = "TIME", value_parser = parse_timestamp, conflicts_with = "repeat")]
    pub start_at: Option<Timestamp>,
    /// A shell command to start as each stage begins, such as a profiler; it gets TICKSWARM_STAGE and TICKSWARM_OUT
    #[arg(long, value_name = "COMMAND", value_parser = command::parse)]
    pub at_stage: Option<String>,
    /// Serve the run's page as it grows, and /metrics for Prometheus, on this port of 127.0.0.1
    #[arg(long, value_name = "PORT")]
    pub live: Option<u16>,
    /// Print the plan, the traffic to expect and this machine's limits, and send nothing
    #[arg(long)]
    pub dry_run: bool,
}

impl Flags {
    pub fn share(&self) -> Partition {
        self.shard.unwrap_or(Partition::ALL)
    }

    pub fn overrides(&self) -> Vec<Override> {
        let flags = [
            ("--bots", "load.bots", &self.bots),
            ("--ramp", "load.ramp", &self.ramp),
            ("--duration", "load.duration", &self.duration),
        ];
        let given = |(flag, key, value): (_, _, &Option<String>)| {
            Some(Override::new(flag, key, value.as_ref()?))
        };
        flags.into_iter().filter_map(given).collect()
    }

    fn scenario(&self, profile: Profile) -> Result<Scenario, Problem> {
        let start = self.start_at.unwrap_or_else(Timestamp::now);
        Scenario::read(profile, self.seed, start)
    }

    /// `--out` if it is free, or else a new folder under `results`.
    pub fn folder(&self, profile_name: &str) -> Result<PathBuf, Stop> {
        let label = self
            .label
            .as_deref()
            .filter(|label| !label.trim().is_empty());
        Ok(match &self.out {
            Some(folder) => store::check_free(folder).map(|()| folder.clone())?,
            None => store::fresh_folder(label.unwrap_or(profile_name), Timestamp::now())?,
        })
    }

    /// Removes a folder that we made and never wrote to.
    pub fn remove_if_empty(&self, folder: &Path) {
        if self.out.is_none() {
            let _ = std::fs::remove_dir(folder);
        }
    }
}

pub fn execute(flags: &Flags) -> Result<Exit, Stop> {
    let flags = &shard::resolve(flags)?;
    let runs = flags.repeat.map(Repeat::exact).transpose()?;
    if flags.dry_run {
        return dry_run::execute(flags);
    }
    let Some(runs) = runs else {
        return run_once(flags, &RunOverrides::default())?.show();
    };
    let folder = flags.folder(&flags.source.read(&flags.overrides())?.name)?;
    let mut worst = Exit::Passed;
    for number in 1..=runs {
        terminal::note(format_args!("Run {number} of {runs}"));
        let overrides = RunOverrides {
            folder: Some(folder.join(number.to_string())),
            ..RunOverrides::default()
        };
        let ran = run_once(flags, &overrides).inspect_err(|_| flags.remove_if_empty(&folder))?;
        worst = worst.max(ran.show()?);
        if worst >= Exit::Untestable {
            break;
        }
    }
    Ok(worst)
}
