//! One bot's window on the cache: the world that it is in, the chunks that it was sent, and the four
//! nearest to it.

use std::cell::{RefCell, RefMut};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::cache::{ChunkCache, Key, SharedSupply, Supply};
use super::chunk::{Cells, Chunk, ChunkPosition};
use super::chunk_set::ChunkSet;
use crate::model::{Block, Ground, Moment};

/// How far a world reaches up and down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extent {
    /// The `y` of the lowest block.
    pub floor: i32,
    /// The height, in sections of 16 blocks.
    pub sections: u8,
}

/// A chunk that was looked up, or that was found to be unknown.
type Slot = Option<(ChunkPosition, Option<Arc<Chunk>>)>;

pub struct Surroundings {
    cache: Arc<ChunkCache>,
    world: u64,
    extent: Extent,
    supply: Arc<SharedSupply>,
    received: ChunkSet,
    has_received: bool,
    /// By the lowest bits of a chunk's coordinates, so the chunks around a corner never collide.
    nearest: RefCell<[Slot; 4]>,
}

fn slot_of(position: ChunkPosition) -> usize {
    (position.x & 1 | (position.z & 1) << 1) as usize
}

impl Surroundings {
    /// Bots share chunks if they give the same `name`, which stands for the server and the world.
    pub fn new(cache: Arc<ChunkCache>, name: impl Hash, extent: Extent) -> Self {
        let mut hasher = DefaultHasher::new();
        (name, extent).hash(&mut hasher);
        let world = hasher.finish();
        Self {
            supply: cache.supply(world),
            received: ChunkSet::default(),
            has_received: false,
            cache,
            world,
            extent,
            nearest: RefCell::default(),
        }
    }

    pub fn extent(&self) -> Extent {
        self.extent
    }

    pub fn is_same_world(&self, other: &Self) -> bool {
        self.world == other.world
    }

    pub fn supply(&self) -> Supply {
        self.supply.get()
    }

    pub fn note_vain_wait(&self) {
        self.supply.note(Supply::None);
    }

    /// Whether this bot has been sent any chunk of this world.
    pub fn has_received_any(&self) -> bool {
        self.has_received
    }

    pub fn has_received(&self, position: ChunkPosition) -> bool {
        self.received.contains(position)
    }

    pub fn note_received(&mut self, position: ChunkPosition) {
        if !std::mem::replace(&mut self.has_received, true) {
            self.supply.note(Supply::Chunks);
        }
        self.received.insert(position);
    }

    /// The chunk stays in the cache, since other bots may stand on it.
    pub fn note_unloaded(&mut self, position: ChunkPosition) {
        self.received.remove(position);
    }

    pub fn is_stored(&self, position: ChunkPosition) -> bool {
        self.chunk(position).is_some()
    }

    #[inline]
    fn chunk(&self, position: ChunkPosition) -> RefMut<'_, Option<Arc<Chunk>>> {
        RefMut::map(self.nearest.borrow_mut(), |nearest| {
            let slot = &mut nearest[slot_of(position)];
            slot.take_if(|(held, _)| *held != position);
            let visit = || (position, self.cache.visit(self.key(position)));
            &mut slot.get_or_insert_with(visit).1
        })
    }

    fn key(&self, position: ChunkPosition) -> Key {
        Key {
            world: self.world,
            position,
        }
    }

    /// Below the floor, this is beyond any chunk's top.
    fn height(&self, y: i32) -> usize {
        y.wrapping_sub(self.extent.floor) as u32 as usize
    }

    /// Tells that the server is sending this chunk. True if it must be decoded and stored; else
    /// the bot has it now.
    pub fn arrives(&mut self, position: ChunkPosition, now: Moment) -> bool {
        self.nearest.get_mut()[slot_of(position)].take_if(|(held, _)| *held == position);
        let is_current = self.cache.is_current(self.key(position), now);
        if is_current {
            self.note_received(position);
        }
        !is_current
    }

    /// A whole chunk, from the floor up. Sections that are left out are free.
    pub fn store(&self, position: ChunkPosition, sections: &[(usize, Cells)], now: Moment) {
        let count = usize::from(self.extent.sections);
        self.cache.store(self.key(position), count, now, |chunk| {
            let (mut given, free) = (sections.iter().peekable(), Cells::filled(Block::Free));
            for index in 0..count {
                let cells = given.next_if(|(at, _)| *at == index);
                chunk.set_section(index, cells.map_or(&free, |(_, cells)| cells));
            }
        });
    }

    /// Replaces some sections of a known chunk.
    pub fn set_sections(&self, position: ChunkPosition, sections: &[(usize, Cells)]) {
        self.cache.change(self.key(position), |chunk| {
            for (index, cells) in sections {
                chunk.set_section(*index, cells);
            }
        });
    }

    /// Changes blocks of a known chunk. Of `x` and `z`, only the part within the chunk counts.
    pub fn set_blocks(&self, position: ChunkPosition, blocks: &[([i32; 3], Block)]) {
        self.cache.change(self.key(position), |chunk| {
            for &([x, y, z], block) in blocks {
                chunk.set_block(x, self.height(y), z, block);
            }
        });
    }
}

impl Ground for Surroundings {
    #[inline]
    fn block(&self, x: i32, y: i32, z: i32) -> Option<Block> {
        let chunk = self.chunk(ChunkPosition::of_block(x, z));
        Some(chunk.as_ref()?.block(x, self.height(y), z))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EXTENT: Extent = Extent {
        floor: -64,
        sections: 24,
    };
    const ORIGIN: ChunkPosition = ChunkPosition { x: 0, z: 0 };
    const NOW: Moment = Moment::START;

    fn bot(cache: &Arc<ChunkCache>, world: &str) -> Surroundings {
        Surroundings::new(Arc::clone(cache), world, EXTENT)
    }

    /// Solid up to y = 7.
    fn sections() -> Vec<(usize, Cells)> {
        let half = Cells::from_fn(|index| {
            if index < 2048 {
                Block::Solid
            } else {
                Block::Free
            }
        });
        vec![(3, Cells::filled(Block::Solid)), (4, half)]
    }

    #[test]
    fn bots_of_one_world_share_chunks_and_changes() {
        let cache = Arc::default();
        let [mut first, mut second, mut other] = ["a", "a", "b"].map(|world| bot(&cache, world));
        let west = ChunkPosition { x: -1, z: 0 };
        assert_eq!(second.block(-1, 7, 0), None);
        assert!(first.arrives(west, NOW));
        first.store(west, &sections(), NOW);
        assert!(!second.arrives(west, NOW) && other.arrives(west, NOW));
        assert_eq!(other.block(-1, 7, 0), None);

        let column =
            |bot: &Surroundings| [-65, -17, -16, 7, 8, 320].map(|y| bot.block(-1, y, 0).unwrap());
        let (free, solid) = (Block::Free, Block::Solid);
        assert_eq!(column(&second), [free, free, solid, solid, free, free]);
        first.set_blocks(
            west,
            &[-65, -16, 8, 320].map(|y| ([-1, y, 0], Block::Water)),
        );
        assert_eq!(
            column(&second),
            [free, free, Block::Water, solid, Block::Water, free]
        );
        assert_eq!(second.block(-2, -16, 0), Some(solid));
    }

    #[test]
    fn an_old_chunk_is_decoded_afresh_for_those_who_hold_it_too() {
        let cache = Arc::default();
        let [mut first, second] = ["a", "a"].map(|world| bot(&cache, world));
        first.store(ORIGIN, &sections(), NOW);
        assert_eq!(second.block(0, 7, 0), Some(Block::Solid));
        assert!(!first.arrives(ORIGIN, Moment::from_millis(59_000)));
        let later = Moment::from_millis(61_000);
        assert!(first.arrives(ORIGIN, later));
        first.store(ORIGIN, &[], later);
        assert_eq!(second.block(0, 7, 0), Some(Block::Free));
        assert!(!first.arrives(ORIGIN, later));
    }

    #[test]
    fn past_the_bound_the_oldest_go_but_not_the_one_underfoot() {
        let cache = Arc::new(ChunkCache::bounded(1 << 20));
        let [mut standing, mut roaming] = ["a", "a"].map(|world| bot(&cache, world));
        let sections = sections();
        standing.store(ORIGIN, &sections, NOW);
        standing.block(0, 0, 0);
        let far = |x| ChunkPosition { x, z: 9 };
        for x in 0..10_000 {
            roaming.store(far(x), &sections, NOW);
        }
        let kept = (0..10_000).filter(|&x| !roaming.arrives(far(x), NOW));
        let kept: Vec<_> = kept.collect();
        assert!((500..1024).contains(&kept.len()), "{}", kept.len());
        assert_eq!(kept[0] as usize, 10_000 - kept.len());
        assert!(!standing.arrives(ORIGIN, NOW));
    }
}
