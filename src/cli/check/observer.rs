//! Follows the bots of a trial to the end of their scripts. It prints each step of the first, and
//! of the others the login and what is new or goes wrong.

use std::time::{Duration, Instant};

use super::lines::{line, millis, trace};
use crate::cli::{Exit, Stop};
use crate::model::{Failure, Metric, Moment};
use crate::scenario::{CompiledGroup, Scenario};
use crate::swarm::{Note, SwarmEvent};

/// Long enough for two probes, and for a server to object to the first moves.
const SHORTEST_STAY: Duration = Duration::from_millis(2200);

struct Bot<'a> {
    group: &'a CompiledGroup,
    /// What its lines are headed with.
    label: String,
    join_time: Option<Duration>,
    ready_since: Option<Instant>,
    has_ended_script: bool,
    /// An `action` probe has been answered or lost.
    is_probed: bool,
    is_gone: bool,
    refusal: Option<Failure>,
}

impl Bot<'_> {
    fn is_done(&self) -> bool {
        let probes = &self.group.settings.probes;
        let is_probed = probes.rate == 0.0 || self.is_probed;
        let stay = SHORTEST_STAY
            + if is_probed {
                Duration::ZERO
            } else {
                probes.timeout.0
            };
        let has_stayed = self.ready_since.is_some_and(|since| since.elapsed() > stay);
        self.is_gone || has_stayed && self.has_ended_script
    }
}

pub struct Observer<'a> {
    scenario: &'a Scenario,
    bots: Vec<Bot<'a>>,
    /// The first bot's step of the login.
    phase: Option<(&'static str, Moment)>,
    timed: Vec<Metric>,
    /// The lines of failures, so that one that every bot meets is printed once.
    failures: Vec<String>,
}

impl<'a> Observer<'a> {
    pub fn new(scenario: &'a Scenario, bots: usize) -> Self {
        let groups = &scenario.groups;
        let bot = |number: usize| {
            let group = &groups[number % groups.len()];
            Bot {
                group,
                label: match number {
                    _ if number < groups.len() => format!("group {}", group.settings.name),
                    1 => "second login".to_owned(),
                    _ => format!("login {}", number + 1),
                },
                join_time: None,
                ready_since: None,
                has_ended_script: group.script.is_empty(),
                is_probed: false,
                is_gone: false,
                refusal: None,
            }
        };
        Self {
            scenario,
            bots: (0..bots).map(bot).collect(),
            phase: None,
            timed: Vec::new(),
            failures: Vec::new(),
        }
    }

    pub fn follow(&mut self, event: SwarmEvent) -> Option<Result<Exit, Stop>> {
        match event {
            SwarmEvent::Note(0, _, Note::Ended(phase, failure)) => {
                line("FAILED", phase, &failure);
                let (exit, what) = match self.bots[0].ready_since {
                    Some(_) => (Exit::Failed, "the bot joined, but was dropped"),
                    None => (Exit::Untestable, "no bot can join"),
                };
                return Some(Err(
                    exit.because(format_args!("{what}: {}", failure.message))
                ));
            }
            SwarmEvent::Note(bot, moment, note) => self.note(bot as usize, moment, note),
            _ => {}
        }
        (self.bots.iter().all(Bot::is_done)).then(|| Ok(self.conclude()))
    }

    /// The bots that were online together.
    pub fn admitted(&self) -> u64 {
        let is_online = |bot: &&Bot<'_>| bot.ready_since.is_some() && !bot.is_gone;
        self.bots.iter().filter(is_online).count() as u64
    }

    pub fn has_timed(&self, metric: Metric) -> bool {
        self.timed.contains(&metric)
    }

    fn enter(&mut self, phase: Option<&'static str>, moment: Moment) {
        let next = phase.map(|it| (it, moment));
        if let Some((done, since)) = std::mem::replace(&mut self.phase, next) {
            line("ok", done, millis(moment - since));
        }
    }

    fn name(&self, metric: Metric) -> &'a str {
        &self.scenario.catalog.metric_names()[metric.index()]
    }

    fn fail(&mut self, step: &str, failure: &Failure) {
        let whole = format!("{step} {failure}");
        if !self.failures.contains(&whole) {
            self.failures.push(whole);
            line("FAILED", step, failure);
        }
    }

    fn note(&mut self, number: usize, moment: Moment, note: Note) {
        let bot = &mut self.bots[number];
        bot.is_probed |= matches!(
            note,
            Note::Timed(Metric::ACTION, _)
                | Note::Lost(Metric::ACTION)
                | Note::Refused(Metric::ACTION)
        );
        match note {
            Note::Reached(phase) if number == 0 => self.enter(Some(phase), moment),
            Note::Timed(Metric::JOIN, time) if number > 0 => bot.join_time = Some(time),
            // The first bot's login has the lines of those steps.
            Note::Timed(..) if number > 0 && bot.join_time.is_none() => {}
            Note::Timed(metric, time) => self.show_time(metric, time, moment),
            Note::Lost(metric) if bot.ready_since.is_some() => {
                let failure = self.explain_loss(metric);
                self.fail(self.name(metric), &failure);
            }
            Note::Refused(metric) if bot.ready_since.is_some() => {
                self.fail(
                    self.name(metric),
                    &Failure::new("lost", "the answer was an error"),
                );
            }
            Note::Ready => bot.ready_since = Some(Instant::now()),
            Note::ScriptEnded => bot.has_ended_script = true,
            Note::Erred(failure) if failure.kind == Failure::BLOCK_REFUSED => {
                bot.refusal = Some(failure)
            }
            Note::Erred(failure) => self.fail(failure.kind, &failure),
            Note::Ended(_, mut failure) => {
                bot.is_gone = true;
                if failure.hint.is_empty() && bot.join_time.is_none() {
                    failure.hint = "The first bot got in, so look for a connection throttle or a limit for each address.".into();
                }
                let label = bot.label.clone();
                self.fail(&label, &failure);
            }
            Note::Traced(text) if number == 0 => trace(&text),
            // Of the others only the server's words, since a refusal may be for them alone.
            Note::Traced(text) if text.starts_with(' ') => {
                trace(&format!("   ({}) {}", bot.label, text.trim_start()));
            }
            _ => {}
        }
    }

    fn show_time(&mut self, metric: Metric, time: Duration, moment: Moment) {
        // The step of that name has its own line.
        let is_phase = self.phase.is_some_and(|it| it.0 == self.name(metric));
        if !is_phase && !self.timed.contains(&metric) {
            if metric == Metric::JOIN {
                self.enter(None, moment);
            }
            self.timed.push(metric);
            line("ok", self.name(metric), millis(time));
        }
    }

    fn explain_loss(&self, metric: Metric) -> Failure {
        if metric != Metric::ACTION {
            return Failure::new("lost", "no answer came, or an error did");
        }
        let table = self.scenario.entry.name;
        Failure::new("lost", "the game loop did not answer").with_hint(format!(
            "It hangs, or else this server does not answer this kind of probe. In that case choose \
             another in [{table}], or set probes.rate = 0."
        ))
    }

    /// As in a run, refusals are a failure only where they are the rule.
    fn judge_refusals(&mut self) {
        for group in &self.scenario.groups {
            let bots = self
                .bots
                .iter()
                .filter(|bot| std::ptr::eq(bot.group, group));
            let refusals = Vec::from_iter(bots.clone().filter_map(|bot| bot.refusal.clone()));
            match refusals.first() {
                Some(first) if 2 * refusals.len() > bots.count() => self.fail(first.kind, first),
                Some(first) => line("warn", first.kind, first),
                None => {}
            }
        }
    }

    fn conclude(&mut self) -> Exit {
        self.judge_refusals();
        let first = &self.bots[0];
        if first.group.settings.probes.rate > 0.0 && !first.is_probed {
            line("none", "action", "the bot sent no probe that it could time");
        }
        for bot in self.bots.iter().skip(1).filter(|bot| !bot.is_gone) {
            line(
                "ok",
                &bot.label,
                bot.join_time.map_or_else(String::new, millis),
            );
        }
        if self.failures.is_empty() {
            Exit::Passed
        } else {
            Exit::Failed
        }
    }
}
