//! `tickswarm check`: takes a few bots through each step, and predicts what a run would meet.

mod lines;
mod observer;

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::source::Source;
use super::target::{Target, lack_of_room};
use super::{Exit, Stop, interrupt};
use crate::model::{Metric, ServerFacts, printable};
use crate::profile::Override;
use crate::scenario::Scenario;
use lines::{line, millis, trace};
use observer::Observer;

/// Between the logins: well inside the usual connection throttle of 3 or 4 seconds.
const LOGIN_GAP: Duration = Duration::from_millis(300);
/// BungeeCord and Gate let three logins through, and stop the next.
const THROTTLED_LOGIN: u64 = 4;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// The bots that the run will have, to hold against the server's free slots
    #[arg(long, value_name = "N")]
    bots: Option<String>,
    /// Print each packet
    #[arg(long)]
    trace: bool,
}

fn describe(facts: &ServerFacts) -> String {
    let players = facts.players_online.zip(facts.players_max);
    let parts = [
        Some(facts.version.clone()),
        facts
            .protocol_number
            .map(|number| format!("protocol {number}")),
        players.map(|(online, most)| format!("{online} of {most} players")),
        Some(facts.description.clone()),
    ];
    let parts: Vec<_> = parts
        .into_iter()
        .flatten()
        .filter(|it| !it.is_empty())
        .collect();
    printable(&parts.join(", "))
}

pub fn execute(arguments: &Arguments) -> Result<Exit, Stop> {
    let bots = arguments
        .bots
        .iter()
        .map(|bots| Override::new("--bots", "load.bots", bots));
    let (profile, practice) = arguments.source.open(&Vec::from_iter(bots))?;
    let mut scenario = Scenario::read_for(1, profile, 0, Timestamp::now())?;
    let groups = scenario.groups.len();
    let per_group = scenario
        .groups
        .iter()
        .map(|it| it.script.trial_bots())
        .max();
    let bots = (groups * per_group.unwrap_or(1))
        .max(2)
        .min(scenario.plan.bots() as usize);
    scenario.accounts.check_count(bots as u64)?;
    let target = Target::find(&scenario, practice.as_ref(), arguments.source.allow_public)?;
    interrupt::watch();
    if let Ok(found) = &target.found {
        let kind = practice.as_ref().map_or("", |_| ", the practice server");
        line(
            "ok",
            "address",
            format_args!("{}{kind}", found.addresses()[0]),
        );
    }
    let began = Instant::now();
    let survey = target.survey(&scenario, arguments.trace.then_some(trace))?;
    let factories = target.prepare(&scenario, &survey).map_err(|failure| {
        line(
            "FAILED",
            if target.found.is_ok() {
                "status"
            } else {
                "address"
            },
            &failure,
        );
        Exit::Untestable.because(format_args!(
            "no bot can join: {}",
            printable(&failure.message)
        ))
    })?;
    let mut warnings = scenario.warnings();
    match &survey {
        Some(Ok(facts)) => {
            line(
                "ok",
                "status",
                format_args!("{}: {}", millis(began.elapsed()), describe(facts)),
            );
            warnings.extend(facts.warnings.iter().cloned());
        }
        Some(Err(failure)) => line("none", "status", failure),
        None => {}
    }
    for (figure, words) in target.preview(&scenario)? {
        line("ok", &figure, words);
    }
    let lack = scenario.accounts.check_count(scenario.plan.bots()).err();
    warnings.extend(lack.map(|problem| problem.to_string()));
    for probes in scenario
        .groups
        .iter_mut()
        .map(|group| &mut group.settings.probes)
    {
        probes.rate = if probes.rate > 0.0 { 1.0 } else { 0.0 };
    }
    let can_try = |&logins: &u64| survey.is_some() && scenario.accounts.check_count(logins).is_ok();
    let more = (bots as u64..=THROTTLED_LOGIN.min(scenario.plan.bots())).rfind(can_try);
    let bots = more.map_or(bots, |logins| logins as usize);
    let mut config = scenario.trial(&factories, bots as u64, LOGIN_GAP);
    for group in &mut config.groups {
        group.role.trial_groups = Some(groups);
    }
    config.traced = arguments.trace;
    let mut observer = Observer::new(&scenario, bots);
    let exit = target.run_trial(config, |event| observer.follow(event))?;
    warnings.extend(lack_of_room(
        &survey,
        scenario.plan.bots(),
        // A trial that ended early says nothing of the room.
        exit.is_ok().then(|| observer.admitted()),
    ));
    warnings.extend(Scenario::notices(&factories));
    for (key, value) in factories[0].learned() {
        match key.strip_suffix("_definition") {
            None => line("", key, printable(&value)),
            Some("relay") if observer.admitted() > 1 && !observer.has_timed(Metric::RELAY) => line(
                "warn",
                "relay",
                "no bot was told of another's move. Unless they stand still or apart, look for their moves with --trace, and check any `move` and `relay` in the profile",
            ),
            Some(_) => {}
        }
    }
    for warning in &warnings {
        line("warn", "for the run", printable(warning));
    }
    exit
}
