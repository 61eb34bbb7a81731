//! How long to wait for an acknowledgement, and how much to have in flight.
//!
//! The arithmetic is the reference implementation's, rounding included, so that a bot resends when
//! a real client would.

use super::Tuning;

const FIRST_TIMEOUT_MS: u32 = 200;
const LONGEST_TIMEOUT_MS: u32 = 60_000;
const LEAST_THRESHOLD: u32 = 2;

pub struct RoundTrip {
    pub smoothed_ms: u32,
    variation_ms: u32,
    pub timeout_ms: u32,
}

impl Default for RoundTrip {
    fn default() -> Self {
        Self {
            smoothed_ms: 0,
            variation_ms: 0,
            timeout_ms: FIRST_TIMEOUT_MS,
        }
    }
}

impl RoundTrip {
    pub fn measured(&mut self, sample_ms: u32, tuning: &Tuning) {
        let sample_ms = sample_ms.min(LONGEST_TIMEOUT_MS);
        if self.smoothed_ms == 0 {
            self.smoothed_ms = sample_ms;
            self.variation_ms = sample_ms / 2;
        } else {
            self.variation_ms = (3 * self.variation_ms + sample_ms.abs_diff(self.smoothed_ms)) / 4;
            self.smoothed_ms = ((7 * self.smoothed_ms + sample_ms) / 8).max(1);
        }
        let least_ms = if tuning.nodelay == 0 { 100 } else { 30 };
        let timeout_ms = self.smoothed_ms + tuning.interval_ms.max(4 * self.variation_ms);
        self.timeout_ms = timeout_ms.clamp(least_ms, LONGEST_TIMEOUT_MS);
    }

    /// The next timeout of a segment whose last one ran out.
    pub fn backed_off(&self, timeout_ms: u32, tuning: &Tuning) -> u32 {
        timeout_ms.saturating_add(match tuning.nodelay {
            0 if tuning.resends_as_kcp_go => self.timeout_ms,
            0 => timeout_ms.max(self.timeout_ms),
            1 if !tuning.resends_as_kcp_go => timeout_ms / 2,
            _ => self.timeout_ms / 2,
        })
    }
}

pub struct Congestion {
    /// In segments.
    pub window: u32,
    threshold: u32,
    /// The window in bytes, which grows by less than a segment at a time.
    bytes: u64,
}

impl Congestion {
    pub fn new(tuning: &Tuning) -> Self {
        Self {
            window: 1,
            threshold: LEAST_THRESHOLD,
            bytes: tuning.segment_bytes() as u64,
        }
    }

    pub fn progressed(&mut self, peer_window: u32, tuning: &Tuning) {
        let segment = tuning.segment_bytes() as u64;
        if self.window >= peer_window {
            return;
        }
        if self.window < self.threshold {
            self.window += 1;
            self.bytes += segment;
        } else {
            self.bytes += segment * segment / self.bytes + segment / 16;
            if u64::from(self.window + 1) * segment <= self.bytes {
                self.window = self.bytes.div_ceil(segment) as u32;
            }
        }
        if self.window > peer_window {
            self.shrink(peer_window, tuning);
        }
    }

    pub fn resent_early(&mut self, in_flight: u32, tuning: &Tuning) {
        self.threshold = (in_flight / 2).max(LEAST_THRESHOLD);
        self.shrink(self.threshold + u32::from(tuning.resend), tuning);
    }

    pub fn timed_out(&mut self, window: u32, tuning: &Tuning) {
        self.threshold = (window / 2).max(LEAST_THRESHOLD);
        self.shrink(1, tuning);
    }

    fn shrink(&mut self, window: u32, tuning: &Tuning) {
        self.window = window;
        self.bytes = u64::from(window) * tuning.segment_bytes() as u64;
    }
}
