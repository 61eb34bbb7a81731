//! How large a change must be to matter: the defaults, and `--min-change`.

use std::str::FromStr;

use super::side::Measured;
use crate::profile::server::CPU;
use crate::profile::thresholds::{Figure, Names, StallFigure, Unit};
use crate::profile::{Time, suggestion};

use crate::store::Manifest;

const RELATIVE: f64 = 0.1;
const ABSOLUTE_MS: f64 = 1.0;
/// Of the probes, of the bots, or of the time online.
const ABSOLUTE_PERCENT: f64 = 0.5;
/// How many samples come depends on chance too, as on which bots are in view.
const RELATIVE_OF_COUNTS: f64 = 0.25;
/// Of one core: a millisecond in each of Minecraft's ticks.
const ABSOLUTE_CPU_PERCENT: f64 = 2.0;
/// In a run, on average.
const ABSOLUTE_STALLS: f64 = 0.75;

#[derive(Clone, Debug, PartialEq)]
pub struct MinChange {
    /// A figure, or the metric, counter or gauge of several; `None` is all of them.
    name: Option<String>,
    amount: Amount,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Amount {
    Relative(f64),
    Millis(f64),
    InOwnUnit(f64),
}

impl FromStr for MinChange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, size) = match text.split_once('=') {
            Some((name, size)) => (Some(name.trim().to_lowercase()), size.trim()),
            None => (None, text.trim()),
        };
        let plain = |text: &str| {
            let number = text.trim().parse::<f64>().ok();
            number.filter(|number| number.is_finite() && *number >= 0.0)
        };
        let amount = match (size.strip_suffix('%'), plain(size)) {
            (Some(percent), _) => plain(percent).map(|it| Amount::Relative(it / 100.0)),
            (_, Some(number)) => name.is_some().then_some(Amount::InOwnUnit(number)),
            _ => (size.parse::<Time>().ok()).map(|it| Amount::Millis(it.0.as_secs_f64() * 1e3)),
        };
        let advice = "write a share as 5%, a time as 2ms, or name a figure: server.heap_mib=100";
        Ok(Self {
            name,
            amount: amount.ok_or(advice)?,
        })
    }
}

fn is_time(figure: &Figure) -> bool {
    figure.unit() == Unit::Milliseconds
        || matches!(figure, Figure::Gauge(name, _) if name.ends_with("_ms"))
}

impl MinChange {
    /// Refuses a size that would apply to nothing, or whose unit is in doubt.
    pub fn check(&self, names: &Names) -> Result<(), String> {
        let Some(name) = &self.name else {
            return Ok(());
        };
        let is_metric = (names.metrics.iter()).any(|metric| metric.eq_ignore_ascii_case(name));
        let figure = if is_metric {
            Figure::parse(&format!("{name}.p50"), names)
        } else {
            Figure::parse(name, names)
        };
        let figure = figure.map_err(|cause| {
            if name.contains('.') {
                cause
            } else {
                let known = [&names.metrics[..], &names.counters].concat();
                format!("`{name}` is not measured; {}", suggestion(name, &known))
            }
        })?;
        match self.amount {
            Amount::InOwnUnit(number) if figure.unit() == Unit::Milliseconds => {
                Err(format!("give `{name}` a unit: {number}ms or {number}%"))
            }
            Amount::Millis(_) if !is_time(&figure) => Err(format!(
                "`{name}` is no time; give it a share, or a plain number in its own unit"
            )),
            _ => Ok(()),
        }
    }

    /// How closely this names the figure; `None` if it does not.
    fn closeness(&self, figure: &Figure) -> Option<u8> {
        let Some(name) = &self.name else {
            return Some(0);
        };
        let own = vec![figure.name().into()];
        let mut names = Names::default();
        match figure {
            _ if name.eq_ignore_ascii_case(figure.name()) => return Some(1),
            Figure::Stalls(_) => {}
            Figure::Gauge(..) => names.gauges = own,
            Figure::Total(_) | Figure::PerSecond(_) => names.counters = own,
            _ => names.metrics = own,
        }
        let named = match Figure::parse(name, &names).ok()? {
            Figure::Lost(metric) if figure.unit() == Unit::Percent => Figure::LostPercent(metric),
            other => other,
        };
        (named == *figure).then_some(2)
    }
}

/// A change matters when it is past both.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size {
    pub relative: f64,
    /// In the figure's unit.
    pub absolute: f64,
}

impl Size {
    pub fn of(figure: &Figure, base: &Measured, manifest: &Manifest, chosen: &[MinChange]) -> Self {
        let (runs, base) = (base.runs.len() as f64, &base.sum);
        let size = Self {
            relative: if matches!(figure, Figure::Answers(_)) {
                RELATIVE_OF_COUNTS
            } else {
                RELATIVE
            },
            absolute: match figure {
                Figure::Stalls(StallFigure::Count) => ABSOLUTE_STALLS,
                Figure::Stalls(_) => {
                    ABSOLUTE_PERCENT / 100.0 * (base.length.as_secs_f64() * 1e3 / runs)
                }
                _ if is_time(figure) => ABSOLUTE_MS,
                Figure::Gauge(key, _) if key.name() == CPU => ABSOLUTE_CPU_PERCENT,
                Figure::Online | Figure::LostPercent(_) => ABSOLUTE_PERCENT,
                Figure::Total(key) => {
                    let mishap = manifest
                        .result_rules()
                        .all_mishaps()
                        .find(|it| it.counter == key.name());
                    let per = mishap.and_then(|it| it.per);
                    ABSOLUTE_PERCENT / 100.0 * base.basis(per) as f64 / per.map_or(1.0, |_| runs)
                }
                _ => 0.0,
            },
        };
        size.chosen(figure, chosen)
    }

    /// Of a time, for saying what counts.
    pub fn of_time(figure: &Figure, chosen: &[MinChange]) -> Self {
        Self {
            relative: RELATIVE,
            absolute: ABSOLUTE_MS,
        }
        .chosen(figure, chosen)
    }

    fn chosen(self, figure: &Figure, chosen: &[MinChange]) -> Self {
        let mut size = self;
        let mut chosen: Vec<_> = (chosen.iter())
            .filter_map(|it| Some((it.closeness(figure)?, it.amount)))
            .collect();
        chosen.sort_by_key(|&(closeness, _)| closeness);
        for (_, amount) in chosen {
            match amount {
                Amount::Relative(share) => size.relative = share,
                Amount::Millis(_) if !is_time(figure) => {}
                Amount::Millis(amount) | Amount::InOwnUnit(amount) => size.absolute = amount,
            }
        }
        size
    }

    pub fn at(self, base: f64) -> f64 {
        (self.relative * base.abs()).max(self.absolute)
    }
}
