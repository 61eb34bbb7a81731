//! A comparison in sentences and a table, for people.

use super::row::FALSE_ALARMS;
use super::size::Size;
use super::{Comparison, Design, Row, Verdict};
use crate::model::printable;
use crate::profile::thresholds::{Figure, StallFigure, Statistic, Unit};
use crate::report::about::about;
use crate::report::document::{Document, Finding, Tone};
use crate::report::outline::Outline;
use crate::report::text::{Table, amount, counted, number, printable_path};

use crate::report::traffic;
use crate::store::{Outcome, Totals};

/// Past this many, the terminal leaves out rows that are `same`.
const MOST_ROWS: usize = 24;

impl Row {
    pub fn name(&self) -> String {
        printable(&match self.figure {
            Figure::Online | Figure::Total(_) | Figure::Stalls(StallFigure::Count) => self.metric(),
            _ => format!("{}.{}", self.metric(), self.figure.statistic()),
        })
    }

    /// As a share of the base; for mishaps and a base of zero, in the figure's own unit.
    fn sized(&self, change: f64) -> String {
        let is_level = matches!(
            self.figure,
            Figure::Latency(..) | Figure::Gauge(..) | Figure::PerSecond(_)
        );
        let short = |size: f64| {
            if size.abs() < 10.0 {
                format!("{:.1}", (size * 10.0).round() / 10.0 + 0.0)
            } else {
                number(size.round())
            }
        };
        match (
            self.percent(change).filter(|_| is_level),
            self.figure.unit(),
        ) {
            _ if change == f64::INFINITY => "inf".into(),
            (Some(percent), _) if percent >= 1e5 => ">99,999%".into(),
            (Some(percent), _) => short(percent) + "%",
            (None, Unit::Percent) => short(change) + " pt",
            (None, Unit::Plain) if !is_level => short(change).trim_end_matches(".0").into(),
            (None, unit) => amount(Some(change), unit),
        }
    }

    fn signed(&self, change: Option<f64>) -> String {
        match change.map(|change| self.sized(change)) {
            None => "-".into(),
            Some(size) if size.starts_with(['-', '>']) || change == Some(0.0) => size,
            Some(size) => format!("+{size}"),
        }
    }

    fn interval(&self) -> String {
        self.estimate.map_or("-".into(), |it| {
            let [low, high] = [it.low, it.high].map(|end| self.signed(Some(end)));
            format!("{low} to {high}")
        })
    }

    /// As in `action.p50 went from 20.1 ms to 26.1 ms (+30%)`.
    pub fn describe(&self) -> String {
        let [base, new] = [self.base, self.new].map(|value| match value {
            None => "no samples".into(),
            value => amount(value, self.figure.unit()),
        });
        let told = format!("{} went from {base} to {new}", self.name());
        match self.change() {
            Some(change) if change.is_finite() => format!("{told} ({})", self.signed(Some(change))),
            _ => told,
        }
    }
}

/// The folder of a run, or the one that holds several; safe to print.
pub fn side_folder(runs: &[Outline]) -> String {
    match (runs, runs[0].folder.parent()) {
        ([_, _, ..], Some(parent)) => printable_path(parent),
        _ => runs[0].name(),
    }
}

/// The label, or else the folder.
pub fn side_name(runs: &[Outline]) -> String {
    if runs[0].manifest.label.is_empty() {
        side_folder(runs)
    } else {
        runs[0].manifest.title()
    }
}

impl Comparison {
    fn with(&self, verdict: Verdict) -> Vec<&Row> {
        (self.rows.iter().filter(|row| row.verdict == verdict)).collect()
    }

    pub fn sentence(&self) -> String {
        if self.is_not_comparable() {
            let obstacle = self
                .obstacles
                .first()
                .map_or("nothing was measured", String::as_str);
            return format!(
                "Not comparable: {}.",
                obstacle.split(": the ").next().unwrap_or(obstacle)
            );
        }
        let first_and_rest = |told: Vec<String>, verdict: &str| match told.len() - 1 {
            0 => told[0].clone(),
            1 => format!("{}, and 1 more figure is {verdict}", told[0]),
            more => format!("{}, and {more} more figures are {verdict}", told[0]),
        };
        // What vanished is the likeliest cause, and a count of samples is the least telling effect.
        let told = |verdict| {
            let mut rows = self.with(verdict);
            rows.sort_by_key(|row| (row.new.is_some(), matches!(row.figure, Figure::Answers(_))));
            rows.into_iter().map(Row::describe)
        };
        let breaches = self
            .failing_breaches()
            .map(|it| format!("in the new build, {}", it.told));
        let breaches: Vec<_> = breaches.collect();
        let sentence = match self.verdict() {
Verdict::Worse => {
let all = breaches.into_iter().chain(told(Verdict::Worse)).collect();
return format!("Worse: {}.", first_and_rest(all, "worse"));
}
_ if !breaches.is_empty() => return format!("Failed: {}. The base does not meet that either.", breaches.join("; ")),
Verdict::Better => format!("Better: {}.", first_and_rest(told(Verdict::Better).collect(), "better")),
Verdict::Same => "Same: nothing is shown to be worse, and the figures that matter most did not change.".into(),
Verdict::Unsure => self.describe_doubt(),
};
        match self.breaches.first() {
            Some(breach) => format!("{sentence} But neither build works: {}.", breach.told),
            None => sentence,
        }
    }

    fn describe_doubt(&self) -> String {
        let fails = if self.settings.fails_on_unsure {
            " That fails, by --fail-on unsure."
        } else {
            ""
        };
        if let Some(row) = self.rows.iter().find(|row| row.may_have_doubled()) {
            return format!(
                "Inconclusive: these runs cannot rule out that {} has doubled. Make them longer, or add runs.{fails}",
                row.name()
            );
        }
        let better = self
            .with(Verdict::Better)
            .first()
            .map(|row| format!(", and {}", row.describe()))
            .unwrap_or_default();
        let doubt = self.doubts().next().map(Row::describe).unwrap_or_default();
        format!(
            "Unsure: nothing is shown to be worse{better}, but {doubt}, and these runs cannot tell what that means.{fails}"
        )
    }

    fn facts(&self) -> Vec<String> {
        let method = match self.design {
            Design::Pairs => format!(
                "{} of alternating runs.",
                counted(self.base.len() as u64, "pair")
            ),
            Design::Runs => "Runs are not paired, so drift between the sides looks like a change; \
                             `tickswarm versus` avoids that."
                .into(),
            Design::Blocks => "Blocks of seconds stand in for runs, so this cannot see noise \
                               between runs; use --repeat or `tickswarm versus`."
                .into(),
        };
        let usual = Figure::Latency(self.headline.as_str().into(), Statistic::Percentile(50.0));
        let size = Size::of_time(&usual, &self.settings.min_changes);
        let mut facts = vec![
            method,
            format!(
                "A change in time counts past both {}% and {} ms. The intervals are 90%; `worse` \
                 takes more, so that false alarms stay under {}% over all rows.",
                (size.relative * 1e8).round() / 1e6,
                (size.absolute * 1e6).round() / 1e6,
                FALSE_ALARMS * 100.0
            ),
        ];
        let times = (self.rows.iter()).filter(|row| row.figure.unit() == Unit::Milliseconds);
        let findable = times
            .filter(|row| row.is_headline)
            .take(3)
            .filter_map(|row| {
                let size = row.sized(row.estimate?.findable);
                Some(format!("{size} in {}", row.name()))
            });
        let findable = findable.collect::<Vec<_>>().join(", ");
        if !findable.is_empty() {
            facts.push(format!(
                "The smallest change that these runs could have found: {findable}."
            ));
        }
        let shows_work = |row: &Row| match &row.figure {
            Figure::Gauge(key, _) => ["_ms", "cpu", "tick", "mspt"]
                .iter()
                .any(|it| key.name().contains(it)),
            _ => false,
        };
        if !self.rows.iter().any(shows_work) {
            facts.push(
                "These runs have no figure of the server's own work, so they cannot see a cost that \
                 still fits in a tick. Add one with server.pid, server.rcon or server.url."
                    .into(),
            );
        }
        facts
    }

    pub fn warnings(&self) -> Vec<String> {
        let obstacles = self
            .obstacles
            .iter()
            .map(|it| format!("not comparable: {it}"));
        let advice = (self.is_not_comparable() && !self.settings.force)
            .then(|| "run again with one profile, or compare anyway with --force".into());
        (obstacles.chain(advice).chain(self.cautions.iter().cloned())).collect()
    }

    fn table<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Table {
        let columns = [
            "figure",
            "verdict",
            ">base",
            ">new",
            ">change",
            ">interval",
            ">findable",
        ];
        let mut table = Table::new(&columns);
        table.rows.extend(rows.into_iter().map(|row| {
            vec![
                row.name(),
                row.verdict.to_string(),
                amount(row.base, row.figure.unit()),
                amount(row.new, row.figure.unit()),
                row.signed(row.change()),
                row.interval(),
                row.estimate.map_or("-".into(), |it| row.sized(it.findable)),
            ]
        }));
        table
    }

    /// The headline's rows, and then the rest with the gravest first.
    fn by_concern(&self) -> Vec<&Row> {
        let mut rows: Vec<_> = self.rows.iter().collect();
        let concern = |row: &Row| (!row.is_headline).then_some(std::cmp::Reverse(row.verdict));
        rows.sort_by_key(|row| concern(row));
        rows
    }

    fn at_full_load(&self) -> [Vec<Totals>; 2] {
        [&self.base, &self.new].map(|runs| runs.iter().map(Outline::at_full_load).collect())
    }

    /// Under another load, other traffic is no news.
    pub(super) fn findings(&self) -> Vec<Finding> {
        let [base, new] = self.at_full_load();
        if self.is_not_comparable() {
            Vec::new()
        } else {
            traffic::growth(&base, &new)
        }
    }

    pub fn document(&self) -> Document {
        let [base, new] = self.at_full_load();
        let side = |runs| {
            format!(
                "{} ({})",
                side_name(runs),
                counted(runs.len() as u64, "run")
            )
        };
        Document {
            verdict: self.sentence(),
            tone: match (self.outcome(), self.verdict()) {
                (Outcome::Passed, Verdict::Unsure) => Tone::Doubtful,
                (outcome, _) => outcome.into(),
            },
            heading: format!("Base {} against new {}", side(&self.base), side(&self.new)),
            facts: self.facts(),
            warnings: self.warnings(),
            tables: vec![("Changes", Self::table(self.by_concern()))],
            about: about(&Vec::from_iter(
                self.base.iter().chain(&self.new).map(|run| &run.manifest),
            )),
            findings: self.findings(),
            breakdowns: traffic::breakdowns(
                &[&base.iter().collect(), &new.iter().collect()],
                "at full load",
            ),
            ..Document::default()
        }
    }

    pub(super) fn plain(&self) -> String {
        let mut rows = self.by_concern();
        let worse = rows.iter().rposition(|row| row.verdict == Verdict::Worse);
        let shown = MOST_ROWS.max(worse.map_or(0, |last| last + 1));
        let rest = match rows.split_off(shown.min(rows.len())).len() {
            0 => String::new(),
            more => format!("and {more} more, none of them worse, with --format csv\n"),
        };
        let document = self.document();
        let findings = document.plain_findings();
        let Document {
            heading,
            facts,
            verdict,
            ..
        } = document;
        let (facts, table) = (facts.join("\n"), Self::table(rows).plain());
        format!("{heading}\n{findings}\n{table}{rest}\n{facts}\n\n{verdict}\n")
    }
}
