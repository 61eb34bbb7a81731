//! Which chunks a player has, and which it is still owed.

use super::chunks::Chunks;
use super::land::Land;
use super::packets::play;
use crate::protocol::minecraft::ids::Clientbound;
use crate::protocol::minecraft::wire::Put;
use crate::world::ChunkPosition;

/// The game's limit on batches that the client has not acknowledged.
const MOST_OPEN_BATCHES: u8 = 10;
/// What a chunk takes from a tick's budget when it must be compressed first, and not only encrypted.
const COST_OF_A_NEW_CHUNK: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Square {
    centre: ChunkPosition,
    radius: i32,
}

impl Square {
    fn distance(self, chunk: ChunkPosition) -> i32 {
        ((chunk.x - self.centre.x).abs()).max((chunk.z - self.centre.z).abs())
    }

    fn holds(self, chunk: ChunkPosition) -> bool {
        self.distance(chunk) <= self.radius
    }

    fn chunks(self) -> impl Iterator<Item = ChunkPosition> {
        let around = move |middle| middle - self.radius..=middle + self.radius;
        (around(self.centre.x))
            .flat_map(move |x| around(self.centre.z).map(move |z| ChunkPosition { x, z }))
    }
}

#[derive(Default)]
pub struct View {
    square: Option<Square>,
    /// The nearest is last.
    owed: Vec<ChunkPosition>,
    open_batches: u8,
}

impl View {
    pub fn acknowledge(&mut self) {
        self.open_batches = self.open_batches.saturating_sub(1);
    }

    pub fn follow(&mut self, centre: ChunkPosition, radius: u8, outbox: &mut Vec<u8>) {
        let radius = radius.into();
        let new = Square { centre, radius };
        let old = self.square.replace(new);
        if old == Some(new) {
            return;
        }
        play(outbox, Clientbound::UpdateViewPosition, |out| {
            out.varint(centre.x).varint(centre.z)
        });
        for left in old.into_iter().flat_map(Square::chunks) {
            if !new.holds(left) && !self.owed.contains(&left) {
                play(outbox, Clientbound::UnloadChunk, |out| {
                    out.i32(left.z).i32(left.x)
                });
            }
        }
        self.owed.retain(|&chunk| new.holds(chunk));
        let is_new = |&chunk: &ChunkPosition| !old.is_some_and(|old| old.holds(chunk));
        self.owed.extend(new.chunks().filter(is_new));
        self.owed.sort_by_key(|&chunk| -new.distance(chunk));
    }

    /// Sends all that is owed while the tick's budget lasts, and the chunks next to the player
    /// regardless, so that a storm of joins leaves nobody without ground. Returns how many.
    pub fn deliver(
        &mut self,
        (land, chunks): (&Land, &mut Chunks),
        budget: &mut usize,
        outbox: &mut Vec<u8>,
    ) -> usize {
        let Some(square) = self
            .square
            .filter(|_| self.open_batches < MOST_OPEN_BATCHES)
        else {
            return 0;
        };
        let mut sent = 0;
        while let Some(chunk) =
            (self.owed).pop_if(|&mut at| *budget > 0 || square.distance(at) <= 1)
        {
            if sent == 0 {
                play(outbox, Clientbound::ChunkBatchStart, |out| out);
            }
            let cost = if chunks.has_ready(chunk) {
                1
            } else {
                COST_OF_A_NEW_CHUNK
            };
            *budget = budget.saturating_sub(cost);
            outbox.raw(chunks.frame(land, chunk));
            sent += 1;
        }
        if sent > 0 {
            play(outbox, Clientbound::ChunkBatchFinished, |out| {
                out.length(sent)
            });
            self.open_batches += 1;
        }
        sent
    }
}
