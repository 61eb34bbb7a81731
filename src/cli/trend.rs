//! `trend`: follows chosen figures over many builds.

use std::path::PathBuf;

use super::compare::check_min_changes;
use super::{Exit, Stop, terminal};
use crate::profile::thresholds::Figure;
use crate::report::{Format, MinChange, Settings, Trend};
use crate::store::{self, Manifest};

#[derive(clap::Args)]
pub struct Arguments {
    /// Builds in order, as folders or labels; a folder of many gives them all, oldest first
    #[arg(default_value = "results", value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// A figure to follow, named as in a threshold
    #[arg(long, value_delimiter = ',', default_values = ["action.p50", "action.p99"])]
    figure: Vec<String>,
    /// What to print
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    /// The least change that counts, as 5%, 2ms or action.p99=25% [default: 10% and 1ms]
    #[arg(long, value_name = "[FIGURE=]SIZE")]
    min_change: Vec<MinChange>,
    /// Also write report.html, with a chart of each figure, and trend.csv to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn execute(arguments: &Arguments) -> Result<Exit, Stop> {
    let mut builds = Vec::new();
    for name in &arguments.runs {
        builds.extend(store::find_builds(name)?);
    }
    let manifests: Result<Vec<_>, _> = builds.iter().map(|runs| Manifest::load(&runs[0])).collect();
    let names = store::names_of(&manifests?);
    check_min_changes(&arguments.min_change, &names)?;
    let mut figures = Vec::new();
    for name in &arguments.figure {
        let figure = Figure::parse(name, &names);
        let figure =
            figure.map_err(|cause| Exit::BadInput.because(format!("--figure: {cause}")))?;
        figures.extend((!figures.contains(&figure)).then_some(figure));
    }
    (arguments.out.as_deref().map(store::check_no_run)).transpose()?;
    let settings = Settings {
        figures,
        min_changes: arguments.min_change.clone(),
        ..Settings::default()
    };
    let trend = Trend::read(&builds, &settings)?;
    trend.warnings.iter().for_each(terminal::warn);
    terminal::print(trend.formatted(arguments.format));
    if let Some(folder) = &arguments.out {
        trend.write(folder)?;
        super::report::note_page(folder);
    }
    Ok(Exit::Passed)
}
