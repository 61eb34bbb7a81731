//! Times a dig or a placement, and finds out whether the server allowed it.

use std::time::Duration;

use super::Handler;
use super::features::BlockFigures;
use super::queue::Request;
use crate::model::{Block, Call, Failure, Moment};
use crate::protocol::minecraft::ids::Clientbound;
use crate::protocol::minecraft::terrain;
use crate::protocol::minecraft::wire::{Fields, Malformed};

/// A server that has acknowledged a placement shows the block within a tick, if at all.
const PLACEMENT_GRACE: Duration = Duration::from_secs(1);
/// So that a step hears of a refusal before it times out.
const BEFORE_TIMEOUT: Duration = Duration::from_millis(10);
const REFUSAL_HINT: &str = "The bot needs a solid block in its hand to place, and the right to build there: see spawn protection, \
    regions and the game mode. A player or NPC may have been in the way. Some servers allow digging at once only in creative mode.";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Dig,
    Place,
}

#[derive(Default)]
pub struct Edits {
    /// Those without a verdict yet. They expire, which bounds them.
    pub open: Vec<Edit>,
    /// Even before its verdict, so that a slow server does not make the bot dig elsewhere.
    pub last_placed: Option<[i32; 3]>,
    /// The last placement was refused, so the dig that was to undo it would make a hole.
    pub has_failed_to_place: bool,
}

pub struct Edit {
    kind: Kind,
    /// The block that is to change.
    pub block: [i32; 3],
    request: Request,
    /// The number of its last packet.
    interaction: i32,
    is_acknowledged: bool,
    /// The server has sent the block as it was, which is how it takes back what a client foresaw.
    is_taken_back: bool,
    expiry: Moment,
}

impl Edits {
    pub fn deadline(&self) -> Moment {
        let expiries = self.open.iter().map(|edit| edit.expiry);
        expiries.min().unwrap_or(Moment::NEVER)
    }
}

impl Handler<'_> {
    fn block_figures(&self) -> BlockFigures {
        (self.writer.shared.needs.features.blocks).expect("the verb enabled blocks")
    }

    /// For the packets that have just been sent.
    pub(super) fn await_edit(&mut self, kind: Kind, block: [i32; 3], call: &Call) {
        let metric = match kind {
            Kind::Dig => self.block_figures().dig,
            Kind::Place => self.block_figures().place,
        };
        self.writer.count(self.block_figures().edits, 1);
        let request = self.request(metric, call);
        let edit = Edit {
            kind,
            block,
            request,
            interaction: self.player.hands.interactions,
            is_acknowledged: false,
            is_taken_back: false,
            expiry: request.expiry,
        };
        self.verbs().blocks.open.push(edit);
        if kind == Kind::Place {
            self.verbs().blocks.last_placed = Some(block);
        }
    }

    pub(super) fn observe_blocks(
        &mut self,
        packet: Clientbound,
        mut fields: Fields<'_>,
    ) -> Result<(), Malformed> {
        let (dialect, now) = (self.writer.dialect, self.writer.now);
        match packet {
            _ if self.verbs().blocks.open.is_empty() => return Ok(()),
            Clientbound::AcknowledgePlayerDigging => {
                // From 1.14.4 until interactions got numbers, it names a block and is for digging only.
                let (upto, block) = if dialect.numbers_interactions {
                    (fields.varint()?, None)
                } else {
                    (-1, Some(fields.i64()?))
                };
                let mut open = std::mem::take(&mut self.verbs().blocks.open);
                for edit in open.iter_mut().filter(|edit| !edit.is_acknowledged) {
                    if edit.interaction <= upto || block == Some(self.pack(edit.block)) {
                        edit.is_acknowledged = true;
                        self.time_answer(edit.request);
                        edit.expiry = edit.expiry - BEFORE_TIMEOUT;
                        if edit.kind == Kind::Place {
                            edit.expiry = edit.expiry.min(now + PLACEMENT_GRACE);
                        }
                    }
                }
                self.verbs().blocks.open = open;
            }
            Clientbound::BlockChange | Clientbound::MultiBlockChange => {
                for (block, state) in
                    terrain::read_changes(dialect.release.number(), packet, fields)?
                {
                    self.block_changed(block, state);
                }
            }
            _ => return Ok(()),
        }
        let is_refused = |edit: &Edit| {
            edit.is_taken_back && (edit.is_acknowledged || !dialect.numbers_interactions)
        };
        while let Some(edit) = self.take_edit(is_refused) {
            self.refused(&edit);
        }
        Ok(())
    }

    fn take_edit(&mut self, is_it: impl Fn(&Edit) -> bool) -> Option<Edit> {
        let open = &mut self.verbs().blocks.open;
        open.iter().position(is_it).map(|index| open.remove(index))
    }

    fn block_changed(&mut self, block: [i32; 3], state: usize) {
        const AIR: usize = 0;
        let kind = self
            .writer
            .shared
            .terrain
            .as_ref()
            .map(|it| it.block(state));
        let is_empty = state == AIR || matches!(kind, Some(Block::Free | Block::Water));
        let open = &mut self.verbs().blocks.open;
        // The server works in order, so this is about the oldest edit of the block.
        let Some(index) = open.iter().position(|edit| edit.block == block) else {
            return;
        };
        if is_empty != (open[index].kind == Kind::Dig) {
            open[index].is_taken_back = true;
            return;
        }
        let (edit, figures) = (open.remove(index), self.block_figures());
        self.writer.count(
            if is_empty {
                figures.dug
            } else {
                figures.placed
            },
            1,
        );
        self.conclude(edit.request, Ok(()));
    }

    fn refused(&mut self, edit: &Edit) {
        self.writer.count(self.block_figures().refused, 1);
        if edit.kind == Kind::Place {
            let edits = &mut self.verbs().blocks;
            edits.has_failed_to_place |=
                edits.last_placed.take_if(|it| *it == edit.block).is_some();
            // A dig that has already followed it finds nothing there, and so changes nothing either.
            if let Some(dig) = self.take_edit(|it| it.block == edit.block && it.kind == Kind::Dig) {
                self.writer.count(self.block_figures().refused, 1);
                self.withdraw(dig.request);
            }
        }
        let verb = if edit.kind == Kind::Dig {
            "dig"
        } else {
            "place"
        };
        let failure = Failure::new(
            Failure::BLOCK_REFUSED,
            format!("the server did not let the bot {verb} a block"),
        );
        self.conclude(edit.request, Err(failure.with_hint(REFUSAL_HINT)));
    }

    /// An edit that the server never answered is no refusal: its metric has it as lost.
    pub(super) fn expire_edits(&mut self) {
        let now = self.writer.now;
        while let Some(edit) = self.take_edit(|edit| edit.expiry <= now) {
            if edit.is_acknowledged {
                self.refused(&edit);
            }
        }
    }

    pub(super) fn withdraw_edits(&mut self) {
        for edit in std::mem::take(&mut self.verbs().blocks).open {
            self.withdraw(edit.request);
        }
    }
}
