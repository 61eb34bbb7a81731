//! The one verdict on a run, which its exit code, summary, page, JSON and JUnit all give.

use super::headline::headline;
use super::health;
use super::text::{self, amount, clock, counted, number};
use super::thresholds::{Limit, judge};
use crate::model::{Stall, printable};
use crate::profile::thresholds::{Figure, StallFigure, Statistic, Unit};
use crate::store::{Manifest, Outcome, Stages, Status, Totals};

#[derive(Clone, Debug)]
pub struct RunVerdict {
    pub outcome: Outcome,
    pub sentence: String,
    /// Why the run is not `valid`; empty if it is.
    pub faults: Vec<String>,
    pub limits: Vec<Limit>,
    /// For each limit that did not hold, in their order: what broke, and the key that sets it.
    pub failures: Vec<String>,
}

impl RunVerdict {
    pub fn new(manifest: &Manifest, stages: &Stages) -> Self {
        let (whole, at_full_load) = (stages.whole(), stages.at_full_load(manifest));
        let faults = health::faults(manifest, &whole, &at_full_load);
        let limits = judge(manifest, stages);
        let broken = limits.iter().filter(|limit| !limit.holds());
        let failures: Vec<_> = broken
            .map(|it| failure(it, manifest, &whole, &at_full_load))
            .collect();
        let stopped = if manifest.stopped_by.is_some() {
            "stopped early: "
        } else {
            ""
        };
        let (outcome, sentence) = match failures.as_slice() {
            _ if whole.counter("joins") == 0 => {
                (Outcome::NotTested, "Not tested: no bot joined.".into())
            }
            _ if !manifest.faults.is_empty() => (
                Outcome::Inconclusive,
                "Not valid: the warnings say why.".into(),
            ),
            _ if !faults.is_empty() => (
                Outcome::Inconclusive,
                "Not valid: the generator could not deliver the load.".into(),
            ),
            [] if manifest.stopped_by.is_some() => (
                Outcome::Failed,
                "Failed: a shard stopped early on a threshold.".into(),
            ),
            [] if headline(manifest, &[&at_full_load]) == "join" => (
                Outcome::Passed,
                "Passed: the load was delivered and every limit held. Nothing was timed in play, so this says only that bots joined and stayed connected.".into(),
            ),
            [] => (
                Outcome::Passed,
                "Passed: the load was delivered and every limit held.".into(),
            ),
            [only] => (Outcome::Failed, format!("Failed: {stopped}{only}.")),
            [first, rest @ ..] => {
                let more = counted(rest.len() as u64, "more limit");
                (
                    Outcome::Failed,
                    format!("Failed: {stopped}{first}, and {more} broke."),
                )
            }
        };
        let tells_of_stalls = outcome == Outcome::Failed
            && limits
                .iter()
                .any(|it| !it.holds() && it.rule.figure == Figure::Stalls(StallFigure::Max));
        let stalls = describe_stalls(&whole.stalls)
            .filter(|_| !tells_of_stalls)
            .unwrap_or_default();
        // A part of a run never passed, whatever held in it.
        let part = sentence.replace("Passed: the load was delivered and every", "Every");
        let (outcome, sentence) = match manifest.status {
            Status::Complete => (outcome, sentence),
            Status::Interrupted => (
                Outcome::Interrupted,
                format!("Interrupted. Up to then: {part}"),
            ),
            Status::Running => (
                Outcome::Interrupted,
                format!("Still running. So far: {part}"),
            ),
        };
        Self {
            outcome,
            sentence: sentence + &stalls,
            faults,
            limits,
            failures,
        }
    }

    /// Each limit that did not hold, with its failure in words.
    pub fn broken(&self) -> impl Iterator<Item = (&Limit, &String)> {
        self.limits
            .iter()
            .filter(|limit| !limit.holds())
            .zip(&self.failures)
    }
}

fn describe_stalls(stalls: &[Stall]) -> Option<String> {
    let longest = stalls.iter().max_by_key(|stall| stall.length)?;
    let (length, start) = (text::length(longest.length), clock(longest.start));
    Some(match stalls.len() {
        1 => format!(" The game loop stalled once, for {length} at {start}."),
        count => format!(
            " The game loop stalled {} times, for up to {length} (at {start}).",
            number(count as f64)
        ),
    })
}

fn failure(limit: &Limit, manifest: &Manifest, whole: &Totals, at_full_load: &Totals) -> String {
    let (rule, value) = (printable(&limit.rule.to_string()), limit.amount());
    // A profile may turn a limit round, as a test that wants at least so many drops does.
    let is_turned_round = limit.rule.holds(f64::INFINITY) != (limit.rule.figure == Figure::Online);
    let words = (limit.is_about_health && !is_turned_round)
        .then(|| symptom(limit, manifest, whole, at_full_load));
    match words.flatten() {
        Some(words) => format!("{} ({rule} did not hold: {value})", printable(&words)),
        None => format!("{rule} did not hold ({value})"),
    }
}

/// What a player would say of a broken limit on the server's health.
fn symptom(
    limit: &Limit,
    manifest: &Manifest,
    whole: &Totals,
    at_full_load: &Totals,
) -> Option<String> {
    let share = |figure: Figure, of: &Totals| amount(of.figure(&figure), Unit::Percent);
    limit.value?;
    Some(match &limit.rule.figure {
        Figure::Stalls(_) => {
            let stall = at_full_load
                .stalls
                .iter()
                .max_by_key(|it| (!it.has_ended, it.length))?;
            let (start, length) = (clock(stall.start), text::length(stall.length));
            if stall.has_ended {
                format!("the game loop answered nobody for {length}, from {start}")
            } else {
                format!("the game loop stopped answering at {start} and never came back")
            }
        }
        Figure::Lost(key) | Figure::LostPercent(key) | Figure::Latency(key, _)
            if health::is_never_answered(key, whole) =>
        {
            format!("no `{key}` ever got a good answer")
        }
        Figure::Lost(key) | Figure::LostPercent(key) => {
            let of = if manifest.is_about_joining(&limit.rule.figure) {
                whole
            } else {
                at_full_load
            };
            format!(
                "`{key}` got no answer, or an error, in {} of its tries",
                share(Figure::LostPercent(key.clone()), of)
            )
        }
        Figure::Latency(_, Statistic::Max) => "the game's updates stopped".into(),
        Figure::Latency(..) => "the game was slow to answer most actions".into(),
        Figure::Online => format!(
            "players were in the game for only {} of the time",
            share(Figure::Online, at_full_load)
        ),
        figure => {
            let mishap = manifest
                .result_rules()
                .all_mishaps()
                .find(|it| it.counter == figure.name())?;
            health::describe_mishap(&mishap, at_full_load)
        }
    })
}
