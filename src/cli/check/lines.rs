//! The lines that `check` prints.

use std::fmt::Display;
use std::time::Duration;

use crate::cli::terminal;
use crate::report::text;

pub fn line(outcome: &str, step: &str, detail: impl Display) {
    terminal::print(format_args!("{outcome:<7}{step:<18} {detail}"));
}

pub fn trace(text: &str) {
    terminal::print(format_args!("         {text}"));
}

pub fn millis(time: Duration) -> String {
    text::millis(time.as_secs_f64() * 1e3)
}
