//! What all workers of a run are given, and what they send back.

use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::bot::{Plan, Role};
use crate::model::{Catalog, Identity, SessionFactory};
use crate::profile::{Load, Network};

/// One group of bots.
pub struct GroupConfig {
    pub name: String,
    pub role: Role,
    pub factory: Arc<dyn SessionFactory>,
    pub probe_timeout: Duration,
    pub network: Network,
}

/// Every `count`th bot, from `index`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Partition {
    pub index: u64,
    pub count: u64,
}

impl Partition {
    pub const ALL: Self = Self { index: 0, count: 1 };

    pub fn of(self, bots: u64) -> impl Iterator<Item = u64> {
        (self.index..bots).step_by(self.count as usize)
    }

    /// One of `parts` equal parts of this share.
    pub fn part(self, part: usize, parts: usize) -> Self {
        Self {
            index: self.index + part as u64 * self.count,
            count: self.count * parts as u64,
        }
    }
}

impl FromStr for Partition {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = |text: &str| text.trim().parse::<u32>().ok().map(u64::from);
        let numbers = (text.split_once('/')).and_then(|(i, n)| number(i).zip(number(n)));
        match numbers {
            Some((index, count)) if index < count => Ok(Self { index, count }),
            _ => Err("write I/N with I from 0 to N-1, as in 0/3"),
        }
    }
}

pub struct RunConfig {
    pub plan: Arc<Plan>,
    pub shard: Partition,
    pub load: Load,
    pub groups: Vec<GroupConfig>,
    pub catalog: Catalog,
    /// A bot on its first attempt, by its global number.
    pub identity: Box<dyn Fn(u64) -> Identity + Send + Sync>,
    /// Whether each step is sent back as a `Note`, and whether each packet is too.
    pub observed: bool,
    pub traced: bool,
}

/// Ends a run before its plan does.
pub struct Halt {
    grace_millis: AtomicU64,
}

impl Default for Halt {
    fn default() -> Self {
        Self {
            grace_millis: AtomicU64::new(u64::MAX),
        }
    }
}

impl Halt {
    /// Probes in flight get at most `grace` to come back.
    pub fn request(&self, grace: Duration) {
        (self.grace_millis).fetch_min(grace.as_millis() as u64, Ordering::Relaxed);
    }

    pub fn grace(&self) -> Option<Duration> {
        let millis = self.grace_millis.load(Ordering::Relaxed);
        (millis != u64::MAX).then(|| Duration::from_millis(millis))
    }
}
