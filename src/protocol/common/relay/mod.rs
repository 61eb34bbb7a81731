//! `relay`: times each move of a bot until another bot is told of it, or of a later one.
//!
//! A group's sessions share one `Channel`, and each has a `Relay`. As a sender, a session calls
//! `enrol` once it knows the key under which others see it, and then `publish` for each move that it
//! writes and `placed` for each teleport. As a watcher, it calls `watch` when a player comes into
//! view, `told` for each update of one, and `retain` when players leave its view. It adds `deadline`
//! to its own, and calls `expire` on `Input::Timeout`.

mod beacon;
#[cfg(test)]
mod tests;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use crate::model::{Metric, Moment, Outbox, Point, Shared};
use beacon::{Board, Entry, Publisher};
use watch::Watch;

/// So that a crowd costs a bot no more than a pair does.
pub const MOST_WATCHED: usize = 2;
/// A move is remembered for this many timeouts, so that one that comes after it was lost is known.
const TIMEOUTS_KEPT: u32 = 3;
/// Bots that stop do not wait for younger moves: some servers tell of one only with the next.
const OVERDUE: Duration = Duration::from_secs(1);

/// For `SessionFactory::learned`. Runs without it timed only the newest move of each update.
pub fn definition() -> (&'static str, String) {
    ("relay_definition", "every_move".to_owned())
}

/// What a bot sends, in the form by which another knows it again.
pub trait Mark: Copy + Send + 'static {
    /// Whether a later one makes up for those before it, as a position does and a chat line does not.
    const SUPERSEDES: bool;

    fn is_within(self, tolerance: f64, of: Self) -> bool;
}

impl Mark for Point {
    const SUPERSEDES: bool = true;

    fn is_within(self, tolerance: f64, of: Self) -> bool {
        let gaps = [self.x - of.x, self.y - of.y, self.z - of.z];
        gaps.iter().all(|gap| gap.abs() <= tolerance)
    }
}

/// A message that must itself arrive, such as a chat line.
#[derive(Clone, Copy)]
pub struct Checksum(u32);

impl Checksum {
    pub fn of(message: &[u8]) -> Self {
        Self(crc32fast::hash(message))
    }
}

impl Mark for Checksum {
    const SUPERSEDES: bool = false;

    fn is_within(self, _: f64, of: Self) -> bool {
        self.0 == of.0
    }
}

/// How far a relayed position may be from the one sent, on each axis.
#[derive(Clone, Copy, Default)]
pub struct Tolerance {
    /// What the protocol rounds to. It is tried first, so that short steps are told apart.
    pub fine: f64,
    /// What some servers round to.
    pub coarse: f64,
}

/// One kind of thing that is relayed, and how it is timed.
pub struct Channel<M> {
    board: Arc<Board<M>>,
    metric: Metric,
    timeout: Duration,
    tolerance: Tolerance,
}

impl<M: Mark> Channel<M> {
    pub fn new(shared: &Shared, metric: Metric, timeout: Duration, tolerance: Tolerance) -> Self {
        Self {
            board: shared.get(),
            metric,
            timeout,
            tolerance,
        }
    }
}

/// One bot's part in a channel. It does nothing until `enrol`.
pub struct Relay<M> {
    is_enrolled: bool,
    own: Option<Publisher<M>>,
    watched: Vec<Watch<M>>,
    /// Nothing times out before this.
    due: Moment,
}

impl<M> Default for Relay<M> {
    fn default() -> Self {
        Self {
            is_enrolled: false,
            own: None,
            watched: Vec::new(),
            due: Moment::NEVER,
        }
    }
}

impl<M: Mark> Relay<M> {
    pub fn enrol(&mut self, channel: &Channel<M>, key: u128) {
        (self.is_enrolled, self.own) = (true, channel.board.claim(key));
    }

    /// The bot writes this now. A position that repeats the last is no move: leave it out.
    #[inline]
    pub fn publish(&self, channel: &Channel<M>, now: Moment, mark: M, outbox: &mut Outbox) {
        if let Some(own) = &self.own {
            outbox.is_timed |= own.is_watched();
            self.record(channel, now, mark, false);
        }
    }

    /// The server has put the bot here.
    pub fn placed(&self, channel: &Channel<M>, now: Moment, mark: M) {
        self.record(channel, now, mark, true);
    }

    fn record(&self, channel: &Channel<M>, sent: Moment, mark: M, is_placement: bool) {
        let entry = Entry {
            sent,
            mark,
            is_placement,
        };
        if let Some(own) = &self.own {
            own.push(entry, channel.timeout * TIMEOUTS_KEPT);
        }
    }

    /// Whether `watch` could take one more player.
    pub fn has_room(&self) -> bool {
        self.is_enrolled && self.watched.len() < MOST_WATCHED
    }

    /// The ids of the players that are watched.
    #[inline]
    pub fn watched(&self) -> impl ExactSizeIterator<Item = u64> {
        self.watched.iter().map(|watch| watch.id)
    }

    /// Begins to watch the player that enrolled under `key`, if it publishes and there is room.
    /// Updates name it by `id`. `shown` is where the server says that it is, if it does.
    pub fn watch(
        &mut self,
        channel: &Channel<M>,
        now: Moment,
        id: u64,
        key: u128,
        shown: Option<M>,
    ) {
        self.retain(|other| other != id);
        if self.has_room()
            && let Some(beacon) = channel.board.find(key)
        {
            self.watched.reserve_exact(1);
            (self.watched).push(Watch::new(channel, now, id, beacon, shown));
            self.due = self.due.min(now + channel.timeout);
        }
    }

    /// For a server that lists all who are in view, by ids that are also their keys.
    pub fn watch_among(
        &mut self,
        channel: &Channel<M>,
        now: Moment,
        ids: impl Iterator<Item = u64> + Clone,
    ) {
        self.retain(|watched| ids.clone().any(|id| id == watched));
        for id in ids {
            if self.has_room() && self.find(id).is_none() {
                self.watch(channel, now, id, id.into(), None);
            }
        }
    }

    /// Stops watching those who are out of view or have left. Their open moves are not lost.
    pub fn retain(&mut self, is_in_view: impl Fn(u64) -> bool) {
        (self.watched).retain(|watch| is_in_view(watch.id) && watch.beacon.is_open());
    }

    fn find(&mut self, id: u64) -> Option<&mut Watch<M>> {
        self.watched.iter_mut().find(|watch| watch.id == id)
    }

    /// The server tells of a player. `mark` is called only for one that is watched.
    pub fn told(
        &mut self,
        channel: &Channel<M>,
        id: u64,
        mark: impl FnOnce() -> Option<M>,
        outbox: &mut Outbox,
    ) {
        if let Some(watch) = self.find(id)
            && let Some(mark) = mark()
        {
            watch.told(channel, mark, outbox);
        }
    }

    #[inline]
    pub fn deadline(&self) -> Option<Moment> {
        (self.due != Moment::NEVER).then_some(self.due)
    }

    /// For `Session::is_owed_outcome`.
    pub fn is_owed_outcome(&self, channel: &Channel<M>, stopped: Moment) -> bool {
        (self.watched.iter()).any(|watch| watch.is_open_from(channel, stopped - OVERDUE, stopped))
    }

    /// Counts as lost what was sent a timeout ago, and has not been heard of.
    pub fn expire(&mut self, channel: &Channel<M>, now: Moment, outbox: &mut Outbox) {
        if self.due <= now {
            self.retain(|_| true);
            let watched = self.watched.iter_mut();
            let oldest_open = watched
                .map(|watch| watch.expire(channel, now, outbox))
                .min();
            self.due = oldest_open.unwrap_or(Moment::NEVER) + channel.timeout;
        }
    }
}

impl Relay<Point> {
    /// Like `told`, for a server that gives the step from the last position that it sent.
    pub fn told_step(
        &mut self,
        channel: &Channel<Point>,
        id: u64,
        step: Point,
        outbox: &mut Outbox,
    ) {
        if let Some(watch) = self.find(id) {
            watch.told_step(channel, step, outbox);
        }
    }
}
