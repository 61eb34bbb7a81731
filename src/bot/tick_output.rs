//! What a bot did at one moment. A worker has one of these, so a bot keeps no queue of its own.

use std::time::Duration;

use crate::model::{Act, Counter, Moment, Output, Pose};

/// A send that is later than this, through our own fault, counts against the run's validity.
pub const LATE: Duration = Duration::from_millis(25);

#[derive(Default)]
pub struct TickOutput {
    /// Whether a tick was due, and where the bot is on it.
    pub ticked: bool,
    pub pose: Option<Pose>,
    pub acts: Vec<Act>,
    pub outputs: Vec<Output>,
    /// When the oldest and the newest of the scheduled things that make up this send were due.
    pub due: Option<(Moment, Moment)>,
    /// Ticks, probes and rounds of a script that were skipped because we came too late.
    pub skipped: u64,
    pub moves_missed: u64,
}

impl TickOutput {
    pub fn count(&mut self, counter: Counter, amount: u64) {
        self.outputs.push(Output::Counted(counter, amount));
    }

    pub fn was_due(&mut self, oldest: Moment, newest: Moment) {
        let (first, last) = self.due.unwrap_or((oldest, newest));
        self.due = Some((first.min(oldest), last.min(newest)));
    }

    /// Forgets all but the outputs, which the driver takes one by one.
    #[inline]
    pub fn clear(&mut self) {
        (self.ticked, self.pose, self.due) = (false, None, None);
        (self.skipped, self.moves_missed) = (0, 0);
        self.acts.clear();
    }
}
