//! How a profile names one figure on a Prometheus page: `metric{label="value"} * 1000 or 0`.

use std::str::FromStr;

use super::Series;

#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub series: Series,
    pub factor: f64,
    /// Whether a page without the series means that nothing has happened yet.
    pub may_be_absent: bool,
}

impl FromStr for Query {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let advice = "write a metric's name, and then if need be {label=\"value\"} or \
                      {label!=\"value\"}, * or / a number, and `or 0`";
        let (series, rest) = Series::split(text).ok_or(advice)?;
        if rest.starts_with(['(', '[']) {
            return Err(
                "is not PromQL; name only the metric. A counter is read as its rate, \
                        and a histogram or summary as its mean",
            );
        }
        let rest = rest.to_lowercase().replace([' ', '\t', '_'], "");
        let before_fallback = rest.strip_suffix("or0");
        let (mut rest, mut factor) = (before_fallback.unwrap_or(&rest), 1.0_f64);
        while let Some(place) = rest.rfind(['*', '/']) {
            let number: f64 = rest[place + 1..].parse().map_err(|_| advice)?;
            factor = if rest[place..].starts_with('*') {
                factor * number
            } else {
                factor / number
            };
            rest = &rest[..place];
        }
        match (rest, factor.is_normal()) {
            ("", true) => Ok(Self {
                series,
                factor,
                may_be_absent: before_fallback.is_some(),
            }),
            ("", false) => Err("must be scaled by a finite number other than 0"),
            _ => Err(advice),
        }
    }
}
