//! What one bot has been told of another, set against what that one sent.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::beacon::{Beacon, Entry};
use super::{Channel, Mark};
use crate::model::{Moment, Outbox, Output, Point};

/// A bot that sends no move for this long has stopped.
const REST: Duration = Duration::from_millis(500);
/// A server holds back at most this many moves between two of its updates.
const MOST_HELD_MOVES: usize = 4;

type History<M> = VecDeque<Entry<M>>;

pub struct Watch<M> {
    pub id: u64,
    pub beacon: Arc<Beacon<M>>,
    /// What the server last said of the player.
    shown: Option<M>,
    /// When the move was sent that the server was last seen to tell of. None is matched twice.
    matched: Moment,
    /// Moves up to here have been timed, lost or excused. The later ones are open.
    closed: Moment,
    /// How many updates in a row were of nothing that the player sent.
    misses: u8,
}

fn first_after<M>(history: &History<M>, moment: Moment) -> usize {
    history.partition_point(|entry| entry.sent <= moment)
}

impl<M: Mark> Watch<M> {
    pub fn new(
        channel: &Channel<M>,
        now: Moment,
        id: u64,
        beacon: Arc<Beacon<M>>,
        shown: Option<M>,
    ) -> Self {
        // Moves up to the one shown are past, though the player may come by their places again.
        let last_visit = |shown: M| {
            let is_there =
                |entry: &&Entry<M>| entry.mark.is_within(channel.tolerance.coarse, shown);
            (beacon.history().iter().rfind(is_there)).map_or(Moment::START, |entry| entry.sent)
        };
        Self {
            id,
            shown,
            matched: shown.map_or(now, last_visit),
            closed: now,
            misses: 0,
            beacon,
        }
    }

    /// The move that an update tells of. A bot that was set back passes the same places again, so
    /// the moves since its last placement are tried first.
    fn find(&self, channel: &Channel<M>, history: &History<M>, mark: M) -> Option<usize> {
        let (first, end) = (first_after(history, self.matched), history.len());
        let placed = (first..end).rfind(|&index| history[index].is_placement);
        let placed = placed.unwrap_or(first);
        let search = |tolerance| {
            let mut indexes = (placed..end).chain(first..placed);
            indexes.find(|&index| history[index].mark.is_within(tolerance, mark))
        };
        search(channel.tolerance.fine).or_else(|| search(channel.tolerance.coarse))
    }

    pub fn told(&mut self, channel: &Channel<M>, mark: M, outbox: &mut Outbox) {
        // Servers repeat a position now and then. That is no news of a move.
        let is_repeat = |shown| M::SUPERSEDES && mark.is_within(channel.tolerance.fine, shown);
        if self.shown.is_some_and(is_repeat) {
            self.shown = Some(mark);
            return;
        }
        let history = self.beacon.history();
        if let Some(found) = self.find(channel, &history, mark) {
            let open = self.first_owed(channel, &history, found, history[found].sent);
            for index in (open..=found).filter(|&index| !history[index].is_placement) {
                let report = if M::SUPERSEDES || index == found {
                    Output::Measured
                } else {
                    Output::TimedOut
                };
                outbox.push(report(channel.metric, history[index].sent));
            }
            (self.matched, self.misses) = (history[found].sent, 0);
            self.closed = self.closed.max(self.matched);
        } else {
            // The server does relay, but changes what it is sent. We cannot time that, or blame it.
            self.misses = self.misses.saturating_add(1);
            if let (2.., Some(newest)) = (self.misses, history.back()) {
                self.closed = self.closed.max(newest.sent);
            }
        }
        self.shown = Some(mark);
    }

    /// The first open move that the server had to tell of, judging by those before `end`, after which
    /// nothing was sent until `until`. A bot that stops where it is already shown needs no update.
    fn first_owed(
        &self,
        channel: &Channel<M>,
        history: &History<M>,
        end: usize,
        until: Moment,
    ) -> usize {
        let open = first_after(history, self.closed);
        let stops_where_shown = |&index: &usize| {
            let Entry { sent, mark, .. } = history[index];
            let next = history.get(index + 1).map_or(until, |next| next.sent);
            let is_shown = |shown| mark.is_within(channel.tolerance.coarse, shown);
            M::SUPERSEDES && next - sent > REST && self.shown.is_some_and(is_shown)
        };
        (open..end)
            .rfind(stops_where_shown)
            .map_or(open, |index| index + 1)
    }

    /// Whether a move that was sent before `limit` has yet to be timed or lost.
    pub fn is_open_from(&self, channel: &Channel<M>, limit: Moment, now: Moment) -> bool {
        let history = self.beacon.history();
        let owed = self.first_owed(channel, &history, history.len(), now);
        let oldest = history.range(owed..).find(|entry| !entry.is_placement);
        self.misses == 0 && self.beacon.is_open() && oldest.is_some_and(|it| it.sent < limit)
    }

    /// Returns when the oldest move that is still open was sent, or else `now`.
    pub fn expire(&mut self, channel: &Channel<M>, now: Moment, outbox: &mut Outbox) -> Moment {
        let history = self.beacon.history();
        let owed = self.first_owed(channel, &history, history.len(), now);
        let timed_out = history.partition_point(|entry| entry.sent + channel.timeout <= now);
        let end = timed_out.max(owed);
        let lost = history.range(owed..end);
        for entry in lost.filter(|entry| !entry.is_placement && self.misses == 0) {
            outbox.push(Output::TimedOut(channel.metric, entry.sent));
        }
        if let Some(last) = end.checked_sub(1) {
            self.closed = self.closed.max(history[last].sent);
        }
        history.get(end).map_or(now, |open| open.sent)
    }
}

impl Watch<Point> {
    pub fn told_step(&mut self, channel: &Channel<Point>, step: Point, outbox: &mut Outbox) {
        let after = |from: Point| Point {
            x: from.x + step.x,
            y: from.y + step.y,
            z: from.z + step.z,
        };
        let Some(shown) = self.shown else { return };
        let history = self.beacon.history();
        let is_news = !after(shown).is_within(channel.tolerance.fine, shown);
        if is_news && self.misses == 0 && self.find(channel, &history, after(shown)).is_none() {
            // Some servers show a newcomer where it is, but step from where they last said it was.
            let newest = first_after(&history, self.matched);
            let leads_to_a_move = |&from: &usize| {
                let to = after(history[from].mark);
                let mut later = history.range(from + 1..).take(MOST_HELD_MOVES);
                later.any(|entry| entry.mark.is_within(channel.tolerance.fine, to))
            };
            let mut starts = newest.saturating_sub(MOST_HELD_MOVES)..newest;
            if let Some(start) = starts.rfind(leads_to_a_move) {
                (self.shown, self.matched) = (Some(history[start].mark), history[start].sent);
            }
        }
        drop(history);
        self.told(channel, after(self.shown.unwrap_or(shown)), outbox);
    }
}
