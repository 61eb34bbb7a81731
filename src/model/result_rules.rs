//! What a protocol declares about its results, so that reports need know no protocol by name.

/// A counter of something going wrong. `compare` calls a build with more of it worse.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mishap {
    pub counter: &'static str,
    /// The counter that it is a share of; `None` is the bots.
    pub per: Option<&'static str>,
    /// The built-in limit: a run fails past this percentage.
    pub limit_percent: Option<f64>,
    /// What happened, in a player's words, after "in 30 cases".
    pub meaning: &'static str,
    /// Past this percentage a run warns, with this remedy.
    pub warning: Option<(f64, &'static str)>,
}

impl Mishap {
    /// The counters of the engine itself.
    pub const BUILT_IN: &[Self] = &[
        Self::new("disconnects", "the server dropped a player").limit(10.0),
        Self::new("join_failures", "a player could not join"),
        Self::new("setbacks", "the server set a move back")
            .per("moves_sent")
            .limit(20.0)
            // A real player is set back a few times an hour; this is once in five seconds of walking.
            .warn(1.0, "Rubber-banding is not the load asked for. Exempt the bots from anti-cheat, or use a flat world, which bots need where movement.terrain is off"),
        Self::new("steps_failed", "a script waited in vain").per("steps_done").limit(1.0),
        Self::new("boxed_in", "a bot found no way to walk on, and stood still")
            .per("moves_sent")
            .warn(0.0, "Move the spawn point to open ground, or teleport the bots there in a script"),
    ];

    pub const fn new(counter: &'static str, meaning: &'static str) -> Self {
        Self {
            counter,
            per: None,
            limit_percent: None,
            meaning,
            warning: None,
        }
    }

    pub const fn per(self, counter: &'static str) -> Self {
        Self {
            per: Some(counter),
            ..self
        }
    }

    pub const fn limit(self, percent: f64) -> Self {
        Self {
            limit_percent: Some(percent),
            ..self
        }
    }

    pub const fn warn(self, over_percent: f64, remedy: &'static str) -> Self {
        Self {
            warning: Some((over_percent, remedy)),
            ..self
        }
    }
}

/// Settings are named by the end of their dotted key within the protocol's table. Every setting
/// that is not named here shapes the load, so runs that differ in it are not comparable.
#[derive(Clone, Copy, Debug)]
pub struct ResultRules {
    pub mishaps: &'static [Mishap],
    /// Counters of what a working server sends. A build that stops sending it is worse.
    pub deliveries: &'static [&'static str],
    /// Metrics that time something incidental, so that fewer samples or none are no fault.
    pub incidental: &'static [&'static str],
    /// Settings that only say where something is.
    pub places: &'static [&'static str],
    /// Settings that shape the load by being set or not, whatever their value, such as a key.
    pub switches: &'static [&'static str],
    /// Settings that may be `auto`, each with the key under which the run notes what it found.
    pub found: &'static [(&'static str, &'static str)],
    /// The key and limit of the threshold that says that the server keeps its tick rate.
    pub keeps_time: Option<(&'static str, &'static str)>,
}

impl ResultRules {
    pub const NONE: Self = Self {
        mishaps: &[],
        deliveries: &[],
        incidental: &[],
        places: &[],
        switches: &[],
        found: &[],
        keeps_time: None,
    };

    /// The engine's and the protocol's.
    pub fn all_mishaps(&self) -> impl Iterator<Item = Mishap> + use<> {
        Mishap::BUILT_IN.iter().chain(self.mishaps).copied()
    }
}
