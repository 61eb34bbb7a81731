//! The server's pace, from the clock updates that it sends about once a second.

use super::packet_writer::PacketWriter;
use crate::model::{Moment, Output};
use crate::protocol::minecraft::wire::{Fields, Malformed};

/// A minute's worth. A greater gain is a clock that was set, or another world's.
const MOST_GAIN: u32 = 1200;

#[derive(Default)]
pub struct Clock {
    last: Option<(Moment, i64)>,
}

impl Clock {
    pub fn update(
        &mut self,
        mut fields: Fields<'_>,
        arrived: Moment,
        line: &mut PacketWriter<'_>,
    ) -> Result<(), Malformed> {
        let reading = match fields.i64()? {
            // Some servers leave the world's age at zero, and keep only the time of day.
            0 if line.dialect.clock_has_day_time => fields.i64()?,
            age => age,
        };
        if let Some((since, before)) = self.last.replace((arrived, reading))
            && let Ok(ticks @ 1..=MOST_GAIN) = u32::try_from(reading.saturating_sub(before))
        {
            line.outbox.push(Output::Paced { since, ticks });
        }
        Ok(())
    }
}
