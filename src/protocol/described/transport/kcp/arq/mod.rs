//! KCP itself: reliable, ordered messages over datagrams, as the reference C implementation speaks it.
//!
//! The `kcp` crate is not used because it keeps its retransmissions, duplicates and round trip to
//! itself, allocates for each segment, and asks to be woken every `interval` even when it is idle.

mod bytes;
mod pace;
mod receiver;
mod segment;
mod sender;
#[cfg(test)]
mod tests;

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use receiver::{Receiver, Reception};
use segment::{Command, distance};
pub use segment::{HEADER_BYTES, Segment};
use sender::Sender;

use crate::model::{Failure, Moment};
use crate::protocol::described::scratch::Scratch;

/// The reference refuses to send a message of more, and may have no room to receive one.
const MOST_FRAGMENTS: usize = 127;
const MOST_BACKLOG_BYTES: usize = 1 << 20;
/// Past this many, acknowledgements go out without waiting for the interval.
const MOST_HELD_ACKNOWLEDGEMENTS: usize = 1024;
const FIRST_WINDOW_PROBE_MS: u64 = 7000;
const LONGEST_WINDOW_PROBE_MS: u64 = 120_000;

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Fast,
    Normal,
}

impl From<Mode> for Tuning {
    fn from(mode: Mode) -> Self {
        match mode {
            Mode::Fast => Self::FAST,
            Mode::Normal => Self::NORMAL,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    pub nodelay: u8,
    pub interval_ms: u32,
    pub resend: u8,
    pub congestion_control: bool,
    pub send_window: u16,
    pub receive_window: u16,
    /// Without the bytes that the wrapping adds.
    pub mtu: usize,
    pub stream: bool,
    pub dead_link: u16,
    /// kcp-go backs off by a fixed step, and resends at the first sign of a loss, but once only.
    pub resends_as_kcp_go: bool,
}

impl Tuning {
    pub const FAST: Self = Self {
        nodelay: 1,
        interval_ms: 10,
        resend: 2,
        congestion_control: false,
        send_window: 32,
        receive_window: 128,
        mtu: 1400,
        stream: false,
        dead_link: 20,
        resends_as_kcp_go: false,
    };

    /// What the reference does until it is told otherwise.
    pub const NORMAL: Self = Self {
        nodelay: 0,
        interval_ms: 100,
        resend: 0,
        congestion_control: true,
        ..Self::FAST
    };

    fn segment_bytes(&self) -> usize {
        self.mtu - HEADER_BYTES
    }
}

/// What one flush sent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Flushed {
    pub retransmissions: u64,
    /// Marked messages that went out for the first time.
    pub marks: u64,
    pub link_is_dead: bool,
}

/// Asks a peer whose window is closed whether it has opened, in case its word was lost.
#[derive(Clone, Copy)]
struct WindowProbe {
    at_ms: u64,
    wait_ms: u64,
}

pub struct Arq {
    conv: u32,
    tuning: Tuning,
    sender: Sender,
    receiver: Receiver,
    /// The number and stamp of each segment to acknowledge.
    owed: Vec<(u32, u32)>,
    owes_window: bool,
    probe: Option<WindowProbe>,
    has_fresh_round_trip: bool,
    /// Timed flushes fall on whole intervals from here, as those of a client that polls do.
    opened_ms: u64,
    /// Since when something has been waiting for nothing but the next flush.
    waiting_since_ms: Option<u64>,
    deadline: Option<Moment>,
}

impl Arq {
    pub fn new(now: Moment, conv: u32, tuning: Tuning) -> Self {
        Self {
            conv,
            tuning,
            sender: Sender::new(&tuning),
            receiver: Receiver::default(),
            owed: Vec::new(),
            owes_window: false,
            probe: None,
            has_fresh_round_trip: false,
            opened_ms: now.as_millis(),
            waiting_since_ms: None,
            deadline: None,
        }
    }

    /// When to call `flush`, if `send` is not called first. An idle link needs no timer.
    pub fn deadline(&self) -> Option<Moment> {
        self.deadline
    }

    /// Whether the peer has yet to acknowledge something.
    pub fn has_backlog(&self) -> bool {
        self.sender.backlog_bytes() > 0
    }

    /// Marked messages that still wait for room in the window.
    pub fn unsent_marks(&self) -> u64 {
        self.sender.unsent_marks()
    }

    /// The smoothed round trip, if an acknowledgement has come since the last call.
    pub fn take_round_trip(&mut self) -> Option<Duration> {
        let smoothed = Duration::from_millis(self.sender.round_trip.smoothed_ms.into());
        std::mem::take(&mut self.has_fresh_round_trip).then_some(smoothed)
    }

    /// Queues a message, which must not be empty, for the next `flush`. A `marked` one is counted
    /// when it first goes out.
    pub fn send(&mut self, message: &[u8], marked: bool) -> Result<(), Failure> {
        let most = MOST_FRAGMENTS * self.tuning.segment_bytes();
        if !self.tuning.stream && message.len() > most {
            let length = message.len();
            let cause = format!("a message of {length} bytes is over KCP's limit of {most}");
            return Err(Failure::new("message_too_long", cause).without_retry());
        }
        if self.sender.backlog_bytes() + message.len() > MOST_BACKLOG_BYTES {
            let cause = "the server fell behind by 1 MiB of messages";
            return Err(Failure::new("congested", cause));
        }
        self.sender.push(message, marked, &self.tuning);
        Ok(())
    }

    /// Reads a datagram, and returns how many of its segments had come before.
    pub fn input(&mut self, arrived: Moment, mut datagram: &[u8]) -> Result<u64, &'static str> {
        let now_ms = arrived.as_millis();
        let oldest_before = self.sender.oldest;
        let (mut highest, mut duplicates) = (None, 0);
        let outcome = loop {
            let Some((segment, data)) = Segment::read(&mut datagram) else {
                break Err("is not KCP");
            };
            if segment.conv != self.conv {
                break Err("has another conv");
            }
            self.sender.peer_window = segment.window;
            self.sender.acknowledge_before(segment.awaited);
            match segment.command {
                Command::Data => {
                    let window = self.tuning.receive_window;
                    let reception = self.receiver.accept(&segment, data, window);
                    duplicates += u64::from(reception == Reception::Duplicate);
                    if reception != Reception::BeyondWindow {
                        self.owed.push((segment.number, segment.stamp));
                    }
                }
                Command::Acknowledge => {
                    if let Ok(sample_ms) = distance(now_ms as u32, segment.stamp).try_into() {
                        self.sender.round_trip.measured(sample_ms, &self.tuning);
                        self.has_fresh_round_trip = true;
                    }
                    self.sender.acknowledge(segment.number);
                    if highest.is_none_or(|highest| distance(segment.number, highest) > 0) {
                        highest = Some(segment.number);
                    }
                }
                Command::AskWindow => self.owes_window = true,
                Command::TellWindow => {}
            }
            if datagram.len() < HEADER_BYTES {
                break Ok(duplicates);
            }
        };
        self.sender
            .finish_input(oldest_before, highest, &self.tuning);
        self.schedule(now_ms);
        outcome
    }

    /// Hands the next whole message to `read`; in stream mode, the next piece of the stream.
    pub fn receive<T>(
        &mut self,
        now: Moment,
        read: impl FnOnce(&[u8]) -> T,
    ) -> Result<Option<T>, Failure> {
        let window = self.tuning.receive_window;
        let was_full = self.receiver.room(window) == 0;
        let result = self.receiver.take(window, read);
        if was_full && result.is_none() {
            let fragments = self.receiver.next_fragments().unwrap_or_default();
            let cause = format!("a message of {fragments} fragments does not fit the window");
            let failure = Failure::new("message_too_long", cause);
            return Err(failure.with_hint("Set kcp.arq.receive_window to 256 or more."));
        }
        if was_full && self.receiver.room(window) > 0 {
            self.owes_window = true;
            self.schedule(now.as_millis());
        }
        Ok(result)
    }

    /// Hands each datagram that is due to `emit`.
    pub fn flush(&mut self, now: Moment, mut emit: impl FnMut(&[u8])) -> Flushed {
        let now_ms = now.as_millis();
        let mut datagram = Scratch::take();
        let mtu = self.tuning.mtu;
        let mut write = |segment: Segment, data: &[u8]| {
            if datagram.len() + HEADER_BYTES + data.len() > mtu {
                emit(&datagram);
                datagram.clear();
            }
            segment.write(&mut datagram);
            datagram.extend_from_slice(data);
        };
        let blank = Segment {
            conv: self.conv,
            command: Command::Acknowledge,
            fragments_left: 0,
            window: self.receiver.room(self.tuning.receive_window),
            stamp: 0,
            number: 0,
            awaited: self.receiver.awaited,
            length: 0,
        };
        for (number, stamp) in self.owed.drain(..) {
            write(
                Segment {
                    number,
                    stamp,
                    ..blank
                },
                &[],
            );
        }
        if let Some(probe) = self.probe.as_mut().filter(|probe| probe.at_ms <= now_ms) {
            probe.wait_ms = (probe.wait_ms * 3 / 2).min(LONGEST_WINDOW_PROBE_MS);
            probe.at_ms = now_ms + probe.wait_ms;
            let command = Command::AskWindow;
            write(Segment { command, ..blank }, &[]);
        }
        if std::mem::take(&mut self.owes_window) {
            let command = Command::TellWindow;
            write(Segment { command, ..blank }, &[]);
        }
        let flushed = self.sender.flush(now_ms, blank, &self.tuning, write);
        if !datagram.is_empty() {
            emit(&datagram);
        }
        self.waiting_since_ms = None;
        self.schedule(now_ms);
        flushed
    }

    fn schedule(&mut self, now_ms: u64) {
        let first_probe = WindowProbe {
            at_ms: now_ms + FIRST_WINDOW_PROBE_MS,
            wait_ms: FIRST_WINDOW_PROBE_MS,
        };
        self.probe = (self.sender.peer_window == 0).then(|| self.probe.unwrap_or(first_probe));
        let data_ms = self.sender.due_ms(now_ms, &self.tuning);
        if !self.owed.is_empty() || self.owes_window || data_ms == Some(now_ms) {
            // The flush of this very millisecond counts as done.
            self.waiting_since_ms.get_or_insert(now_ms + 1);
        }
        let later_ms = data_ms.filter(|&at_ms| at_ms != now_ms);
        let probe_ms = self.probe.map(|probe| probe.at_ms);
        let due = [self.waiting_since_ms, later_ms, probe_ms];
        self.deadline = due.into_iter().flatten().min().map(|due_ms| {
            let since_opening = due_ms.saturating_sub(self.opened_ms);
            let interval = self.tuning.interval_ms.into();
            Moment::from_millis(self.opened_ms + since_opening.next_multiple_of(interval))
        });
        if self.owed.len() > MOST_HELD_ACKNOWLEDGEMENTS {
            self.deadline = Some(Moment::from_millis(now_ms));
        }
    }
}
