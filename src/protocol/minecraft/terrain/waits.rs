//! Holds a bot at the edge of the chunks that it was sent, and times that as `chunk_wait`.
//!
//! Some servers send no terrain at all, and a bot must not wait there. So it waits only in a world
//! where some bot has had a chunk, or where the server has said that chunks follow.

use std::cell::Cell;
use std::time::Duration;

use smallvec::SmallVec;

use crate::model::{Column, Failure, Metric, Moment, Outbox, Output, Point};
use crate::world::{ChunkPosition, Supply, Surroundings};

/// The game's client stops waiting for its first chunk after this long.
const LOADING_TIMEOUT: Duration = Duration::from_secs(30);

struct Wait {
    chunk: ChunkPosition,
    since: Moment,
    /// It has had its time, in a world that may have no terrain. Only a chunk makes it count.
    is_dormant: bool,
}

#[derive(Default)]
pub struct Waits {
    /// Each tick reads it, and on a server without terrain one stays for good; so that one is inline.
    open: SmallVec<[Wait; 1]>,
    /// The server has said that chunks follow.
    pub is_announced: bool,
    /// A chunk could not be read, so one that is not stored need not have been evicted.
    pub has_unreadable: bool,
    /// When the bot stops waiting for its first chunk here.
    gives_up_at: Option<Moment>,
    has_given_up: bool,
    /// Where the server last put the bot.
    placed_in: ChunkPosition,
    /// The walker's last request that was granted, and its last one that was not.
    granted: Cell<Option<ChunkPosition>>,
    refused: Cell<Option<(ChunkPosition, Column)>>,
    has_reported_eviction: bool,
}

fn chunk_of(point: Point) -> ChunkPosition {
    ChunkPosition::of_block(point.x.floor() as i32, point.z.floor() as i32)
}

impl Waits {
    fn expects_chunks(&self, surroundings: &Surroundings) -> bool {
        let is_supplied = match surroundings.supply() {
            Supply::Unknown => self.is_announced,
            Supply::None => false,
            Supply::Chunks => true,
        };
        surroundings.has_received_any() || is_supplied && !self.has_given_up
    }

    #[inline]
    pub fn request(&self, surroundings: &Surroundings, chunk: ChunkPosition) -> Column {
        if self.granted.get() == Some(chunk) {
            return Column::Ready;
        }
        let refusal = if surroundings.has_received(chunk) {
            if surroundings.is_stored(chunk) || self.has_unreadable {
                self.granted.set(Some(chunk));
                return Column::Ready;
            }
            Column::Evicted
        } else if self.expects_chunks(surroundings) {
            Column::Awaited
        } else {
            return Column::Ready;
        };
        self.refused.set(Some((chunk, refusal)));
        refusal
    }

    /// Whether the game's client would have left its loading screen.
    pub fn has_loaded(&self, surroundings: &Surroundings) -> bool {
        surroundings.has_received(self.placed_in)
            || self.has_given_up
            || !self.expects_chunks(surroundings)
    }

    /// The server has moved the bot. A set-back within a chunk's reach needs no new ground.
    pub fn placed(
        &mut self,
        surroundings: &Surroundings,
        (from, to): (Option<Point>, Point),
        arrived: Moment,
        outbox: &mut Outbox,
    ) {
        self.placed_in = chunk_of(to);
        self.granted.set(None);
        let is_near = |from: Point| (from.x - to.x).abs().max((from.z - to.z).abs()) < 16.0;
        if !from.is_some_and(is_near) {
            self.close(surroundings, Output::Measured, outbox);
            self.gives_up_at.get_or_insert(arrived + LOADING_TIMEOUT);
            self.begin(self.placed_in, arrived);
            self.check_arrivals(surroundings, outbox);
        }
    }

    fn begin(&mut self, chunk: ChunkPosition, since: Moment) {
        if !self.open.iter().any(|wait| wait.chunk == chunk) {
            self.open.push(Wait {
                chunk,
                since,
                is_dormant: false,
            });
        }
    }

    /// Follows each step of the walker.
    #[inline]
    pub fn tick(&mut self, surroundings: &Surroundings, now: Moment, outbox: &mut Outbox) {
        match self.refused.take() {
            Some((chunk, Column::Awaited)) => {
                self.has_given_up = self.gives_up_at.is_some_and(|due| due <= now);
                if self.expects_chunks(surroundings) {
                    self.begin(chunk, now);
                }
            }
            Some(_) if !std::mem::replace(&mut self.has_reported_eviction, true) => {
                let message = "a bot turned back at ground that was dropped to save memory";
                let hint = "Lower minecraft.view_distance, or spread the bots over more shards.";
                outbox.push(Output::Erred(
                    Failure::new("terrain", message).with_hint(hint),
                ));
            }
            _ => {}
        }
    }

    /// Follows each read.
    #[inline]
    pub fn check_arrivals(&mut self, surroundings: &Surroundings, outbox: &mut Outbox) {
        let is_over = |wait: &mut Wait| {
            surroundings.has_received_any()
                && (wait.is_dormant || surroundings.has_received(wait.chunk))
        };
        for wait in self.open.drain_filter(is_over) {
            outbox.measure(Metric::CHUNK_WAIT, wait.since);
        }
    }

    /// When the oldest wait began that can time out.
    #[inline]
    pub fn oldest(&self) -> Option<Moment> {
        let running = self.open.iter().find(|wait| !wait.is_dormant);
        running.map(|wait| wait.since)
    }

    /// Gives up the waits that began up to `before`.
    pub fn expire(&mut self, surroundings: &Surroundings, before: Moment, outbox: &mut Outbox) {
        self.open.retain_mut(|wait| {
            if wait.is_dormant || wait.since > before {
                return true;
            }
            surroundings.note_vain_wait();
            wait.is_dormant = surroundings.supply() != Supply::Chunks;
            if !wait.is_dormant {
                outbox.push(Output::TimedOut(Metric::CHUNK_WAIT, wait.since));
            }
            wait.is_dormant
        });
    }

    /// The bot no longer needs what it waits for. `report` says what becomes of the time so far.
    pub fn close(
        &mut self,
        surroundings: &Surroundings,
        report: fn(Metric, Moment) -> Output,
        outbox: &mut Outbox,
    ) {
        for wait in self.open.drain(..) {
            if !wait.is_dormant && surroundings.supply() == Supply::Chunks {
                outbox.push(report(Metric::CHUNK_WAIT, wait.since));
            }
        }
    }
}
