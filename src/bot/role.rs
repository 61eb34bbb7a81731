//! What all bots of a group do.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::script::Script;
use crate::model::Point;
use crate::profile::{Group, Movement};

/// From this many bots on, their ticks cover every phase of the server's, so a probe can share a
/// tick's write and still not lock to it.
const BOTS_THAT_COVER_A_TICK: u64 = 100;

pub struct Role {
    pub(super) movement: Movement,
    pub(super) tick: Duration,
    pub(super) probe_period: Option<Duration>,
    pub(super) probes_share_ticks: bool,
    pub script: Arc<Script>,
    /// For `check`, in which bots try each step of their scripts at once: how many groups it has.
    pub trial_groups: Option<usize>,
    /// Where the first bot of a crowd stood.
    pub(super) crowd_centre: OnceLock<Point>,
}

impl Role {
    pub fn new(group: &Group, script: Arc<Script>, bots: u64) -> Self {
        let (tick_rate, probe_rate) = (group.movement.tick_rate, group.probes.rate);
        Self {
            movement: group.movement.clone(),
            tick: Duration::from_secs_f64(1.0 / tick_rate),
            probe_period: Duration::try_from_secs_f64(1.0 / probe_rate).ok(),
            probes_share_ticks: bots >= BOTS_THAT_COVER_A_TICK && probe_rate * 4.0 <= tick_rate,
            script,
            trial_groups: None,
            crowd_centre: OnceLock::new(),
        }
    }
}
