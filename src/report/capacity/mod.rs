//! The answer of a search for capacity, as a sentence, a table, a page and data.

mod step;

use std::path::Path;

use serde_json::{Value, json};

pub use step::{Step, StepOutcome};

use super::about::about;
use super::document::Document;
use super::junit::{Case, junit};
use super::page::{Chart, Line, Scale, page};
use super::text::{Table, counted, csv_of, number};
use super::thresholds::Limit;
use crate::model::printable;
use crate::store::{Error, Manifest, Outcome, json_number, replace_files};

#[derive(Default)]
pub struct Capacity {
    /// In the order in which they were run.
    pub steps: Vec<Step>,
    /// Why the search ended before it had its answer.
    pub unfinished: Option<(Outcome, String)>,
}

fn limit_of<'a>(step: &'a Step, like: &Limit) -> Option<&'a Limit> {
    step.limits.iter().find(|it| it.name() == like.name())
}

impl Capacity {
    /// The greatest load that held, and the least that did not.
    pub fn bracket(&self) -> (Option<&Step>, Option<&Step>) {
        let with = |has_held| {
            (self.steps.iter()).filter(move |step| (step.outcome == StepOutcome::Held) == has_held)
        };
        (
            with(true).max_by_key(|step| step.bots),
            with(false).min_by_key(|step| step.bots),
        )
    }

    pub fn outcome(&self) -> Outcome {
        match (&self.unfinished, self.bracket()) {
            (Some((outcome, _)), _) => *outcome,
            (_, (_, Some(step))) if step.outcome == StepOutcome::Generator => Outcome::Inconclusive,
            (_, (None, _)) => Outcome::Failed,
            _ => Outcome::Passed,
        }
    }

    fn sentence(&self) -> String {
        let (held, failed) = self.bracket();
        let is_bounded = failed.is_some_and(|step| step.outcome != StepOutcome::Generator);
        let is_narrowed = is_bounded && self.unfinished.is_none();
        let holds = match held.map(|step| counted(step.bots, "player")) {
            Some(players) if is_narrowed => format!("The server holds {players}"),
            Some(players) => format!("The server holds at least {players}"),
            None if is_bounded => "The server held no load that was tried".to_owned(),
            None => "The server's capacity is not known".to_owned(),
        };
        let Some(failed) = failed else {
            return match self.unfinished {
                Some(_) => format!("{holds}."),
                None => format!("{holds}, the most that were tried."),
            };
        };
        let cause = match failed.outcome {
            StepOutcome::Generator => {
                "the generator met its own limit, not the server's".to_owned()
            }
            StepOutcome::Broke => format!("{} broke first", failed.broken_names()),
            _ => failed.describe(),
        };
        format!("{holds}; at {}, {cause}.", number(failed.bots as f64))
    }

    fn facts(&self) -> Vec<String> {
        let at = |step: &Step| format!("At {}: {}.", number(step.bots as f64), step.describe());
        let unfinished =
            (self.unfinished.iter()).map(|(_, cause)| format!("The search ended early: {cause}"));
        self.bracket()
            .1
            .map(at)
            .into_iter()
            .chain(unfinished)
            .collect()
    }

    /// Those of the two runs that the answer rests on.
    pub fn warnings(&self) -> Vec<String> {
        let (held, failed) = self.bracket();
        let mut warnings = Vec::new();
        for step in held.into_iter().chain(failed) {
            let own = step.run.iter().flat_map(|(_, manifest)| &manifest.warnings);
            let own = own.map(|it| printable(it));
            let news = own.filter(|it| Some(it) != step.fault.as_ref());
            warnings.extend(news.map(|it| format!("at {}: {it}", number(step.bots as f64))));
        }
        warnings
    }

    fn manifest(&self) -> Option<&Manifest> {
        (self.steps.iter()).find_map(|step| Some(&step.run.as_ref()?.1))
    }

    fn by_load(&self) -> Vec<&Step> {
        let mut steps = Vec::from_iter(&self.steps);
        steps.sort_by_key(|step| step.bots);
        steps
    }

    /// One threshold for each figure that has any.
    fn figures(&self) -> Vec<&Limit> {
        let mut figures: Vec<&Limit> = Vec::new();
        for limit in self.steps.iter().flat_map(|step| &step.limits) {
            if limit.is_notable() && figures.iter().all(|known| known.name() != limit.name()) {
                figures.push(limit);
            }
        }
        figures
    }

    fn table(&self) -> Table {
        let figures = self.figures();
        let mut columns = vec![">bots".to_owned(), "outcome".to_owned()];
        columns.extend(figures.iter().map(|it| format!(">{}", it.name())));
        let mut table = Table::new(&columns);
        for step in self.by_load() {
            let outcome = match step.outcome {
                StepOutcome::Held => "held",
                StepOutcome::Broke | StepOutcome::Unmeasured => "FAILED",
                StepOutcome::Generator => "generator",
            };
            let mut row = vec![number(step.bots as f64), outcome.to_owned()];
            let cell = |like: &&Limit| limit_of(step, like).map_or("-".to_owned(), Limit::amount);
            row.extend(figures.iter().map(cell));
            table.rows.push(row);
        }
        table
    }

    pub fn plain(&self) -> String {
        let lines = [vec![self.sentence()], self.facts()].concat();
        format!("{}\n\n{}", lines.join("\n"), self.table().plain())
    }

    fn csv(&self) -> String {
        let figures = self.figures();
        let column = |limit: &&Limit| match limit.rule.figure.unit().symbol() {
            "ms" => limit.name() + "_ms",
            "%" if !limit.name().ends_with("_percent") => limit.name() + "_percent",
            _ => limit.name(),
        };
        let mut columns = ["bots", "outcome", "run"].map(String::from).to_vec();
        columns.extend(figures.iter().map(column));
        let row = |step: &Step| {
            let run = step.run.as_ref().map(|(place, _)| place);
            let value =
                |like: &&Limit| json_number(limit_of(step, like).and_then(|it: &Limit| it.value));
            let values = figures.iter().map(value).collect();
            [
                vec![json!(step.bots), json!(step.outcome), json!(run)],
                values,
            ]
            .concat()
        };
        csv_of(&columns, self.by_load().into_iter().map(row))
    }

    fn json(&self) -> Value {
        let (held, failed) = self.bracket();
        let step = |step: &Step| {
            json!({
                "bots": step.bots,
                "outcome": step.outcome,
                "run": step.run.as_ref().map(|(place, _)| place),
                "thresholds": Vec::from_iter(step.limits.iter().map(Limit::judgement)),
                "fault": step.fault,
            })
        };
        let broken = failed.into_iter().flat_map(Step::broken).map(Limit::name);
        json!({
            "verdict": self.outcome(),
        "summary": self.sentence(),
            "holds": held.map_or(0, |step| step.bots),
            "fails_at": failed.map(|step| step.bots),
            "limit": failed.map(|step| match step.outcome {
                StepOutcome::Generator => "generator",
                _ => "server",
            }),
            "broke": Vec::from_iter(broken),
            "complete": self.unfinished.is_none(),
            "warnings": self.warnings(),
            "steps": Vec::from_iter(self.steps.iter().map(step)),
        })
    }

    fn chart(&self, like: &Limit) -> Chart {
        let mut steps = self.by_load();
        steps.retain(|step| step.outcome != StepOutcome::Generator);
        let line = |name, dash, value: &dyn Fn(&Limit) -> Option<f64>| Line {
            name,
            colour: dash,
            dash,
            values: (steps.iter().map(|step| value(limit_of(step, like)?))).collect(),
        };
        let point = |step: &&Step| (step.bots as f64, counted(step.bots, "bot"));
        Chart {
            title: like.name(),
            unit: format!("{} by bots", like.rule.figure.unit().symbol()),
            x_scale: Scale::Bots,
            y_scale: Scale::Wide,
            points: steps.iter().map(point).collect(),
            lines: vec![
                line(like.name(), 0, &|it: &Limit| it.value),
                line("threshold".to_owned(), 1, &|it| Some(it.rule.limit)),
            ],
            bots: Vec::new(),
        }
    }

    pub fn write(&self, folder: &Path) -> Result<(), Error> {
        let subject = |of: &Manifest| {
            if of.practice {
                format!("{}, on the built-in practice server", of.title())
            } else {
                format!("{}, on {}", of.title(), printable(&of.target))
            }
        };
        let subject = self.manifest().map(subject).unwrap_or_default();
        let document = Document {
            verdict: self.sentence(),
            tone: self.outcome().into(),
            heading: format!("Capacity: {subject}"),
            facts: self.facts(),
            warnings: self.warnings(),
            tables: vec![("Steps", self.table())],
            about: about(self.manifest().as_slice()),
            ..Document::default()
        };
        let charts = Vec::from_iter(self.figures().into_iter().map(|it| self.chart(it)));
        let message = [vec![self.sentence()], self.facts()].concat().join(" ");
        let has_passed = self.outcome() == Outcome::Passed;
        let case = Case::new("the capacity was found", message, has_passed);
        let files = [
            ("capacity.csv", self.csv()),
            ("capacity.json", format!("{:#}\n", self.json())),
            ("junit.xml", junit("tickswarm capacity", &[case])),
            ("summary.md", document.markdown()),
            ("report.html", page(&document, &charts, 1)),
        ];
        replace_files(folder, &files)
    }
}
