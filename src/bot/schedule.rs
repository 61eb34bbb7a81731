//! A schedule fixed in advance: events come on time whatever became of earlier ones, and one
//! that was slept through is skipped and counted, never made up in a burst.

use std::time::Duration;

use super::TickOutput;
use crate::model::{Moment, derive_seed};

pub struct Schedule {
    period_nanos: u64,
    /// The start of the period that holds the next event.
    window: Moment,
    next: Moment,
    /// Puts each event at a random point in its period.
    jitter_seed: Option<u64>,
    periods_passed: u64,
}

impl Schedule {
    /// An event at `phase` (0 to 1) of each period of the run, from `now` on.
    pub fn even(now: Moment, period: Duration, phase: f64) -> Self {
        let period_nanos = period.as_nanos() as u64;
        // Whole milliseconds, because that is when a worker wakes.
        let offset = Moment::from_millis(period.mul_f64(phase).as_millis() as u64);
        let periods = ((now - offset).as_nanos() as u64).div_ceil(period_nanos);
        let window = offset + Duration::from_nanos(periods * period_nanos);
        Self {
            period_nanos,
            window,
            next: window,
            jitter_seed: None,
            periods_passed: 0,
        }
    }

    /// An event in each period from `now` on, so that it cannot lock to the server's tick.
    pub fn jittered(now: Moment, period: Duration, seed: u64) -> Self {
        let mut schedule = Self {
            period_nanos: u64::try_from(period.as_nanos()).unwrap_or(u64::MAX),
            window: now,
            next: now,
            jitter_seed: Some(seed),
            periods_passed: 0,
        };
        schedule.advance(0);
        schedule
    }

    pub fn next(&self) -> Moment {
        self.next
    }

    /// Takes the event that is due, if one is: gives when it was due, and the events skipped before.
    #[inline]
    pub fn take(&mut self, now: Moment) -> Option<(Moment, u64)> {
        if now < self.next {
            return None;
        }
        let passed = (now - self.window).as_nanos() as u64 / self.period_nanos;
        self.advance(passed.saturating_sub(1));
        let (mut due, mut skipped) = (self.next, passed.saturating_sub(1));
        self.advance(1);
        if self.next <= now {
            (due, skipped) = (self.next, skipped + 1);
            self.advance(1);
        }
        Some((due, skipped))
    }

    /// Like `take`, and notes the event's timing. Gives the events skipped.
    #[inline]
    pub fn poll(&mut self, now: Moment, tick_output: &mut TickOutput) -> Option<u64> {
        let oldest = self.next;
        let (due, skipped) = self.take(now)?;
        tick_output.was_due(oldest, due);
        tick_output.skipped += skipped;
        Some(skipped)
    }

    fn advance(&mut self, periods: u64) {
        self.window += Duration::from_nanos(periods.saturating_mul(self.period_nanos));
        self.periods_passed += periods;
        let jitter = |seed| derive_seed(seed, self.periods_passed) % self.period_nanos;
        self.next = self.window + Duration::from_nanos(self.jitter_seed.map_or(0, jitter));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(millis: u64) -> Moment {
        Moment::from_millis(millis)
    }

    #[test]
    fn skips_what_was_slept_through_and_keeps_its_phase() {
        let mut ticks = Schedule::even(at(120), Duration::from_millis(50), 0.3);
        assert_eq!(ticks.take(at(164)), None);
        assert_eq!(ticks.take(at(165)), Some((at(165), 0)));
        assert_eq!(ticks.take(at(264)), Some((at(215), 0)));
        assert_eq!(ticks.take(at(2270)), Some((at(2265), 40)));
        assert_eq!((ticks.take(at(2270)), ticks.next()), (None, at(2315)));
    }

    #[test]
    fn a_jittered_event_comes_once_a_period_or_is_counted() {
        for step in [1, 700, 3300] {
            let mut probes = Schedule::jittered(at(0), Duration::from_secs(1), 5);
            let looks = (0..330_000).step_by(step).chain([330_000]);
            let events: Vec<_> = looks.filter_map(|now| probes.take(at(now))).collect();
            let skipped: u64 = events.iter().map(|event| event.1).sum();
            assert_eq!(
                events.len() as u64 + skipped,
                330,
                "looking every {step} ms"
            );
        }
    }
}
