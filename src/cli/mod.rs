//! The command line: one file a command, and the only place that wires the parts together.

mod capacity;
mod check;
mod command;
mod compare;
mod completions;
mod examples;
mod exit;
mod interrupt;
mod merge;
mod profiles;
mod report;
mod run;
mod series;
mod serve;
mod source;
mod target;
mod terminal;
mod trend;
mod versus;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use exit::{Exit, Stop};

/// Load-tests a game server that you run with a swarm of bots, and compares the reports of builds.
#[derive(Parser)]
#[command(name = "tickswarm", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Send a profile's load to a server, and write a folder of results
    Run(run::Flags),
    /// Take a few bots through each step, and say what would go wrong in a run
    Check(check::Arguments),
    /// Say whether a new build is better, worse or the same as a base
    Compare(compare::Arguments),
    /// Run two builds alternately, and compare them in pairs
    Versus(Box<versus::Arguments>),
    /// Find the most players that a server holds within the thresholds
    Capacity(Box<capacity::Arguments>),
    /// Follow figures over many builds, to find where one got worse
    Trend(trend::Arguments),
    /// Rebuild the tables and pages of a run, and judge it again
    Report(report::Arguments),
    /// Add up the shards of one run, and judge the whole
    Merge(merge::Arguments),
    /// List the profiles that ship, or print one
    Profiles(profiles::Arguments),
    /// Start a built-in practice server
    Serve(serve::Arguments),
    /// Print a script with which a shell completes commands and flags
    Completions(completions::Arguments),
}

fn command() -> clap::Command {
    examples::add(Arguments::command(), "")
}

fn parse() -> Command {
    let parsed = Arguments::from_arg_matches(&command().get_matches());
    parsed.unwrap_or_else(|error| error.exit()).command
}

fn execute(command: Command) -> Result<Exit, Stop> {
    match command {
        Command::Run(flags) => run::execute(&flags),
        Command::Check(arguments) => check::execute(&arguments),
        Command::Compare(arguments) => compare::execute(&arguments),
        Command::Versus(arguments) => versus::execute(&arguments),
        Command::Capacity(arguments) => capacity::execute(&arguments),
        Command::Trend(arguments) => trend::execute(&arguments),
        Command::Report(arguments) => report::execute(&arguments),
        Command::Merge(arguments) => merge::execute(&arguments),
        Command::Profiles(arguments) => profiles::execute(&arguments),
        Command::Serve(arguments) => serve::execute(arguments),
        Command::Completions(arguments) => completions::execute(&arguments),
    }
}

/// Runs the `tickswarm` command with the arguments of this process.
pub fn main() -> ExitCode {
    let exit = terminal::finish(execute(parse()));
    ExitCode::from(exit.code())
}
