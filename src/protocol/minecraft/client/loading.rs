//! From a placement to having the ground there, which a client reports as "loaded".

use std::time::Duration;

use super::Turn;
use crate::model::{Metric, Moment, Output, Point};
use crate::protocol::minecraft::ids::Serverbound;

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

impl Turn<'_> {
    /// `from` is `None` at a spawn.
    pub fn need_ground(&mut self, from: Option<Point>, to: Point, arrived: Moment) {
        if let Some((waits, surroundings)) = self.player.terrain.as_mut().and_then(|it| it.waits())
        {
            waits.placed(surroundings, (from, to), arrived, self.line.outbox);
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
        let (line, loading) = (&mut self.line, &mut self.player.loading);
        let mut waits = self.player.terrain.as_mut().and_then(|it| it.waits());
        if let Some((waits, surroundings)) = &mut waits {
            waits.tick(surroundings, line.now, line.outbox);
        }
        if loading.is_loading && (waits.as_ref()).is_none_or(|(waits, it)| waits.has_loaded(it)) {
            loading.is_loading = false;
            if waits.is_some_and(|(_, surroundings)| surroundings.has_received_any()) {
                loading.resync_until = line.now + RESYNC_WINDOW;
            }
            line.send_raw(Serverbound::PlayerLoaded, &[]);
        }
    }

    #[inline]
    pub fn check_chunk_waits(&mut self) {
        if let Some((waits, surroundings)) = self.player.terrain.as_mut().and_then(|it| it.waits())
        {
            waits.check_arrivals(surroundings, self.line.outbox);
        }
    }

    pub fn expire_chunk_waits(&mut self) {
        let timeout = self.line.shared.needs.probe_timeout;
        if let Some((waits, surroundings)) = self.player.terrain.as_mut().and_then(|it| it.waits())
            && self.line.now.since_start() >= timeout
        {
            waits.expire(surroundings, self.line.now - timeout, self.line.outbox);
        }
    }

    pub fn end_chunk_waits(&mut self, report: fn(Metric, Moment) -> Output) {
        if let Some((waits, surroundings)) = self.player.terrain.as_mut().and_then(|it| it.waits())
        {
            waits.close(surroundings, report, self.line.outbox);
        }
    }
}
