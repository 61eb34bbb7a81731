//! Swinging the arm, and choosing and using an item.

use super::{Handler, call, if_true};
use crate::profile::Verb;
use crate::protocol::minecraft::ids::Serverbound;
use crate::protocol::minecraft::wire::Put;

pub const MAIN_HAND: u8 = 0;
pub const NO_ITEM: i16 = -1;

pub const SWING: Verb = Verb::new::<bool>("swing", "Minecraft: swings the arm.", |node| {
    if_true(node, call(|handler| handler.swing()))
});

pub const USE_ITEM: Verb =
    Verb::new::<bool>("use_item", "Minecraft: uses the held item.", |node| {
        if_true(node, call(|handler| handler.use_item()).request())
    });

pub const SLOT: Verb = Verb::new::<u8>(
    "slot",
    "Minecraft: selects this slot of the hotbar, 0 to 8.",
    |node| match node.read::<u8>()? {
        slot @ ..=8 => Ok(Some(call(move |handler| {
            handler
                .writer
                .send_raw(Serverbound::HeldItemSlot, &[0, slot]);
        }))),
        slot => Err(node.problem(format!("must be from 0 to 8, not {slot}"))),
    },
);

pub struct Hands {
    /// Numbers each use and each touch of a block, from 1.19.
    pub(super) interactions: i32,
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

impl Handler<'_> {
    #[inline]
    pub fn use_item_when_due(&mut self) {
        let shared = self.writer.shared;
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

    pub(super) fn swing(&mut self) {
        let hand = &[MAIN_HAND][..self.writer.dialect.has_hands.into()];
        if !self.writer.send_raw(Serverbound::ArmAnimation, hand) {
            self.writer.send_raw(Serverbound::Punch, &[]);
        }
    }

    /// Sends an interaction with its number after what `fill` writes, and `tail` after that.
    pub(super) fn interact(
        &mut self,
        packet: Serverbound,
        fill: impl FnOnce(&mut Vec<u8>),
        tail: &[f32],
    ) {
        let count = &mut self.player.hands.interactions;
        *count = count.wrapping_add(1) & i32::MAX;
        let number = self.writer.dialect.numbers_interactions.then_some(*count);
        self.writer.send(packet, |body| {
            fill(body);
            if let Some(number) = number {
                body.varint(number);
            }
            tail.iter().for_each(|&angle| _ = body.f32(angle));
        });
    }

    fn use_item(&mut self) {
        let dialect = self.writer.dialect;
        if !dialect.has_hands {
            // 1.8 places a block at no position, on no face.
            self.writer.send(Serverbound::BlockPlace, |body| {
                body.i64(-1).u8(0xff).i16(NO_ITEM).raw(&[0; 3]);
            });
            return;
        }
        if dialect.item_use_repeats_position {
            self.player.movement.repeat_position(&mut self.writer);
        }
        let pose = self.player.movement.pose;
        let tail: &[f32] = if dialect.item_use_has_rotation {
            &[pose.yaw, pose.pitch]
        } else {
            &[]
        };
        self.interact(Serverbound::UseItem, |body| body.push(MAIN_HAND), tail);
    }
}
