//! What a player does with its hands and its stance.

use super::Turn;
use super::movement::{SNEAK, SPRINT};
use crate::model::Gesture;
use crate::protocol::minecraft::dialect::BlockPlace;
use crate::protocol::minecraft::ids::Serverbound;
use crate::protocol::minecraft::wire::Put;

const MAIN_HAND: u8 = 0;
const TOP_FACE: u8 = 1;
const NO_ITEM: i16 = -1;
/// How far ahead a bot digs and builds: clear of its own body, and within reach.
const REACH_BLOCKS: f64 = 2.0;

pub struct Hands {
    /// Numbers each use and each touch of a block, from 1.19.
    interactions: i32,
    /// Rises with each tick; an item is used at 1.
    item_use_due: f64,
}

impl Hands {
    pub fn new(seed: u64) -> Self {
        Self {
            interactions: 0,
            // Bots that join together must not all use their items on one tick.
            item_use_due: (seed % 1024) as f64 / 1024.0,
        }
    }
}

impl Turn<'_> {
    #[inline]
    pub fn use_item_when_due(&mut self) {
        let shared = self.line.shared;
        if shared.settings.item_use_rate == 0.0 {
            return;
        }
        self.player.hands.item_use_due +=
            shared.settings.item_use_rate / shared.needs.ticks_per_second;
        while self.player.hands.item_use_due >= 1.0 {
            self.player.hands.item_use_due -= 1.0;
            self.use_item();
        }
    }

    pub fn gesture(&mut self, gesture: Gesture) {
        match gesture {
            Gesture::Swing => self.swing(),
            Gesture::Sneak(on) => self.hold(SNEAK, on),
            Gesture::Sprint(on) => self.hold(SPRINT, on),
            Gesture::SelectSlot(slot) => {
                self.line.send_raw(Serverbound::HeldItemSlot, &[0, slot]);
            }
            Gesture::UseItem => self.use_item(),
            Gesture::Dig => self.dig(),
            Gesture::Place => self.place(),
        }
    }

    fn swing(&mut self) {
        let hand = &[MAIN_HAND][..self.line.dialect.has_hands.into()];
        self.line.send_raw(Serverbound::ArmAnimation, hand);
    }

    /// The next tick reports the key itself, in the releases that do.
    fn hold(&mut self, key: u8, on: bool) {
        let keys = &mut self.player.movement.held_keys;
        if (*keys & key != 0) == on {
            return;
        }
        *keys ^= key;
        // The action that ends a stance follows the one that starts it.
        let start = match (key, self.line.dialect.sneaks_by_action) {
            (SNEAK, true) => 0,
            (SNEAK, false) => return,
            (_, true) => 3,
            (_, false) => 1,
        };
        let entity = self.player.entity;
        self.line.send(Serverbound::EntityAction, |body| {
            body.varint(entity).u8(start + u8::from(!on)).varint(0);
        });
    }

    /// Sends an interaction with its number after what `fill` writes, and `tail` after that.
    fn interact(&mut self, packet: Serverbound, fill: impl FnOnce(&mut Vec<u8>), tail: &[f32]) {
        let count = &mut self.player.hands.interactions;
        *count = count.wrapping_add(1) & i32::MAX;
        let number = self.line.dialect.numbers_interactions.then_some(*count);
        self.line.send(packet, |body| {
            fill(body);
            if let Some(number) = number {
                body.varint(number);
            }
            tail.iter().for_each(|&angle| _ = body.f32(angle));
        });
    }

    fn use_item(&mut self) {
        let dialect = self.line.dialect;
        if !dialect.has_hands {
            // 1.8 places a block at no position, on no face.
            self.line.send(Serverbound::BlockPlace, |body| {
                body.i64(-1).u8(0xff).i16(NO_ITEM).raw(&[0; 3]);
            });
            return;
        }
        if dialect.item_use_repeats_position {
            self.player.movement.repeat_position(&mut self.line);
        }
        let pose = self.player.movement.pose;
        let tail: &[f32] = match dialect.item_use_has_rotation {
            true => &[pose.yaw, pose.pitch],
            false => &[],
        };
        self.interact(Serverbound::UseItem, |body| body.push(MAIN_HAND), tail);
    }

    /// The block of ground ahead, packed as the protocol packs positions.
    fn block_ahead(&self) -> i64 {
        let pose = &self.player.movement.pose;
        let (sine, cosine) = f64::from(pose.yaw).to_radians().sin_cos();
        let bits = |value: f64, count: u8| value.floor() as i64 & ((1 << count) - 1);
        let x = bits(pose.position.x - sine * REACH_BLOCKS, 26);
        let y = bits(pose.position.y - 0.5, 12);
        let z = bits(pose.position.z + cosine * REACH_BLOCKS, 26);
        match self.line.dialect.block_height_is_last {
            true => x << 38 | z << 12 | y,
            false => x << 38 | y << 26 | z,
        }
    }

    /// The game breaks a block that is finished too early once its time is up, so both go at once.
    fn dig(&mut self) {
        const START: u8 = 0;
        const FINISH: u8 = 2;
        let block = self.block_ahead();
        for step in [START, FINISH] {
            let fill = |body: &mut Vec<u8>| _ = body.u8(step).i64(block).u8(TOP_FACE);
            self.interact(Serverbound::BlockDig, fill, &[]);
            self.swing();
        }
    }

    fn place(&mut self) {
        let (block, layout) = (self.block_ahead(), self.line.dialect.block_place);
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
