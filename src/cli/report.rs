//! `report`: rebuilds a run's tables and pages from its logs, and judges it again.

use std::path::{Path, PathBuf};

use super::{Exit, Stop, terminal};
use crate::model::printable;
use crate::report::RunReport;
use crate::store;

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

impl From<&RunReport> for Exit {
    fn from(report: &RunReport) -> Self {
        match (
            report.any_joined,
            report.manifest.valid,
            report.thresholds_held,
        ) {
            (false, _, _) => Self::Untestable,
            (_, false, _) => Self::Inconclusive,
            (_, _, false) => Self::Failed,
            _ => Self::Passed,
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
    Ok(Exit::from(&report))
}

pub fn execute(arguments: &Arguments) -> Result<Exit, Stop> {
    let runs = store::find_runs(&arguments.run)?;
    (runs.iter()).try_fold(Exit::Passed, |worst, folder| Ok(worst.max(show(folder)?)))
}
