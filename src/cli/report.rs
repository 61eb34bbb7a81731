//! `report`: rebuilds a run's tables and pages from its logs, and judges it again.

use std::path::{Path, PathBuf};

use super::{Exit, Stop, terminal};
use crate::model::printable;
use crate::store::{self, Outcome};

#[derive(clap::Args)]
pub struct Arguments {
    /// A run's folder, a folder of runs, or a label under results/
    run: PathBuf,
}

impl From<store::Error> for Stop {
    fn from(error: store::Error) -> Self {
        match error {
            store::Error::Refused(_) => Exit::BadInput.because(error),
            store::Error::Unwritable(_) => Exit::Unwritable.because(error),
        }
    }
}

impl From<Outcome> for Exit {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Passed => Self::Passed,
            Outcome::Failed => Self::Failed,
            Outcome::Inconclusive => Self::Inconclusive,
            Outcome::NotTested => Self::Untestable,
            Outcome::Interrupted => Self::Interrupted,
        }
    }
}

/// Reports on a finished run: prints its summary and its warnings.
pub fn show(folder: &Path) -> Result<Exit, Stop> {
    let report = crate::report::report(folder)?;
    for warning in &report.manifest.warnings {
        terminal::warn(printable(warning));
    }
    terminal::print(&report.summary);
    Ok(report.verdict.outcome.into())
}

pub fn execute(arguments: &Arguments) -> Result<Exit, Stop> {
    let runs = store::find_runs(&arguments.run)?;
    (runs.iter()).try_fold(Exit::Passed, |worst, folder| Ok(worst.max(show(folder)?)))
}

/// Says where the page is that was written to this folder.
pub fn note_page(folder: &Path) {
    let page = folder.join("report.html");
    terminal::note(format_args!("Report: {}", page.display()));
}
