//! The one verdict on a comparison, which its exit code, sentence, page, JSON and JUnit all give.

use super::{Comparison, Row, Verdict};
use crate::report::outline::Outline;
use crate::report::text::counted;
use crate::report::thresholds::Limit;
use crate::store::Outcome;

/// A limit that some runs of the new build did not meet.
pub struct Breach {
    pub rule: String,
    /// What broke in the first of those runs, and in how many it did.
    pub told: String,
    pub is_met_by_base: bool,
    /// Whether it fails the comparison.
    pub counts: bool,
}

/// Each limit that some of these runs did not meet, once, with its failure in words.
fn broken(runs: &[Outline]) -> Vec<(&Limit, String)> {
    let all: Vec<_> = runs.iter().flat_map(|run| run.verdict.broken()).collect();
    let mut distinct: Vec<(&Limit, String)> = Vec::new();
    for &(limit, failure) in &all {
        if distinct.iter().all(|(known, _)| known.rule != limit.rule) {
            let times = all
                .iter()
                .filter(|(other, _)| other.rule == limit.rule)
                .count();
            let among = format!(", in {times} of {}", counted(runs.len() as u64, "run"));
            distinct.push((
                limit,
                failure.clone() + if runs.len() > 1 { &among } else { "" },
            ));
        }
    }
    distinct
}

/// A limit on the server's health counts where the base meets it. The profile's own thresholds
/// count whatever the base does, where they are enforced.
pub fn breaches(base: &[Outline], new: &[Outline], enforces_thresholds: bool) -> Vec<Breach> {
    let of_base = broken(base);
    let breach = |(limit, told): (&Limit, String)| {
        let is_met_by_base = of_base.iter().all(|(known, _)| {
            !known.rule.figure.has_key_of(&limit.rule.figure)
                || known.rule.stage != limit.rule.stage
        });
        Breach {
            rule: limit.rule.to_string(),
            told,
            is_met_by_base,
            counts: limit.is_about_health && is_met_by_base
                || limit.is_written && enforces_thresholds,
        }
    };
    let relevant = broken(new)
        .into_iter()
        .filter(|(limit, _)| limit.is_about_health || enforces_thresholds);
    relevant.map(breach).collect()
}

/// A base that does not work is only a warning, so that a fix can pass.
pub fn base_warnings(base: &[Outline], enforces_thresholds: bool) -> impl Iterator<Item = String> {
    let relevant = broken(base)
        .into_iter()
        .filter(move |(limit, _)| limit.is_about_health || enforces_thresholds);
    relevant.map(|(_, told)| format!("in the base build, {told}"))
}

impl Comparison {
    /// Whether the runs allow no verdict, even if the user insists.
    pub fn is_not_comparable(&self) -> bool {
        !self.obstacles.is_empty() && !self.settings.force || self.rows.is_empty()
    }

    pub(super) fn failing_breaches(&self) -> impl Iterator<Item = &Breach> {
        self.breaches.iter().filter(|breach| breach.counts)
    }

    /// The rows that keep the whole `unsure`. Figures that the user chose all do.
    pub(super) fn doubts(&self) -> impl Iterator<Item = &Row> {
        let are_chosen = !self.settings.figures.is_empty();
        let doubts = move |row: &&Row| {
            row.leaves_doubt()
                || row.may_have_doubled()
                || are_chosen && row.verdict == Verdict::Unsure
        };
        self.rows.iter().filter(doubts)
    }

    pub fn verdict(&self) -> Verdict {
        let any = |verdict| self.rows.iter().any(|row| row.verdict == verdict);
        match () {
            () if self.is_not_comparable() => Verdict::Unsure,
            () if any(Verdict::Worse) || self.failing_breaches().any(|it| it.is_met_by_base) => {
                Verdict::Worse
            }
            () if self.doubts().next().is_some() => Verdict::Unsure,
            () if any(Verdict::Better) => Verdict::Better,
            () => Verdict::Same,
        }
    }

    pub fn outcome(&self) -> Outcome {
        match self.verdict() {
            _ if self.is_not_comparable() => Outcome::Inconclusive,
            Verdict::Worse => Outcome::Failed,
            _ if self.failing_breaches().next().is_some() => Outcome::Failed,
            Verdict::Unsure if self.settings.fails_on_unsure => Outcome::Failed,
            _ if self.rows.iter().any(Row::may_have_doubled) => Outcome::Inconclusive,
            _ => Outcome::Passed,
        }
    }

    /// The verdict as the JSON spells it: a broken threshold fails a build that is no worse.
    pub(super) fn verdict_name(&self) -> String {
        let is_only_failed = self.verdict() != Verdict::Worse
            && !self.is_not_comparable()
            && self.failing_breaches().next().is_some();
        if is_only_failed {
            "failed".into()
        } else {
            self.verdict().to_string()
        }
    }

    /// Whether more pairs are unlikely to change the outcome.
    pub fn is_decided(&self) -> bool {
        match self.verdict() {
            _ if self.is_not_comparable() || self.failing_breaches().next().is_some() => true,
            Verdict::Worse => true,
            Verdict::Unsure => false,
            Verdict::Same | Verdict::Better => !self.rows.iter().any(Row::is_suspect),
        }
    }
}
