//! Where a session puts its outputs. A worker has one, so a bot keeps no queue of its own.

use super::{Counter, Direction, Failure, Link, Metric, Moment, Output, TrafficCounter, Volume};

#[derive(Default)]
pub struct Outbox {
    pub outputs: Vec<Output>,
    /// The bytes of every `Output::Transmit`, one after another.
    pub wire: Vec<u8>,
    /// Something is timed from these bytes, so they must not wait for other bots' sends.
    pub is_timed: bool,
    /// Whether anyone reads `Output::Traced`.
    pub tracing: bool,
    /// Boxed, because the outbox is moved for each input.
    pub traffic: Option<Box<TrafficCounter>>,
}

impl Outbox {
    #[inline]
    pub fn push(&mut self, output: Output) {
        self.is_timed |= matches!(output, Output::Asked(..));
        self.outputs.push(output);
    }

    #[inline]
    pub fn count(&mut self, counter: Counter, amount: u64) {
        self.push(Output::Counted(counter, amount));
    }

    /// Counts a packet or message of so many bytes under its kind; see `TrafficCounter::add`.
    #[inline]
    pub fn count_kind(
        &mut self,
        direction: Direction,
        number: u64,
        bytes: usize,
        name: impl FnOnce() -> String,
    ) {
        if let Some(traffic) = &mut self.traffic {
            traffic.add(direction, number, Volume::one(bytes), name);
        }
    }

    /// Something that began at `since` ended with this input.
    pub fn measure(&mut self, metric: Metric, since: Moment) {
        self.push(Output::Measured(metric, since));
    }

    /// Counts a failed step as lost, unless it failed because this machine ran out of something.
    pub fn lose(&mut self, metric: Metric, failure: &Failure) {
        if failure.kind != Failure::OWN_LIMIT {
            self.push(Output::Lost(metric));
        }
    }

    /// Sends what `fill` appends on a stream. Writes to one link in a row share a system call.
    #[inline]
    pub fn write(&mut self, link: Link, fill: impl FnOnce(&mut Vec<u8>)) {
        let added = self.append(fill);
        let last = self.outputs.iter_mut().rev().find(|output| {
            matches!(
                output,
                Output::Transmit { .. } | Output::Connect(..) | Output::Disconnect(_)
            )
        });
        match last {
            Some(Output::Transmit { link: same, length }) if *same == link => *length += added,
            _ if added == 0 => {}
            _ => self.push(Output::Transmit {
                link,
                length: added,
            }),
        }
    }

    /// Sends what `fill` appends as one datagram.
    pub fn datagram(&mut self, link: Link, fill: impl FnOnce(&mut Vec<u8>)) {
        let length = self.append(fill);
        self.push(Output::Transmit { link, length });
    }

    #[inline]
    fn append(&mut self, fill: impl FnOnce(&mut Vec<u8>)) -> usize {
        let before = self.wire.len();
        fill(&mut self.wire);
        self.wire.len() - before
    }

    /// Describes a packet for `check --trace`; `line` runs only then.
    #[inline]
    pub fn trace(&mut self, line: impl FnOnce() -> String) {
        if self.tracing {
            self.push(Output::Traced(line()));
        }
    }
}
