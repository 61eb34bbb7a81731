//! `compare`: says whether a new build is better, worse or the same as a base.

use std::path::{Path, PathBuf};

use super::{Exit, Stop, terminal};
use crate::profile::thresholds::Names;
use crate::report::{Comparison, Format, MinChange, Settings};
use crate::store::{self, Manifest};

#[derive(clap::Args)]
pub struct Arguments {
    /// The build to compare against: a run's folder, a folder of runs, or a label under results/
    base: PathBuf,
    /// The build to judge, named in the same way
    new: PathBuf,
    /// Also write report.html, summary.md, junit.xml and the CSV and JSON to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

/// How two builds are judged, and how the result is printed.
#[derive(clap::Args)]
#[group(id = "comparison")]
pub struct Options {
    /// What to print
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    /// The verdict that exits 1; `unsure` includes `worse`
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    fail_on: FailOn,
    /// The least change that counts, as 5%, 2ms or action.p99=25% [default: 10% and 1ms]
    #[arg(long, value_name = "[FIGURE=]SIZE")]
    min_change: Vec<MinChange>,
    /// Give a verdict even if the runs differ in load, or are not valid
    #[arg(long)]
    pub force: bool,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum FailOn {
    #[default]
    Worse,
    Unsure,
}

impl Options {
    pub fn settings(&self) -> Settings {
        Settings {
            min_changes: self.min_change.clone(),
            fails_on_unsure: self.fail_on == FailOn::Unsure,
            force: self.force,
            ..Settings::default()
        }
    }

    /// Refuses a `--min-change` for something that runs with these names do not measure.
    pub fn check(&self, names: &Names) -> Result<(), Stop> {
        check_min_changes(&self.min_change, names)
    }
}

pub fn check_min_changes(sizes: &[MinChange], names: &Names) -> Result<(), Stop> {
    let checked = sizes.iter().try_for_each(|size| size.check(names));
    checked.map_err(|cause| Exit::BadInput.because(format!("--min-change: {cause}")))
}

/// Compares two lists of runs, neither of them empty, and prints the result.
pub fn show(
    base: &[PathBuf],
    new: &[PathBuf],
    options: &Options,
    settings: Settings,
    out: Option<&Path>,
) -> Result<Exit, Stop> {
    let settings = Settings {
        draws_charts: out.is_some(),
        ..settings
    };
    let comparison = Comparison::read(base, new, settings)?;
    comparison.warnings().iter().for_each(terminal::warn);
    terminal::print(comparison.formatted(options.format));
    if let Some(folder) = out {
        comparison.write(folder)?;
        super::report::note_page(folder);
    }
    Ok(comparison.outcome().into())
}

pub fn execute(arguments: &Arguments) -> Result<Exit, Stop> {
    let base = store::find_runs(&arguments.base)?;
    let new = store::find_runs(&arguments.new)?;
    let manifests = [Manifest::load(&base[0])?, Manifest::load(&new[0])?];
    arguments.options.check(&store::names_of(&manifests))?;
    let out = arguments.out.as_deref();
    out.map(store::check_no_run).transpose()?;
    show(
        &base,
        &new,
        &arguments.options,
        arguments.options.settings(),
        out,
    )
}
