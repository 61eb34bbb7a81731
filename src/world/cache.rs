//! Every chunk that the process knows, of every world, within a bound on memory.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use super::chunk::{Chunk, ChunkPosition};
use crate::model::{Moment, lock};

const MOST_BYTES: usize = 256 << 20;
/// What a chunk costs beside its sections: its entries here, with their tables' spare room, and the
/// gaps that eviction leaves in the heap.
const BYTES_PER_ENTRY: usize = 384;
/// Changes reach us only while some bot has the chunk in view, so an older copy is decoded afresh
/// when a server sends it again.
const TRUSTED_FOR: Duration = Duration::from_secs(60);

/// Past this many worlds, what is known of their supply is forgotten, and found out again.
const MOST_WORLDS: usize = 4096;

/// Whether the server sends chunks in a world, by what any bot has seen there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Supply {
    Unknown,
    /// A bot has waited in vain, as in a limbo.
    None,
    Chunks,
}

#[derive(Default)]
pub(super) struct SharedSupply(AtomicU8);

impl SharedSupply {
    pub fn get(&self) -> Supply {
        [Supply::Unknown, Supply::None, Supply::Chunks][usize::from(self.0.load(Ordering::Relaxed))]
    }

    /// One chunk outweighs any number of waits.
    pub fn note(&self, supply: Supply) {
        self.0.fetch_max(supply as u8, Ordering::Relaxed);
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub world: u64,
    pub position: ChunkPosition,
}

struct Entry {
    chunk: Arc<Chunk>,
    decoded: Moment,
    /// Whether a bot has come by since eviction last passed it.
    visited: bool,
}

#[derive(Default)]
struct Contents {
    entries: HashMap<Key, Entry>,
    oldest_first: VecDeque<Key>,
    bytes: usize,
    supplies: HashMap<u64, Arc<SharedSupply>>,
}

pub struct ChunkCache {
    contents: Mutex<Contents>,
    most_bytes: usize,
}

impl Default for ChunkCache {
    fn default() -> Self {
        Self::bounded(MOST_BYTES)
    }
}

impl ChunkCache {
    pub fn bounded(most_bytes: usize) -> Self {
        Self {
            contents: Mutex::default(),
            most_bytes,
        }
    }

    fn contents(&self) -> MutexGuard<'_, Contents> {
        lock(&self.contents)
    }

    pub(super) fn supply(&self, world: u64) -> Arc<SharedSupply> {
        let supplies = &mut self.contents().supplies;
        if supplies.len() >= MOST_WORLDS {
            supplies.clear();
        }
        Arc::clone(supplies.entry(world).or_default())
    }

    /// Whether a chunk that a server is sending can be skipped.
    pub(super) fn is_current(&self, key: Key, now: Moment) -> bool {
        let mut contents = self.contents();
        contents.entries.get_mut(&key).is_some_and(|entry| {
            entry.visited = true;
            now - entry.decoded < TRUSTED_FOR
        })
    }

    pub(super) fn visit(&self, key: Key) -> Option<Arc<Chunk>> {
        let mut contents = self.contents();
        let entry = contents.entries.get_mut(&key)?;
        entry.visited = true;
        Some(Arc::clone(&entry.chunk))
    }

    /// Adds a chunk of so many sections if it is new, and has `fill` write all of it.
    pub(super) fn store(&self, key: Key, sections: usize, now: Moment, fill: impl FnOnce(&Chunk)) {
        let contents = &mut *self.contents();
        let entry = contents.entries.entry(key).or_insert_with(|| {
            let chunk = Arc::new(Chunk::empty(sections));
            contents.bytes += chunk.bytes() + BYTES_PER_ENTRY;
            contents.oldest_first.push_back(key);
            Entry {
                chunk,
                decoded: now,
                visited: false,
            }
        });
        entry.decoded = now;
        contents.change(key, self.most_bytes, fill);
    }

    /// Changes a chunk, if it is known.
    pub(super) fn change(&self, key: Key, change: impl FnOnce(&Chunk)) {
        self.contents().change(key, self.most_bytes, change);
    }
}

impl Contents {
    fn change(&mut self, key: Key, most_bytes: usize, change: impl FnOnce(&Chunk)) {
        let Some(Entry { chunk, .. }) = self.entries.get(&key) else {
            return;
        };
        let before = chunk.bytes();
        change(chunk);
        self.bytes += chunk.bytes() - before;
        self.evict(most_bytes);
    }

    /// Drops the oldest chunks, but for those that bots stand in or have lately come by.
    fn evict(&mut self, most_bytes: usize) {
        // Two rounds clear every mark; what is left after them is under some bot's feet.
        for _ in 0..2 * self.oldest_first.len() {
            let Some(key) = self.oldest_first.pop_front_if(|_| self.bytes > most_bytes) else {
                return;
            };
            let entry = self.entries.get_mut(&key).expect("queued with its entry");
            if std::mem::take(&mut entry.visited) || Arc::strong_count(&entry.chunk) > 1 {
                self.oldest_first.push_back(key);
            } else {
                self.bytes -= entry.chunk.bytes() + BYTES_PER_ENTRY;
                self.entries.remove(&key);
            }
        }
    }
}
