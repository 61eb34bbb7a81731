//! `tickswarm check`: takes one bot through each step, and predicts what a run would meet.

use std::fmt::Display;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::source::Source;
use super::target::{Target, lack_of_room};
use super::{Exit, Stop, interrupt, terminal};
use crate::model::{Failure, Metric, Moment, ServerFacts, printable};
use crate::profile::Override;
use crate::profile::thresholds::Unit;
use crate::report::text::amount;
use crate::scenario::Scenario;
use crate::swarm::{Note, SwarmEvent};

/// Between the logins: well inside the usual connection throttle of 3 or 4 seconds.
const LOGIN_GAP: Duration = Duration::from_millis(300);
/// Long enough for two probes, and for a server to object to the first moves.
const SHORTEST_STAY: Duration = Duration::from_millis(2200);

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

fn line(outcome: &str, step: &str, detail: impl Display) {
    terminal::print(format_args!("{outcome:<7}{step:<18} {detail}"));
}

fn trace(text: &str) {
    terminal::print(format_args!("         {text}"));
}

fn millis(time: Duration) -> String {
    amount(Some(time.as_secs_f64() * 1e3), Unit::Milliseconds)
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
    let mut scenario = Scenario::read(profile, 0, Timestamp::now())?;
    let target = Target::find(&scenario, practice.as_ref(), arguments.source.allow_public)?;
    interrupt::watch();
    if let Ok(found) = &target.found {
        let kind = practice
            .as_ref()
            .map_or("", |_| ", the built-in practice server");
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
    warnings.extend(lack_of_room(&survey, scenario.plan.bots()));
    for probes in scenario
        .groups
        .iter_mut()
        .map(|group| &mut group.settings.probes)
    {
        probes.rate = if probes.rate > 0.0 { 1.0 } else { 0.0 };
    }
    let bots = scenario
        .groups
        .len()
        .max(2)
        .min(scenario.plan.bots() as usize);
    let mut config = scenario.trial(&factories, bots as u64, LOGIN_GAP);
    config.traced = arguments.trace;
    let mut walk = Walk::new(&scenario, bots);
    let exit = target.run_trial(config, |event| walk.follow(event))?;
    for (key, value) in factories[0].learned() {
        line("", key, printable(&value));
    }
    for warning in &warnings {
        line("warn", "for the run", printable(warning));
    }
    exit
}

/// Follows the first bot through each step, and the others as far as their login.
struct Walk<'a> {
    scenario: &'a Scenario,
    phase: Option<(&'static str, Moment)>,
    ready_since: Option<Instant>,
    shown: Vec<Metric>,
    /// For each further bot: how long its join took or why it failed, once that is known.
    others: Vec<Option<Result<Duration, Failure>>>,
    has_failed: bool,
}

impl<'a> Walk<'a> {
    fn new(scenario: &'a Scenario, bots: usize) -> Self {
        Self {
            scenario,
            phase: None,
            ready_since: None,
            shown: Vec::new(),
            others: vec![None; bots - 1],
            has_failed: false,
        }
    }

    fn follow(&mut self, event: SwarmEvent) -> Option<Result<Exit, Stop>> {
        match event {
            SwarmEvent::Note(0, _, Note::Ended(phase, failure)) => {
                line("FAILED", phase, &failure);
                let (exit, what) = match self.ready_since {
                    Some(_) => (Exit::Failed, "the bot joined, but was dropped"),
                    None => (Exit::Untestable, "no bot can join"),
                };
                return Some(Err(
                    exit.because(format_args!("{what}: {}", failure.message))
                ));
            }
            SwarmEvent::Note(0, moment, note) => self.tell(moment, note),
            SwarmEvent::Note(bot, _, Note::Timed(Metric::JOIN, time)) => {
                self.others[bot as usize - 1] = Some(Ok(time))
            }
            SwarmEvent::Note(bot, moment, Note::Ready) => {
                self.others[bot as usize - 1]
                    .get_or_insert(Ok(moment.since_start() - LOGIN_GAP * bot as u32));
            }
            SwarmEvent::Note(bot, _, Note::Ended(_, failure)) => {
                self.others[bot as usize - 1] = Some(Err(failure))
            }
            _ => {}
        }
        let (stay, probes) = (
            self.ready_since?.elapsed(),
            &self.scenario.groups[0].settings.probes,
        );
        let is_probed = probes.rate == 0.0 || self.shown.contains(&Metric::ACTION);
        let has_stayed =
            stay > SHORTEST_STAY && (is_probed || stay > SHORTEST_STAY + probes.timeout.0);
        (has_stayed && self.others.iter().all(Option::is_some))
            .then(|| Ok(self.conclude(is_probed)))
    }

    fn enter(&mut self, phase: Option<&'static str>, moment: Moment) {
        if let Some((done, since)) =
            std::mem::replace(&mut self.phase, phase.map(|it| (it, moment)))
        {
            line("ok", done, millis(moment - since));
        }
    }

    fn tell(&mut self, moment: Moment, note: Note) {
        let name = |metric: Metric| &self.scenario.catalog.metric_names()[metric.index()];
        match note {
            Note::Reached(phase) => self.enter(Some(phase), moment),
            // The step of that name has its own line.
            Note::Timed(metric, _) if self.phase.is_some_and(|it| it.0 == name(metric)) => {}
            Note::Timed(metric, time) if !self.shown.contains(&metric) => {
                if metric == Metric::JOIN {
                    self.enter(None, moment);
                }
                self.shown.push(metric);
                line("ok", name(metric), millis(time));
            }
            Note::Lost(metric) if self.ready_since.is_some() && !self.shown.contains(&metric) => {
                self.shown.push(metric);
                self.has_failed = true;
                line("FAILED", name(metric), "no answer came");
            }
            Note::Ready => self.ready_since = Some(Instant::now()),
            Note::Erred(failure) => {
                self.has_failed = true;
                line("FAILED", failure.kind, &failure);
            }
            Note::Traced(text) => trace(&text),
            _ => {}
        }
    }

    fn conclude(&mut self, is_probed: bool) -> Exit {
        if !is_probed {
            line("none", "action", "this server gave the bot nothing to time");
        }
        for (index, outcome) in self.others.iter().flatten().enumerate() {
            let step = match self.scenario.groups.get(index + 1) {
                Some(group) => format!("group {}", group.settings.name),
                None => "second login".to_owned(),
            };
            match outcome {
                Ok(time) => line("ok", &step, millis(*time)),
                Err(failure) if failure.hint.is_empty() => {
                    let hint = "The first bot got in, so look for a connection throttle or a limit for each address.";
                    line("FAILED", &step, failure.clone().with_hint(hint));
                }
                Err(failure) => line("FAILED", &step, failure),
            }
            self.has_failed |= outcome.is_err();
        }
        if self.has_failed {
            Exit::Failed
        } else {
            Exit::Passed
        }
    }
}
