//! When ticks start and finish.
//!
//! A tick's cost is time that passes, not work done. So the network layer answers meanwhile, as a
//! real server's does, and the cost is the same on any machine.

use std::time::Duration;

use crate::model::Moment;

pub enum TickEvent {
    Start,
    /// With the time that the tick took.
    Finish(Duration),
}

pub struct Ticker {
    period: Duration,
    /// When the running tick was due, or else when the next one is.
    start: Moment,
    finish: Option<Moment>,
}

impl Ticker {
    pub fn new(ticks_per_second: f64) -> Self {
        Self {
            period: Duration::from_secs_f64(ticks_per_second.recip()),
            start: Moment::START,
            finish: None,
        }
    }

    pub fn deadline(&self) -> Moment {
        self.finish.unwrap_or(self.start)
    }

    pub fn poll(&mut self, now: Moment) -> Option<TickEvent> {
        if now < self.deadline() {
            return None;
        }
        if let Some(finish) = self.finish.take() {
            let work = now - self.start;
            self.start = finish.max(self.start + self.period);
            return Some(TickEvent::Finish(work));
        }
        // Ticks that a freeze has swallowed are not made up for.
        if now - self.start > self.period {
            self.start = now;
        }
        Some(TickEvent::Start)
    }

    /// Says what the tick that has just started costs.
    pub fn work_for(&mut self, cost: Duration) {
        self.finish = Some(self.start + cost);
    }
}
