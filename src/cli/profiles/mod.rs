//! `tickswarm profiles`: the profiles that ship, and the schema of the format.

#[cfg(test)]
mod reference;
mod schema;

use super::source::protocol_names;
use super::{Exit, Stop, terminal};
use crate::profile::{Profile, SHIPPED, shipped};
use crate::report::text::Table;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print this profile, to start your own from
    name: Option<String>,
    /// Print the JSON Schema of profiles, for completion in an editor
    #[arg(long, conflicts_with = "name")]
    schema: bool,
}

pub fn execute(arguments: &Arguments) -> Result<Exit, Stop> {
    match &arguments.name {
        Some(name) => terminal::print(shipped(name)?.1),
        None if arguments.schema => terminal::print(format_args!("{:#}", schema::schema())),
        None => {
            let mut table = Table::new(&["profile", "the question that it answers"]);
            for (name, _) in SHIPPED {
                let profile = Profile::shipped(name, &protocol_names())?;
                table
                    .rows
                    .push(vec![profile.name, profile.settings.description]);
            }
            terminal::print(table.plain());
        }
    }
    Ok(Exit::Passed)
}
