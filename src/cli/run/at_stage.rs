//! `--at-stage`: the user's own command, started as each stage begins, such as a profiler.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::bot::Plan;
use crate::cli::command::UserCommand;
use crate::control::Sink;
use crate::model::Interval;
use crate::store::Error;
use crate::swarm::Halt;

const LOGS: &str = "at-stage";

/// Dropping it ends the commands that are still running.
pub struct AtStage {
    command: String,
    folder: PathBuf,
    /// The stages that have yet to begin: when they do, their names and their bots.
    waiting: VecDeque<(Duration, String, u64)>,
    /// With the stage's name.
    running: Vec<(String, UserCommand)>,
    warnings: Vec<String>,
}

impl AtStage {
    /// Starts the first stage's command, so call it just before the run.
    pub fn start(command: &str, plan: &Plan, folder: &Path) -> Self {
        let stages = plan
            .stages()
            .map(|(start, it)| (start.since_start(), it.name.clone(), it.bots));
        let mut at_stage = Self {
            command: command.to_owned(),
            // The command may change its directory.
            folder: std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned()),
            waiting: stages.collect(),
            running: Vec::new(),
            warnings: Vec::new(),
        };
        at_stage.start_due(Duration::ZERO);
        at_stage
    }

    fn start_due(&mut self, now: Duration) {
        while let Some((_, stage, bots)) = self.waiting.pop_front_if(|it| it.0 <= now) {
            match self.spawn(&stage, bots) {
                Ok(command) => self.running.push((stage, command)),
                Err(error) => (self.warnings).push(format!(
                    "the --at-stage command did not start in {stage}: {error}"
                )),
            }
        }
    }

    fn spawn(&self, stage: &str, bots: u64) -> io::Result<UserCommand> {
        fs::create_dir_all(self.folder.join(LOGS))?;
        let log = File::create(self.folder.join(LOGS).join(format!("{stage}.log")))?;
        let environment = [
            ("TICKSWARM_STAGE", stage.to_owned()),
            ("TICKSWARM_BOTS", bots.to_string()),
            ("TICKSWARM_OUT", self.folder.display().to_string()),
        ];
        UserCommand::start(&self.command, &environment, Some(log))
    }

    fn forget_ended(&mut self) {
        self.running.retain_mut(|(stage, command)| {
            let Ok(Some(status)) = command.poll() else {
                return true;
            };
            if !status.success() {
                let warning = format!(
                    "the --at-stage command failed in {stage} ({status}); see {LOGS}/{stage}.log"
                );
                self.warnings.push(warning);
            }
            false
        });
    }

    /// Ends the commands that are still running, and gives a warning for each that failed.
    pub fn finish(mut self) -> Vec<String> {
        self.forget_ended();
        // Side by side, since each may take seconds to give in.
        std::thread::scope(|scope| {
            for command in self.running.drain(..) {
                let _ = std::thread::Builder::new().spawn_scoped(scope, || drop(command));
            }
        });
        self.warnings
    }
}

impl Sink for AtStage {
    fn accept(&mut self, interval: &Interval, halt: &Halt) -> Result<(), Error> {
        self.forget_ended();
        // An interval ends where a stage does.
        if halt.grace().is_none() {
            self.start_due(interval.end());
        }
        Ok(())
    }
}
