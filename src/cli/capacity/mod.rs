//! `capacity`: finds the most players that a server holds within the profile's thresholds.

mod search;

use std::path::Path;

use clap::builder::Resettable;

use super::run::{self, Flags, Repeat};
use super::series::{self, Series, Turn, prepare};
use super::{Exit, Stop, terminal};
use crate::model::printable;
use crate::profile::{Override, Share};
use crate::report::text::counted;
use crate::report::{Capacity, Step, StepOutcome};
use crate::scenario::Scenario;
use search::Search;

/// The limits of a profile that has none: the built-in ones alone would let much lag pass.
const RESPONSIVE: (&str, &str) = ("action.p99", "< 150ms");
const DEFAULTS: &str = "the default thresholds";

#[derive(clap::Args)]
#[command(mut_arg("bots", |flag| flag.help("Bots in the first step [default: the profile's]")))]
#[command(mut_arg("repeat", |flag| flag.help(
    "Runs for each step, of which most must hold [default: 1]"
)))]
#[command(mut_arg("profile", |profile| profile.help_heading(None)))]
#[command(mut_arg("start_at", |flag| flag.conflicts_with(Resettable::<clap::Id>::Reset)))]
pub struct Arguments {
    /// Never send more bots than this [default: as many as this machine can]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_bots: Option<u64>,
    /// Stop once a load that held and one that did not are this close
    #[arg(long, value_name = "SHARE", default_value = "5%")]
    precision: Share,
    #[command(flatten)]
    series: series::Options,
    #[command(flatten, next_help_heading = "Each run")]
    flags: Flags,
}

fn default_thresholds(scenario: &Scenario) -> Result<Vec<Override>, Stop> {
    let table = scenario.profile.root.at("thresholds");
    if table.entries().iter().any(|(key, _)| key != "stop_after") {
        return Ok(Vec::new());
    }
    if (scenario.groups.iter()).all(|group| group.settings.probes.rate == 0.0) {
        let cause = "there are none, and no probes, so nothing would tell when the server is full";
        let remedy = "add one, such as tick.p50 = \"< 51ms\"";
        return Err(table.problem(format_args!("{cause}; {remedy}")).into());
    }

    let rules = [RESPONSIVE]
        .into_iter()
        .chain(scenario.entry.results.keeps_time);
    let set = |(figure, limit)| Override::new(DEFAULTS, &format!("thresholds.{figure}"), limit);
    Ok(rules.map(set).collect())
}

/// The flags of a run in which this process sends so many bots.
fn with_bots(flags: &Flags, bots: u64) -> Flags {
    Flags {
        bots: Some(bots.saturating_mul(flags.share().count).to_string()),
        ..flags.clone()
    }
}

pub fn execute(arguments: &Arguments) -> Result<Exit, Stop> {
    let mut flags = arguments.flags.clone();
    flags.repeat.map(Repeat::exact).transpose()?;
    let profile = flags.source.read(&flags.overrides())?;
    let bots = profile.settings.load.bots.unwrap_or(1);
    let first = bots.div_ceil(flags.share().count);
    let mut search = Search::new(first, arguments.max_bots, arguments.precision.0);
    flags = with_bots(&flags, search.next_load().expect("no load has been tried"));
    let defaults = default_thresholds(&prepare(&flags)?.scenario)?;
    if !defaults.is_empty() {
        let rule = |it: &Override| format!("{} {}", &it.key["thresholds.".len()..], it.value);
        let rules = Vec::from_iter(defaults.iter().map(rule)).join(" and ");
        terminal::note(format_args!(
            "The profile has no thresholds, so it gets {rules}"
        ));
    }
    flags.source.set.extend(defaults);
    if flags.dry_run {
        terminal::print("The first step; the bots then double until a threshold breaks.");
        return run::execute(&flags);
    }
    let series = Series::open(&flags, &profile.name, &arguments.series)?;
    let mut capacity = Capacity::default();
    let searched = run_steps(&series, flags.clone(), &mut search, &mut capacity);
    if capacity.steps.is_empty() {
        return searched.map(|()| Exit::Passed);
    }
    capacity.unfinished = searched
        .as_ref()
        .err()
        .map(|it| (it.exit.outcome(), printable(&it.message)));
    capacity.warnings().iter().for_each(terminal::warn);
    terminal::print(capacity.plain());
    capacity.write(&series.folder)?;
    super::report::note_page(&series.folder);
    searched?;
    Ok(capacity.outcome().into())
}

fn run_steps(
    series: &Series,
    mut flags: Flags,
    search: &mut Search,
    capacity: &mut Capacity,
) -> Result<(), Stop> {
    while let Some(bots) = search.next_load() {
        let mut step = take_step(series, &with_bots(&flags, bots), bots)?;
        let is_default_tick = |it: &Override| it.flag == DEFAULTS && it.value != RESPONSIVE.1;
        // Until a step has held, a figure without samples is no sign of load.
        if capacity.bracket().0.is_none() && step.outcome == StepOutcome::Unmeasured {
            let missing = step.broken_names();
            let is_missing = |it: &Override| it.key == format!("thresholds.{missing}");
            if !flags
                .source
                .set
                .iter()
                .any(|it| is_default_tick(it) && is_missing(it))
            {
                return Err(Exit::Failed.because(format_args!(
                    "{missing} had no samples with {}, so no load could pass; make --duration \
                     longer, or set thresholds on what `tickswarm check` shows to be measured",
                    counted(bots, "bot")
                )));
            }
            terminal::warn("this server's clock gave no `tick`, so that threshold is left out");
            flags.source.set.retain(|it| !is_default_tick(it));
            step.waive_unmeasured();
        }
        terminal::note(format_args!(
            "{}: {}",
            counted(bots, "bot"),
            step.describe()
        ));
        search.record(bots, step.outcome == StepOutcome::Held);
        capacity.steps.push(step);
    }
    Ok(())
}

/// Runs one load until most of its runs agree. The last of them stands for the step.
fn take_step(series: &Series, flags: &Flags, bots: u64) -> Result<Step, Stop> {
    // The first step passed this, so a refusal is for the number: of accounts, files or ports.
    if let Err(stop) = prepare(flags) {
        return Ok(Step::unsent(bots, &stop.message));
    }
    let (runs, mut held, mut broken) = (flags.repeat.map_or(1, |it| it.most), 0, 0);
    loop {
        let number = held + broken + 1;
        terminal::note(format_args!("Step: {}, run {number}", counted(bots, "bot")));
        let turn = Turn {
            flags,
            place: Path::new("steps").join(format!("{bots}/{number}")),
            pair: None,
            looks: None,
            environment: vec![("TICKSWARM_BOTS", bots.to_string())],
        };
        let step = Step::judged(bots, &turn.place, series.run(&turn)?);
        match step.outcome {
            StepOutcome::Generator => return Ok(step),
            StepOutcome::Held => held += 1,
            StepOutcome::Broke | StepOutcome::Unmeasured => broken += 1,
        }
        if held * 2 > runs || broken * 2 >= runs {
            return Ok(step);
        }
    }
}
