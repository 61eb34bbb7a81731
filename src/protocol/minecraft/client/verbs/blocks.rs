//! Digging and placing blocks.

use super::hands::{MAIN_HAND, NO_ITEM};
use super::{Handler, if_true};
use crate::profile::Verb;
use crate::protocol::minecraft::dialect::BlockPlace;
use crate::protocol::minecraft::ids::Serverbound;
use crate::protocol::minecraft::wire::Put;

const TOP_FACE: u8 = 1;
/// How far ahead a bot digs and builds: clear of its own body, and within reach.
const REACH_BLOCKS: f64 = 2.0;

pub const DIG: Verb = Verb::new::<bool>(
    "dig",
    "Minecraft: digs the ground in front of the bot.",
    |node| if_true(node, |handler| handler.dig()),
);

pub const PLACE: Verb = Verb::new::<bool>(
    "place",
    "Minecraft: places the held block in front of the bot.",
    |node| if_true(node, |handler| handler.place()),
);

impl Handler<'_> {
    /// The block of ground ahead, packed as the protocol packs positions.
    fn block_ahead(&self) -> i64 {
        let pose = &self.player.movement.pose;
        let (sine, cosine) = f64::from(pose.yaw).to_radians().sin_cos();
        let bits = |value: f64, count: u8| value.floor() as i64 & ((1 << count) - 1);
        let x = bits(pose.position.x - sine * REACH_BLOCKS, 26);
        let y = bits(pose.position.y - 0.5, 12);
        let z = bits(pose.position.z + cosine * REACH_BLOCKS, 26);
        if self.writer.dialect.block_height_is_last {
            x << 38 | z << 12 | y
        } else {
            x << 38 | y << 26 | z
        }
    }

    /// The game breaks a block that is finished too early once its time is up, so both go at once.
    fn dig(&mut self) {
        const START: u8 = 0;
        let block = self.block_ahead();
        for step in [START, self.writer.dialect.dig_finish] {
            let fill = |body: &mut Vec<u8>| _ = body.u8(step).i64(block).u8(TOP_FACE);
            self.interact(Serverbound::BlockDig, fill, &[]);
            self.swing();
        }
    }

    fn place(&mut self) {
        let (block, layout) = (self.block_ahead(), self.writer.dialect.block_place);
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
