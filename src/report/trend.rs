//! Chosen figures over many builds, each compared with the one before, to find where it got worse.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::compare::{self, Comparison, Format, Row, Settings, Verdict};
use super::document::{Document, Tone};
use super::outline::Outline;
use super::page::{Chart, Line, Scale, page};
use super::text::{Table, amount, counted, csv_of};
use crate::model::printable;
use crate::profile::thresholds::Figure;
use crate::store::{Error, json_number, replace_files};

const NOT_COMPARABLE: &str = "not comparable";

/// A run, or the repeats of one.
struct Build {
    label: String,
    runs: Vec<Outline>,
    values: Vec<Option<f64>>,
    /// Against the last earlier build that it can be compared with.
    step: Option<Step>,
    is_flawed: bool,
}

struct Step {
    from: usize,
    verdict: Verdict,
    /// The first row with that verdict.
    row: Row,
}

pub struct Trend {
    figures: Vec<Figure>,
    builds: Vec<Build>,
    /// The last build against the first like it, where no single step is worse.
    creep: Option<Step>,
    pub warnings: Vec<String>,
}

fn step(from: usize, comparison: &Comparison) -> Option<Step> {
    let verdict = comparison.verdict();
    let row = comparison
        .rows
        .iter()
        .find(|row| row.verdict == verdict)
        .or(comparison.rows.first())?
        .clone();
    Some(Step { from, verdict, row })
}

impl Trend {
    /// Each build is a list of runs, and `settings.figures` are the ones to follow.
    pub fn read(builds: &[Vec<PathBuf>], settings: &Settings) -> Result<Self, Error> {
        let mut trend = Self {
            figures: settings.figures.clone(),
            builds: Vec::new(),
            creep: None,
            warnings: Vec::new(),
        };
        let compare = |base: &[Outline], new: &[Outline]| {
            Comparison::of(base.to_vec(), new.to_vec(), settings.clone())
        };
        for folders in builds {
            let runs: Result<Vec<_>, _> = folders.iter().map(|it| Outline::read(it)).collect();
            let runs = runs?;
            let flaws = compare::obstacles(&runs[..1], &runs[1..]);
            let from = trend.alike(&runs).next_back();
            // With none to compare it with, a build against itself still gives its figures.
            let comparison = compare(from.map_or(&runs, |it| &trend.builds[it].runs), &runs)?;
            let value =
                |figure: &Figure| comparison.rows.iter().find(|it| it.figure == *figure)?.new;
            let previous = trend.builds.iter().rfind(|build| !build.is_flawed);
            let unlike = previous.filter(|_| from.is_none() && flaws.is_empty());
            let unlike = unlike.map(|previous| compare::obstacles(&previous.runs, &runs));
            trend.warnings.extend(unlike.unwrap_or_default());
            trend.builds.push(Build {
                label: compare::side_name(&runs),
                values: trend.figures.iter().map(value).collect(),
                step: from.and_then(|from| step(from, &comparison)),
                is_flawed: !flaws.is_empty(),
                runs,
            });
            trend.warnings.extend(flaws);
        }
        if let Some(last) = trend
            .builds
            .last()
            .filter(|_| trend.first_worse().is_none())
        {
            let first = trend.alike(&last.runs).next();
            if let Some(first) = first.filter(|first| first + 2 < trend.builds.len()) {
                let creep = step(first, &compare(&trend.builds[first].runs, &last.runs)?);
                trend.creep = creep.filter(|it| it.verdict == Verdict::Worse);
            }
        }
        Ok(trend)
    }

    /// The places of the builds that these runs can be compared with.
    fn alike(&self, runs: &[Outline]) -> impl DoubleEndedIterator<Item = usize> {
        let places = 0..self.builds.len();
        places.filter(|&it| compare::obstacles(&self.builds[it].runs, runs).is_empty())
    }

    fn first_worse(&self) -> Option<(&Build, &Step)> {
        let mut steps = (self.builds.iter()).filter_map(|it| Some((it, it.step.as_ref()?)));
        steps.find(|(_, step)| step.verdict == Verdict::Worse)
    }

    fn sentence(&self) -> (String, Tone) {
        let label = |place: usize| &self.builds[place].label;
        let steps: Vec<_> = self
            .builds
            .iter()
            .filter_map(|it| it.step.as_ref())
            .collect();
        let unsure = steps
            .iter()
            .filter(|it| it.verdict == Verdict::Unsure)
            .count();
        match (self.first_worse(), &self.creep) {
            (Some((build, step)), _) => {
                let (at, from, told) = (&build.label, label(step.from), step.row.describe());
                (
                    format!("It first got worse at {at}: since {from}, {told}."),
                    Tone::Bad,
                )
            }
            (None, Some(creep)) => {
                let (from, told) = (label(creep.from), creep.row.describe());
                (
                    format!("No one step is worse, but since {from}, {told}."),
                    Tone::Bad,
                )
            }
            _ if steps.is_empty() => ("No two builds are comparable.".into(), Tone::Doubtful),
            _ if unsure == 0 => ("No build is worse than the one before.".into(), Tone::Good),
            _ => {
                let all = counted(steps.len() as u64, "step");
                let sentence =
                    format!("No build is shown to be worse; unsure of {unsure} of {all}.");
                (sentence, Tone::Doubtful)
            }
        }
    }

    fn verdict_of(&self, place: usize) -> String {
        let build = &self.builds[place];
        match &build.step {
            Some(step) => step.verdict.to_string(),
            None if place == 0 && !build.is_flawed => String::new(),
            None => NOT_COMPARABLE.into(),
        }
    }

    fn document(&self) -> Document {
        let names = self
            .figures
            .iter()
            .map(|it| format!(">{}", printable(&it.to_string())));
        let mut columns = [">#", "label", "started (UTC)", ">runs"]
            .map(String::from)
            .to_vec();
        columns.extend(names.chain(["step".into()]));
        let mut table = Table::new(&columns);
        for (place, build) in self.builds.iter().enumerate() {
            let started = build.runs[0].manifest.started.strftime("%Y-%m-%d %H:%M");
            let (number, runs) = ((place + 1).to_string(), build.runs.len().to_string());
            let mut row = vec![number, build.label.clone(), started.to_string(), runs];
            let values = build.values.iter().zip(&self.figures);
            row.extend(values.map(|(&value, figure)| amount(value, figure.unit())));
            row.push(self.verdict_of(place));
            table.rows.push(row);
        }
        let (verdict, tone) = self.sentence();
        Document {
            verdict,
            tone,
            heading: format!("Trend over {}", counted(self.builds.len() as u64, "build")),
            facts: vec![
                "Each step compares a build with the last one before it of the same load.".into(),
            ],
            warnings: self.warnings.clone(),
            tables: vec![("Builds", table)],
            ..Document::default()
        }
    }

    fn columns(&self) -> Vec<String> {
        let own = ["label", "folder", "started", "runs", "verdict"].map(String::from);
        let figures = self.figures.iter().map(|figure| match figure {
            Figure::Latency(..) => format!("{figure}_ms"),
            Figure::Online => "online_percent".into(),
            _ => figure.to_string(),
        });
        own.into_iter().chain(figures).collect()
    }

    /// In the order of `columns`.
    fn rows(&self) -> impl Iterator<Item = Vec<Value>> {
        self.builds.iter().enumerate().map(|(place, build)| {
            let mut cells = vec![
                json!(build.label),
                json!(compare::side_folder(&build.runs)),
                json!(build.runs[0].manifest.started),
                json!(build.runs.len()),
                json!(self.verdict_of(place)),
            ];
            cells.extend(build.values.iter().map(|&value| json_number(value)));
            cells
        })
    }

    pub fn formatted(&self, format: Format) -> String {
        let document = self.document();
        match format {
            Format::Table => format!("{}\n{}\n", document.tables[0].1.plain(), document.verdict),
            Format::Markdown => document.markdown(),
            Format::Csv => csv_of(&self.columns(), self.rows()),
            Format::Json => {
                let object = |cells| self.columns().into_iter().zip(cells).collect::<Value>();
                let json = json!({
                    "format": 1,
                    "summary": document.verdict,
                    "first_worse": self.first_worse().map(|(build, _)| &build.label),
                    "warnings": self.warnings,
                    "rows": self.rows().map(object).collect::<Value>(),
                });
                format!("{json:#}\n")
            }
        }
    }

    fn chart(&self, (place, figure): (usize, &Figure)) -> Chart {
        let point = |(build, number): (&Build, u32)| (number.into(), build.label.clone());
        Chart {
            title: figure.to_string(),
            unit: format!("{} by build", figure.unit().symbol()),
            x_scale: Scale::Places,
            y_scale: Scale::Wide,
            points: self.builds.iter().zip(1..).map(point).collect(),
            lines: vec![Line {
                name: figure.to_string(),
                colour: 0,
                dash: 0,
                values: self.builds.iter().map(|it| it.values[place]).collect(),
            }],
            bots: Vec::new(),
        }
    }

    pub fn write(&self, folder: &Path) -> Result<(), Error> {
        let charts: Vec<_> = self
            .figures
            .iter()
            .enumerate()
            .map(|it| self.chart(it))
            .collect();
        let files = [
            ("trend.csv", self.formatted(Format::Csv)),
            ("report.html", page(&self.document(), &charts, 0)),
        ];
        replace_files(folder, &files)
    }
}
