//! One number about a run, named as in `action.p99`, `disconnects` or `server.tick_ms.max`.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::{Key, Mishap, Statistic};
use crate::profile::suggestion;

/// What a run measures, and so what a figure may name.
#[derive(Clone, Debug, Default)]
pub struct Names {
    pub metrics: Vec<Key>,
    pub counters: Vec<Key>,
    pub gauges: Vec<Key>,
    pub stages: Vec<String>,
    /// The counters that a limit may be a share of.
    pub mishaps: Vec<Mishap>,
}

/// Each name for all bots and then, where there are several groups, once for each group.
pub fn with_groups(names: &[String], groups: &[String]) -> Vec<Key> {
    let groups = if groups.len() > 1 { groups } else { &[] };
    let of_groups =
        (groups.iter()).flat_map(|group| names.iter().map(move |name| Key::of_group(group, name)));
    names
        .iter()
        .map(|name| name.as_str().into())
        .chain(of_groups)
        .collect()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Figure {
    /// The part of the wanted time that bots were online.
    Online,
    Latency(Key, Statistic),
    Answers(Key),
    Lost(Key),
    LostPercent(Key),
    Total(Key),
    PerSecond(Key),
    /// A counter as a share of another, or else of the bots.
    Percent(Key, Option<Key>),
    Gauge(Key, Statistic),
    Stalls(StallFigure),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StallFigure {
    Count,
    Max,
    /// Their lengths, added up.
    Total,
}

impl From<&Mishap> for Figure {
    fn from(mishap: &Mishap) -> Self {
        Self::Percent(mishap.counter.into(), mishap.per.map(Key::from))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Milliseconds,
    Percent,
    Plain,
}

impl Unit {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Milliseconds => "ms",
            Self::Percent => "%",
            Self::Plain => "",
        }
    }
}

impl Figure {
    /// The error names the nearest valid figure.
    pub fn parse(text: &str, names: &Names) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("online") {
            return Ok(Self::Online);
        }
        let text = text.trim();
        let known = [&names.metrics, &names.counters, &names.gauges];
        let matches = known.into_iter().flatten().filter_map(|name| {
            let (head, rest) = text.split_at_checked(name.len())?;
            let rest = rest.strip_prefix('.').or(rest.is_empty().then_some(""))?;
            head.eq_ignore_ascii_case(name).then_some((name, rest))
        });
        let Some((name, rest)) = matches.max_by_key(|(name, _)| name.len()) else {
            let stalls =
                [StallFigure::Count, StallFigure::Max, StallFigure::Total].map(Self::Stalls);
            if let Some(figure) = stalls
                .iter()
                .find(|it| it.to_string().eq_ignore_ascii_case(text))
            {
                return Ok(figure.clone());
            }
            if Key::from(text).is_of_server() && !names.gauges.iter().any(Key::is_of_server) {
                return Err(format!(
                    "`{text}` is not measured; set server.pid, server.rcon or server.url, so that the server's own figures are read"
                ));
            }
            let metrics = names.metrics.iter().map(|name| format!("{name}.p99"));
            let others = names
                .counters
                .iter()
                .chain(&names.gauges)
                .map(Key::to_string);
            let all: Vec<_> = metrics
                .chain(others)
                .chain(stalls.iter().chain([&Self::Online]).map(Self::to_string))
                .collect();
            return Err(format!(
                "`{text}` is not measured; {}",
                suggestion(text, &all)
            ));
        };
        let rest = rest.to_lowercase();
        let (is_metric, is_counter) = (names.metrics.contains(name), names.counters.contains(name));
        let is_gauge = !is_metric && !is_counter;
        let name = name.clone();
        Ok(match (rest.as_str(), Statistic::parse(&rest)) {
            (_, Some(statistic)) if is_metric => Self::Latency(name, statistic),
            ("count", _) if is_metric => Self::Answers(name),
            ("lost", _) if is_metric => Self::Lost(name),
            ("lost_percent", _) if is_metric => Self::LostPercent(name),
            ("" | "total", _) if is_counter => Self::Total(name),
            ("per_second", _) if is_counter => Self::PerSecond(name),
            (_, Some(statistic)) if is_gauge => Self::Gauge(name, statistic),
            ("", _) if is_gauge => Self::Gauge(name, Statistic::Mean),
            ("", _) => return Err(format!("name a statistic too, as in `{name}.p99`")),
            _ => {
                let valid = match (is_metric, is_counter) {
                    (true, _) => [&Statistic::COMMON[..], &["count", "lost"]].concat(),
                    (_, true) => vec!["total", "per_second"],
                    _ => Statistic::COMMON.to_vec(),
                };
                let advice = suggestion(&rest, &valid);
                return Err(format!("`{name}` has no `{rest}`; {advice}"));
            }
        })
    }

    /// The metric, counter or gauge.
    pub fn key(&self) -> Option<&Key> {
        match self {
            Self::Online | Self::Stalls(_) => None,
            Self::Latency(key, _)
            | Self::Answers(key)
            | Self::Lost(key)
            | Self::LostPercent(key)
            | Self::Total(key)
            | Self::PerSecond(key)
            | Self::Percent(key, _)
            | Self::Gauge(key, _) => Some(key),
        }
    }

    /// What a threshold's key has before the statistic.
    pub fn name(&self) -> &str {
        match self {
            Self::Stalls(_) => "stalls",
            _ => self.key().map_or("online", Key::as_str),
        }
    }

    /// The name without its group.
    pub fn plain_name(&self) -> &str {
        self.key().map_or(self.name(), Key::name)
    }

    pub fn is_of_server(&self) -> bool {
        matches!(self, Self::Gauge(key, _) if key.is_of_server())
    }

    pub fn statistic(&self) -> String {
        match self {
            Self::Latency(_, statistic) | Self::Gauge(_, statistic) => statistic.to_string(),
            Self::Online | Self::Percent(..) => "percent".into(),
            Self::Stalls(StallFigure::Max) => "max".into(),
            Self::Answers(_) | Self::Stalls(StallFigure::Count) => "count".into(),
            Self::Lost(_) => "lost".into(),
            Self::LostPercent(_) => "lost_percent".into(),
            Self::Total(_) | Self::Stalls(StallFigure::Total) => "total".into(),
            Self::PerSecond(_) => "per_second".into(),
        }
    }

    pub fn unit(&self) -> Unit {
        match self {
            Self::Latency(..) | Self::Stalls(StallFigure::Max | StallFigure::Total) => {
                Unit::Milliseconds
            }
            Self::Online | Self::Percent(..) | Self::LostPercent(_) => Unit::Percent,
            _ => Unit::Plain,
        }
    }

    /// Whether a threshold's key names both, as `action.lost` does a number and a share.
    pub fn has_key_of(&self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::Lost(one) | Self::LostPercent(one),
                Self::Lost(other) | Self::LostPercent(other),
            )
            | (
                Self::Total(one) | Self::Percent(one, _),
                Self::Total(other) | Self::Percent(other, _),
            ) => one == other,
            _ => self == other,
        }
    }

    /// Joins happen in the ramp, so these figures are taken over the whole run.
    pub fn is_about_joining(&self) -> bool {
        let joining = [
            "auth",
            "connect",
            "handshake",
            "join",
            "chunk_wait",
            "joins",
            "join_failures",
        ];
        !matches!(self, Self::Gauge(..)) && joining.contains(&self.plain_name())
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Online
            | Self::Total(_)
            | Self::Percent(..)
            | Self::Stalls(StallFigure::Count) => formatter.write_str(self.name()),
            _ => write!(formatter, "{}.{}", self.name(), self.statistic()),
        }
    }
}
