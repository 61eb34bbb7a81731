//! Packets that change single blocks. Every bot applies those that it gets, so the shared chunk
//! ends up right in whatever order the bots read them.

use smallvec::{SmallVec, smallvec};

use super::{Terrain, chunk, since};
use crate::protocol::minecraft::ids::Clientbound;
use crate::protocol::minecraft::wire::{Fields, Malformed};
use crate::world::{ChunkPosition, Surroundings};

/// Every block of a chunk before 1.16.2; since then, a packet covers a sixteenth of that.
const MOST_CHANGES: usize = 1 << 16;

type Changes = SmallVec<[([i32; 3], usize); 16]>;

/// The signed number in `width` bits of a long, `skip` bits from its high end.
fn bits(long: i64, skip: u32, width: u32) -> i32 {
    (long << skip >> (64 - width)) as i32
}

/// Each block that the packet changes, with its new state. All are in one chunk.
pub fn read(protocol: i32, packet: Clientbound, fields: Fields<'_>) -> Result<Changes, Malformed> {
    match packet {
        Clientbound::BlockChange => read_one(protocol, fields),
        _ => read_many(protocol, fields),
    }
}

pub fn apply(terrain: &Terrain, changes: &Changes, surroundings: &Surroundings) {
    if let Some(&([x, _, z], _)) = changes.first() {
        let in_chunk = |&([x, y, z], state): &([i32; 3], usize)| {
            ([x & 15, y, z & 15], terrain.blocks.block(state))
        };
        let blocks: SmallVec<[_; 64]> = changes.iter().map(in_chunk).collect();
        surroundings.set_blocks(ChunkPosition::of_block(x, z), &blocks);
    }
}

fn read_one(protocol: i32, mut fields: Fields<'_>) -> Result<Changes, Malformed> {
    let packed = fields.i64()?;
    let x = bits(packed, 0, 26);
    let (y, z) = match protocol {
        ..since::V1_14 => (bits(packed, 26, 12), bits(packed, 38, 26)),
        _ => (bits(packed, 52, 12), bits(packed, 26, 26)),
    };
    Ok(smallvec![([x, y, z], fields.length()?)])
}

fn read_many(protocol: i32, mut fields: Fields<'_>) -> Result<Changes, Malformed> {
    let (position, section) = match protocol {
        ..since::V1_16_2 => (chunk::position(&mut fields)?, None),
        _ => {
            let packed = fields.i64()?;
            let (x, z) = (bits(packed, 0, 22), bits(packed, 22, 22));
            (ChunkPosition { x, z }, Some(bits(packed, 44, 20)))
        }
    };
    if (since::V1_16_2..since::V1_20).contains(&protocol) {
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
        let (x, z) = (i32::from(column >> 4), i32::from(column & 15));
        Ok(([position.x << 4 | x, y, position.z << 4 | z], state))
    });
    changes.collect()
}
