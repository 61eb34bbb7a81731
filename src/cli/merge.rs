//! `merge`: adds up the shards of one run, and judges the whole.

use std::path::PathBuf;

use super::{Exit, Stop, report};
use crate::store;

#[derive(clap::Args)]
pub struct Arguments {
    /// The shards' folders, or a folder that holds them
    #[arg(value_name = "SHARD", required = true)]
    shards: Vec<PathBuf>,
    /// The folder for the whole run
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Merge although shards are missing; the result says so, and is not valid
    #[arg(long)]
    partial: bool,
}

pub fn execute(arguments: &Arguments) -> Result<Exit, Stop> {
    store::remove_unfinished_sum(&arguments.out);
    store::check_free(&arguments.out)?;
    let mut folders = Vec::new();
    for shard in &arguments.shards {
        folders.extend(store::find_runs(shard)?);
    }
    crate::report::merge(&folders, &arguments.out, arguments.partial)?;
    report::show(&arguments.out)
}
