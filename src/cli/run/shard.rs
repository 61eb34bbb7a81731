//! One process's share of a run, and the moment at which all shares start.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::cli::{Exit, Stop};
use crate::swarm::Share;

/// Time to claim the folder and start the threads.
pub const LEAD: Duration = Duration::from_millis(100);

pub fn parse_share(text: &str) -> Result<Share, &'static str> {
    let number = |text: &str| text.trim().parse::<u32>().ok().map(u64::from);
    match text
        .split_once('/')
        .map(|(index, count)| (number(index), number(count)))
    {
        Some((Some(index), Some(count))) if index < count => Ok(Share { index, count }),
        _ => Err("write I/N with I from 0 to N-1, as in 0/3"),
    }
}

pub fn parse_moment(text: &str) -> Result<Timestamp, &'static str> {
    let moment = match text.trim().parse::<f64>() {
        Ok(seconds) if seconds.is_finite() => Timestamp::from_millisecond((seconds * 1e3) as i64),
        _ => text.trim().parse(),
    };
    moment.map_err(|_| "write RFC 3339 with its zone, as in 2030-01-31T12:00:00Z, or Unix seconds")
}

/// The start of the run on the wall clock and on the steady one. Fails if it has been missed.
pub fn start(start_at: Option<Timestamp>) -> Result<(Timestamp, Instant), Stop> {
    let (wall, steady) = (Timestamp::now(), Instant::now());
    let start = start_at.unwrap_or(wall + LEAD);
    match Duration::try_from(start.duration_since(wall)) {
        Ok(ahead) => Ok((start, steady + ahead)),
        Err(_) => Err(Exit::Inconclusive.because(format_args!(
            "missed the start time {start} by {:.1} s, so nothing was sent; give a later --start-at",
            wall.duration_since(start).as_secs_f64()
        ))),
    }
}
