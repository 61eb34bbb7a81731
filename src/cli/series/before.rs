//! `--before`: the user's own command, which deploys or resets the server.

use crate::cli::command::UserCommand;
use crate::cli::{Exit, Stop, interrupt};

pub fn execute(command: &str, environment: &[(&str, String)]) -> Result<(), Stop> {
    let failed = |cause: &dyn std::fmt::Display| {
        Exit::Untestable.because(format_args!(
            "the --before command failed ({cause}), so the server is in no known state"
        ))
    };
    let mut command =
        UserCommand::start(command, environment, None).map_err(|error| failed(&error))?;
    loop {
        std::thread::sleep(interrupt::REACTION);
        interrupt::check()?;
        match command.poll().map_err(|error| failed(&error))? {
            Some(status) if status.success() => return Ok(()),
            Some(status) => return Err(failed(&status)),
            None => {}
        }
    }
}
