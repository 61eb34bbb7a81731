//! Matches answers to `POS` messages. They carry no id, so it goes by order, and must notice when
//! the flood guard has swallowed some.

use std::collections::VecDeque;
use std::time::Duration;

use super::MmsSession;
use crate::model::{Failure, Metric, Moment, Outbox, Output, Ticket};
use crate::protocol::mms::settings::FLOOD_REMEDY;

/// A server that sends a list, yet has answered nothing for this long, is ignoring the bot.
const SILENCE: Duration = Duration::from_millis(250);
/// Far more than a bot asks within any timeout.
const MOST_PROBES_OPEN: usize = 4096;

#[derive(Default)]
pub struct Positions {
    /// Both count every `POS`, and the count is its ticket.
    asked: Ticket,
    answered: Ticket,
    /// The open ones that are probes, oldest first.
    timed: VecDeque<Ticket>,
    /// Since when the oldest open one has been first in line.
    waiting_since: Moment,
    /// What the flood guard has counted since the last list.
    round_bytes: usize,
}

impl Positions {
    pub fn ask(&mut self, now: Moment, is_timed: bool, outbox: &mut Outbox) {
        if self.asked == self.answered {
            self.waiting_since = now;
        }
        self.asked = self.asked.wrapping_add(1);
        if is_timed {
            if self.timed.len() == MOST_PROBES_OPEN {
                self.timed.pop_front();
            }
            self.timed.push_back(self.asked);
            outbox.push(Output::Asked(Metric::ACTION, self.asked));
        }
    }

    pub fn answer(&mut self, arrived: Moment, outbox: &mut Outbox) {
        if self.asked != self.answered {
            self.answered = self.answered.wrapping_add(1);
            self.waiting_since = arrived;
            if let Some(ticket) = self.timed.pop_front_if(|it| *it == self.answered) {
                outbox.push(Output::Answered(Metric::ACTION, ticket));
            }
        }
    }

    /// No answer will come to those that are open, so their probes time out as lost.
    pub fn give_up(&mut self) {
        self.answered = self.asked;
        self.timed.clear();
    }

    pub fn spend(&mut self, bytes: usize) {
        self.round_bytes = self.round_bytes.saturating_add(bytes);
    }
}

impl MmsSession {
    /// The server's round starts a little before ours, so near the limit counts as over it.
    pub(super) fn is_flooding(&self) -> bool {
        let limit = self.shared.mms.settings.flood_limit as usize;
        limit > 0 && self.positions.round_bytes > limit / 10 * 9
    }

    /// With each list, the flood guard starts to count afresh.
    pub(super) fn end_round(&mut self, arrived: Moment, outbox: &mut Outbox) {
        let Positions {
            asked,
            answered,
            waiting_since,
            ..
        } = self.positions;
        if self.is_flooding() && asked != answered && arrived - waiting_since > SILENCE {
            self.positions.give_up();
            let message = "the server ignored a bot that was over its flood limit";
            let failure = Failure::new("flood_guard", message).with_hint(FLOOD_REMEDY);
            outbox.push(Output::Erred(failure));
        }
        self.positions.round_bytes = 0;
    }
}
