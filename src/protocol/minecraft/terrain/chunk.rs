//! Chunk packets: which chunk, which of its sections, and where they lie among what we do not need.

use super::section::{self, LIGHT_BYTES};
use super::{Terrain, since};
use crate::model::{Block, Moment};
use crate::protocol::minecraft::wire::{Fields, Malformed};
use crate::world::{Cells, ChunkPosition, Surroundings};

pub fn position(fields: &mut Fields<'_>) -> Result<ChunkPosition, Malformed> {
    let (x, z) = (fields.i32()?, fields.i32()?);
    Ok(ChunkPosition { x, z })
}

/// Before 1.17 the packet may also replace some sections of a chunk that was sent earlier.
fn is_whole(protocol: i32, fields: &mut Fields<'_>) -> Result<bool, Malformed> {
    Ok(protocol >= since::V1_17 || fields.bool()?)
}

/// 1.8 unloads a chunk by sending it whole, with no section.
fn is_unload(protocol: i32, mut after_flag: Fields<'_>) -> bool {
    protocol < since::V1_9 && after_flag.u16() == Ok(0)
}

pub fn unload(
    protocol: i32,
    mut fields: Fields<'_>,
    surroundings: &mut Surroundings,
) -> Result<(), Malformed> {
    let ChunkPosition { x, z } = position(&mut fields)?;
    let (x, z) = if protocol < since::V1_20_2 {
        (x, z)
    } else {
        (z, x)
    };
    surroundings.note_unloaded(ChunkPosition { x, z });
    Ok(())
}

pub fn is_news(
    protocol: i32,
    mut head: Fields<'_>,
    surroundings: &mut Surroundings,
    now: Moment,
) -> Result<bool, Malformed> {
    let position = position(&mut head)?;
    let is_whole = is_whole(protocol, &mut head)?;
    Ok(!is_whole || is_unload(protocol, head) || surroundings.arrives(position, now))
}

pub fn read(
    terrain: &Terrain,
    has_sky: bool,
    mut fields: Fields<'_>,
    surroundings: &mut Surroundings,
    now: Moment,
) -> Result<(), Malformed> {
    let protocol = terrain.protocol;
    let position = position(&mut fields)?;
    let is_whole = is_whole(protocol, &mut fields)?;
    if is_whole && is_unload(protocol, fields) {
        surroundings.note_unloaded(position);
        return Ok(());
    } else if is_whole {
        surroundings.note_received(position);
        // Another bot may have stored it while this one's copy was still on its way.
        if !surroundings.arrives(position, now) {
            return Ok(());
        }
    }
    let present = present(protocol, surroundings.extent().sections, &mut fields)?;
    let heightmap = read_heightmaps(protocol, &mut fields)?;
    match protocol {
        since::V1_15..since::V1_16_2 if is_whole => _ = fields.take(4 * 1024)?,
        since::V1_16_2..since::V1_18 if is_whole => {
            (0..fields.length()?).try_for_each(|_| fields.varint().map(drop))?;
        }
        _ => {}
    }
    let mut sections = sections(terrain, has_sky, present, &mut Fields(fields.bytes()?))?;
    if terrain.uses_heightmap {
        clear_above(heightmap, &mut sections);
    }
    if is_whole {
        surroundings.store(position, &sections, now)
    } else {
        surroundings.set_sections(position, &sections)
    }
    Ok(())
}

fn marked(mask: u16) -> Vec<usize> {
    (0..16).filter(|index| mask >> index & 1 == 1).collect()
}

/// The sections that the packet holds, from the floor up.
fn present(protocol: i32, height: u8, fields: &mut Fields<'_>) -> Result<Vec<usize>, Malformed> {
    let all = 0..usize::from(height);
    Ok(match protocol {
        ..since::V1_9 => marked(fields.u16()?),
        since::V1_9..since::V1_17 => {
            if (since::V1_16..since::V1_16_2).contains(&protocol) {
                fields.bool()?;
            }
            marked(fields.varint()? as u16)
        }
        since::V1_17..since::V1_18 => {
            let mask = longs(fields)?;
            let long = |index: usize| mask.get(index).map_or(0, |&long| u64::from_be_bytes(long));
            all.filter(|index| long(index / 64) >> (index % 64) & 1 == 1)
                .collect()
        }
        _ => all.collect(),
    })
}

fn longs<'a>(fields: &mut Fields<'a>) -> Result<&'a [[u8; 8]], Malformed> {
    let count = fields.length()?;
    Ok(fields.take(count.saturating_mul(8))?.as_chunks().0)
}

/// Gives the heights of what blocks motion, from 1.21.5 on. They are a last resort: a heightmap has
/// the roof where a bot needs the floor, and some servers send a false one.
fn read_heightmaps<'a>(protocol: i32, fields: &mut Fields<'a>) -> Result<&'a [[u8; 8]], Malformed> {
    const MOTION_BLOCKING: i32 = 4;
    let mut found: &[_] = &[];
    match protocol {
        ..since::V1_14 => {}
        since::V1_14..since::V1_21_5 => _ = fields.nbt(protocol < since::V1_20_2)?,
        _ => {
            for _ in 0..fields.length()? {
                if let (MOTION_BLOCKING, heights) = (fields.varint()?, longs(fields)?) {
                    found = heights;
                }
            }
        }
    }
    Ok(found)
}

/// Makes plants and the like free. `sections` are all that the world has.
fn clear_above(heightmap: &[[u8; 8]], sections: &mut [(usize, Cells)]) {
    let bits = (16 * sections.len()).max(1).ilog2() as usize + 1;
    let height = |column: usize| {
        let long = u64::from_be_bytes(*heightmap.get(column / (64 / bits))?);
        Some((long >> (column % (64 / bits) * bits)) as usize & ((1 << bits) - 1))
    };
    let heights: Option<Vec<_>> = (0..256).map(height).collect();
    // All zeros is a placeholder, or else a chunk of air.
    let Some(heights) = heights.filter(|all| all.iter().any(|&it| it > 0)) else {
        return;
    };
    for (section, cells) in sections {
        let is_above = |index: usize| *section * 16 + (index >> 8) >= heights[index & 255];
        *cells = Cells::from_fn(|index| {
            if is_above(index) {
                Block::Free
            } else {
                cells.get(index)
            }
        });
    }
}

fn sections(
    terrain: &Terrain,
    has_sky: bool,
    present: Vec<usize>,
    data: &mut Fields<'_>,
) -> Result<Vec<(usize, Cells)>, Malformed> {
    let mut sections = Vec::with_capacity(present.len());
    for index in present {
        sections.push((index, section::read(terrain, has_sky, data)?));
    }
    Ok(sections)
}

/// 1.8 sends several chunks in one packet, with all their positions first.
pub fn bulk_is_news(
    mut head: Fields<'_>,
    surroundings: &mut Surroundings,
    now: Moment,
) -> Result<bool, Malformed> {
    head.bool()?;
    (0..head.length()?).try_fold(false, |is_news, _| {
        let position = position(&mut head)?;
        head.u16()?;
        Ok(surroundings.arrives(position, now) || is_news)
    })
}

pub fn read_bulk(
    terrain: &Terrain,
    mut data: Fields<'_>,
    surroundings: &mut Surroundings,
    now: Moment,
) -> Result<(), Malformed> {
    const HEADER_BYTES: usize = 10;
    const BIOME_BYTES: usize = 256;
    let (has_sky, count) = (data.bool()?, data.length()?);
    let section_bytes = 2 * Cells::COUNT + LIGHT_BYTES * (1 + usize::from(has_sky));
    let mut headers = Fields(data.take(count.saturating_mul(HEADER_BYTES))?);
    for _ in 0..count {
        let (position, present) = (position(&mut headers)?, marked(headers.u16()?));
        let mut chunk = Fields(data.take(present.len() * section_bytes + BIOME_BYTES)?);
        surroundings.note_received(position);
        if surroundings.arrives(position, now) {
            let sections = sections(terrain, has_sky, present, &mut chunk)?;
            surroundings.store(position, &sections, now);
        }
    }
    Ok(())
}
