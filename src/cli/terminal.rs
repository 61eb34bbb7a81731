//! Prints without panicking: a closed pipe must not cost a run its results or its exit code.

use std::fmt::Display;
use std::io::{Write, stderr, stdout};

/// A result, on standard output, with a line end.
pub fn print(text: impl Display) {
    let _ = writeln!(stdout(), "{}", text.to_string().trim_end_matches('\n'));
}

/// Progress, on standard error.
pub fn note(text: impl Display) {
    let _ = writeln!(stderr(), "{text}");
}

pub fn warn(text: impl Display) {
    note(format_args!("warning: {text}"));
}
