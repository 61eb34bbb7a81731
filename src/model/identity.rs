//! Who a bot is. All of it follows from the profile, the run's seed and the bot's global number.

use std::sync::Arc;
use std::time::Duration;

#[derive(Clone, Default)]
pub struct Identity {
    /// The bot's number across all threads and shards, from 0.
    pub number: u64,
    /// How many sessions this bot has had before.
    pub attempt: u32,
    /// For choices that should repeat with the run's seed; never for keys. New for each attempt.
    pub seed: u64,
    pub name: String,
    /// The account's other columns, such as `password`, by lower-case name. Treat them as secrets.
    pub columns: Vec<(Arc<str>, String)>,
    /// A short word that differs from run to run, and is the same in all shards of one.
    pub run: Arc<str>,
    /// The Unix time of `Moment::START`, for protocols that send the time of day.
    pub epoch: Duration,
}

impl Identity {
    pub fn column(&self, name: &str) -> Option<&str> {
        let found = self.columns.iter().find(|(column, _)| **column == *name);
        found.map(|(_, value)| value.as_str())
    }

    /// The value of a template variable that every protocol has: `name`, `n`, `run` or a column.
    pub fn variable(&self, name: &str) -> Option<String> {
        match name {
            "name" => Some(self.name.clone()),
            "n" => Some(self.number.to_string()),
            "run" => Some(self.run.to_string()),
            _ => self.column(name).map(str::to_owned),
        }
    }
}
