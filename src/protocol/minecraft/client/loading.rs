//! From a placement to having the ground there, which a client reports as "loaded".

use std::time::Duration;

use super::Handler;
use crate::model::{Failure, Metric, Moment, Output, Point};
use crate::protocol::minecraft::ids::{Clientbound, Serverbound};
use crate::protocol::minecraft::wire::Fields;

/// How long after the first chunk a server may still say again where the bot spawned.
const RESYNC_WINDOW: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Loading {
    spawn: Point,
    is_loading: bool,
    /// Until when one teleport to the spawn is no set-back.
    resync_until: Moment,
}

impl Loading {
    pub fn begin(spawn: Point) -> Self {
        Self {
            spawn,
            is_loading: true,
            resync_until: Moment::START,
        }
    }

    /// Whether a teleport is still part of the spawn. Cuberite answers each move with one until it
    /// has sent the player's chunk, and Minestom sends one more after that chunk.
    pub fn is_resync(&mut self, to: Point, now: Moment) -> bool {
        to == self.spawn && (self.is_loading || now < std::mem::take(&mut self.resync_until))
    }
}

impl Handler<'_> {
    pub fn learn_terrain(&mut self, packet: Clientbound, fields: Fields<'_>, arrived: Moment) {
        if let Some(view) = &mut self.player.terrain
            && let Err(flaw) = view.receive(packet, fields, arrived)
        {
            let failure = Failure::new("terrain", format!("terrain cannot be read: {flaw}"))
                .with_hint("Bots walk level there. Set movement.terrain = false to skip terrain.");
            self.writer.outbox.push(Output::Erred(failure));
        }
    }

    /// `from` is `None` at a spawn.
    pub fn need_ground(&mut self, from: Option<Point>, to: Point, arrived: Moment) {
        if let Some((waits, surroundings)) = self.player.terrain.as_mut().and_then(|it| it.waits())
        {
            waits.placed(surroundings, (from, to), arrived, self.writer.outbox);
        }
    }

    pub fn note_chunks_announced(&mut self) {
        if let Some((waits, _)) = self.player.terrain.as_mut().and_then(|it| it.waits()) {
            waits.is_announced = true;
        }
    }

    /// Comes before each tick's move.
    #[inline]
    pub fn report_loading(&mut self) {
        let (writer, loading) = (&mut self.writer, &mut self.player.loading);
        let mut waits = self.player.terrain.as_mut().and_then(|it| it.waits());
        if let Some((waits, surroundings)) = &mut waits {
            waits.tick(surroundings, writer.now, writer.outbox);
        }
        if loading.is_loading && (waits.as_ref()).is_none_or(|(waits, it)| waits.has_loaded(it)) {
            loading.is_loading = false;
            if waits.is_some_and(|(_, surroundings)| surroundings.has_received_any()) {
                loading.resync_until = writer.now + RESYNC_WINDOW;
            }
            writer.send_raw(Serverbound::PlayerLoaded, &[]);
        }
    }

    #[inline]
    pub fn check_chunk_waits(&mut self) {
        if let Some((waits, surroundings)) = self.player.terrain.as_mut().and_then(|it| it.waits())
        {
            waits.check_arrivals(surroundings, self.writer.outbox);
        }
    }

    pub fn expire_chunk_waits(&mut self) {
        let timeout = self.writer.shared.needs.probe_timeout;
        if let Some((waits, surroundings)) = self.player.terrain.as_mut().and_then(|it| it.waits())
            && self.writer.now.since_start() >= timeout
        {
            waits.expire(surroundings, self.writer.now - timeout, self.writer.outbox);
        }
    }

    pub fn end_chunk_waits(&mut self, report: fn(Metric, Moment) -> Output) {
        if let Some((waits, surroundings)) = self.player.terrain.as_mut().and_then(|it| it.waits())
        {
            waits.close(surroundings, report, self.writer.outbox);
        }
    }
}
