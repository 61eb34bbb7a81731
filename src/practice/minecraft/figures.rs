//! What the server knows of itself, as a page for Prometheus.

use std::sync::Mutex;
use std::time::Duration;

use crate::model::lock;

#[derive(Clone, Copy, Default)]
struct Counts {
    ticks: u64,
    work: Duration,
    players: usize,
    chunks: usize,
    generated: usize,
    setbacks: u64,
}

#[derive(Default)]
pub struct Figures(Mutex<Counts>);

impl Figures {
    pub(super) fn record_tick(&self, work: Duration, players: usize) {
        let mut counts = lock(&self.0);
        counts.ticks += 1;
        counts.work += work;
        counts.players = players;
    }

    pub(super) fn record_chunks(&self, sent: usize, generated_so_far: usize) {
        let mut counts = lock(&self.0);
        counts.chunks += sent;
        counts.generated = generated_so_far;
    }

    pub(super) fn record_setback(&self) {
        lock(&self.0).setbacks += 1;
    }

    pub fn page(&self) -> String {
        let Counts {
            ticks,
            work,
            players,
            chunks,
            generated,
            setbacks,
        } = *lock(&self.0);
        let seconds = work.as_secs_f64();
        format!(
            "# HELP minecraft_tick_work_seconds The time from a tick being due to its end.\n\
             # TYPE minecraft_tick_work_seconds summary\n\
             minecraft_tick_work_seconds_sum {seconds}\n\
             minecraft_tick_work_seconds_count {ticks}\n\
             # HELP minecraft_players_online Players in the world.\n\
             # TYPE minecraft_players_online gauge\n\
             minecraft_players_online {players}\n\
             # HELP minecraft_chunks_sent_total Chunks sent to players.\n\
             # TYPE minecraft_chunks_sent_total counter\n\
             minecraft_chunks_sent_total {chunks}\n\
             # HELP minecraft_chunks_generated_total Chunks that were not in the cache.\n\
             # TYPE minecraft_chunks_generated_total counter\n\
             minecraft_chunks_generated_total {generated}\n\
             # HELP minecraft_setbacks_total Moves that were refused.\n\
             # TYPE minecraft_setbacks_total counter\n\
             minecraft_setbacks_total {setbacks}\n"
        )
    }
}
