//! Matches answers to `POS` messages. They carry no id, so it goes by order, and must notice when
//! the flood guard has swallowed some.

use std::time::Duration;

use super::MmsSession;
use crate::model::{Failure, Metric, Moment, Outbox, Output};
use crate::protocol::common::OpenRequests;
use crate::protocol::mms::settings::FLOOD_REMEDY;

/// A server that sends a list, yet has answered nothing for this long, is ignoring the bot.
const SILENCE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Positions {
    /// Every `POS` takes its turn, but only probes are timed.
    open: OpenRequests,
    /// Since when the oldest open one has been first in line.
    waiting_since: Moment,
    /// What the flood guard has counted since the last list.
    round_bytes: usize,
}

impl Positions {
    pub fn ask(&mut self, now: Moment, is_timed: bool, outbox: &mut Outbox) {
        if self.open.is_empty() {
            self.waiting_since = now;
        }
        self.open
            .ask(is_timed.then_some(Metric::ACTION), (), outbox);
    }

    pub fn answer(&mut self, arrived: Moment, outbox: &mut Outbox) {
        self.waiting_since = arrived;
        if let Some(request) = self.open.take_next() {
            request.end(Output::Answered, outbox);
        }
    }

    /// No answer will come to those that are open, so their probes time out as lost.
    pub fn give_up(&mut self) {
        self.open.give_up(|()| true);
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
        let is_ignored =
            !self.positions.open.is_empty() && arrived - self.positions.waiting_since > SILENCE;
        if self.is_flooding() && is_ignored {
            self.positions.give_up();
            let message = "the server ignored a bot that was over its flood limit";
            let failure = Failure::new("flood_guard", message).with_hint(FLOOD_REMEDY);
            outbox.push(Output::Erred(failure));
        }
        self.positions.round_bytes = 0;
    }
}
