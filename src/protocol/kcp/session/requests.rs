//! The requests that await their replies, and which of them a message answers.

use std::collections::VecDeque;
use std::time::Duration;

use crate::model::{Moment, Ticket};
use crate::protocol::kcp::game::MessageId;

/// Past this many the oldest is forgotten; at 20 a second, it is over three minutes old.
const MOST_OPEN: usize = 4096;

#[derive(Clone, Copy)]
pub struct Request {
    pub message: MessageId,
    pub ticket: Ticket,
    /// 0 if its reply is known only by its command and its turn.
    pub rpc: u32,
    pub reply_command: u32,
    asked: Moment,
}

#[derive(Default)]
pub struct Requests {
    open: VecDeque<Request>,
    issued: Ticket,
}

impl Requests {
    /// `most_rpc` is 0 where the reply will bear no `rpc`. Such a request stays open after it has
    /// timed out, or its late reply would pass for a quick one to the next.
    pub fn ask(
        &mut self,
        now: Moment,
        (message, reply_command): (MessageId, u32),
        most_rpc: u32,
        timeout: Duration,
    ) -> Request {
        let rpc = self.issued.checked_rem(most_rpc).map_or(0, |rpc| rpc + 1);
        self.issued = self.issued.wrapping_add(1);
        let is_stale = |old: &Request| old.rpc == rpc || now - old.asked > timeout * 2;
        self.open.retain(|old| old.rpc == 0 || !is_stale(old));
        if self.open.len() == MOST_OPEN {
            self.open.pop_front();
        }
        let request = Request {
            message,
            ticket: self.issued,
            rpc,
            reply_command,
            asked: now,
        };
        self.open.push_back(request);
        request
    }

    /// The request that a message of this command and `rpc` is the awaited reply to.
    pub fn answered(&mut self, command: u32, rpc: u32) -> Option<Request> {
        self.take(|request| {
            request.reply_command == command && (request.rpc == 0 || request.rpc == rpc)
        })
    }

    /// The request with this `rpc`, which got another type of reply than it awaited.
    pub fn refused(&mut self, rpc: u32) -> Option<Request> {
        self.take(|request| request.rpc != 0 && request.rpc == rpc)
    }

    /// The oldest request without an `rpc` whose refusal this is. Left open, it would take the next
    /// one's reply, and so would each after it.
    pub fn refused_in_order(&mut self, is_refused: impl Fn(MessageId) -> bool) -> Option<Request> {
        self.take(|request| request.rpc == 0 && is_refused(request.message))
    }

    fn take(&mut self, is_it: impl Fn(&Request) -> bool) -> Option<Request> {
        self.open.remove(self.open.iter().position(is_it)?)
    }

    pub fn abandon(&mut self) -> impl Iterator<Item = Request> {
        self.open.drain(..)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ask(requests: &mut Requests, second: u64, command: u32, most_rpc: u32) -> Request {
        let now = Moment::from_millis(second * 1000);
        requests.ask(
            now,
            (MessageId(0), command),
            most_rpc,
            Duration::from_secs(10),
        )
    }

    #[test]
    fn without_an_rpc_a_late_reply_is_not_taken_for_a_quick_one() {
        let mut requests = Requests::default();
        let asked = [(0, 5), (1, 6), (100, 5)]
            .map(|(second, command)| ask(&mut requests, second, command, 0).ticket);
        let answered =
            [5, 5, 5, 6].map(|command| requests.answered(command, 0).map(|it| it.ticket));
        assert_eq!(
            answered,
            [Some(asked[0]), Some(asked[2]), None, Some(asked[1])]
        );
    }

    #[test]
    fn with_an_rpc_replies_come_in_any_order_and_a_push_is_none() {
        let mut requests = Requests::default();
        let [first, second] = [0, 1].map(|second| ask(&mut requests, second, 5, 255));
        assert!(requests.answered(5, 0).is_none() && requests.refused(0).is_none());
        assert_eq!(
            requests.answered(5, second.rpc).unwrap().ticket,
            second.ticket
        );
        assert_eq!(requests.refused(first.rpc).unwrap().ticket, first.ticket);
    }

    #[test]
    fn a_narrow_rpc_wraps_and_names_only_the_newest_request() {
        let mut requests = Requests::default();
        ask(&mut requests, 0, 9, 0);
        let asked: Vec<_> = (0..600).map(|_| ask(&mut requests, 0, 5, 255)).collect();
        assert!(asked.iter().all(|request| (1..=255).contains(&request.rpc)));
        assert_eq!(
            requests.answered(5, asked[599].rpc).unwrap().ticket,
            asked[599].ticket
        );
        assert!(requests.answered(5, asked[599].rpc).is_none());
    }

    #[test]
    fn without_an_rpc_a_refusal_closes_the_oldest_request() {
        let mut requests = Requests::default();
        let [first, second] = [0, 1].map(|second| ask(&mut requests, second, 5, 0).ticket);
        assert!(requests.refused_in_order(|_| false).is_none());
        assert_eq!(requests.refused_in_order(|_| true).unwrap().ticket, first);
        assert_eq!(requests.answered(5, 0).unwrap().ticket, second);
    }
}
