//! The axes of the charts: their range, their ticks and how a value is written on them.

use std::time::Duration;

use crate::report::text::{clock, number};

const MOST_TICKS: f64 = 6.0;
/// Past this spread, one spike would flatten the rest of a linear chart.
const WIDEST_LINEAR_SPREAD: f64 = 30.0;
/// Past this ratio of their peaks, one line would flatten another.
const WIDEST_LINEAR_PEAKS: f64 = 8.0;
const MOST_DECADES: i32 = 6;
/// The script has the same steps, for a chart that is zoomed.
const TIME_STEPS_S: [u16; 15] = [
    1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600,
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    /// From zero, unless one line would flatten another.
    Linear,
    /// Logarithmic if the values spread widely, and else linear.
    Wide,
    Seconds,
    Bots,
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
    /// The smallest axis that holds the finite values of all these lines.
    pub fn around(scale: Scale, lines: &[Vec<f64>]) -> Self {
        let finite =
            |line: &Vec<f64>| Vec::from_iter(line.iter().copied().filter(|it| it.is_finite()));
        let all = Vec::from_iter(lines.iter().flat_map(finite));
        let least = all.iter().copied().fold(0.0, f64::min);
        let most = all.iter().copied().fold(0.0, f64::max);
        let least_above_zero = |values: &mut dyn Iterator<Item = f64>| {
            values.filter(|&it| it > 0.0).fold(most, f64::min)
        };
        let least_shown =
            least_above_zero(&mut all.iter().copied()).max(most / 10_f64.powi(MOST_DECADES));
        let lowest_peak = least_above_zero(
            &mut lines
                .iter()
                .map(|it| finite(it).into_iter().fold(0.0, f64::max)),
        );
        let is_wide = most > WIDEST_LINEAR_PEAKS * lowest_peak
            || scale == Scale::Wide && most > WIDEST_LINEAR_SPREAD * least_shown;
        let (scale, start, end) = match scale {
            Scale::Wide | Scale::Linear if most <= 1e-6 => (Scale::Linear, least, 1.0),
            // Zero is drawn at the bottom, so the least value must lie above it.
            Scale::Wide | Scale::Linear if is_wide && least == 0.0 => {
                (Scale::Wide, least_shown / 2.0, most * 1.3)
            }
            Scale::Wide | Scale::Linear => (Scale::Linear, least, most * 1.06),
            Scale::Bots => (scale, 0.0, most.max(1.0) * 1.04),
            Scale::Seconds => (scale, 0.0, (most + least_shown).max(1.0)),
            Scale::Nines => (scale, 0.0, most.max(1.0)),
            Scale::Places => (scale, 0.5, most + 0.5),
        };
        Self { scale, start, end }
    }

    pub fn is_logarithmic(&self) -> bool {
        self.scale == Scale::Wide
    }

    /// How far along the axis a value is, from 0 to 1. What is off it, such as `inf`, is at its edge.
    pub fn place(&self, value: f64) -> f64 {
        let scaled = |value: f64| {
            if self.is_logarithmic() {
                value.ln()
            } else {
                value
            }
        };
        let share = (scaled(value.clamp(self.start, self.end)) - scaled(self.start))
            / (scaled(self.end) - scaled(self.start));
        (share * 1e5).round() / 1e5
    }

    /// Each tick's place and label.
    pub fn ticks(&self) -> Vec<(f64, String)> {
        let least_step = (self.end - self.start) / MOST_TICKS;
        let round_steps =
            [1.0, 2.0, 5.0, 10.0].map(|it| it * 10_f64.powf(least_step.log10().floor()));
        let steps = match self.scale {
            Scale::Seconds => TIME_STEPS_S.map(f64::from).to_vec(),
            Scale::Linear | Scale::Wide => round_steps.to_vec(),
            Scale::Bots | Scale::Nines | Scale::Places => round_steps.map(f64::ceil).to_vec(),
        };
        let step = steps.into_iter().find(|&step| step >= least_step);
        let step = step.unwrap_or((least_step / 86_400.0).ceil() * 86_400.0);
        let values: Vec<f64> = if self.is_logarithmic() {
            let factors: &[f64] = if self.end / self.start < 150.0 {
                &[1.0, 3.0]
            } else {
                &[1.0]
            };
            let decades = (0..=MOST_DECADES + 2)
                .map(|it| 10_f64.powf(self.start.log10().floor() + f64::from(it)));
            decades
                .flat_map(|decade| factors.iter().map(move |it| it * decade))
                .collect()
        } else {
            (0..=MOST_TICKS as u8)
                .map(|it| ((self.start / step).ceil() + f64::from(it)) * step)
                .collect()
        };
        let shown = values
            .into_iter()
            .filter(|it| (self.start..=self.end).contains(it));
        shown.map(|it| (self.place(it), self.label(it))).collect()
    }

    fn label(&self, value: f64) -> String {
        let short = |value: f64| ((value * 1e6).round() / 1e6 + 0.0).to_string();
        match self.scale {
            Scale::Seconds => clock(Duration::from_secs_f64(value)),
            Scale::Nines => percentile_name(value),
            _ if value.abs() >= 1e15 => format!("{value:.0e}"),
            _ if value.abs() >= 1e9 => short(value / 1e9) + "G",
            _ if value.abs() >= 1e6 => short(value / 1e6) + "M",
            _ if value.abs() >= 1e3 && self.end >= 1e4 => short(value / 1e3) + "k",
            _ if value.abs() >= 1e3 => number(value),
            _ => short(value),
        }
    }
}

pub fn percentile_name(nines: f64) -> String {
    let percent = 100.0 - 100.0 / 10_f64.powf(nines);
    let scale = 10_f64.powf((nines - 1e-9).ceil().max(1.0) - 1.0);
    format!("p{}", (percent * scale).round() / scale)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_line_is_flattened_by_another() {
        for scale in [Scale::Linear, Scale::Wide] {
            for peak in [1.0, 7.0, 9.0, 25.0, 500.0, 1e4] {
                let axis = Axis::around(scale, &[vec![0.0, 1.0], vec![peak; 2]]);
                assert!(axis.place(1.0) - axis.place(0.0) > 0.06, "{peak}");
                assert!((2..=7).contains(&axis.ticks().len()), "{:?}", axis.ticks());
            }
        }
    }
}
