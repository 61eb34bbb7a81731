//! What each bot of a group does, and over what network. A profile without `groups` is one group.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rules::{check_name, check_range};
use super::{Bandwidth, Movement, Node, Problem, ScriptSettings, Share, Time};

const MOST_GROUPS: usize = 64;

/// The requests that measure `ping` and `action`.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Probes {
    /// Probes of each kind per bot per second; 0 turns them off.
    pub rate: f64,
    /// How long a probe may take before it counts as lost.
    pub timeout: Time,
}

impl Default for Probes {
    fn default() -> Self {
        Self {
            rate: 1.0,
            timeout: Time::seconds(10),
        }
    }
}

/// A bad network between each bot and the server, made inside the tool.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Network {
    /// Added to each round trip, half in each direction.
    pub delay: Time,
    /// A round trip varies by up to this much either way. At most `delay`.
    pub jitter: Time,
    /// Per bot in each direction, such as `2Mbit/s` or `64kB/s`.
    pub bandwidth: Option<Bandwidth>,
    /// The share of datagrams lost in each direction. It does not touch TCP.
    pub loss: Share,
    /// The most that a bot reads, so that the server has to hold back the rest.
    pub read_rate: Option<Bandwidth>,
}

/// A share of the bots, with tables that are laid over the profile's own.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GroupSettings {
    /// Goes before the group's metrics and counters in the results, as in `mobile.action`.
    name: String,
    /// The group's share of the bots, against the other weights.
    #[serde(default = "default_weight")]
    weight: f64,
}

fn default_weight() -> f64 {
    1.0
}

#[derive(Clone, Debug, Serialize)]
pub struct Group {
    pub name: String,
    pub weight: f64,
    pub movement: Movement,
    pub probes: Probes,
    pub network: Network,
    pub script: ScriptSettings,
    /// The group's tables, for the parts that read or check their own.
    #[serde(skip)]
    pub tables: Node,
}

impl Group {
    /// The tables that a group can have, beside its protocol's.
    pub const TABLES: [&str; 4] = ["movement", "probes", "network", "script"];

    /// The groups that the profile lists; none if it lists none.
    pub fn read_listed(root: &Node, protocol: &str) -> Result<Vec<Self>, Problem> {
        let listed = root.at("groups");
        if listed.items().len() > MOST_GROUPS {
            return Err(listed.problem(format!("the limit is {MOST_GROUPS} groups")));
        }
        let mut groups: Vec<Self> = Vec::new();
        for node in listed.items() {
            let tables = Self::TABLES.into_iter().chain([protocol]);
            node.check_keys(&tables.clone().chain(["name", "weight"]).collect::<Vec<_>>())?;
            let mut merged = root.clone();
            merged.overlay(node.clone());
            let mut own = node.clone();
            tables.for_each(|table| drop(own.take(table)));
            let GroupSettings { name, weight } = own.read()?;
            let earlier = groups.iter().map(|group| group.name.as_str());
            check_name(&node.at("name"), &name, earlier.chain(["all", "server"]))?;
            check_range(node, "weight", weight, 1e-6..=1e9)?;
            groups.push(Self::read(name, weight, merged)?);
        }
        Ok(groups)
    }

    pub fn read(name: String, weight: f64, tables: Node) -> Result<Self, Problem> {
        let group = Self {
            name,
            weight,
            movement: tables.at("movement").read()?,
            probes: tables.at("probes").read()?,
            network: tables.at("network").read()?,
            script: tables.at("script").read()?,
            tables,
        };
        group.check()?;
        Ok(group)
    }

    fn check(&self) -> Result<(), Problem> {
        let Self {
            movement,
            probes,
            network,
            tables,
            ..
        } = self;
        check_range(tables, "movement.radius", movement.radius, 1.0..=3e7)?;
        check_range(tables, "movement.speed", movement.speed, 0.0..=1e4)?;
        check_range(
            tables,
            "movement.tick_rate",
            movement.tick_rate,
            0.1..=250.0,
        )?;
        check_range(tables, "probes.rate", probes.rate, 0.0..=100.0)?;
        let timeouts = Time::millis(10)..=Time::seconds(600);
        check_range(tables, "probes.timeout", probes.timeout, timeouts)?;
        let zero = Time::default();
        check_range(
            tables,
            "network.delay",
            network.delay,
            zero..=Time::seconds(60),
        )?;
        if network.jitter > network.delay {
            let rule = "cannot be more than network.delay, since no packet arrives early";
            return Err(tables.at("network.jitter").problem(rule));
        }
        Ok(())
    }
}
