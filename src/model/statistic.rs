//! One number about many samples, as in the `p99` of `action.p99`.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Statistic {
    Min,
    Mean,
    /// From 0 to 100.
    Percentile(f64),
    Max,
}

impl Statistic {
    pub const COMMON: [&str; 8] = ["min", "mean", "p50", "p90", "p95", "p99", "p999", "max"];

    pub fn parse(text: &str) -> Option<Self> {
        let digits = match text {
            "min" => return Some(Self::Min),
            "mean" => return Some(Self::Mean),
            "median" => "50",
            "max" | "p100" => return Some(Self::Max),
            _ => text.strip_prefix('p')?,
        };
        let percent: f64 = match digits.strip_prefix("99") {
            Some(rest) if !rest.contains('.') => format!("99.{rest}").parse().ok()?,
            _ => digits.parse().ok()?,
        };
        (percent > 0.0 && percent < 100.0).then_some(Self::Percentile(percent))
    }
}

impl fmt::Display for Statistic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Min => formatter.write_str("min"),
            Self::Mean => formatter.write_str("mean"),
            Self::Max => formatter.write_str("max"),
            Self::Percentile(percent) => {
                formatter.write_str(&format!("p{percent}").replace("p99.", "p99"))
            }
        }
    }
}
