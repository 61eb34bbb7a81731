//! A column of blocks, 16 by 16, at two bits a block. A section of one kind takes no room.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64};

use crate::model::Block;

const BLOCKS_PER_WORD: usize = 32;
const WORDS: usize = Cells::COUNT / BLOCKS_PER_WORD;
/// Times a block's two bits, this is a word full of that block.
const EVERY_CELL: u64 = 0x5555_5555_5555_5555;

fn block_of(bits: u64) -> Block {
    match bits & 3 {
        0 => Block::Free,
        1 => Block::Solid,
        2 => Block::Water,
        _ => Block::Hazard,
    }
}

/// In chunks, not blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ChunkPosition {
    pub x: i32,
    pub z: i32,
}

impl ChunkPosition {
    pub fn of_block(x: i32, z: i32) -> Self {
        Self {
            x: x >> 4,
            z: z >> 4,
        }
    }
}

/// The blocks of one section, 16 on a side, as a decoder hands them over.
#[derive(Clone)]
pub struct Cells([u64; WORDS]);

impl Cells {
    pub const COUNT: usize = 4096;

    pub fn filled(block: Block) -> Self {
        Self([block as u64 * EVERY_CELL; WORDS])
    }

    pub fn get(&self, index: usize) -> Block {
        block_of(self.0[index / BLOCKS_PER_WORD] >> (2 * (index % BLOCKS_PER_WORD)))
    }

    /// `x` runs fastest, then `z`, then `y`.
    pub fn from_fn(mut block_at: impl FnMut(usize) -> Block) -> Self {
        Self(std::array::from_fn(|word| {
            (0..BLOCKS_PER_WORD).fold(0, |bits, cell| {
                bits | (block_at(word * BLOCKS_PER_WORD + cell) as u64) << (2 * cell)
            })
        }))
    }
}

#[derive(Default)]
struct Section {
    /// Every block, until `mixed` is set.
    only: AtomicU8,
    mixed: OnceLock<Box<[AtomicU64; WORDS]>>,
}

impl Section {
    fn words(&self) -> &[AtomicU64; WORDS] {
        let word = u64::from(self.only.load(Relaxed)) * EVERY_CELL;
        self.mixed
            .get_or_init(|| Box::new(std::array::from_fn(|_| AtomicU64::new(word))))
    }
}

/// Any thread may read a chunk. Writers take turns, under the cache's lock.
pub(super) struct Chunk {
    sections: Box<[Section]>,
}

/// The word and the shift of a block in its section.
fn locate(x: i32, height: usize, z: i32) -> (usize, usize) {
    let index = (height & 15) << 8 | (z as usize & 15) << 4 | x as usize & 15;
    (index / BLOCKS_PER_WORD, 2 * (index % BLOCKS_PER_WORD))
}

impl Chunk {
    pub fn empty(sections: usize) -> Self {
        Self {
            sections: (0..sections).map(|_| Section::default()).collect(),
        }
    }

    /// `height` counts from the world's floor. Beyond the chunk's ends there is nothing.
    #[inline]
    pub fn block(&self, x: i32, height: usize, z: i32) -> Block {
        let Some(section) = self.sections.get(height >> 4) else {
            return Block::Free;
        };
        let (word, shift) = locate(x, height, z);
        block_of(match section.mixed.get() {
            Some(words) => words[word].load(Relaxed) >> shift,
            None => section.only.load(Relaxed).into(),
        })
    }

    pub fn set_block(&self, x: i32, height: usize, z: i32, block: Block) {
        let section = self.sections.get(height >> 4);
        if let Some(section) = section.filter(|_| self.block(x, height, z) != block) {
            let (word, shift) = locate(x, height, z);
            let word = &section.words()[word];
            let others = word.load(Relaxed) & !(3 << shift);
            word.store(others | (block as u64) << shift, Relaxed);
        }
    }

    pub fn set_section(&self, index: usize, cells: &Cells) {
        let Some(section) = self.sections.get(index) else {
            return;
        };
        let first = cells.0[0] & 3;
        if section.mixed.get().is_none() && cells.0 == [first * EVERY_CELL; WORDS] {
            return section.only.store(first as u8, Relaxed);
        }
        for (word, &bits) in section.words().iter().zip(&cells.0) {
            word.store(bits, Relaxed);
        }
    }

    /// The memory taken, with the allocator's headers.
    pub fn bytes(&self) -> usize {
        let sections = self.sections.iter();
        let mixed = sections.filter(|section| section.mixed.get().is_some());
        size_of_val(&*self.sections) + mixed.count() * (size_of::<Cells>() + 16)
    }
}
