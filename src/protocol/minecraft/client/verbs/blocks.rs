//! Digging and placing: which block, and the packets.

use super::edits::Kind;
use super::hands::{MAIN_HAND, NO_ITEM};
use super::{Effect, Features, Handler, if_true};
use crate::model::{Block, Call, Failure, Ground, Point, Progress, Reports};
use crate::profile::{Node, Problem, Verb};
use crate::protocol::minecraft::dialect::BlockPlace;
use crate::protocol::minecraft::ids::Serverbound;
use crate::protocol::minecraft::wire::Put;

const TOP_FACE: u8 = 1;
/// How far ahead a bot digs and builds: clear of its own body, and within reach.
const DISTANCES_BLOCKS: [f64; 2] = [2.0, 3.0];
/// From the eyes to a block's middle. The game allows 4.5 to its nearest point.
const REACH_BLOCKS: f64 = 4.5;
const EYE_HEIGHT: f64 = 1.62;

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

impl Handler<'_> {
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
        let column = |distance: f64, angle: f32| {
            let (sine, cosine) = f64::from(pose.yaw + angle).to_radians().sin_cos();
            let Point { x, z, .. } = pose.position;
            (
                (x - sine * distance).floor() as i32,
                (z + cosine * distance).floor() as i32,
            )
        };
        let angles = [0.0, 45.0, -45.0, 90.0, -90.0, 135.0, -135.0, 180.0];
        let columns = DISTANCES_BLOCKS
            .into_iter()
            .flat_map(|it| angles.map(|angle| column(it, angle)));
        let free = columns.filter(|column| !busy.contains(column));
        let blocks = free.flat_map(|(x, z)| [0, 1, -1].map(|up| [x, level.saturating_add(up), z]));
        let blocks = blocks.filter(|&block| self.is_within_reach(block));
        let is_ground = |&[x, y, z]: &[i32; 3]| match self.block([x, y, z]) {
            // Where the bot knows no terrain, it takes it for level.
            None => true,
            Some(block) => block == Block::Solid && self.block([x, y + 1, z]) == Some(Block::Free),
        };
        let (claims, now) = (&self.writer.shared.claims, self.writer.now);
        let mut ground = blocks.filter(is_ground).peekable();
        // Where all of it is taken, or awaits a slow server's verdict, the load goes out all the same.
        let (x, z) = column(DISTANCES_BLOCKS[0], 0.0);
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
        let block = if kind == Kind::Dig {
            self.send_dig(self.pack([x, y, z]));
            [x, y, z]
        } else {
            self.send_place(self.pack([x, y, z]));
            [x, y.saturating_add(1), z]
        };
        self.await_edit(kind, block, call);
    }

    /// A block's position as the protocol packs it.
    pub(super) fn pack(&self, [x, y, z]: [i32; 3]) -> i64 {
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
