//! The spans in which a worker did not look at its sockets, because it was frozen or overloaded.
//! What was in flight then cannot be dated, and must not be blamed on the server.

use std::collections::VecDeque;
use std::time::Duration;

use crate::bot::LATE;
use crate::model::Moment;
use crate::net::MOST_READ_BYTES;

/// Over 25 ms each, so these cover at least the last two minutes.
const MOST_SPANS: usize = 5000;

#[derive(Default)]
pub struct PollGaps {
    last_look: Moment,
    spans: VecDeque<(Moment, Moment)>,
}

/// How much of the time from `start` to `end` lies in these spans, which come newest first.
pub fn overlap(
    spans: impl Iterator<Item = (Moment, Moment)>,
    start: Moment,
    end: Moment,
) -> Duration {
    let reaching = spans.take_while(|&(_, until)| until > start);
    reaching
        .map(|(from, until)| until.min(end) - from.max(start))
        .sum()
}

impl PollGaps {
    #[inline]
    pub fn look(&mut self, now: Moment) {
        if now - self.last_look > LATE {
            if self.spans.len() == MOST_SPANS {
                self.spans.pop_front();
            }
            self.spans.push_back((self.last_look, now));
        }
        self.last_look = now;
    }

    pub fn within(&self, start: Moment, end: Moment) -> Duration {
        let ongoing = (end - self.last_look > LATE).then_some((self.last_look, end));
        let spans = ongoing.into_iter().chain(self.spans.iter().rev().copied());
        overlap(spans, start, end)
    }

    /// The part of a wait that is surely the server's; `None` where that part is the smaller one.
    /// So a hiccup of ours cannot hide a long stall, and a freeze of ours cannot pass for one.
    /// The bot's own socket held more than we could read from `behind_since` on.
    pub fn date(&self, start: Moment, end: Moment, behind_since: Moment) -> Option<Duration> {
        let behind_since = behind_since.max(start).min(end);
        let blind = self.within(start, behind_since) + (end - behind_since);
        let whole = end - start;
        if blind <= LATE {
            Some(whole)
        } else {
            whole.checked_sub(blind).filter(|&sure| sure >= blind)
        }
    }
}

/// Follows whether one bot's reads keep filling the whole buffer. TCP then holds the rest back at
/// the server, where no stamp of ours can tell how long it waited.
#[derive(Clone, Copy)]
pub struct ReadBacklog {
    since: Moment,
    last_read: Moment,
}

impl ReadBacklog {
    pub const NONE: Self = Self {
        since: Moment::NEVER,
        last_read: Moment::START,
    };

    /// `Moment::NEVER` unless the reading was still behind at `now`.
    pub fn since(self, now: Moment) -> Moment {
        if now - self.last_read <= LATE {
            self.since
        } else {
            Moment::NEVER
        }
    }

    #[inline]
    pub fn note_read(&mut self, now: Moment, length: usize) {
        *self = if length == MOST_READ_BYTES {
            Self {
                since: self.since(now).min(now),
                last_read: now,
            }
        } else {
            Self::NONE
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_behind_unread_bytes_is_ours_and_a_stall_before_them_is_not() {
        let (mut poll_gaps, mut read_backlog) = (PollGaps::default(), ReadBacklog::NONE);
        let at = Moment::from_millis;
        for millis in (0..=1200).step_by(10) {
            poll_gaps.look(at(millis));
            let is_full = millis >= 1000;
            read_backlog.note_read(at(millis), if is_full { MOST_READ_BYTES } else { 9 });
        }
        let date = |asked| poll_gaps.date(at(asked), at(1200), read_backlog.since(at(1200)));
        assert_eq!(date(100), Some(Duration::from_millis(900)));
        assert_eq!(date(990), None);
        assert_eq!(date(1190), Some(Duration::from_millis(10)));
        assert_eq!(read_backlog.since(at(1300)), Moment::NEVER);
        read_backlog.note_read(at(1210), 9);
        assert_eq!(read_backlog.since(at(1210)), Moment::NEVER);
    }

    #[test]
    fn a_freeze_and_the_backlog_that_it_leaves_are_both_ours() {
        let (mut poll_gaps, at) = (PollGaps::default(), Moment::from_millis);
        let looks = (0..=2000).chain(2400..=2800);
        looks.for_each(|millis| poll_gaps.look(at(millis)));
        let date = |asked| poll_gaps.date(at(asked), at(2800), at(2400));
        assert_eq!(date(1999), None);
        assert_eq!(date(1000), Some(Duration::from_secs(1)));
    }
}
