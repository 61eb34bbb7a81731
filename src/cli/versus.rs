//! `versus`: runs two builds alternately, so that drift falls on both, and compares them in pairs.

use std::path::{Path, PathBuf};

use clap::builder::Resettable;
use jiff::Timestamp;

use super::run::{self, Flags, Repeat};
use super::series::{self, Prepared, Series, Turn, prepare};
use super::source::assignment;
use super::{Exit, Stop, compare, terminal};
use crate::model::printable;
use crate::profile::Override;
use crate::report::text::{counted, span};
use crate::report::{Comparison, Settings, write_unfinished};

const PAIRS: Repeat = Repeat { least: 5, most: 10 };

#[derive(clap::Args)]
#[command(mut_arg("repeat", |flag| flag.value_name("N|MIN..MAX").help("Make this many pairs of runs, or add pairs until it can decide [default: 5..10]")))]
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
        };
        Ok((side, prepared))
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
    let samplings = (base.scenario.sampling.as_ref()).zip(new.scenario.sampling.as_ref());
    let shared_source = samplings.and_then(|(base, new)| base.source_shared_with(new));
    if base.practice.is_some() && new.practice.is_some() {
        terminal::warn("both sides are the built-in practice server, not builds of yours");
    } else if is_one_server && !deploys && !has_own_keys {
        terminal::warn("both sides are one server and there is no --before, so this shows noise");
    } else if let Some(key) = shared_source.filter(|_| !is_one_server) {
        terminal::warn(format_args!(
            "two servers have one server.{key}, so their figures cannot differ; give each its own \
             with --base-set and --new-set",
        ));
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
    let length = of_new.scenario.plan.end().since_start() * 2;
    let (count, time) = if pairs.least == pairs.most {
        (
            counted(pairs.most.into(), "pair"),
            span(length * pairs.most),
        )
    } else {
        (
            format!("{} to {} pairs", pairs.least, pairs.most),
            format!(
                "{} to {}",
                span(length * pairs.least),
                span(length * pairs.most)
            ),
        )
    };
    let plan = format!(
        "{count} of runs, base ({}) and then new ({}): {time} of load in all.",
        printable(&base.target),
        printable(&new.target)
    );
    if flags.dry_run {
        terminal::print(plan);
        return run::execute(&Flags {
            repeat: None,
            ..new.flags
        });
    }
    let series = Series::open(flags, &of_new.scenario.profile.name, &arguments.series)?;
    drop((of_base, of_new));
    terminal::note(plan);
    let mut sides = [base, new];
    let settings = Settings {
        enforces_thresholds: true,
        ..arguments.comparison.settings()
    };
    if let Err(stop) = alternate(&series, &mut sides, pairs, &settings) {
        if series.folder.join("base").exists() {
            terminal::note(format_args!("The runs so far: {}", series.folder.display()));
            // The cause matters more than a failure to write it down.
            let _ = write_unfinished(&series.folder, stop.exit.outcome(), &stop.message);
        }
        return Err(stop);
    }
    let [base, new] = &sides;
    compare::show(
        &base.runs,
        &new.runs,
        &arguments.comparison,
        settings,
        Some(&series.folder),
    )
}

fn alternate(
    series: &Series,
    sides: &mut [Side; 2],
    pairs: Repeat,
    settings: &Settings,
) -> Result<(), Stop> {
    let (began, mut told) = (Timestamp::now(), Vec::new());
    for number in 1..=pairs.most {
        for side in &mut *sides {
            let place = format!(
                "{}, pair {number} of {}",
                side.name,
                pairs.least.max(number)
            );
            terminal::note(format_args!("Run: {place}"));
            let turn = Turn {
                flags: &side.flags,
                place: Path::new(side.name).join(number.to_string()),
                pair: Some(format!("{began}/{number:05}")),
                looks: Some(pairs.most - pairs.least + 1),
                environment: vec![
                    ("TICKSWARM_SIDE", side.name.to_owned()),
                    ("TICKSWARM_TARGET", side.target.clone()),
                    ("TICKSWARM_PAIR", number.to_string()),
                ],
            };
            let report = series.run(&turn).map_err(|stop| within(&place, stop))?;
            let manifest = &report.manifest;
            if !manifest.valid && !settings.force {
                let fault = printable(&manifest.warnings[0]);
                return Err(Exit::Inconclusive
                    .because(format_args!("{place}: out of --retries, and still {fault}")));
            }
            for warning in &manifest.warnings {
                // In the words in which the run may have told it already.
                if manifest.notices.contains(warning) {
                    terminal::warn(printable(warning));
                } else if !told.contains(warning) {
                    terminal::warn(format_args!("{place}: {}", printable(warning)));
                    told.push(warning.clone());
                }
            }
            side.runs.push(series.folder.join(&turn.place));
        }
        if number < pairs.most && (number == 1 || number >= pairs.least) {
            let so_far = Comparison::read(&sides[0].runs, &sides[1].runs, settings.clone())?;
            // More runs of sides that cannot be compared would only cost time.
            if so_far.is_not_comparable() || number >= pairs.least && so_far.is_decided() {
                break;
            }
        }
    }
    Ok(())
}
