//! The `[load]` table: how many bots there are, and when. Its shorthand becomes a list of stages.

use std::net::IpAddr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rules::{check_name, check_range};
use super::{Node, Problem, Share, Time};

const MOST_BOTS: u64 = 10_000_000;

/// How many bots there are, and when.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Load {
    /// Bots at full load; 10 unless set. With `stages`, scales them so that the largest has this many.
    pub bots: Option<u64>,
    /// The time over which the bots join; 5s unless set. With `stages`, scales their ramps to this sum.
    pub ramp: Option<Time>,
    /// Joins (or leaves) per second, for each ramp whose length is not given.
    pub join_rate: Option<f64>,
    /// How joins are spaced within a ramp. They start on time whatever the server does.
    pub arrivals: Arrivals,
    /// Time at full load before `duration`, which is not judged.
    pub warmup: Time,
    /// The time at full load; 30s unless set. With `stages`, scales their holds to this sum.
    pub duration: Option<Time>,
    /// Named steps of load, in place of one ramp, warm-up and duration.
    pub stages: Vec<StageSettings>,
    /// Makes each bot leave after a while and come back.
    pub churn: Option<Churn>,
    /// Whether a dropped or refused bot tries again, after 1 s that doubles up to 16 s.
    pub rejoin: bool,
    /// How long a join may take before it counts as failed.
    pub join_timeout: Time,
    /// The share of sends that may be missed, or over 25 ms late, before the run is not `valid`.
    /// It also bounds the probes and datagrams that we lose by reading too slowly.
    pub late_budget: Share,
    /// Addresses of this machine to connect from, in turn, to get past the ports of one.
    pub source_addresses: Vec<IpAddr>,
}

impl Default for Load {
    fn default() -> Self {
        Self {
            bots: None,
            ramp: None,
            join_rate: None,
            arrivals: Arrivals::Even,
            warmup: Time::seconds(0),
            duration: None,
            stages: Vec::new(),
            churn: None,
            rejoin: true,
            join_timeout: Time::seconds(30),
            late_budget: Share(0.02),
            source_addresses: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Arrivals {
    Even,
    Poisson,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StageSettings {
    /// The stage's name in the results.
    pub name: String,
    /// The bots to reach, up or down.
    pub bots: u64,
    /// The time to reach them; at once unless this or `load.join_rate` is set.
    pub ramp: Option<Time>,
    /// The time to stay there.
    #[serde(default)]
    pub hold: Time,
    /// Whether limits, thresholds and `compare` look at it; true unless it is named `ramp` or `warmup`.
    pub judged: Option<bool>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Churn {
    /// The mean length of a session.
    pub session: Time,
    /// How lengths spread: `uniform` is half to one and a half times the mean; `lognormal` has σ = 1.
    #[serde(default)]
    pub distribution: Distribution,
    /// How long a bot stays away between sessions.
    #[serde(default = "default_away")]
    pub away: Time,
}

fn default_away() -> Time {
    Time::seconds(5)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Distribution {
    #[default]
    Exponential,
    Fixed,
    Uniform,
    Lognormal,
}

/// A step of the load with nothing left open.
#[derive(Clone, Debug, PartialEq)]
pub struct Stage {
    pub name: String,
    pub bots: u64,
    pub ramp: Duration,
    pub hold: Duration,
    pub judged: bool,
}

impl Load {
    /// Checks the table, fills in what was left open, and gives the stages that take any time.
    pub fn resolve(&mut self, node: &Node) -> Result<Vec<Stage>, Problem> {
        self.check(node)?;
        let mut stages = if self.stages.is_empty() {
            self.shorthand()
        } else {
            self.listed(&node.at("stages"))?
        };
        for stage in &mut stages {
            // Results are cut on whole milliseconds.
            for time in [&mut stage.ramp, &mut stage.hold] {
                *time = Duration::from_millis((time.as_secs_f64() * 1e3).round() as u64);
            }
        }
        stages.retain(|stage| !(stage.ramp + stage.hold).is_zero());
        if !stages.iter().any(|stage| stage.judged && stage.bots > 0) {
            let key = if self.stages.is_empty() {
                "duration"
            } else {
                "stages"
            };
            return Err(node.at(key).problem("leaves no time with bots to judge"));
        }
        Ok(stages)
    }

    fn check(&self, node: &Node) -> Result<(), Problem> {
        check_range(node, "bots", self.bots.unwrap_or(1), 1..=MOST_BOTS)?;
        check_range(
            node,
            "join_rate",
            self.join_rate.unwrap_or(1.0),
            0.001..=1e6,
        )?;
        let timeouts = Time::millis(100)..=Time::seconds(3600);
        check_range(node, "join_timeout", self.join_timeout, timeouts)?;
        if let Some(churn) = &self.churn {
            let lengths = Time::millis(100)..=Time::seconds(30 * 24 * 3600);
            check_range(node, "churn.session", churn.session, lengths)?;
        }
        Ok(())
    }

    fn ramp_at_rate(&self, change: u64) -> Option<Time> {
        let seconds = self.join_rate.map(|rate| change as f64 / rate);
        seconds.map(|seconds| Time(Duration::from_secs_f64(seconds)))
    }

    fn shorthand(&mut self) -> Vec<Stage> {
        let bots = *self.bots.get_or_insert(10);
        let open_ramp = self.ramp_at_rate(bots).unwrap_or(Time::seconds(5));
        let ramp = *self.ramp.get_or_insert(open_ramp);
        let duration = *self.duration.get_or_insert(Time::seconds(30));
        let stage = |name: &str, ramp: Time, hold: Time| Stage {
            name: name.to_owned(),
            bots,
            ramp: ramp.0,
            hold: hold.0,
            judged: name == "steady",
        };
        vec![
            stage("ramp", ramp, Time::default()),
            stage("warmup", Time::default(), self.warmup),
            stage("steady", Time::default(), duration),
        ]
    }

    fn listed(&mut self, node: &Node) -> Result<Vec<Stage>, Problem> {
        if !self.warmup.0.is_zero() {
            return Err(node.problem("cannot go with load.warmup; add a stage named `warmup`"));
        }
        let peak = self.stages.iter().map(|stage| stage.bots).max();
        let peak = peak.unwrap_or(0).max(1);
        let scale = *self.bots.get_or_insert(peak) as f64 / peak as f64;
        let mut stages: Vec<Stage> = Vec::new();
        for (index, stage) in self.stages.iter().enumerate() {
            let node = node.at(&index.to_string());
            let earlier = stages.iter().map(|stage| stage.name.as_str());
            check_name(&node.at("name"), &stage.name, earlier.chain(["all"]))?;
            check_range(&node, "bots", stage.bots, 0..=MOST_BOTS)?;
            let bots = ((stage.bots as f64 * scale).round() as u64).max(stage.bots.min(1));
            let change = bots.abs_diff(stages.last().map_or(0, |stage| stage.bots));
            let ramp = stage.ramp.or(self.ramp_at_rate(change)).unwrap_or_default();
            if (ramp.0 + stage.hold.0).is_zero() {
                return Err(node.problem("takes no time; give it a `hold` or a `ramp`"));
            }
            let is_lead_in = matches!(stage.name.as_str(), "ramp" | "warmup");
            stages.push(Stage {
                name: stage.name.clone(),
                bots,
                ramp: ramp.0,
                hold: stage.hold.0,
                judged: stage.judged.unwrap_or(!is_lead_in),
            });
        }
        scale_times(&mut stages, &mut self.ramp, |stage| &mut stage.ramp);
        scale_times(&mut stages, &mut self.duration, |stage| &mut stage.hold);
        Ok(stages)
    }
}

/// Scales one kind of time in all stages to the wanted sum; with none wanted, records the sum.
fn scale_times(
    stages: &mut [Stage],
    sum: &mut Option<Time>,
    time: fn(&mut Stage) -> &mut Duration,
) {
    let written: Duration = stages.iter_mut().map(|stage| *time(stage)).sum();
    let wanted = sum.get_or_insert(Time(written)).0;
    let count = stages.len() as f64;
    for time in stages.iter_mut().map(time) {
        let share = if written.is_zero() {
            1.0 / count
        } else {
            time.div_duration_f64(written)
        };
        *time = wanted.mul_f64(share);
    }
}
