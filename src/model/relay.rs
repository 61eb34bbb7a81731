//! Lets one bot learn when another, on any thread, sent the move that it is now told of.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::{Moment, Outbox, Point};

/// Only a sample of bots publish, so `relay` costs the same for any size of swarm.
const MOST_BEACONS: usize = 64;
/// As long as a probe may take by default. A slower relay gives no sample.
const KEPT_FOR: Duration = Duration::from_secs(10);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The beacons of one process, by the key under which the server shows a player to the others.
#[derive(Default)]
pub struct RelayBoard {
    beacons: Mutex<HashMap<u128, Arc<Beacon>>>,
}

impl RelayBoard {
    /// A beacon for the bot with this key to publish to, if the sample has room for it.
    pub fn claim(&self, key: u128) -> Option<Arc<Beacon>> {
        let mut beacons = lock(&self.beacons);
        if beacons.len() >= MOST_BEACONS {
            beacons.retain(|_, beacon| Arc::strong_count(beacon) > 1);
        }
        (beacons.len() < MOST_BEACONS || beacons.contains_key(&key))
            .then(|| Arc::clone(beacons.entry(key).or_default()))
    }

    /// The beacon of a player who came into view. Ask once then, not for each move.
    pub fn find(&self, key: u128) -> Option<Arc<Beacon>> {
        lock(&self.beacons).get(&key).cloned()
    }
}

/// One bot's recent moves and when it sent them.
#[derive(Default)]
pub struct Beacon {
    moves: Mutex<VecDeque<(Moment, Point)>>,
}

impl Beacon {
    pub fn publish(self: &Arc<Self>, sent: Moment, mark: Point, outbox: &mut Outbox) {
        // The board and the bot itself hold it; anyone else is watching.
        outbox.is_timed |= Arc::strong_count(self) > 2;
        let mut moves = lock(&self.moves);
        while moves
            .front()
            .is_some_and(|&(oldest, _)| sent - oldest > KEPT_FOR)
        {
            moves.pop_front();
        }
        moves.push_back((sent, mark));
    }

    /// For a bot that the server has set back. It will pass the same places again, and the moves
    /// that were refused would make those look as old as they are.
    pub fn retract(&self) {
        lock(&self.moves).clear();
    }

    /// When the first move after `after` was sent that lies within `tolerance` of `mark` on each
    /// axis. A watcher passes its last match as `after`, so no move is timed twice.
    pub fn sent(&self, after: Moment, mark: Point, tolerance: f64) -> Option<Moment> {
        let near = |a: f64, b: f64| (a - b).abs() <= tolerance;
        let moves = lock(&self.moves);
        let first = moves.partition_point(|&(sent, _)| sent <= after);
        let found = moves.range(first..).find(|(_, point)| {
            near(point.x, mark.x) && near(point.y, mark.y) && near(point.z, mark.z)
        });
        found.map(|&(sent, _)| sent)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moves_are_kept_for_ten_seconds_at_any_tick_rate() {
        let (beacon, at) = (Arc::new(Beacon::default()), |millis| Point {
            x: millis as f64,
            ..Point::default()
        });
        for millis in 1..=12_000 {
            beacon.publish(
                Moment::from_millis(millis),
                at(millis),
                &mut Outbox::default(),
            );
        }
        let sent = |millis| beacon.sent(Moment::START, at(millis), 0.0);
        assert_eq!(
            (sent(1999), sent(2000)),
            (None, Some(Moment::from_millis(2000)))
        );
    }
}
