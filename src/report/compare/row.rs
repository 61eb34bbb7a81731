//! Gives each figure of a comparison its verdict.

use std::fmt;

use super::Settings;
use super::estimate::{self, Estimate, INSTANT_MS, Method, NEVER_MS};
use super::figures::{BAD_SECOND_MS, is_better_when_higher, is_expected, is_shown};
use super::plan::{Design, Plan, Scope};
use super::side::{Sample, Side};
use super::size::Size;
use crate::profile::thresholds::{Figure, Statistic, Unit};

/// The chance that any row calls an unchanged build worse. Half of it goes to the headline's rows,
/// so that they keep their power however many others there are.
pub const FALSE_ALARMS: f64 = 0.05;
/// A figure with fewer samples than this in the base's runs may be missing by chance.
const FEWEST_TO_MISS: u64 = 5;
/// A time that may have doubled, and risen by this much, is too uncertain to pass.
const GRAVE_RISE_MS: f64 = 10.0;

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
    pub is_better_when_higher: bool,
    pub base: Option<f64>,
    pub new: Option<f64>,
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
            let [base, new] = samples.each_ref().map(|it| Some(it.as_ref()?.whole));
            if is_shown(figure, [base, new], measured, &cut.scope, plan, headline) {
                let stage = match &cut.scope {
                    Scope::Stage(name) => Some(name.clone()),
                    _ => None,
                };
                let row = Row {
                    figure: figure.clone(),
                    is_headline: stage.is_none() && figure.name() == headline,
                    is_better_when_higher: is_better_when_higher(figure, &plan.manifest),
                    stage,
                    base,
                    new,
                    estimate: None,
                    matters: None,
                    verdict: Verdict::Unsure,
                };
                chosen.push((row, samples, cut, measured[0]));
            }
        }
    }
    chosen.sort_by_key(|(row, ..)| !row.is_headline);
    let of_headline = chosen.iter().filter(|(row, ..)| row.is_headline).count();
    let counts = [chosen.len() - of_headline, of_headline];
    let families = counts.iter().filter(|&&count| count > 0).count();
    let judged = chosen.into_iter().map(|(mut row, samples, cut, of_base)| {
        match samples {
            [Some(base), Some(new)] => {
                let rows = families * counts[usize::from(row.is_headline)];
                let size = Size::of(&row.figure, of_base, &plan.manifest, &settings.min_changes);
                let method = Method {
                    design: plan.design,
                    risk: false_alarms_per_look(plan) / rows as f64,
                    drift: cut.drift(plan.design),
                    matters: 0.0,
                };
                row.judge([base, new], size, method);
            }
            [Some(base), None] => {
                let count = match &row.figure {
                    Figure::Gauge(..) => FEWEST_TO_MISS,
                    figure => of_base.sum.distribution(figure.name()).answers(),
                };
                let is_regular =
                    plan.design == Design::Blocks || base.units.iter().all(Option::is_some);
                if count >= FEWEST_TO_MISS
                    && is_regular
                    && is_expected(&row.figure, [&plan.base_manifest, &plan.manifest])
                {
                    row.verdict = Verdict::Worse;
                }
            }
            [None, _] => {}
        }
        row
    });
    judged.collect()
}

/// Each look at a growing series is one more chance of a false alarm, but less than a whole one,
/// since the looks share most of their pairs. The seeded simulation checks this allowance.
fn false_alarms_per_look(plan: &Plan) -> f64 {
    FALSE_ALARMS / (1.0 + f64::from(plan.manifest.looks.unwrap_or(1).max(1)).ln())
}

impl Row {
    fn is_mishap(&self) -> bool {
        !matches!(
            self.figure,
            Figure::Latency(..) | Figure::Gauge(..) | Figure::PerSecond(_)
        )
    }

    fn judge(&mut self, mut samples: [Sample; 2], size: Size, method: Method) {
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
        let matters = size.at(base.whole);
        let method = Method { matters, ..method };
        let change = (new.whole - base.whole) * if is_online { -1.0 } else { 1.0 };
        let estimate = match () {
            () if is_online => Some(estimate::of_mishaps(base, new, method).negated()),
            // A shortfall is the mishap, and is held against the base's scatter too.
            () if self.is_mishap() && self.is_better_when_higher => {
                Some(estimate::of_shortfall(base, new, method))
            }
            () if self.is_mishap() => Some(estimate::of_mishaps(base, new, method)),
            () => estimate::of_levels(base, new, method),
        };
        let estimate = estimate.or(is_latency.then_some(Estimate {
            low: (change - BAD_SECOND_MS).max(-base.whole),
            high: change + BAD_SECOND_MS,
            is_significant: change.abs() > BAD_SECOND_MS,
            findable: BAD_SECOND_MS.max(matters),
        }));
        let Some(mut estimate) = estimate else { return };
        let are_infinite = [self.base, self.new].map(|value| value == Some(f64::INFINITY));
        let is_within = if self.is_mishap() {
            // Few events never rule out a small change, so it is enough that none was seen.
            change.abs() <= matters
        } else {
            estimate.low >= -matters && estimate.high <= matters
        };
        // No figure falls below zero, and no share moves by more than the whole.
        if let Some(base) = self
            .base
            .filter(|&base| base >= 0.0 && self.new >= Some(0.0))
        {
            estimate.low = estimate.low.max(-base);
            if self.figure.unit() == Unit::Percent {
                estimate.high = estimate.high.min(100.0 - base);
            }
        }
        self.verdict = match () {
            () if are_infinite == [true, false] && self.is_central() => Verdict::Better,
            () if estimate.is_significant && change.abs() > matters => {
                if (change > 0.0) == self.is_better_when_higher {
                    Verdict::Better
                } else {
                    Verdict::Worse
                }
            }
            () if is_within || are_infinite == [true; 2] => Verdict::Same,
            () => Verdict::Unsure,
        };
        // The stand-in for `inf` must not show through.
        if are_infinite[1] {
            estimate.high = f64::INFINITY;
        }
        if !are_infinite[0] {
            (self.estimate, self.matters) = (Some(estimate), Some(matters));
        }
    }

    /// The headline's p50 and p95: what most players feel most of the time.
    fn is_central(&self) -> bool {
        self.is_headline
            && matches!(
                self.figure,
                Figure::Latency(_, Statistic::Percentile(50.0 | 95.0))
            )
    }

    fn is_tail(&self) -> bool {
        matches!(self.figure, Figure::Latency(_, statistic) if statistic == Statistic::Max || matches!(statistic, Statistic::Percentile(percent) if percent > 90.0))
    }

    /// By how much the figure went the wrong way, as it was seen.
    fn worsening(&self) -> Option<f64> {
        Some(
            self.change()?
                * if self.is_better_when_higher {
                    -1.0
                } else {
                    1.0
                },
        )
    }

    /// Whether this row keeps the whole comparison `unsure`: a central one that is, or another that
    /// was seen to be much worse. Far tails are unsure in most runs, and say little.
    pub fn leaves_doubt(&self) -> bool {
        let grave = match self.figure {
            _ if self.is_mishap() => self.matters,
            Figure::Latency(..) => self.base.map(|base| base.max(GRAVE_RISE_MS)),
            _ => self.base.map(|base| base.abs() / 2.0),
        };
        let is_seen = self
            .worsening()
            .zip(grave)
            .is_some_and(|(seen, grave)| seen > grave);
        self.verdict == Verdict::Unsure && (self.is_central() || is_seen && !self.is_tail())
    }

    /// Whether more pairs are likely to show that it is worse.
    pub fn is_suspect(&self) -> bool {
        let excludes_zero = self
            .estimate
            .is_some_and(|it| it.low > 0.0 || it.high < 0.0);
        self.verdict == Verdict::Unsure && excludes_zero && self.worsening() > self.matters
    }

    /// Whether the runs leave open that a central figure of `action` has doubled.
    pub fn may_have_doubled(&self) -> bool {
        let is_open = match (self.base, self.estimate) {
            (Some(base), Some(estimate)) => estimate.high > base.max(GRAVE_RISE_MS),
            _ => self.new == Some(f64::INFINITY),
        };
        self.is_central() && self.figure.name() == "action" && is_open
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
