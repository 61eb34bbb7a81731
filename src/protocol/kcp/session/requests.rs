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
        let is_stale =
            |old: &mut Request| old.rpc != 0 && (old.rpc == rpc || now - old.asked > timeout * 2);
        while self.open.pop_front_if(is_stale).is_some() {}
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

    fn take(&mut self, is_it: impl Fn(&Request) -> bool) -> Option<Request> {
        self.open.remove(self.open.iter().position(is_it)?)
    }

    pub fn abandon(&mut self) -> impl Iterator<Item = Request> {
        self.open.drain(..)
    }
}
