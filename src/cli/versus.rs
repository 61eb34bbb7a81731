//! `versus`: runs two builds alternately, so that drift falls on both, and compares them in pairs.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::builder::Resettable;
use jiff::Timestamp;

use super::run::{self, Flags};
use super::series::{self, Prepared, Series, Turn, prepare};
use super::source::assignment;
use super::{Exit, Stop, compare, terminal};
use crate::model::printable;
use crate::profile::Override;
use crate::report::text::{counted, markdown_safe, span};
use crate::report::{Comparison, RunReport, Settings};
use crate::store::{self, ThresholdOutcome};

const PAIRS: u32 = 5;

#[derive(clap::Args)]
#[command(mut_arg("repeat", |flag| flag.help("Make this many pairs of runs [default: 5]")))]
#[command(mut_arg("profile", |profile| profile.help_heading(None)))]
#[command(mut_arg("start_at", |flag| flag.conflicts_with(Resettable::<clap::Id>::Reset)))]
#[command(mut_arg("before", |flag| flag.help(
    "A shell command that deploys or resets the server before each run; $TICKSWARM_SIDE is `base` or `new`"
)))]
pub struct Arguments {
    /// The server with the build to compare against [default: the target]
    #[arg(long, value_name = "TARGET")]
    base: Option<String>,
    /// The server with the build to judge [default: the target]
    #[arg(long, value_name = "TARGET")]
    new: Option<String>,
    /// Like --set, for the base's runs only, as for its server.url
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    base_set: Vec<Override>,
    /// Like --set, for the new build's runs only
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    new_set: Vec<Override>,
    #[command(flatten)]
    series: series::Options,
    #[command(flatten, next_help_heading = "Each run")]
    flags: Flags,
    #[command(flatten, next_help_heading = "The verdict")]
    comparison: compare::Options,
}

/// One build, and its runs so far.
struct Side {
    name: &'static str,
    flags: Flags,
    /// As it was written.
    target: String,
    runs: Vec<PathBuf>,
    /// Each threshold that did not hold, and in how many runs.
    broken: Vec<(String, u32)>,
}

impl Side {
    fn new(
        [name, target_flag, set_flag]: [&'static str; 3],
        target: &Option<String>,
        set: &[Override],
        shared: &Flags,
    ) -> Result<(Self, Prepared), Stop> {
        let mut flags = shared.clone();
        let own = |it: &Override| Override::new(set_flag, &it.key, &it.value);
        flags.source.set.extend(set.iter().map(own));
        if let Some(target) = target {
            flags.source.target = None;
            let target = Override::new(target_flag, "target", serde_json::json!(target));
            flags.source.set.push(target);
        }
        let label = shared.label.as_deref().map(str::trim);
        flags.label = (label.filter(|it| !it.is_empty())).map(|label| format!("{label}-{name}"));
        let prepared = prepare(&flags).map_err(|stop| within(name, stop))?;
        let target = prepared.scenario.profile.settings.target.as_deref();
        let side = Self {
            name,
            flags,
            target: target.unwrap_or_default().trim().to_owned(),
            runs: Vec::new(),
            broken: Vec::new(),
        };
        Ok((side, prepared))
    }

    fn record(&mut self, folder: PathBuf, report: &RunReport) {
        self.runs.push(folder);
        let manifest = &report.manifest;
        for judged in &manifest.thresholds {
            let has_stopped_it = manifest.stopped_by.as_ref() == Some(&judged.threshold);
            if judged.outcome != ThresholdOutcome::Passed || has_stopped_it {
                match self.broken.iter_mut().find(|it| it.0 == judged.threshold) {
                    Some((_, runs)) => *runs += 1,
                    None => self.broken.push((judged.threshold.clone(), 1)),
                }
            }
        }
    }

    fn broken_thresholds(&self) -> Option<String> {
        let all = counted(self.runs.len() as u64, "run");
        let told = |(rule, runs): &(String, u32)| format!("{rule} in {runs} of {all}");
        let told = Vec::from_iter(self.broken.iter().map(told)).join("; ");
        (!told.is_empty()).then(|| format!("the {} build did not meet {told}", self.name))
    }
}

fn within(place: &str, stop: Stop) -> Stop {
    (stop.exit).because(format_args!("{place}: {}", stop.message))
}

/// Refuses sides that nothing tells apart, and warns of those that may be one and the same.
fn check_sides(arguments: &Arguments, base: &Prepared, new: &Prepared) -> Result<(), Stop> {
    let has_own_keys = !arguments.base_set.is_empty() || !arguments.new_set.is_empty();
    let deploys = arguments.series.before.is_some();
    if arguments.base.is_none() && arguments.new.is_none() && !deploys && !has_own_keys {
        return Err(Exit::BadInput.because(
            "there is only one build; give two servers with --base and --new, or a --before \
             command that deploys the build named in $TICKSWARM_SIDE",
        ));
    }
    let is_one_server = base.target.address == new.target.address;
    let page = |of: &Prepared| {
        let sampling = of.scenario.sampling.as_ref();
        sampling.map(|it| (it.request.url.clone(), it.queries.clone()))
    };
    if base.practice.is_some() && new.practice.is_some() {
        terminal::warn("both sides are the built-in practice server, not builds of yours");
    } else if is_one_server && !deploys && !has_own_keys {
        terminal::warn("both sides are one server and there is no --before, so this shows noise");
    } else if !is_one_server && page(base).is_some() && page(base) == page(new) {
        terminal::warn(
            "two servers have one server.url, so their figures cannot differ; give each its own \
             with --base-set and --new-set",
        );
    }
    Ok(())
}

pub fn execute(arguments: &Arguments) -> Result<Exit, Stop> {
    let (flags, pairs) = (&arguments.flags, arguments.flags.repeat.unwrap_or(PAIRS));
    let names = ["base", "--base", "--base-set"];
    let (base, of_base) = Side::new(names, &arguments.base, &arguments.base_set, flags)?;
    let names = ["new", "--new", "--new-set"];
    let (new, of_new) = Side::new(names, &arguments.new, &arguments.new_set, flags)?;
    check_sides(arguments, &of_base, &of_new)?;
    arguments.comparison.check(&of_new.scenario.names)?;
    let length = of_new.scenario.plan.end().since_start() * 2 * pairs;
    let plan = format!(
        "{} of runs, base ({}) and then new ({}): {} of load in all.",
        counted(pairs.into(), "pair"),
        printable(&base.target),
        printable(&new.target),
        span(length)
    );
    if flags.dry_run {
        terminal::print(plan);
        return run::execute(&new.flags);
    }
    let series = Series::open(flags, &of_new.scenario.profile.name, &arguments.series)?;
    drop((of_base, of_new));
    terminal::note(plan);
    let mut sides = [base, new];
    let outcome = alternate(&series, &mut sides, pairs, arguments.comparison.force);
    if outcome.is_err() && series.folder.join("base").exists() {
        terminal::note(format_args!("The runs so far: {}", series.folder.display()));
    }
    outcome?;
    conclude(&sides, &arguments.comparison, &series.folder)
}

fn alternate(series: &Series, sides: &mut [Side; 2], pairs: u32, force: bool) -> Result<(), Stop> {
    let (began, mut told) = (Timestamp::now(), Vec::new());
    for number in 1..=pairs {
        for side in &mut *sides {
            let place = format!("{}, pair {number} of {pairs}", side.name);
            terminal::note(format_args!("Run: {place}"));
            let turn = Turn {
                flags: &side.flags,
                place: Path::new(side.name).join(number.to_string()),
                pair: Some(format!("{began}/{number:05}")),
                environment: vec![
                    ("TICKSWARM_SIDE", side.name.to_owned()),
                    ("TICKSWARM_TARGET", side.target.clone()),
                    ("TICKSWARM_PAIR", number.to_string()),
                ],
            };
            let report = series.run(&turn).map_err(|stop| within(&place, stop))?;
            let manifest = &report.manifest;
            if !manifest.valid && !force {
                let fault = printable(&manifest.warnings[0]);
                return Err(Exit::Inconclusive
                    .because(format_args!("{place}: out of --retries, and still {fault}")));
            }
            for warning in &manifest.warnings {
                if !told.contains(warning) {
                    terminal::warn(format_args!("{place}: {}", printable(warning)));
                    told.push(warning.clone());
                }
            }
            side.record(series.folder.join(&turn.place), &report);
        }
        // More runs of sides that cannot be compared would only cost time.
        if number == 1 && pairs > 1 && !force {
            let first = Comparison::read(&sides[0].runs, &sides[1].runs, Settings::default())?;
            if !first.obstacles.is_empty() {
                break;
            }
        }
    }
    Ok(())
}

fn conclude([base, new]: &[Side; 2], options: &compare::Options, out: &Path) -> Result<Exit, Stop> {
    let exit = compare::show(&base.runs, &new.runs, options, Some(out))?;
    base.broken_thresholds().inspect(|it| terminal::warn(it));
    let Some(broken) = new.broken_thresholds() else {
        return Ok(exit);
    };
    // Whoever reads only the pull request must see why the job failed.
    let summary = out.join("summary.md");
    let file = std::fs::File::options().append(true).open(&summary);
    file.and_then(|mut file| writeln!(file, "\n**Failed:** {}.", markdown_safe(&broken)))
        .map_err(|error| store::Error::unwritable(&summary, error))?;
    Err(exit.max(Exit::Failed).because(broken))
}
