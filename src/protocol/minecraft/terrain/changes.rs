//! Packets that change single blocks. Every bot applies those that it gets, so the shared chunk
//! ends up right in whatever order the bots read them.

use smallvec::SmallVec;

use super::{Terrain, chunk, since};
use crate::protocol::minecraft::wire::{Fields, Malformed};
use crate::world::{ChunkPosition, Surroundings};

/// Every block of a chunk before 1.16.2; since then, a packet covers a sixteenth of that.
const MOST_CHANGES: usize = 1 << 16;

/// The signed number in `width` bits of a long, `skip` bits from its high end.
fn bits(long: i64, skip: u32, width: u32) -> i32 {
    (long << skip >> (64 - width)) as i32
}

pub fn read_one(
    terrain: &Terrain,
    mut fields: Fields<'_>,
    surroundings: &Surroundings,
) -> Result<(), Malformed> {
    let packed = fields.i64()?;
    let x = bits(packed, 0, 26);
    let (y, z) = match terrain.protocol {
        ..since::V1_14 => (bits(packed, 26, 12), bits(packed, 38, 26)),
        _ => (bits(packed, 52, 12), bits(packed, 26, 26)),
    };
    let block = terrain.blocks.block(fields.length()?);
    surroundings.set_blocks(ChunkPosition::of_block(x, z), &[([x, y, z], block)]);
    Ok(())
}

pub fn read_many(
    terrain: &Terrain,
    mut fields: Fields<'_>,
    surroundings: &Surroundings,
) -> Result<(), Malformed> {
    let (position, section) = match terrain.protocol {
        ..since::V1_16_2 => (chunk::position(&mut fields)?, None),
        _ => {
            let packed = fields.i64()?;
            let (x, z) = (bits(packed, 0, 22), bits(packed, 22, 22));
            (ChunkPosition { x, z }, Some(bits(packed, 44, 20)))
        }
    };
    if (since::V1_16_2..since::V1_20).contains(&terrain.protocol) {
        fields.bool()?;
    }
    let count = fields.length()?;
    if count > MOST_CHANGES {
        return Err(Malformed("a packet changes over 65,536 blocks"));
    }
    let changes = (0..count).map(|_| {
        let (column, y, state) = match section {
            None => (fields.u8()?, fields.u8()?.into(), fields.length()?),
            Some(section) => {
                let record = fields.length()?;
                (
                    (record >> 4) as u8,
                    section * 16 + (record & 15) as i32,
                    record >> 12,
                )
            }
        };
        let place = [(column >> 4).into(), y, (column & 15).into()];
        Ok((place, terrain.blocks.block(state)))
    });
    let changes: SmallVec<[_; 64]> = changes.collect::<Result<_, _>>()?;
    surroundings.set_blocks(position, &changes);
    Ok(())
}
