//! `tick`: the server's pace, from its clock updates.
//!
//! Servers send one every so many ticks, so the time between two gives the pace. The world's age in
//! them does not: in Cuberite it follows real time, and in Folia another region's ticks. It serves
//! only to tell a periodic update from one that was sent for another reason.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::packet_writer::PacketWriter;
use crate::model::{Metric, Moment, Output};
use crate::protocol::minecraft::wire::{Fields, Malformed};

const GAME_TICK: Duration = Duration::from_millis(50);
/// The ticks between two updates, in the game and nearly all other servers.
const USUAL_PERIOD: u32 = 20;
/// The brands whose age does not count the player's ticks, and their periods.
const PERIODS: [(&str, u32); 2] = [("cuberite", 64), ("folia", USUAL_PERIOD)];
/// A longer silence ends the session.
const MOST_SAMPLES: u32 = 64;

#[derive(Default)]
pub struct Clock {
    /// By the server's brand.
    known_period: Option<u32>,
    last: Option<(Moment, i64)>,
    /// The gain up to the last update, unless that was the first.
    last_gain: Option<u32>,
    /// When the next sample was due to begin, once there has been one.
    owed_since: Option<Moment>,
    /// The samples since the last update that have been counted as lost.
    lost: u32,
}

impl Clock {
    /// `brand` is in lower case.
    pub fn set_brand(&mut self, brand: &str) {
        let known = PERIODS.iter().find(|(name, _)| brand.contains(name));
        self.known_period = known.map(|&(_, period)| period);
    }

    /// Another world has another clock.
    pub fn restart(&mut self) {
        *self = Self {
            known_period: self.known_period,
            ..Self::default()
        };
    }

    fn period(&self) -> u32 {
        self.known_period.unwrap_or(USUAL_PERIOD)
    }

    pub fn update(
        &mut self,
        mut fields: Fields<'_>,
        arrived: Moment,
        writer: &mut PacketWriter<'_>,
    ) -> Result<(), Malformed> {
        let reading = match fields.i64()? {
            // Some servers leave the world's age at zero, and keep only the time of day.
            0 if writer.dialect.clock_has_day_time => fields.i64()?,
            age => age,
        };
        let (owed_since, lost) = (self.owed_since.take(), std::mem::take(&mut self.lost));
        let Some((since, before)) = self.last.replace((arrived, reading)) else {
            return Ok(());
        };
        let gain = u32::try_from(reading.saturating_sub(before)).unwrap_or(0);
        let (gap, last_gain) = (arrived - since, self.last_gain.replace(gain));
        // A long gain may be a slow period, but one that is short each time is a short period.
        let is_short_period = (1..USUAL_PERIOD).contains(&gain) && last_gain == Some(gain);
        let usual = if is_short_period { gain } else { USUAL_PERIOD };
        let ticks = self.known_period.unwrap_or(usual);
        if gain == USUAL_PERIOD && last_gain == Some(gain) {
            writer
                .shared
                .server
                .has_usual_clock
                .store(true, Ordering::Relaxed);
        }
        let is_period_sure = self.known_period.is_some()
            || writer.shared.server.has_usual_clock.load(Ordering::Relaxed);
        let follows_real_time = (GAME_TICK * gain).abs_diff(gap) < gap / 4;
        // The update at a spawn is off the beat, so the gap after it may be only part of a period.
        let is_whole_period = gain.saturating_add(2) >= ticks && last_gain.is_some();
        if gain == ticks && self.known_period.is_none()
            || is_period_sure && is_whole_period && follows_real_time
        {
            // A slow period stands for all that a healthy server would have had in its time.
            let samples = gap.div_duration_f64(GAME_TICK * ticks).round() as u32;
            for _ in lost..samples.clamp(1, MOST_SAMPLES) {
                writer.outbox.push(Output::Paced { since, ticks });
            }
            self.owed_since = Some(arrived);
        } else if gain > 0 {
            self.owed_since = owed_since.map(|_| arrived);
        }
        Ok(())
    }

    /// The game loop has answered, so a clock that is silent was turned off, and is not stuck.
    pub fn note_game_loop(&mut self, now: Moment) {
        if let Some(since) = &mut self.owed_since {
            *since = now.max(*since);
        }
    }

    /// When the oldest update that has not come was due.
    #[inline]
    pub fn oldest_owed(&self) -> Moment {
        (self.owed_since).map_or(Moment::NEVER, |since| since + GAME_TICK * self.period())
    }

    pub fn expire(&mut self, writer: &mut PacketWriter<'_>) {
        while self.oldest_owed() + writer.shared.needs.probe_timeout <= writer.now {
            let due = self.oldest_owed();
            writer.outbox.push(Output::TimedOut(Metric::TICK, due));
            (self.owed_since, self.lost) = (Some(due), self.lost + 1);
        }
    }
}
