//! Digging and placing blocks, and finding out whether the server allowed it.

use std::time::Duration;

use super::features::BlockFigures;
use super::hands::{MAIN_HAND, NO_ITEM};
use super::queue::Request;
use super::{Effect, Features, Handler, if_true};
use crate::model::{Block, Call, Failure, Ground, Moment, Progress, Reports};
use crate::profile::{Node, Problem, Verb};
use crate::protocol::minecraft::dialect::BlockPlace;
use crate::protocol::minecraft::ids::{Clientbound, Serverbound};
use crate::protocol::minecraft::terrain;
use crate::protocol::minecraft::wire::{Fields, Malformed, Put};

const TOP_FACE: u8 = 1;
/// How far ahead a bot digs and builds: clear of its own body, and within reach.
const DISTANCE_BLOCKS: f64 = 2.0;
/// From the eyes to a block's middle. The game allows 4.5 to its nearest point.
const REACH_BLOCKS: f64 = 4.5;
const EYE_HEIGHT: f64 = 1.62;
/// A server that has acknowledged a placement shows the block within a tick, if at all.
const PLACEMENT_GRACE: Duration = Duration::from_secs(1);
const REFUSAL_HINT: &str = "The bot needs a solid block in its hand to place, and the right to build there: see spawn protection, \
    regions and the game mode. Some servers allow digging at once only in creative mode.";

pub const DIG: Verb = Verb::new::<bool>(
    "dig",
    "Minecraft: digs the block that the bot last placed if that is within reach, or else the ground in front of it.",
    |node| compile(node, Kind::Dig),
);

pub const PLACE: Verb = Verb::new::<bool>(
    "place",
    "Minecraft: places the held block on free ground in front of the bot.",
    |node| compile(node, Kind::Place),
);

fn compile(node: &Node, kind: Kind) -> Result<Option<Call>, Problem> {
    let effect = Effect::new(move |handler, call| {
        handler.edit(kind, call);
        Ok(())
    });
    let call = Call::new(effect.enabling(Features::enable_blocks));
    if_true(node, call.reporting(Reports::AnswerIfAsked))
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Dig,
    Place,
}

#[derive(Default)]
pub struct Edits {
    /// Those without a verdict yet. They expire, which bounds them.
    open: Vec<Edit>,
    last_placed: Option<[i32; 3]>,
    /// The last placement was refused, so the dig that was to undo it would make a hole.
    has_failed_to_place: bool,
}

struct Edit {
    kind: Kind,
    /// The block that is to change.
    block: [i32; 3],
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

    fn block(&self, [x, y, z]: [i32; 3]) -> Option<Block> {
        self.player.terrain.as_ref()?.block(x, y, z)
    }

    fn is_within_reach(&self, [x, y, z]: [i32; 3]) -> bool {
        let feet = self.player.movement.pose.position;
        let gaps = [(x, feet.x), (y, feet.y + EYE_HEIGHT), (z, feet.z)];
        let squares = gaps.map(|(block, eye)| (f64::from(block) + 0.5 - eye).powi(2));
        squares.iter().sum::<f64>() <= REACH_BLOCKS * REACH_BLOCKS
    }

    /// A block of ground with room above it, as nearly ahead as there is one. On a slope that is
    /// not at the bot's own level, where a server would refuse to build into the hill or on air.
    fn find_ground(&mut self) -> Option<[i32; 3]> {
        let pose = self.player.movement.pose;
        let level = (pose.position.y - 0.5).floor() as i32;
        let busy =
            Vec::from_iter((self.verbs().blocks.open.iter()).map(|it| (it.block[0], it.block[2])));
        let columns = [0.0, 45.0, -45.0, 90.0, -90.0, 135.0, -135.0, 180.0].map(|angle| {
            let (sine, cosine) = f64::from(pose.yaw + angle).to_radians().sin_cos();
            let x = (pose.position.x - sine * DISTANCE_BLOCKS).floor() as i32;
            (
                x,
                (pose.position.z + cosine * DISTANCE_BLOCKS).floor() as i32,
            )
        });
        let free = columns.into_iter().filter(|column| !busy.contains(column));
        let blocks = free.flat_map(|(x, z)| [0, 1, -1].map(|up| [x, level.saturating_add(up), z]));
        let is_ground = |&[x, y, z]: &[i32; 3]| match self.block([x, y, z]) {
            // Where the bot knows no terrain, it takes it for level.
            None => true,
            Some(block) => block == Block::Solid && self.block([x, y + 1, z]) == Some(Block::Free),
        };
        let (claims, now) = (&self.writer.shared.claims, self.writer.now);
        let mut ground = blocks.filter(is_ground).peekable();
        // Where all of it is taken, or awaits a slow server's verdict, the load goes out all the same.
        let (x, z) = columns[0];
        let nearest = ground
            .peek()
            .copied()
            .or((busy.len() >= 2).then_some([x, level, z]));
        ground
            .find(|&[x, _, z]| claims.claim((x, z), now))
            .or(nearest)
    }

    fn edit(&mut self, kind: Kind, call: &Call) {
        if std::mem::take(&mut self.verbs().blocks.has_failed_to_place) && kind == Kind::Dig {
            self.report_sent(call);
            return self.report(call.caller, Progress::Withdrawn);
        }
        let own = self
            .verbs()
            .blocks
            .last_placed
            .take_if(|_| kind == Kind::Dig);
        let own = own.filter(|&it| self.is_within_reach(it));
        let Some([x, y, z]) = own.or_else(|| self.find_ground()) else {
            let failure = Failure::new(
                "no_ground",
                "the bot had no open ground within reach to dig or build on",
            );
            return self.report_failed(call.caller, failure.with_hint("It is probably in water."));
        };
        let (block, metric) = if kind == Kind::Dig {
            self.send_dig(self.pack([x, y, z]));
            ([x, y, z], self.block_figures().dig)
        } else {
            self.send_place(self.pack([x, y, z]));
            ([x, y.saturating_add(1), z], self.block_figures().place)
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
        let made_by = if is_empty { Kind::Dig } else { Kind::Place };
        if let Some(edit) = self.take_edit(|edit| edit.block == block && edit.kind == made_by) {
            let figures = self.block_figures();
            self.writer.count(
                if is_empty {
                    figures.dug
                } else {
                    figures.placed
                },
                1,
            );
            if !is_empty {
                self.verbs().blocks.last_placed = Some(block);
            }
            return self.conclude(edit.request, Ok(()));
        }
        for edit in &mut self.verbs().blocks.open {
            edit.is_taken_back |= edit.block == block;
        }
    }

    fn refused(&mut self, edit: &Edit) {
        self.writer.count(self.block_figures().refused, 1);
        self.verbs().blocks.has_failed_to_place |= edit.kind == Kind::Place;
        let verb = if edit.kind == Kind::Dig {
            "dig"
        } else {
            "place"
        };
        let failure = Failure::new(
            "block_refused",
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

    /// A block's position as the protocol packs it.
    fn pack(&self, [x, y, z]: [i32; 3]) -> i64 {
        let bits = |value: i32, count: u8| i64::from(value) & ((1 << count) - 1);
        let (x, y, z) = (bits(x, 26), bits(y, 12), bits(z, 26));
        if self.writer.dialect.block_height_is_last {
            x << 38 | z << 12 | y
        } else {
            x << 38 | y << 26 | z
        }
    }

    /// The game breaks a block that is finished too early once its time is up, so both go at once.
    fn send_dig(&mut self, block: i64) {
        const START: u8 = 0;
        for step in [START, self.writer.dialect.dig_finish] {
            let fill = |body: &mut Vec<u8>| _ = body.u8(step).i64(block).u8(TOP_FACE);
            self.interact(Serverbound::BlockDig, fill, &[]);
            self.swing();
        }
    }

    fn send_place(&mut self, block: i64) {
        let layout = self.writer.dialect.block_place;
        let fill = |body: &mut Vec<u8>| {
            if let BlockPlace::HandFirst { .. } = layout {
                body.u8(MAIN_HAND);
            }
            body.i64(block).u8(TOP_FACE);
            // The cursor is on the middle of the top face; as bytes it counts sixteenths.
            match layout {
                BlockPlace::WithItem => body.i16(NO_ITEM).raw(&[8, 16, 8]),
                BlockPlace::ByteCursor => body.u8(MAIN_HAND).raw(&[8, 16, 8]),
                BlockPlace::FloatCursor => body.u8(MAIN_HAND).f32(0.5).f32(1.0).f32(0.5),
                BlockPlace::HandFirst { flags } => {
                    body.f32(0.5).f32(1.0).f32(0.5).raw(&[0; 2][..flags])
                }
            };
        };
        self.interact(Serverbound::BlockPlace, fill, &[]);
        self.swing();
    }
}
