//! Which blocks are solid, liquid or free: one picture of the world for all bots of a process.
//!
//! A chunk is decoded by the first bot that gets it, and then changed in place through atomics. So
//! a bot that holds a chunk reads it without a lock, and never holds an outdated copy.

mod cache;
mod chunk;
mod chunk_set;
mod surroundings;

pub use cache::{ChunkCache, Supply};
pub use chunk::{Cells, ChunkPosition};
pub use surroundings::{Extent, Surroundings};
