//! Turns a server's chunks and block changes into the ground that bots walk on.

mod blocks;
mod changes;
mod chunk;
mod dimension;
mod section;
#[cfg(test)]
mod tests;
mod waits;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;

use super::ids::{Clientbound, Release};
use super::since;
use super::wire::{Fields, Malformed};
use crate::model::{Address, Block, Column, Ground, Moment};
use crate::world::{ChunkCache, ChunkPosition, Surroundings};
use blocks::BlockTable;
pub use changes::read as read_changes;
use dimension::DimensionTypes;
pub use waits::Waits;

/// What all sessions of one release share.
pub struct Terrain {
    protocol: i32,
    blocks: BlockTable,
    /// With no table of blocks, the ground is whatever is not air, up to the heightmap.
    uses_heightmap: bool,
    cache: Arc<ChunkCache>,
}

impl Terrain {
    pub fn new(release: Release, cache: Arc<ChunkCache>) -> Self {
        let blocks = BlockTable::of(release.number());
        Self {
            protocol: release.number(),
            uses_heightmap: blocks.is_none(),
            blocks: blocks.unwrap_or_else(BlockTable::air_only),
            cache,
        }
    }

    pub fn block(&self, state: usize) -> Block {
        self.blocks.block(state)
    }
}

/// Stands for a name, so that a bot need not keep the text.
fn digest(name: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(name)
}

/// The terrain as one connection sees it.
pub struct View {
    terrain: Arc<Terrain>,
    server: u64,
    dimension_types: DimensionTypes,
    has_sky: bool,
    surroundings: Option<Surroundings>,
    waits: Waits,
}

impl View {
    pub fn new(terrain: Arc<Terrain>, server: &Address) -> Self {
        Self {
            terrain,
            server: digest(server),
            dimension_types: DimensionTypes::default(),
            has_sky: true,
            surroundings: None,
            waits: Waits::default(),
        }
    }

    /// `None` outside a world.
    #[inline]
    pub fn waits(&mut self) -> Option<(&mut Waits, &Surroundings)> {
        Some((&mut self.waits, self.surroundings.as_ref()?))
    }

    #[inline]
    pub fn oldest_wait(&self) -> Option<Moment> {
        self.waits.oldest()
    }

    /// Whether `wants` must see such packets.
    pub fn may_want(packet: Clientbound) -> bool {
        use Clientbound::*;
        matches!(
            packet,
            Login
                | Respawn
                | RegistryData
                | BlockChange
                | MultiBlockChange
                | MapChunk
                | MapChunkBulk
                | UnloadChunk
                | UpdateViewPosition
                | ChunkBatchStart
        )
    }

    /// Whether `receive` needs this packet, judging by its first bytes. It must see every chunk.
    #[inline]
    pub fn wants(&mut self, packet: Clientbound, head: Fields<'_>, now: Moment) -> bool {
        let protocol = self.terrain.protocol;
        // A head that is too short to judge by is wanted.
        match (packet, &mut self.surroundings) {
            _ if !Self::may_want(packet) => false,
            (Clientbound::Login | Clientbound::Respawn, _) => true,
            (Clientbound::RegistryData, _) => dimension::holds_types(protocol, head),
            (Clientbound::BlockChange | Clientbound::MultiBlockChange, Some(_)) => true,
            (Clientbound::MapChunk, Some(surroundings)) => {
                chunk::is_news(protocol, head, surroundings, now).unwrap_or(true)
            }
            (Clientbound::MapChunkBulk, Some(surroundings)) => {
                chunk::bulk_is_news(head, surroundings, now).unwrap_or(true)
            }
            (Clientbound::UnloadChunk, Some(_)) => true,
            (Clientbound::UpdateViewPosition | Clientbound::ChunkBatchStart, _) => {
                self.waits.is_announced = true;
                false
            }
            _ => false,
        }
    }

    /// Ignores a packet that is not about terrain. After an error the bot can go on; it walks level
    /// where it knows no ground.
    pub fn receive(
        &mut self,
        packet: Clientbound,
        fields: Fields<'_>,
        now: Moment,
    ) -> Result<(), Malformed> {
        let terrain = &*self.terrain;
        match (packet, &mut self.surroundings) {
            (Clientbound::Login | Clientbound::Respawn, _) => self.enter(packet, fields),
            (Clientbound::RegistryData, _) => {
                self.dimension_types.read_registry(terrain.protocol, fields)
            }
            (Clientbound::MapChunk, Some(surroundings)) => {
                chunk::read(terrain, self.has_sky, fields, surroundings, now)
                    .inspect_err(|_| self.waits.has_unreadable = true)
            }
            (Clientbound::MapChunkBulk, Some(surroundings)) => {
                chunk::read_bulk(terrain, fields, surroundings, now)
                    .inspect_err(|_| self.waits.has_unreadable = true)
            }
            (Clientbound::UnloadChunk, Some(surroundings)) => {
                chunk::unload(terrain.protocol, fields, surroundings)
            }
            (Clientbound::BlockChange | Clientbound::MultiBlockChange, Some(surroundings)) => {
                let changes = read_changes(terrain.protocol, packet, fields)?;
                changes::apply(terrain, &changes, surroundings);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn enter(&mut self, packet: Clientbound, fields: Fields<'_>) -> Result<(), Malformed> {
        let old = self.surroundings.take();
        let has_unreadable = std::mem::take(&mut self.waits).has_unreadable;
        let (types, protocol) = (&mut self.dimension_types, self.terrain.protocol);
        let world = match packet {
            Clientbound::Login => types.read_login(protocol, fields)?,
            _ => types.read_respawn(protocol, fields)?,
        };
        self.has_sky = world.has_sky;
        let cache = Arc::clone(&self.terrain.cache);
        // ViaVersion shows one world to two releases, with other blocks for what the older lacks.
        let name = (self.server, protocol, world.name, world.seed);
        let new = Surroundings::new(cache, name, world.extent);
        // A client keeps its chunks through a respawn in the same world, so they need not come again.
        let kept = old.filter(|old| packet == Clientbound::Respawn && old.is_same_world(&new));
        self.waits.has_unreadable = has_unreadable;
        self.surroundings = Some(kept.unwrap_or(new));
        Ok(())
    }
}

impl Ground for View {
    fn request(&self, x: i32, z: i32) -> Column {
        let request = |it| self.waits.request(it, ChunkPosition::of_block(x, z));
        self.surroundings.as_ref().map_or(Column::Ready, request)
    }

    fn block(&self, x: i32, y: i32, z: i32) -> Option<Block> {
        self.surroundings.as_ref()?.block(x, y, z)
    }
}
