//! What can go wrong with a result folder.

use std::fmt::{self, Display};
use std::path::Path;

#[derive(Debug)]
pub enum Error {
    /// The folder is taken, missing or damaged: the user's input is at fault.
    Refused(String),
    Unwritable(String),
}

impl Error {
    pub(super) fn unreadable(path: &Path, cause: impl Display) -> Self {
        Self::Refused(format!("{}: {cause}", path.display()))
    }

    pub fn unwritable(path: &Path, cause: impl Display) -> Self {
        Self::Unwritable(format!(
            "{}: cannot be written: {cause}; free some space, or pick a folder that you may write in with --out",
            path.display()
        ))
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Refused(message) | Self::Unwritable(message)) = self;
        formatter.write_str(message)
    }
}
