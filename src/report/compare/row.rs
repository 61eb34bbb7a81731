//! Picks the figures that become rows, and gives each its verdict.

use std::fmt;

use super::Settings;
use super::estimate::{self, Estimate, INSTANT_MS, NEVER_MS};
use super::plan::{Plan, Scope};
use super::side::{Measured, Sample, Side};
use super::size::Size;
use crate::profile::thresholds::{Figure, Statistic};
use crate::store::Manifest;

/// The chance that any row calls an unchanged build worse. Half of it goes to the headline's rows,
/// so that they keep their power however many others there are.
pub const FALSE_ALARMS: f64 = 0.05;
/// One bad second can add this much. A longer wait is a stall, and gets a row of its own.
const BAD_SECOND_MS: f64 = 1e3;

/// In rising order of concern.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Same,
    Better,
    Unsure,
    Worse,
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Same => "same",
            Self::Better => "better",
            Self::Unsure => "unsure",
            Self::Worse => "worse",
        })
    }
}

#[derive(Clone, Debug)]
pub struct Row {
    pub figure: Figure,
    /// `None` is full load, or the whole run for a figure about joining.
    pub stage: Option<String>,
    pub is_headline: bool,
    pub base: Option<f64>,
    pub new: Option<f64>,
    /// Its `findable` is at least `matters`.
    pub estimate: Option<Estimate>,
    /// The practical size, in the figure's unit.
    pub matters: Option<f64>,
    pub verdict: Verdict,
}

/// The headline's rows come first.
pub fn rows(sides: &[Side; 2], plan: &Plan, headline: &str, settings: &Settings) -> Vec<Row> {
    let mut chosen = Vec::new();
    for (index, cut) in plan.cuts.iter().enumerate() {
        let measured = sides.each_ref().map(|side| &side.cuts[index]);
        for (place, figure) in plan.figures.iter().enumerate() {
            let samples = measured.map(|side| side.sample(plan, place));
            let most = samples.iter().flatten().map(|it| it.whole).reduce(f64::max);
            if most.is_some_and(|most| is_shown(figure, most, &cut.scope, plan, headline)) {
                let stage = match &cut.scope {
                    Scope::Stage(name) => Some(name.clone()),
                    _ => None,
                };
                let row = Row {
                    figure: figure.clone(),
                    is_headline: stage.is_none() && figure.name() == headline,
                    stage,
                    base: samples[0].as_ref().map(|it| it.whole),
                    new: samples[1].as_ref().map(|it| it.whole),
                    estimate: None,
                    matters: None,
                    verdict: Verdict::Unsure,
                };
                chosen.push((row, samples, measured[0]));
            }
        }
    }
    chosen.sort_by_key(|(row, ..)| !row.is_headline);
    let of_headline = chosen.iter().filter(|(row, ..)| row.is_headline).count();
    let counts = [chosen.len() - of_headline, of_headline];
    let families = counts.iter().filter(|&&count| count > 0).count();
    let judged = chosen.into_iter().map(|(mut row, samples, of_base)| {
        let Measured { sum, .. } = of_base;
        if let [Some(base), Some(new)] = samples {
            let risk = FALSE_ALARMS / (families * counts[usize::from(row.is_headline)]) as f64;
            let size = Size::of(&row.figure, sum.most_wanted, &settings.min_changes);
            row.judge([base, new], plan, size, risk);
        }
        row
    });
    judged.collect()
}

/// `most` is the larger of the two sides' values.
fn is_shown(figure: &Figure, most: f64, scope: &Scope, plan: &Plan, headline: &str) -> bool {
    let is_joining = plan.manifest.is_about_joining(figure);
    let is_headline = figure.name() == headline;
    let percentile = match figure {
        Figure::Latency(_, Statistic::Percentile(percent)) => Some(*percent),
        _ => None,
    };
    match (scope, figure) {
        (Scope::Stage(_), _) => {
            is_headline && !is_joining && matches!(percentile, Some(50.0 | 99.0))
        }
        _ if is_joining != (*scope == Scope::Joining) => false,
        _ if plan.named.contains(figure) => true,
        (_, Figure::LostPercent(_)) => is_headline || most > 0.0,
        (_, Figure::Latency(_, Statistic::Max)) => most.is_finite() && most > BAD_SECOND_MS,
        // A bot joins once, which leaves too few samples for a far tail.
        _ if is_joining => percentile != Some(99.0),
        _ => is_headline || percentile != Some(95.0),
    }
}

fn is_better_when_higher(figure: &Figure, manifest: &Manifest) -> bool {
    let rules = manifest.threshold_rules.rules.iter();
    let mut own = rules.filter(|rule| rule.figure.name() == figure.name());
    match figure {
        Figure::Online | Figure::Answers(_) => true,
        Figure::Gauge(name, _) => match own.next() {
            Some(first) => [first]
                .into_iter()
                .chain(own)
                .all(|it| it.holds(f64::INFINITY)),
            None => name
                .to_lowercase()
                .split(['.', '_'])
                .any(|word| word == "tps"),
        },
        Figure::Total(name) | Figure::PerSecond(name) => {
            name.name() == "joins" || name.ends_with("_sent")
        }
        _ => false,
    }
}

impl Row {
    fn judge(&mut self, mut samples: [Sample; 2], plan: &Plan, size: Size, risk: f64) {
        let is_latency = matches!(self.figure, Figure::Latency(..));
        let is_online = self.figure == Figure::Online;
        for Sample { whole, units, .. } in &mut samples {
            for value in units.iter_mut().flatten().chain([whole]) {
                match self.figure {
                    Figure::Latency(..) => *value = value.clamp(INSTANT_MS, NEVER_MS),
                    Figure::Online => *value = 100.0 - *value,
                    _ => {}
                }
            }
        }
        let [base, new] = &samples;
        let (change, matters) = (new.whole - base.whole, size.at(base.whole));
        let estimate = match self.figure {
            Figure::Online | Figure::Total(_) | Figure::Lost(_) | Figure::LostPercent(_) => {
                Some(estimate::of_mishaps(base, new, plan.design, risk))
            }
            _ => estimate::of_levels(base, new, plan.design, risk),
        };
        let estimate = estimate.or(is_latency.then_some(Estimate {
            low: (change - BAD_SECOND_MS).max(-base.whole),
            high: change + BAD_SECOND_MS,
            findable: BAD_SECOND_MS,
        }));
        let Some(Estimate {
            low,
            high,
            findable,
        }) = estimate
        else {
            return;
        };
        let [if_higher, if_lower] =
            match is_better_when_higher(&self.figure, &plan.manifest) && !is_online {
                true => [Verdict::Better, Verdict::Worse],
                false => [Verdict::Worse, Verdict::Better],
            };
        let are_infinite = [self.base, self.new].map(|value| value == Some(f64::INFINITY));
        self.verdict = match () {
            _ if low > 0.0 && change > matters => if_higher,
            _ if high < 0.0 && change < -matters => if_lower,
            _ if low >= -matters && high <= matters || are_infinite == [true; 2] => Verdict::Same,
            _ => Verdict::Unsure,
        };
        // The stand-in for `inf` must not show through.
        if !are_infinite[0] {
            let high = if are_infinite[1] { f64::INFINITY } else { high };
            let [low, high] = if is_online {
                [-high, -low]
            } else {
                [low, high]
            };
            let findable = findable.max(matters);
            self.estimate = Some(Estimate {
                low,
                high,
                findable,
            });
            self.matters = Some(matters);
        }
    }

    /// As a threshold's key spells it, without the statistic.
    pub fn metric(&self) -> String {
        match &self.stage {
            Some(stage) => format!("stage.{stage}.{}", self.figure.name()),
            None => self.figure.name().to_owned(),
        }
    }

    /// New minus base.
    pub fn change(&self) -> Option<f64> {
        let (base, new) = (self.base?, self.new?);
        Some(if base == new { 0.0 } else { new - base })
    }

    /// A change as a share of the base; `None` where that is zero and the change is not.
    pub fn percent(&self, change: impl Into<Option<f64>>) -> Option<f64> {
        match (self.base?, change.into()?) {
            (_, 0.0) => Some(0.0),
            (0.0, _) => None,
            (f64::INFINITY, _) => Some(-100.0),
            (base, change) => Some(100.0 * change / base.abs()),
        }
    }
}
