//! `--before`: the user's own command, which deploys or resets the server.

use std::io::stderr;
use std::process::{Command, Stdio};

use crate::cli::{Exit, Stop, interrupt};

/// An unset variable in a CI job must not turn into "deploy nothing".
pub fn parse(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("the command is empty"),
        _ => Ok(text.to_owned()),
    }
}

/// The command is never printed, since it may hold a secret. What it starts in the background,
/// such as the server, is not waited for.
pub fn execute(command: &str, environment: &[(&str, String)]) -> Result<(), Stop> {
    let failed = |cause: &dyn std::fmt::Display| {
        Exit::Untestable.because(format_args!(
            "the --before command failed ({cause}), so the server is in no known state"
        ))
    };
    let (shell, flag) = if cfg!(windows) {
        ("cmd", "/C")
    } else {
        ("sh", "-c")
    };
    let mut child = Command::new(shell)
        .args([flag, command])
        .envs(environment.iter().cloned())
        .stdin(Stdio::null())
        // Standard output is for results.
        .stdout(stderr())
        .spawn()
        .map_err(|error| failed(&error))?;
    loop {
        std::thread::sleep(interrupt::REACTION);
        let status = child.try_wait().map_err(|error| failed(&error))?;
        interrupt::check().inspect_err(|_| drop(child.kill().and_then(|()| child.wait())))?;
        match status {
            Some(status) if status.success() => return Ok(()),
            Some(status) => return Err(failed(&status)),
            None => {}
        }
    }
}
