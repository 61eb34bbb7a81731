//! The players in range, from the sync lists, and how long their moves and chat take to get here.

use super::{MmsSession, Shared};
use crate::model::{Failure, Moment, Outbox, Output, Point};
use crate::protocol::common::relay::{Checksum, Relay};
use crate::protocol::mms::text::{self, PlayerId};

#[derive(Default)]
pub struct Neighbours {
    /// Sorted.
    in_range: Box<[PlayerId]>,
    pub moves: Relay<Point>,
    pub chat: Relay<Checksum>,
    published: Option<Point>,
}

impl Neighbours {
    pub fn enter_as(&mut self, id: PlayerId, shared: &Shared) {
        if shared.mms.times_relays {
            self.moves.enrol(&shared.moves, id.into());
            self.chat.enrol(&shared.chat, id.into());
        }
    }

    pub fn publish_move(&mut self, shared: &Shared, now: Moment, to: Point, outbox: &mut Outbox) {
        let mark = text::whole(to);
        if self.published.replace(mark) != Some(mark) {
            self.moves.publish(&shared.moves, now, mark, outbox);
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
            in_range,
            moves,
            chat,
            ..
        } = neighbours;
        moves.watch_among(&shared.moves, arrived, in_range.iter().map(|&id| id.into()));
        chat.watch_among(&shared.chat, arrived, in_range.iter().map(|&id| id.into()));
        let is_new = |player: &&PlayerId| before.binary_search(player).is_err();
        let entered = in_range.iter().filter(is_new).count();
        let left = before.len() + entered - in_range.len();
        outbox.count(shared.mms.figures.players_entered, entered as u64);
        outbox.count(shared.mms.figures.players_left, left as u64);
        players
            .into_iter()
            .for_each(|(_, model)| self.want_model(model));
    }
}
