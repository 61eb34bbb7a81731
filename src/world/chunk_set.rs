//! The chunks that one bot has been sent, at a bit each.

use super::chunk::ChunkPosition;

/// The longest view, 32 chunks, touches 81. Only a server that never unloads a chunk gets here.
const MOST_TILES: usize = 128;

/// Tiles of 8 by 8 chunks, the least lately changed first.
#[derive(Default)]
pub struct ChunkSet(Vec<([i32; 2], u64)>);

fn locate(ChunkPosition { x, z }: ChunkPosition) -> ([i32; 2], u64) {
    ([x >> 3, z >> 3], 1 << ((z & 7) << 3 | x & 7))
}

impl ChunkSet {
    pub fn contains(&self, position: ChunkPosition) -> bool {
        let (tile, bit) = locate(position);
        (self.0.iter()).any(|&(known, bits)| known == tile && bits & bit != 0)
    }

    pub fn insert(&mut self, position: ChunkPosition) {
        self.change(position, |bits, bit| bits | bit);
    }

    pub fn remove(&mut self, position: ChunkPosition) {
        self.change(position, |bits, bit| bits & !bit);
    }

    fn change(&mut self, position: ChunkPosition, change: impl FnOnce(u64, u64) -> u64) {
        let (tile, bit) = locate(position);
        let place = self.0.iter().rposition(|&(known, _)| known == tile);
        let bits = change(place.map_or(0, |place| self.0.remove(place).1), bit);
        if bits != 0 {
            if self.0.len() == MOST_TILES {
                self.0.remove(0);
            }
            self.0.push((tile, bits));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_walk_keeps_its_view_whether_or_not_chunks_are_unloaded() {
        for unloads in [true, false] {
            let mut set = ChunkSet::default();
            let row = |x| (-32..=32).map(move |z| ChunkPosition { x, z });
            for x in -500..=500 {
                row(x + 32).for_each(|ahead| set.insert(ahead));
                (row(x - 33).filter(|_| unloads)).for_each(|behind| set.remove(behind));
            }
            assert!((468..=532).flat_map(row).all(|it| set.contains(it)));
            assert!(!row(533).any(|it| set.contains(it)));
            assert_eq!(row(467).any(|it| set.contains(it)), !unloads);
            assert!(set.0.len() <= MOST_TILES);
        }
    }
}
