//! Cuts messages into segments, and sends each until it is acknowledged.

use std::collections::VecDeque;

use super::bytes::ByteQueue;
use super::pace::{Congestion, RoundTrip};
use super::segment::{Command, Segment, distance};
use super::{Flushed, Tuning};

/// After this many transmissions, only a timeout sends a segment again.
const MOST_EARLY_RESENDS: u16 = 5;
/// What a peer is taken to have room for until it says.
const ASSUMED_WINDOW: u16 = 128;

#[derive(Default)]
struct Outgoing {
    resend_at_ms: u64,
    timeout_ms: u32,
    length: u16,
    transmissions: u16,
    /// How often a later segment was acknowledged first.
    overtaken: u16,
    /// The marked messages that end in this segment.
    marks: u16,
    fragments_left: u8,
    acknowledged: bool,
    /// Whether it has been resent early since its last timeout.
    was_resent_early: bool,
}

impl Outgoing {
    /// `is_idle` says that the flush has no new segment to send.
    fn is_overtaken(&self, is_idle: bool, tuning: &Tuning) -> bool {
        if tuning.resends_as_kcp_go {
            let is_far_behind = tuning.resend > 0 && self.overtaken >= tuning.resend.into();
            return !self.was_resent_early && (is_far_behind || (is_idle && self.overtaken > 0));
        }
        tuning.resend > 0
            && self.overtaken >= tuning.resend.into()
            && self.transmissions <= MOST_EARLY_RESENDS
    }
}

pub struct Sender {
    /// The number of the first segment of the queue.
    pub oldest: u32,
    /// First those in flight, then those that wait for the window; and their data.
    queue: VecDeque<Outgoing>,
    bytes: ByteQueue,
    in_flight: usize,
    pub peer_window: u16,
    pub round_trip: RoundTrip,
    congestion: Congestion,
}

impl Sender {
    pub fn new(tuning: &Tuning) -> Self {
        Self {
            oldest: 0,
            queue: VecDeque::new(),
            bytes: ByteQueue::default(),
            in_flight: 0,
            peer_window: ASSUMED_WINDOW,
            round_trip: RoundTrip::default(),
            congestion: Congestion::new(tuning),
        }
    }

    pub fn backlog_bytes(&self) -> usize {
        self.bytes.as_slice().len()
    }

    pub fn unsent_marks(&self) -> u64 {
        let waiting = self.queue.range(self.in_flight..);
        waiting.map(|segment| u64::from(segment.marks)).sum()
    }

    pub fn push(&mut self, message: &[u8], marked: bool, tuning: &Tuning) {
        self.bytes.push(message);
        let most = tuning.segment_bytes();
        let mut left = message.len();
        if tuning.stream
            && let Some(last) = self.queue.range_mut(self.in_flight..).next_back()
        {
            let added = left.min(most - usize::from(last.length));
            last.length += added as u16;
            left -= added;
        }
        for after in (0..left.div_ceil(most)).rev() {
            let length = left.min(most);
            left -= length;
            self.queue.push_back(Outgoing {
                length: length as u16,
                fragments_left: if tuning.stream { 0 } else { after as u8 },
                ..Outgoing::default()
            });
        }
        if let Some(last) = self.queue.back_mut() {
            last.marks += u16::from(marked);
        }
    }

    /// The place in the queue of a segment that is in flight.
    fn place(&self, number: u32) -> Option<usize> {
        let place = usize::try_from(distance(number, self.oldest)).ok();
        place.filter(|&place| place < self.in_flight)
    }

    pub fn acknowledge_before(&mut self, number: u32) {
        let count = usize::try_from(distance(number, self.oldest)).unwrap_or(0);
        for segment in self.queue.range_mut(..count.min(self.in_flight)) {
            segment.acknowledged = true;
        }
        self.retire();
    }

    pub fn acknowledge(&mut self, number: u32) {
        if let Some(place) = self.place(number) {
            self.queue[place].acknowledged = true;
            self.retire();
        }
    }

    fn retire(&mut self) {
        while let Some(segment) = self.queue.pop_front_if(|segment| segment.acknowledged) {
            self.bytes.discard(segment.length.into());
            self.oldest = self.oldest.wrapping_add(1);
            self.in_flight -= 1;
        }
    }

    /// Ends the reading of a datagram, whose highest acknowledgement is `highest`.
    pub fn finish_input(&mut self, oldest_before: u32, highest: Option<u32>, tuning: &Tuning) {
        let overtaken = highest.and_then(|number| self.place(number)).unwrap_or(0);
        for segment in self.queue.range_mut(..overtaken) {
            segment.overtaken = segment.overtaken.saturating_add(1);
        }
        if self.oldest != oldest_before && tuning.congestion_control {
            self.congestion.progressed(self.peer_window.into(), tuning);
        }
    }

    fn window(&self, tuning: &Tuning) -> usize {
        let window = usize::from(tuning.send_window.min(self.peer_window));
        if tuning.congestion_control {
            window.min(self.congestion.window as usize)
        } else {
            window
        }
    }

    /// When a flush will next have data to send.
    pub fn due_ms(&self, now_ms: u64, tuning: &Tuning) -> Option<u64> {
        if self.in_flight < self.queue.len().min(self.window(tuning)) {
            return Some(now_ms);
        }
        let flight = self.queue.range(..self.in_flight);
        let open = flight.filter(|segment| !segment.acknowledged);
        let times = open.map(|segment| {
            if segment.is_overtaken(true, tuning) {
                now_ms
            } else {
                segment.resend_at_ms
            }
        });
        times.min()
    }

    /// Writes what is due. `blank` holds the fields that all segments of a flush share.
    pub fn flush(
        &mut self,
        now_ms: u64,
        blank: Segment,
        tuning: &Tuning,
        mut write: impl FnMut(Segment, &[u8]),
    ) -> Flushed {
        let window = self.window(tuning);
        let is_idle = self.in_flight >= window.min(self.queue.len());
        self.in_flight = self.in_flight.max(window.min(self.queue.len()));
        let mut flushed = Flushed::default();
        let (mut timed_out, mut resent_early) = (false, false);
        let mut bytes = self.bytes.as_slice();
        for (place, segment) in self.queue.range_mut(..self.in_flight).enumerate() {
            let data;
            (data, bytes) = bytes.split_at(segment.length.into());
            let mut grace_ms = 0;
            if segment.acknowledged {
                continue;
            } else if segment.transmissions == 0 {
                segment.timeout_ms = self.round_trip.timeout_ms;
                if tuning.nodelay == 0 && !tuning.resends_as_kcp_go {
                    grace_ms = segment.timeout_ms / 8;
                }
                flushed.marks += u64::from(segment.marks);
            } else if now_ms >= segment.resend_at_ms {
                segment.timeout_ms = self.round_trip.backed_off(segment.timeout_ms, tuning);
                if tuning.resends_as_kcp_go {
                    (segment.overtaken, segment.was_resent_early) = (0, false);
                }
                timed_out = true;
            } else if segment.is_overtaken(is_idle, tuning) {
                if tuning.resends_as_kcp_go {
                    segment.timeout_ms = self.round_trip.timeout_ms;
                }
                (segment.overtaken, segment.was_resent_early) = (0, true);
                resent_early = true;
            } else {
                continue;
            }
            flushed.retransmissions += u64::from(segment.transmissions > 0);
            segment.transmissions = segment.transmissions.saturating_add(1);
            segment.resend_at_ms = now_ms + u64::from(segment.timeout_ms) + u64::from(grace_ms);
            flushed.link_is_dead |= segment.transmissions >= tuning.dead_link;
            let header = Segment {
                command: Command::Data,
                fragments_left: segment.fragments_left,
                stamp: now_ms as u32,
                number: self.oldest.wrapping_add(place as u32),
                length: segment.length.into(),
                ..blank
            };
            write(header, data);
        }
        if resent_early {
            self.congestion.resent_early(self.in_flight as u32, tuning);
        }
        if timed_out {
            self.congestion.timed_out(window as u32, tuning);
        }
        flushed
    }
}
