//! Why a bot, or one of its requests, failed.

use std::borrow::Cow;
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// The cause in a word or two, such as `kicked` or `wrong_password`: a column of `errors.csv`.
    pub kind: &'static str,
    /// What happened. It may hold a server's text, so it is cleaned before it is shown or stored.
    pub message: String,
    /// What the user can change; empty where we know of nothing.
    pub hint: Cow<'static, str>,
    /// Whether trying again is pointless or harmful, as after a wrong password.
    pub is_final: bool,
}

impl Failure {
    /// The kind of a failure that is this machine's and not the server's, so the run is not valid.
    pub const OWN_LIMIT: &str = "generator_limit";
    /// The server did not allow a change to the world. A working one does so too, as when a player is in the way.
    pub const BLOCK_REFUSED: &'static str = "block_refused";

    pub fn new(kind: &'static str, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            hint: Cow::Borrowed(""),
            is_final: false,
        }
    }

    pub fn with_hint(mut self, hint: impl Into<Cow<'static, str>>) -> Self {
        self.hint = hint.into();
        self
    }

    /// Marks a failure after which the bot does not come back.
    pub fn without_retry(mut self) -> Self {
        self.is_final = true;
        self
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&super::printable(&self.message))?;
        if !self.hint.is_empty() {
            write!(formatter, "\n  {}", self.hint)?;
        }
        Ok(())
    }
}
