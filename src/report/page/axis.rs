//! The axes of the charts: their range, their ticks and how a value is written on them.

use std::ops::Range;
use std::time::Duration;

use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint, Ranged};
use plotters::coord::types::RangedCoordf64;

use crate::report::text::{number, span};

const MOST_TICKS: usize = 6;
/// Past this spread, one spike would flatten the rest of a linear chart.
const WIDEST_LINEAR_RATIO: f64 = 30.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    /// From zero.
    Linear,
    /// Logarithmic if the values spread widely, and else linear.
    Wide,
    Seconds,
    /// 1 is the 90th percentile, 2 the 99th, and so on.
    Nines,
    /// Places in a list, from 1.
    Places,
}

#[derive(Clone, Copy)]
pub struct Axis {
    scale: Scale,
    start: f64,
    pub end: f64,
}

impl Axis {
    /// The smallest axis that holds the finite values.
    pub fn around(scale: Scale, values: impl Iterator<Item = f64>) -> Self {
        let finite: Vec<_> = values.filter(|value| value.is_finite()).collect();
        let least = finite.iter().copied().reduce(f64::min).unwrap_or(0.0);
        let most = finite.iter().copied().reduce(f64::max).unwrap_or(1.0);
        let least_shown = least.max(most / 1e6);
        let (scale, start, end) = match scale {
            Scale::Wide if most > WIDEST_LINEAR_RATIO * least_shown && most > 1e-6 => {
                (scale, 10_f64.powf(least_shown.log10().floor()), most * 1.3)
            }
            Scale::Wide | Scale::Linear if most > 1e-6 => {
                (Scale::Linear, least.min(0.0), most * 1.06)
            }
            Scale::Wide | Scale::Linear => (Scale::Linear, least.min(0.0), 1.0),
            Scale::Seconds | Scale::Nines => (scale, 0.0, most.max(1.0)),
            Scale::Places => (scale, 0.5, most + 0.5),
        };
        Self { scale, start, end }
    }

    pub fn is_logarithmic(&self) -> bool {
        self.scale == Scale::Wide
    }

    pub fn label(&self, value: f64) -> String {
        let short = |value: f64| ((value * 1e6).round() / 1e6 + 0.0).to_string();
        match self.scale {
            Scale::Seconds => span(Duration::from_secs_f64(value)),
            Scale::Nines => percentile_name(value),
            _ if value.abs() >= 1e15 => format!("{value:.0e}"),
            _ if value.abs() >= 1e9 => short(value / 1e9) + "G",
            _ if value.abs() >= 1e6 => short(value / 1e6) + "M",
            _ if value.abs() >= 1e3 && self.end >= 1e4 => short(value / 1e3) + "k",
            _ if value.abs() >= 1e3 => number(value),
            _ => short(value),
        }
    }

    fn multiples(&self, steps: &[f64]) -> Vec<f64> {
        let fits = |step: &&f64| self.end / **step <= MOST_TICKS as f64;
        let step = steps.iter().find(fits).copied();
        let step = step.unwrap_or((self.end / MOST_TICKS as f64).ceil());
        let all = (0..=MOST_TICKS).map(|count| count as f64 * step);
        all.filter(|tick| (self.start..=self.end).contains(tick))
            .collect()
    }
}

pub fn percentile_name(nines: f64) -> String {
    let percent = 100.0 - 100.0 / 10_f64.powf(nines);
    let scale = 10_f64.powf((nines - 1e-9).ceil().max(1.0) - 1.0);
    format!("p{}", (percent * scale).round() / scale)
}

impl Ranged for Axis {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    /// What is off the axis, such as `inf`, is drawn at its edge.
    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        let scaled = |value: f64| {
            if self.is_logarithmic() {
                value.ln()
            } else {
                value
            }
        };
        let value = scaled(value.clamp(self.start, self.end));
        let share = (value - scaled(self.start)) / (scaled(self.end) - scaled(self.start));
        first + (share * f64::from(last - first)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        match self.scale {
            _ if hint.weight().allow_light_points() => Vec::new(),
            Scale::Linear => RangedCoordf64::from(self.range()).key_points(MOST_TICKS),
            Scale::Wide => {
                let powers = std::iter::successors(Some(self.start), |tick| Some(tick * 10.0));
                powers.take_while(|&tick| tick <= self.end).collect()
            }
            Scale::Seconds => {
                let of_a_unit = [1.0, 2.0, 5.0, 10.0, 15.0, 30.0];
                let units = [1.0, 60.0, 3600.0].map(|unit| of_a_unit.map(|count| count * unit));
                self.multiples(units.as_flattened())
            }
            Scale::Nines | Scale::Places => self.multiples(&[1.0, 2.0, 5.0, 10.0, 20.0, 50.0]),
        }
    }

    fn range(&self) -> Range<f64> {
        self.start..self.end
    }
}
