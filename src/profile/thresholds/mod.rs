//! The `[thresholds]` table: limits on a run's figures, checked for sense before anything is sent.

mod built_in;
mod figure;
#[cfg(test)]
mod tests;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use built_in::MOST_LOST_PERCENT;
pub use figure::{Figure, Names, StallFigure, Unit, with_groups};

pub use crate::model::Statistic;

use crate::model::{Catalog, Key, ResultRules};
use crate::profile::{Node, Problem, Share, Time, Value, suggestion};

/// The gauges that every run records about itself.
pub const GENERATOR_GAUGES: [&str; 3] = [
    "generator_cpu_percent",
    "generator_memory_mib",
    "steal_percent",
];

/// The stage that stands for the whole run.
pub const WHOLE_RUN: &str = "all";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Thresholds {
    /// The profile's own; `Threshold::built_in` gives those that hold unless one of these replaces it.
    pub rules: Vec<Threshold>,
    /// The run ends once a threshold has been failing for this long.
    pub stop_after: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Threshold {
    pub figure: Figure,
    /// `None` is the stages at full load, or the whole run for a figure about joining.
    pub stage: Option<String>,
    pub operator: Operator,
    /// In the figure's unit.
    pub limit: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operator {
    AtMost,
    AtLeast,
    Below,
    Above,
    Exactly,
}

/// An operator's first spelling is the one that is printed.
const OPERATORS: [(&str, Operator); 8] = [
    ("<=", Operator::AtMost),
    (">=", Operator::AtLeast),
    ("==", Operator::Exactly),
    ("<", Operator::Below),
    (">", Operator::Above),
    ("≤", Operator::AtMost),
    ("≥", Operator::AtLeast),
    ("=", Operator::Exactly),
];

impl Names {
    /// `server_figures` are without their `server.`.
    pub fn new(
        catalog: &Catalog,
        groups: &[String],
        stages: &[String],
        server_figures: &[String],
        results: &ResultRules,
    ) -> Self {
        let of_server = server_figures.iter().map(|name| Key::of_server(name));
        Self {
            metrics: with_groups(catalog.metric_names(), groups),
            counters: with_groups(catalog.counter_names(), groups),
            gauges: of_server.chain(GENERATOR_GAUGES.map(Into::into)).collect(),
            stages: stages.to_vec(),
            mishaps: results.all_mishaps().collect(),
        }
    }
}

impl Thresholds {
    pub fn read(table: &Node, names: &Names) -> Result<Self, Problem> {
        table.table("must be a table, with lines like action.p99 = \"< 150ms\"")?;
        let mut thresholds = Self::default();
        for (key, node) in leaves(table) {
            if key == "stop_after" {
                thresholds.stop_after = Some(node.read()?);
                continue;
            }
            let problem = |message| node.problem(message);
            let (stage, figure) = split_stage(&key, names).map_err(problem)?;
            let figure = Figure::parse(figure, names).map_err(problem)?;
            (thresholds.rules).retain(|rule| rule.figure != figure || rule.stage != stage);
            for text in node.read::<Vec<String>>()? {
                let rule = Threshold::parse(figure.clone(), stage.clone(), &text, names);
                thresholds.rules.push(rule.map_err(problem)?);
            }
        }
        Ok(thresholds)
    }
}

/// Each value with its dotted key, so that `a.b = 1` and `"a.b" = 1` read alike.
fn leaves(table: &Node) -> Vec<(String, &Node)> {
    let mut found = Vec::new();
    for (name, node) in table.entries() {
        match node.value {
            Value::Table(_) => {
                let inner = leaves(node).into_iter();
                found.extend(inner.map(|(key, leaf)| (format!("{name}.{key}"), leaf)));
            }
            _ => found.push((name.clone(), node)),
        }
    }
    found
}

fn split_stage<'a>(key: &'a str, names: &Names) -> Result<(Option<String>, &'a str), String> {
    let mut stages: Vec<&str> = names.stages.iter().map(String::as_str).collect();
    stages.push(WHOLE_RUN);
    let Some(rest) = key.strip_prefix("stage.") else {
        return match key.split_once('.') {
            Some((head, _)) if stages.contains(&head) && Figure::parse(key, names).is_err() => Err(
                format!("a stage's thresholds go under [thresholds.stage.{head}]"),
            ),
            _ => Ok((None, key)),
        };
    };
    let (stage, figure) = rest.split_once('.').unwrap_or((rest, ""));
    match stages.iter().find(|name| name.eq_ignore_ascii_case(stage)) {
        Some(&name) => Ok((Some(name.to_owned()), figure)),
        None => Err(format!(
            "this load has no stage `{stage}`; {}",
            suggestion(stage, &stages)
        )),
    }
}

impl Threshold {
    fn parse(
        figure: Figure,
        stage: Option<String>,
        text: &str,
        names: &Names,
    ) -> Result<Self, String> {
        let text = text.trim();
        let spelled = (OPERATORS.iter())
            .find_map(|&(sign, operator)| Some((operator, text.strip_prefix(sign)?.trim())));
        if spelled.is_none() && figure == Figure::Online {
            return Err(format!(
                "no operator means \"at most\"; for a least share write \">= {text}\""
            ));
        }
        let (operator, amount) = spelled.unwrap_or((Operator::AtMost, text));
        let figure = match figure {
            Figure::Lost(metric) if amount.ends_with('%') => Figure::LostPercent(metric),
            Figure::Total(counter) if amount.ends_with('%') => {
                let mishap = names
                    .mishaps
                    .iter()
                    .find(|it| it.counter == counter.as_str());
                mishap
                    .ok_or_else(|| format!("`{counter}` has no share; give a number, such as 0"))?
                    .into()
            }
            other => other,
        };
        let plain = |text: &str| {
            let number = text.trim().replace('_', "").parse::<f64>().ok();
            (number.filter(|number| number.is_finite()))
                .ok_or_else(|| format!("{amount:?} is not a plain number, such as 0 or 2.5"))
        };
        let limit = match figure {
            _ if figure.unit() == Unit::Milliseconds => {
                amount.parse::<Time>()?.0.as_nanos() as f64 / 1e6
            }
            Figure::Online => (amount.parse::<Share>()?.0 * 1e9).round() / 1e7,
            _ if figure.unit() == Unit::Percent || figure.name().contains("_percent") => {
                plain(amount.trim_end_matches('%'))?
            }
            _ => plain(amount)?,
        };
        Ok(Self {
            figure,
            stage,
            operator,
            limit,
        })
    }

    pub fn holds(&self, value: f64) -> bool {
        match self.operator {
            Operator::AtMost => value <= self.limit,
            Operator::AtLeast => value >= self.limit,
            Operator::Below => value < self.limit,
            Operator::Above => value > self.limit,
            Operator::Exactly => value == self.limit,
        }
    }
}

impl fmt::Display for Threshold {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spelled = OPERATORS.iter().find(|(_, known)| *known == self.operator);
        let sign = spelled.map_or("", |(sign, _)| sign);
        let unit = self.figure.unit().symbol();
        write!(formatter, "{} {sign} {}{unit}", self.figure, self.limit)?;
        match &self.stage {
            Some(stage) => write!(formatter, " in stage {stage}"),
            None => Ok(()),
        }
    }
}
