//! The players in range, from the sync lists, and how long their moves and chat take to get here.

use std::sync::Arc;

use super::{MmsSession, Shared};
use crate::model::{Beacon, Failure, Metric, Moment, Outbox, Output, Point};
use crate::protocol::mms::text::{self, PlayerId};

#[derive(Default)]
pub struct Neighbours {
    /// Sorted.
    in_range: Box<[PlayerId]>,
    /// Those of them who publish what they send.
    watched: Vec<Watch>,
    beacon: Option<Arc<Beacon>>,
    published: Option<Point>,
}

struct Watch {
    player: PlayerId,
    beacon: Arc<Beacon>,
    /// When the last message that was timed had been sent.
    after: Moment,
}

/// Stands for a chat line on a beacon, at a height where no player can be.
fn chat_mark(line: &[u8]) -> Point {
    Point {
        x: crc32fast::hash(line).into(),
        y: f64::MIN,
        z: 0.0,
    }
}

impl Neighbours {
    pub fn enter_as(&mut self, id: PlayerId, shared: &Shared) {
        if shared.mms.times_relays {
            self.beacon = shared.relay.claim(id.into());
        }
    }

    /// A repeated position could be taken for its twin, so only a new one is timed.
    pub fn publish_move(&mut self, now: Moment, position: Point, outbox: &mut Outbox) {
        let mark = text::whole(position);
        if let Some(beacon) = &self.beacon
            && self.published.replace(mark) != Some(mark)
        {
            beacon.publish(now, mark, outbox);
        }
    }

    pub fn publish_chat(&self, now: Moment, line: &[u8], outbox: &mut Outbox) {
        if let Some(beacon) = &self.beacon {
            beacon.publish(now, chat_mark(line), outbox);
        }
    }

    pub fn moved(&mut self, player: PlayerId, data: &[u8], outbox: &mut Outbox) {
        self.time(player, Metric::RELAY, || text::read_point(data), outbox);
    }

    pub fn said(&mut self, player: PlayerId, line: &[u8], metric: Metric, outbox: &mut Outbox) {
        self.time(player, metric, || Some(chat_mark(line)), outbox);
    }

    fn time(
        &mut self,
        player: PlayerId,
        metric: Metric,
        mark: impl FnOnce() -> Option<Point>,
        outbox: &mut Outbox,
    ) {
        if let Some(watch) = self.watched.iter_mut().find(|watch| watch.player == player)
            && let Some(sent) = mark().and_then(|mark| watch.beacon.sent(watch.after, mark, 0.0))
        {
            watch.after = sent;
            outbox.push(Output::Measured(metric, sent));
        }
    }
}

impl MmsSession {
    pub(super) fn read_list(&mut self, arrived: Moment, data: &[u8], outbox: &mut Outbox) {
        let Some(mut players) = text::read_list(data) else {
            let failure = Failure::new("bad_list", "a sync list does not have ten fields a player")
                .with_hint("Some player's name probably holds a space.");
            return outbox.push(Output::Erred(failure));
        };
        players.sort_unstable();
        players.dedup_by_key(|(player, _)| *player);
        let (shared, neighbours) = (&self.shared, &mut self.neighbours);
        let now_in_range = players.iter().map(|&(player, _)| player).collect();
        let before = std::mem::replace(&mut neighbours.in_range, now_in_range);
        let Neighbours {
            in_range, watched, ..
        } = neighbours;
        watched.retain(|watch| in_range.binary_search(&watch.player).is_ok());
        let mut entered = 0;
        for &player in (in_range.iter()).filter(|player| before.binary_search(player).is_err()) {
            entered += 1;
            if shared.mms.times_relays
                && let Some(beacon) = shared.relay.find(player.into())
            {
                watched.push(Watch {
                    player,
                    beacon,
                    after: arrived,
                });
            }
        }
        let left = before.len() + entered - in_range.len();
        outbox.count(shared.mms.figures.players_entered, entered as u64);
        outbox.count(shared.mms.figures.players_left, left as u64);
        players
            .into_iter()
            .for_each(|(_, model)| self.want_model(model));
    }
}
