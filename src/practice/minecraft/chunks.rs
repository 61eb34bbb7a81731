//! Chunk packets, each compressed once for all players.

use std::collections::HashMap;

use super::land::{Column, FLOOR, Land, SECTIONS, TILE, WATER_LEVEL};
use super::packets;
use crate::protocol::minecraft::ids::Clientbound;
use crate::protocol::minecraft::wire::Put;
use crate::world::ChunkPosition;

/// Past this many packets, all are forgotten and made again as needed.
const MOST_KEPT: usize = 1 << 17;

/// Places in `PALETTE`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Air,
    Stone,
    Dirt,
    Grass,
    Water,
    Log,
}

/// The block states of 1.21.1.
const PALETTE: [i32; 6] = [0, 1, 10, 9, 80, 131];

fn kind(column: Column, y: i32) -> Kind {
    match i32::from(column.soil) - y {
        5.. => Kind::Stone,
        2.. => Kind::Dirt,
        1 => Kind::Grass,
        _ if y < column.top.into() => Kind::Log,
        _ if y < WATER_LEVEL => Kind::Water,
        _ => Kind::Air,
    }
}

fn write_section(out: &mut Vec<u8>, columns: &[Column], bottom: i32) {
    let is_all = |wanted, y| columns.iter().all(|&column| kind(column, y) == wanted);
    if is_all(Kind::Air, bottom) {
        out.i16(0).u8(0).varint(PALETTE[0]).length(0);
    } else if is_all(Kind::Stone, bottom + 15) {
        out.i16(4096).u8(0).varint(PALETTE[1]).length(0);
    } else {
        let (mut longs, mut filled) = ([0_i64; 256], 0);
        for index in 0..4096 {
            let kind = kind(columns[index % 256], bottom + index as i32 / 256);
            longs[index / 16] |= (kind as i64) << (index % 16 * 4);
            filled += i16::from(kind != Kind::Air);
        }
        out.i16(filled).u8(4).length(PALETTE.len());
        PALETTE.iter().for_each(|&state| _ = out.varint(state));
        out.length(longs.len());
        longs.iter().for_each(|&long| _ = out.i64(long));
    }
    // One biome.
    out.u8(0).varint(0).length(0);
}

fn sections(land: &Land, position: ChunkPosition) -> Vec<u8> {
    let column = |index| land.column(position.x * 16 + index % 16, position.z * 16 + index / 16);
    let columns: Vec<_> = (0..256).map(column).collect();
    let mut out = Vec::new();
    for section in 0..SECTIONS {
        write_section(&mut out, &columns, FLOOR + 16 * section);
    }
    out
}

#[derive(Default)]
pub struct Chunks {
    /// By the place within the land's tile.
    sections: HashMap<ChunkPosition, Vec<u8>>,
    frames: HashMap<ChunkPosition, Box<[u8]>>,
    pub generated: usize,
}

impl Chunks {
    pub fn has_ready(&self, position: ChunkPosition) -> bool {
        self.frames.contains_key(&position)
    }

    pub fn frame(&mut self, land: &Land, position: ChunkPosition) -> &[u8] {
        if self.frames.len() >= MOST_KEPT {
            self.frames.clear();
        }
        self.frames.entry(position).or_insert_with(|| {
            self.generated += 1;
            let [x, z] = [position.x, position.z].map(|part| part.rem_euclid(TILE / 16));
            let known = self.sections.entry(ChunkPosition { x, z });
            let sections = known.or_insert_with(|| sections(land, position));
            let mut frame = Vec::new();
            packets::play(&mut frame, Clientbound::MapChunk, |out| {
                const NO_HEIGHTMAPS: &[u8] = &[10, 0];
                const NO_BLOCK_ENTITIES_OR_LIGHT: &[u8] = &[0; 7];
                out.i32(position.x).i32(position.z).raw(NO_HEIGHTMAPS);
                out.bytes(sections).raw(NO_BLOCK_ENTITIES_OR_LIGHT)
            });
            frame.into()
        })
    }
}
