//! The blocks of one section, in each of the forms that they have had.

use super::blocks::BlockTable;
use super::{Terrain, since};
use crate::model::Block;
use crate::protocol::minecraft::wire::{Fields, Malformed};
use crate::world::Cells;

pub const LIGHT_BYTES: usize = Cells::COUNT / 2;
const BIOMES: usize = 64;
/// With more bits than this a value, values are not looked up in a palette.
const MOST_BLOCK_PALETTE_BITS: usize = 8;
const MOST_BIOME_PALETTE_BITS: usize = 3;

/// Reads one section, and passes over what follows it before the next.
pub fn read(terrain: &Terrain, has_sky: bool, data: &mut Fields<'_>) -> Result<Cells, Malformed> {
    let protocol = terrain.protocol;
    if protocol < since::V1_9 {
        let (states, _) = data.take(2 * Cells::COUNT)?.as_chunks();
        let state = |index: usize| u16::from_le_bytes(states[index]).into();
        return Ok(Cells::from_fn(|index| terrain.blocks.block(state(index))));
    }
    match protocol {
        ..since::V1_14 => {}
        // The count of blocks; later also that of fluids.
        since::V1_14..since::V26_1 => _ = data.take(2)?,
        _ => _ = data.take(4)?,
    }
    let cells = blocks(terrain, data)?;
    match protocol {
        ..since::V1_14 => _ = data.take(LIGHT_BYTES * (1 + usize::from(has_sky)))?,
        since::V1_18.. => skip_biomes(protocol, data)?,
        _ => {}
    }
    Ok(cells)
}

fn blocks(terrain: &Terrain, data: &mut Fields<'_>) -> Result<Cells, Malformed> {
    let protocol = terrain.protocol;
    let bits = usize::from(data.u8()?);
    let is_single = bits == 0 && protocol >= since::V1_18;
    let has_palette = bits <= MOST_BLOCK_PALETTE_BITS;
    let entries = if is_single {
        1
    } else if has_palette || protocol < since::V1_13 {
        // Before 1.13 an empty palette stands where there is none.
        data.length()?
    } else {
        0
    };
    let palette = (0..entries).map(|_| Ok(terrain.blocks.block(data.length()?)));
    let palette = BlockTable(palette.collect::<Result<Vec<Block>, _>>()?);
    let bits = if is_single { 0 } else { bits.max(4) };
    let mut values = Packed::read(protocol, bits, Cells::COUNT, data)?;
    let first = palette.block(0);
    // Most sections are all air or all rock, whatever kinds of them they hold.
    if has_palette && palette.0.iter().all(|&block| block == first) {
        return Ok(Cells::filled(first));
    }
    let table = if has_palette {
        &palette
    } else {
        &terrain.blocks
    };
    Ok(Cells::from_fn(|_| table.block(values.take())))
}

fn skip_biomes(protocol: i32, data: &mut Fields<'_>) -> Result<(), Malformed> {
    let bits = usize::from(data.u8()?);
    let entries = match bits {
        0 => 1,
        1..=MOST_BIOME_PALETTE_BITS => data.length()?,
        _ => 0,
    };
    (0..entries).try_for_each(|_| data.varint().map(drop))?;
    Packed::read(protocol, bits, BIOMES, data).map(drop)
}

/// Numbers of a few bits each, packed into longs from the low end.
struct Packed<'a> {
    longs: &'a [[u8; 8]],
    bits: usize,
    /// Before 1.16 a number may start in one long and end in the next.
    spans: bool,
    position: usize,
}

impl<'a> Packed<'a> {
    fn read(
        protocol: i32,
        bits: usize,
        count: usize,
        data: &mut Fields<'a>,
    ) -> Result<Self, Malformed> {
        let spans = protocol < since::V1_16;
        let needed = match bits {
            0 => 0,
            32.. => return Err(Malformed("a chunk section has over 31 bits a block")),
            _ if spans => (count * bits).div_ceil(64),
            _ => count.div_ceil(64 / bits),
        };
        let sent = match protocol {
            ..since::V1_21_5 => data.length()?,
            _ => needed,
        };
        if sent < needed {
            return Err(Malformed("a chunk section has too few blocks"));
        }
        Ok(Self {
            longs: data.take(sent.saturating_mul(8))?.as_chunks().0,
            bits,
            spans,
            position: 0,
        })
    }

    /// The next number, of the `count` that `read` made sure of.
    #[inline]
    fn take(&mut self) -> usize {
        if !self.spans && self.position % 64 + self.bits > 64 {
            self.position = self.position.next_multiple_of(64);
        }
        let (index, shift) = (self.position / 64, self.position % 64);
        self.position += self.bits;
        let mut value = u64::from_be_bytes(self.longs[index]) >> shift;
        if shift + self.bits > 64 {
            value |= u64::from_be_bytes(self.longs[index + 1]) << (64 - shift);
        }
        (value & ((1 << self.bits) - 1)) as usize
    }
}
