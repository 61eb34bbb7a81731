//! Players place stone on the ground and dig their own blocks again. The land cannot be changed.

use crate::model::Point;
use crate::practice::minecraft::land::{Land, WATER_LEVEL};
use crate::practice::minecraft::packets::play;
use crate::practice::minecraft::party::{Party, broadcast};
use crate::protocol::minecraft::ids::{Clientbound, Serverbound};
use crate::protocol::minecraft::wire::{Fields, Malformed, Put};

const AIR: i32 = 0;
const STONE: i32 = 1;
const MOST_PLACED_BLOCKS: usize = 64;
const REACH_BLOCKS: f64 = 6.0;

pub struct Edit {
    is_placement: bool,
    block: [i32; 3],
    number: i32,
}

fn unpack(long: i64) -> [i32; 3] {
    [long >> 38, long << 52 >> 52, long << 26 >> 38].map(|part| part as i32)
}

fn pack([x, y, z]: [i32; 3]) -> i64 {
    i64::from(x) << 38 | (i64::from(z) & 0x3ff_ffff) << 12 | i64::from(y) & 0xfff
}

impl Edit {
    pub fn read(packet: Serverbound, mut fields: Fields<'_>) -> Result<Option<Self>, Malformed> {
        const FINISH_DIGGING: i32 = 2;
        let is_placement = packet == Serverbound::BlockPlace;
        if !is_placement && packet != Serverbound::BlockDig {
            return Ok(None);
        }
        let (hand_or_stage, [x, y, z], _face) =
            (fields.varint()?, unpack(fields.i64()?), fields.u8()?);
        let _cursor = fields.take(if is_placement { 13 } else { 0 })?;
        let edit = Self {
            is_placement,
            block: [x, y + i32::from(is_placement), z],
            number: fields.varint()?,
        };
        Ok((is_placement || hand_or_stage == FINISH_DIGGING).then_some(edit))
    }
}

/// From the block's middle, on each axis.
fn offsets([x, y, z]: [i32; 3], point: Point) -> [f64; 3] {
    [(x, point.x), (y, point.y), (z, point.z)].map(|(block, part)| part - f64::from(block) - 0.5)
}

pub fn edit(party: &mut Party, index: usize, land: &Land, edit: &Edit) {
    let Edit {
        is_placement,
        block,
        number,
    } = *edit;
    let top = i32::from(land.column(block[0], block[2]).top);
    let players = || party.iter().flatten();
    let was_solid = block[1] < top || players().any(|it| it.plugins.placed.contains(&block));
    let has_body_in_it = players().any(|it| {
        let [x, y, z] = offsets(block, it.pose.position);
        x.abs().max(z.abs()) < 0.8 && (-2.3..0.5).contains(&y)
    });
    let Some(player) = &mut party[index] else {
        return;
    };
    let placed = &mut player.plugins.placed;
    let is_near = offsets(block, player.pose.position)
        .iter()
        .all(|it| it.abs() <= REACH_BLOCKS);
    let is_free_ground = block[1] == top && top >= WATER_LEVEL && !was_solid && !has_body_in_it;
    let is_allowed = is_near
        && if is_placement {
            is_free_ground && placed.len() < MOST_PLACED_BLOCKS
        } else {
            placed.contains(&block)
        };
    let mut frames = Vec::new();
    let is_solid = if is_allowed { is_placement } else { was_solid };
    play(&mut frames, Clientbound::BlockChange, |out| {
        out.i64(pack(block))
            .varint(if is_solid { STONE } else { AIR })
    });
    player.outbox.raw(&frames);
    play(
        &mut player.outbox,
        Clientbound::AcknowledgePlayerDigging,
        |out| out.varint(number),
    );
    if is_allowed {
        placed.retain(|it| *it != block);
        placed.extend(is_placement.then_some(block));
        broadcast(party, Some(index), &frames);
    }
}
