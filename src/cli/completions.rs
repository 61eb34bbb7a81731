//! `tickswarm completions`: a script that teaches a shell the commands and flags.

use clap_complete::Shell;

use super::{Exit, Stop, terminal};

#[derive(clap::Args)]
pub struct Arguments {
    /// The shell that is to read the script
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn execute(arguments: &Arguments) -> Result<Exit, Stop> {
    // Writing straight to a closed pipe would make `generate` panic.
    let mut script = Vec::new();
    let mut command = super::command();
    clap_complete::generate(arguments.shell, &mut command, "tickswarm", &mut script);
    terminal::print(String::from_utf8_lossy(&script));
    Ok(Exit::Passed)
}
