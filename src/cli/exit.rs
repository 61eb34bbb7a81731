//! How a command ends: the exit codes that scripts rely on, and the message that goes with one.

use std::fmt::Display;

use crate::profile::Problem;
use crate::store::Outcome;

/// Ordered so that, where several apply, the greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Passed,
    /// A limit broke, a threshold had no samples, or a comparison found a regression.
    Failed,
    /// The generator could not deliver the load, or the runs are unlike or too noisy to compare.
    Inconclusive,
    /// No bot joined.
    Untestable,
    Interrupted,
    /// Results could not be written.
    Unwritable,
    /// Bad flags, profile or input file, or a refused target. Nothing was sent.
    BadInput,
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Self::Passed => 0,
            Self::Failed => 1,
            Self::BadInput => 2,
            Self::Untestable => 3,
            Self::Inconclusive => 4,
            Self::Unwritable => 5,
            Self::Interrupted => 130,
        }
    }

    /// For the files of a command that stops with this code.
    pub fn outcome(self) -> Outcome {
        match self {
            Self::Passed => Outcome::Passed,
            Self::Failed => Outcome::Failed,
            Self::Inconclusive => Outcome::Inconclusive,
            Self::Untestable | Self::BadInput => Outcome::NotTested,
            Self::Interrupted | Self::Unwritable => Outcome::Interrupted,
        }
    }

    pub fn because(self, message: impl Display) -> Stop {
        Stop {
            exit: self,
            message: message.to_string(),
        }
    }
}

/// A command that could not go on.
#[derive(Debug)]
pub struct Stop {
    pub exit: Exit,
    pub message: String,
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Exit::BadInput.because(problem)
    }
}
