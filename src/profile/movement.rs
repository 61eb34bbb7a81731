//! The `[movement]` table.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How a bot moves.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Movement {
    /// Stand, walk between random points, walk a circle, head outwards, or stay in one crowd.
    pub pattern: Pattern,
    /// How far from its spawn a bot goes, in blocks or the game's units; `explore` has no limit.
    pub radius: f64,
    /// Blocks or units per second; the default is a Minecraft player's walk.
    pub speed: f64,
    /// Minecraft: follow the ground. When false, bots walk level.
    pub terrain: bool,
    /// Ticks per second; a bot moves once on each.
    pub tick_rate: f64,
}

impl Default for Movement {
    fn default() -> Self {
        Self {
            pattern: Pattern::Wander,
            radius: 64.0,
            speed: 4.317,
            terrain: true,
            tick_rate: 20.0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Pattern {
    Idle,
    Wander,
    Circle,
    Explore,
    Crowd,
}
