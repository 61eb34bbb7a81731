//! What the sessions of one group share during one run.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::model::{Address, Metric, Point, Shared};
use crate::protocol::common::relay::{Channel, Tolerance};
use crate::protocol::described::flow::game::Game;
use crate::protocol::described::flow::party::Parties;

/// In the units of a move. They allow for a `float` or two decimals, and for a whole number.
const TOLERANCE: Tolerance = Tolerance {
    fine: 0.006,
    coarse: 0.501,
};

pub struct Run {
    pub game: Arc<Game>,
    pub target: Address,
    /// For each message: whether its reply has also come unasked, and so cannot be timed.
    pub is_ambiguous: Box<[AtomicBool]>,
    pub relay: Channel<Point>,
    /// Each bot that decodes updates holds a clone.
    pub watchers: Arc<()>,
    pub parties: Parties,
    pub second: Option<Box<Run>>,
}

impl Run {
    pub fn new(game: &Arc<Game>, target: &Address, shared: &Shared) -> Self {
        Self {
            game: Arc::clone(game),
            target: target.clone(),
            is_ambiguous: (0..game.message_count()).map(|_| false.into()).collect(),
            relay: Channel::new(shared, Metric::RELAY, game.probe_timeout, TOLERANCE),
            watchers: Arc::default(),
            parties: Parties::default(),
            second: game
                .second
                .as_ref()
                .map(|it| Self::new(it, target, shared).into()),
        }
    }
}
