//! Lets one bot learn when another, on any thread, sent what it is now told of.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use crate::model::{Moment, lock};

/// Only a sample of bots publish, so `relay` costs the same for any size of swarm.
const MOST_BEACONS: usize = 64;

/// The beacons of one process, by the key under which the server shows a player to the others.
pub struct Board<M>(Mutex<HashMap<u128, Arc<Beacon<M>>>>);

impl<M> Default for Board<M> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<M> Board<M> {
    /// A beacon for the bot with this key to publish to, if the sample has room for it.
    pub fn claim(&self, key: u128) -> Option<Publisher<M>> {
        let mut beacons = lock(&self.0);
        beacons.retain(|&known, beacon| known != key && beacon.is_open());
        (beacons.len() < MOST_BEACONS).then(|| {
            let beacon = Arc::new(Beacon {
                history: Mutex::new(VecDeque::new()),
                is_open: AtomicBool::new(true),
            });
            beacons.insert(key, Arc::clone(&beacon));
            Publisher(beacon)
        })
    }

    pub fn find(&self, key: u128) -> Option<Arc<Beacon<M>>> {
        let beacons = lock(&self.0);
        beacons.get(&key).filter(|it| it.is_open()).cloned()
    }
}

pub struct Entry<M> {
    pub sent: Moment,
    pub mark: M,
    /// The server put the bot here, so there is nothing to time.
    pub is_placement: bool,
}

/// What one bot has lately sent, oldest first.
pub struct Beacon<M> {
    history: Mutex<VecDeque<Entry<M>>>,
    is_open: AtomicBool,
}

impl<M> Beacon<M> {
    pub fn history(&self) -> MutexGuard<'_, VecDeque<Entry<M>>> {
        lock(&self.history)
    }

    /// Whether its bot is still in the game.
    pub fn is_open(&self) -> bool {
        self.is_open.load(Ordering::Relaxed)
    }
}

/// The writing end of a beacon. Dropping it closes the beacon.
pub struct Publisher<M>(Arc<Beacon<M>>);

impl<M> Publisher<M> {
    pub fn push(&self, entry: Entry<M>, kept_for: Duration) {
        let mut history = self.0.history();
        let is_old = |oldest: &mut Entry<M>| entry.sent - oldest.sent > kept_for;
        while history.pop_front_if(is_old).is_some() {}
        history.push_back(entry);
    }

    pub fn is_watched(&self) -> bool {
        // The board and the bot itself hold the beacon; anyone else is watching.
        Arc::strong_count(&self.0) > 2
    }
}

impl<M> Drop for Publisher<M> {
    fn drop(&mut self) {
        self.0.is_open.store(false, Ordering::Relaxed);
    }
}
