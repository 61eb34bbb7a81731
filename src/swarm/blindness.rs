//! The spans in which a worker did not look at its sockets, because it was frozen or overloaded.
//! What was in flight then cannot be dated, and must not be blamed on the server.

use std::collections::VecDeque;
use std::time::Duration;

use crate::bot::LATE;
use crate::model::Moment;

/// Over 25 ms each, so these cover at least the last two minutes.
const MOST_SPANS: usize = 5000;

#[derive(Default)]
pub struct Blindness {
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

impl Blindness {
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
    pub fn date(&self, start: Moment, end: Moment) -> Option<Duration> {
        let (whole, blind) = (end - start, self.within(start, end));
        match blind <= LATE {
            true => Some(whole),
            false => whole.checked_sub(blind).filter(|&sure| sure >= blind),
        }
    }
}
