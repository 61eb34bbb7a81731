//! Acknowledges batches of chunks, which is what lets the server send more.
//!
//! The server sends one batch and waits, and from then on allows ten open ones. So all but the first
//! acknowledgement can share the next tick's write without slowing the chunks.

use super::packet_writer::PacketWriter;
use crate::protocol::minecraft::ids::Serverbound;
use crate::protocol::minecraft::wire::Put;

/// More than come between two ticks, unless the bot has stopped ticking.
const MOST_HELD: u8 = 2;

#[derive(Default)]
pub struct Batches {
    has_acknowledged: bool,
    held: u8,
}

impl Batches {
    pub fn finished(&mut self, is_ticking: bool, writer: &mut PacketWriter<'_>) {
        self.held += 1;
        if !is_ticking || !self.has_acknowledged || self.held > MOST_HELD {
            self.acknowledge(writer);
        }
    }

    #[inline]
    pub fn acknowledge(&mut self, writer: &mut PacketWriter<'_>) {
        for _ in 0..std::mem::take(&mut self.held) {
            let rate = writer.shared.settings.chunks_per_tick as f32;
            writer.send(Serverbound::ChunkBatchReceived, |body| _ = body.f32(rate));
            self.has_acknowledged = true;
        }
    }
}
