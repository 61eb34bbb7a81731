//! The work in a server's tick, from the answer to a console command over RCON.

mod connection;
#[cfg(test)]
mod tests;

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use regex::Regex;

use super::{Obstacle, Sample, Scraper};
use crate::model::{Failure, secrets};
use crate::profile::server::{RconSource, TICK};
use crate::swarm::ThreadPools;
use connection::Connection;

/// Tried in turn where the profile names no command: vanilla's from 1.20.3, and Paper's. Both write
/// the decimal sign of the server's locale.
const COMMANDS: [(&str, &str); 2] = [
    ("tick query", r"Average time per tick: (\d+[.,]\d+)"),
    ("mspt", r"Server tick times [^:]*:\D*(\d+[.,]\d+)/"),
];
/// Minecraft's colour codes, and a terminal's.
static COLOURS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"§.|\x1b\[[0-9;]*m").expect("it is valid"));

pub struct RconScraper {
    source: RconSource,
    pool: Arc<ThreadPools>,
    /// Once one has been understood, it is the only one.
    commands: Vec<(String, Regex)>,
    /// One lasts the whole run, since servers log each that opens.
    connection: Option<Connection>,
}

impl RconScraper {
    pub fn new(source: RconSource, pool: Arc<ThreadPools>) -> Self {
        let usual = COMMANDS.map(|(command, pattern)| {
            (
                command.to_owned(),
                Regex::new(pattern).expect("it is valid"),
            )
        });
        Self {
            commands: source.command.clone().map_or(usual.into(), |own| vec![own]),
            source,
            pool,
            connection: None,
        }
    }

    fn ask(&mut self, command: &str, deadline: Instant) -> Result<String, Failure> {
        let connection = match &mut self.connection {
            Some(connection) => connection,
            none => {
                let found = self.pool.resolve(&self.source.address)?;
                none.insert(Connection::open(
                    found.addresses(),
                    &self.source.password,
                    deadline,
                )?)
            }
        };
        let answer = connection.ask(command, deadline);
        // After a time-out the connection is kept: the server may only be busy.
        if answer
            .as_ref()
            .is_err_and(|it| it.kind != connection::TIMEOUT)
        {
            self.connection = None;
        }
        answer
    }

    fn read(&mut self, timeout: Duration) -> Result<f64, Failure> {
        let (deadline, mut answers) = (Instant::now() + timeout, Vec::new());
        for (command, pattern) in self.commands.clone() {
            let answer = self.ask(&command, deadline)?;
            let answer = COLOURS.replace_all(&answer, "");
            let found = pattern.captures(&answer).and_then(|it| it.get(1));
            let millis = found.and_then(|it| it.as_str().replace(',', ".").parse::<f64>().ok());
            if let Some(millis) = millis.filter(|it| it.is_finite()) {
                self.commands = vec![(command, pattern)];
                return Ok(millis);
            }
            let start: String = secrets::hide(answer.trim()).chars().take(160).collect();
            answers.push(format!("`{command}` was answered with \"{start}\""));
        }
        let hint = if self.source.command.is_some() {
            "The first group of server.rcon_pattern must match the milliseconds in that answer."
        } else {
            "For a server with another command, set server.rcon_command and server.rcon_pattern."
        };
        let message = format!("there is no tick time: {}", answers.join(", and "));
        Err(Failure::new("missing_figure", message)
            .with_hint(hint)
            .without_retry())
    }
}

impl Scraper for RconScraper {
    fn preview(&mut self, timeout: Duration) -> Result<Vec<(String, String)>, Obstacle> {
        let millis = self
            .read(timeout)
            .map_err(|failure| Obstacle::Unanswered("rcon", failure))?;
        Ok(vec![(
            TICK.to_owned(),
            format!("from `{}`, now {millis}", self.commands[0].0),
        )])
    }

    fn scrape(&mut self, timeout: Duration) -> Sample {
        self.read(timeout)
            .map(|millis| vec![(TICK.to_owned(), millis)])
            .into()
    }
}
