//! The interval of a change: the statistics of a comparison, and nothing else.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};
use statrs::statistics::Statistics;

use super::plan::{Design, FEWEST_UNITS};
use super::side::Sample;

/// Stands in for `inf`: longer than any probe's timeout.
pub const NEVER_MS: f64 = 3.6e6;
/// The histograms' resolution.
pub const INSTANT_MS: f64 = 1e-3;
const FEWEST_TO_TRIM: usize = 8;
/// The chance that a change called "findable" is found.
const POWER: f64 = 0.8;
/// However steady the units, counts are not known better than this many square roots.
const POISSON_DEVIATIONS: f64 = 1.9;
const FINDABLE_ITERATIONS: usize = 20;
/// The histograms' precision, as a share.
const RESOLUTION: f64 = 1e-3;
/// The chance that the true change lies beyond one end of the interval that is shown.
const SHOWN_RISK: f64 = 0.05;

/// How one row is estimated.
#[derive(Clone, Copy)]
pub struct Method {
    pub design: Design,
    /// This row's chance of a false `worse`.
    pub risk: f64,
    /// The standard deviation of the noise between the sides that the units cannot show, as a share.
    pub drift: f64,
    /// The size of change that counts, in the figure's unit.
    pub matters: f64,
}

/// New minus base, in the figure's unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The ends of the 90% interval.
    pub low: f64,
    pub high: f64,
    /// Whether the wider interval, which allows for the other rows and looks, excludes zero.
    pub is_significant: bool,
    /// The least rise that would be called `worse` four times in five.
    pub findable: f64,
}

impl Estimate {
    fn new(interval: impl Fn(f64) -> (f64, f64), risk: f64, findable: f64) -> Self {
        let ((low, high), strict) = (interval(SHOWN_RISK), interval(risk));
        Self {
            low,
            high,
            is_significant: strict.0 > 0.0 || strict.1 < 0.0,
            findable,
        }
    }

    /// The same for a figure of the opposite sign.
    pub fn negated(self) -> Self {
        Self {
            low: -self.high,
            high: -self.low,
            ..self
        }
    }
}

/// The mean difference between the units of two sides.
struct Difference {
    mean: f64,
    standard_error: f64,
    freedom: usize,
}

fn quantile(probability: f64, freedom: usize) -> f64 {
    let student = StudentsT::new(0.0, 1.0, freedom as f64);
    student.expect("some freedom").inverse_cdf(probability)
}

fn present(units: &[Option<f64>]) -> Vec<f64> {
    units.iter().flatten().copied().collect()
}

impl Difference {
    /// Where there are enough, the two outermost pairs are trimmed (Tukey and McLaughlin), so that
    /// one pause cannot drown a change that all the other pairs show.
    fn paired(base: &[Option<f64>], new: &[Option<f64>]) -> Option<Self> {
        let pairs = base.iter().zip(new);
        let mut each: Vec<_> = pairs.filter_map(|(&a, &b)| Some(b? - a?)).collect();
        each.sort_by(f64::total_cmp);
        let (count, trim) = (each.len(), usize::from(each.len() >= FEWEST_TO_TRIM));
        let kept = &each[trim..count - trim];
        (count >= FEWEST_UNITS).then(|| {
            let winsorized = each
                .iter()
                .map(|it| it.clamp(kept[0], kept[kept.len() - 1]));
            let squares = winsorized.population_variance() * count as f64;
            Self {
                mean: kept.iter().mean(),
                standard_error: (squares / (kept.len() * (kept.len() - 1)) as f64).sqrt(),
                freedom: kept.len() - 1,
            }
        })
    }

    /// The variance is pooled, which is exact where it matters most: when the builds are equal.
    fn unpaired(base: &[f64], new: &[f64]) -> Option<Self> {
        let has_enough = base.len().min(new.len()) > 0 && base.len() + new.len() > FEWEST_UNITS;
        let squares = |units: &[f64]| units.iter().population_variance() * units.len() as f64;
        has_enough.then(|| {
            let freedom = base.len() + new.len() - 2;
            let variance = (squares(base) + squares(new)) / freedom as f64;
            let weight = 1.0 / base.len() as f64 + 1.0 / new.len() as f64;
            Self {
                mean: new.iter().mean() - base.iter().mean(),
                standard_error: (variance * weight).sqrt(),
                freedom,
            }
        })
    }
}

/// For times and gauges. Their noise is in proportion to their size, so positive ones are compared
/// as ratios. `None` if there are too few units.
pub fn of_levels(base: &Sample, new: &Sample, method: Method) -> Option<Estimate> {
    let values = |side: &Sample| present(&side.units).into_iter().chain([side.whole]);
    let as_ratios = values(base).chain(values(new)).all(|value| value > 0.0);
    let scale = |value: f64| if as_ratios { value.ln() } else { value };
    let unscale = |change: f64| {
        if as_ratios {
            base.whole * change.exp_m1()
        } else {
            change
        }
    };
    let [of_base, of_new]: [Vec<_>; 2] =
        [base, new].map(|side| side.units.iter().map(|unit| unit.map(scale)).collect());
    let difference = match method.design {
        Design::Runs => Difference::unpaired(&present(&of_base), &present(&of_new)),
        Design::Pairs | Design::Blocks => Difference::paired(&of_base, &of_new),
    }?;
    let drift = method.drift * if as_ratios { 1.0 } else { base.whole.abs() };
    let reach = |probability| {
        let seen = quantile(probability, difference.freedom) * difference.standard_error;
        seen.hypot(Normal::standard().inverse_cdf(probability) * drift)
    };
    // One bad unit can own the tail of the whole. The interval spans both the typical unit and
    // the whole, so that such a change is neither called real nor hidden.
    let whole = scale(new.whole) - scale(base.whole);
    let [of_base, of_new] = [present(&of_base), present(&of_new)];
    let interval = |risk: f64| {
        let mut low = difference.mean.min(whole) - reach(1.0 - risk);
        let mut high = difference.mean.max(whole) + reach(1.0 - risk);
        // A build that is always slower, but by varying amounts, must not hide in its own scatter.
        let unseen = Normal::standard().inverse_cdf(1.0 - risk) * drift;
        if let Some(rise) = least_excess(&of_new, &of_base, risk) {
            low = low.max(rise.min(whole) - unseen);
        }
        if let Some(fall) = least_excess(&of_base, &of_new, risk) {
            high = high.min((-fall).max(whole) + unseen);
        }
        (unscale(low), unscale(high))
    };
    // To be found, a change must be seen both past the noise and past the size that counts.
    let least_seen =
        reach(1.0 - method.risk).max(scale(base.whole + method.matters) - scale(base.whole));
    let seen_scatter = quantile(POWER, difference.freedom) * difference.standard_error;
    let findable = unscale(least_seen + seen_scatter.max(if as_ratios { RESOLUTION } else { 0.0 }));
    Some(Estimate::new(interval, method.risk, findable))
}

/// By how much each of `units` lies above the prediction interval of `others`, if all of them do.
fn least_excess(units: &[f64], others: &[f64], risk: f64) -> Option<f64> {
    if units.len().min(others.len()) < FEWEST_UNITS {
        return None;
    }
    let variance = others.iter().variance() * (1.0 + 1.0 / others.len() as f64);
    let ceiling = others.iter().mean() + quantile(1.0 - risk, others.len() - 1) * variance.sqrt();
    let excess = units.iter().copied().reduce(f64::min)? - ceiling;
    (excess > 0.0).then_some(excess)
}

/// For mishaps, which come in bursts: one kick of every bot is no noise, though it takes one
/// second. A rise is held against the base's own scatter, and a fall against the new build's.
pub fn of_mishaps(base: &Sample, new: &Sample, method: Method) -> Estimate {
    let [of_base, of_new] = [base, new].map(|side| present(&side.units));
    let weight = |count: usize| 1.0 / count.max(1) as f64;
    let margin = |units: &[f64], risk: f64| {
        let variance = || units.iter().variance() * (weight(of_base.len()) + weight(of_new.len()));
        (units.len() > 1).then(|| quantile(1.0 - risk, units.len() - 1) * variance().sqrt())
    };
    let rise = |risk| {
        margin(&of_base, risk)
            .or(margin(&of_new, risk))
            .unwrap_or(0.0)
    };
    let fall = |risk| {
        margin(&of_new, risk)
            .or(margin(&of_base, risk))
            .unwrap_or(0.0)
    };
    let whole = new.whole - base.whole;
    // With repeats, most runs must show it.
    let (typical, runs) = match method.design {
        Design::Blocks => (whole, [1, 1]),
        _ => (
            lower_median(&of_new) - lower_median(&of_base),
            [of_base.len(), of_new.len()],
        ),
    };
    let [step_of_base, step_of_new] = [base.event * weight(runs[0]), new.event * weight(runs[1])];
    let scatter = |new_whole: f64| (base.whole * step_of_base + new_whole * step_of_new).sqrt();
    let floor = POISSON_DEVIATIONS * scatter(new.whole);
    let interval = |risk| {
        (
            typical.min(whole) - rise(risk).max(floor),
            typical.max(whole) + fall(risk).max(floor),
        )
    };
    // A count's scatter grows with it, so each of these is found by iterating.
    let solve = |next: &dyn Fn(f64) -> f64| {
        (0..FINDABLE_ITERATIONS).fold(step_of_new, |change, _| next(scatter(base.whole + change)))
    };
    let least_seen = solve(&|scatter| POISSON_DEVIATIONS * scatter)
        .max(rise(method.risk))
        .max(method.matters);
    let findable = solve(&|scatter| least_seen + Normal::standard().inverse_cdf(POWER) * scatter);
    Estimate::new(interval, method.risk, findable)
}

/// For counts of what should come: the mishap is how far each unit falls short of the best.
pub fn of_shortfall(base: &Sample, new: &Sample, method: Method) -> Estimate {
    let values = [base, new]
        .into_iter()
        .flat_map(|side| present(&side.units).into_iter().chain([side.whole]));
    let best = values.fold(0.0, f64::max);
    let [base, new] = [base, new].map(|side| Sample {
        whole: best - side.whole,
        units: side
            .units
            .iter()
            .map(|unit| Some(best - unit.unwrap_or(0.0)))
            .collect(),
        event: side.event,
    });
    of_mishaps(&base, &new, method).negated()
}

fn lower_median(units: &[f64]) -> f64 {
    let mut sorted = units.to_vec();
    sorted.sort_by(f64::total_cmp);
    let middle = sorted.get(sorted.len().saturating_sub(1) / 2);
    middle.copied().unwrap_or(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(units: &[f64]) -> Sample {
        Sample {
            whole: units.iter().mean(),
            units: units.iter().copied().map(Some).collect(),
            event: 1.0,
        }
    }

    /// Student's sleep data. The intervals are those of SciPy's `ttest_ind` and `ttest_rel`, and
    /// for the trimmed pairs that of `ttest_ind(differences, zeros, trim=0.1, equal_var=False)`.
    #[test]
    fn intervals_agree_with_another_implementation() {
        let base = [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0];
        let new = [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4];
        let [of_base, of_new] = [base, new].map(|side| side.map(Some));
        let ends = |difference: Option<Difference>| {
            let Difference {
                mean,
                standard_error,
                freedom,
            } = difference.unwrap();
            let margin = quantile(0.975, freedom) * standard_error;
            [mean - margin, mean + margin].map(|end| (end * 1e3).round() as i32)
        };
        assert_eq!(ends(Difference::unpaired(&base, &new)), [-204, 3364]);
        assert_eq!(
            ends(Difference::paired(&of_base[..5], &of_new[..5])),
            [184, 2296]
        );
        assert_eq!(ends(Difference::paired(&of_base, &of_new)), [845, 1955]);
    }

    #[test]
    fn a_burst_counts_unless_the_base_has_bursts_or_most_runs_have_none() {
        let rises = |base: &[f64], new: &[f64], design| {
            let method = Method {
                design,
                risk: 0.002,
                drift: 0.0,
                matters: 0.0,
            };
            let estimate = of_mishaps(&sample(base), &sample(new), method);
            estimate.is_significant && estimate.low > 0.0
        };
        let (clean, burst) = ([0.0; 5], [0.0, 0.0, 500.0, 0.0, 0.0]);
        assert!(rises(&clean, &burst, Design::Blocks));
        assert!(!rises(&[250.0, 0.0, 0.0, 0.0, 0.0], &burst, Design::Blocks));
        assert!(!rises(&clean, &[10.0, 0.0, 0.0, 0.0, 0.0], Design::Blocks));
        assert!(!rises(&clean, &burst, Design::Pairs));
        assert!(rises(&clean[..3], &[30.0, 50.0, 70.0], Design::Pairs));
    }
}
