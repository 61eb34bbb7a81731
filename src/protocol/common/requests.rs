//! A bot's requests that await their replies, oldest first.
//!
//! One stays open after it has timed out, or its late reply would pass for a quick one to the next.

use std::collections::VecDeque;
use std::time::Duration;

use crate::model::{Metric, Outbox, Output, Ticket};

/// Past this many the oldest is forgotten; at 20 a second, it is over three minutes old.
const MOST_OPEN: usize = 4096;

pub struct Request<T> {
    /// `None` if it is not timed, and only takes its turn.
    metric: Option<Metric>,
    pub ticket: Ticket,
    /// What the protocol knows its reply by.
    pub about: T,
}

impl<T> Request<T> {
    /// `outcome` is `Output::Answered`, or another way for a question to end.
    pub fn end(&self, outcome: fn(Metric, Ticket) -> Output, outbox: &mut Outbox) {
        (outbox.outputs).extend(self.metric.map(|metric| outcome(metric, self.ticket)));
    }
}

pub struct OpenRequests<T = ()> {
    open: VecDeque<Request<T>>,
    next_ticket: Ticket,
    /// Replies in order that are still owed to requests that were forgotten.
    forgotten: u32,
}

impl<T> Default for OpenRequests<T> {
    fn default() -> Self {
        Self::starting_at(0)
    }
}

impl<T> OpenRequests<T> {
    /// For a second queue of one metric, whose tickets must differ from the first's.
    pub fn starting_at(next_ticket: Ticket) -> Self {
        Self {
            open: VecDeque::new(),
            next_ticket,
            forgotten: 0,
        }
    }

    pub fn next_ticket(&self) -> Ticket {
        self.next_ticket
    }

    /// Call it with the write that sends the request.
    pub fn ask(&mut self, metric: Option<Metric>, about: T, outbox: &mut Outbox) {
        let ticket = self.push(metric, about);
        if let Some(metric) = metric {
            outbox.push(Output::Asked(metric, ticket));
        }
    }

    /// For a request that may take longer than a probe, such as a step of a login.
    pub fn ask_within(&mut self, metric: Metric, timeout: Duration, about: T, outbox: &mut Outbox) {
        let ticket = self.push(Some(metric), about);
        outbox.push(Output::AskedWithin(metric, ticket, timeout));
    }

    fn push(&mut self, metric: Option<Metric>, about: T) -> Ticket {
        if self.open.len() == MOST_OPEN {
            self.open.pop_front();
            self.forgotten = self.forgotten.saturating_add(1);
        }
        let ticket = self.next_ticket;
        self.next_ticket = ticket.wrapping_add(1);
        self.open.push_back(Request {
            metric,
            ticket,
            about,
        });
        ticket
    }

    /// The request whose turn it is, where all are answered in order.
    pub fn take_next(&mut self) -> Option<Request<T>> {
        if self.forgotten > 0 {
            self.forgotten -= 1;
            return None;
        }
        self.open.pop_front()
    }

    /// The oldest that fits.
    pub fn take(&mut self, fits: impl Fn(&Request<T>) -> bool) -> Option<Request<T>> {
        self.open.remove(self.open.iter().position(fits)?)
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.open.iter().map(|request| &request.about)
    }

    pub fn len(&self) -> usize {
        self.open.len()
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    /// No reply will come to these, so they time out as lost.
    pub fn give_up(&mut self, is_hopeless: impl Fn(&T) -> bool) {
        self.open.retain(|request| !is_hopeless(&request.about));
        if self.open.is_empty() {
            self.forgotten = 0;
        }
    }

    /// No reply will come to any, through no slowness of the server.
    pub fn withdraw(&mut self, outbox: &mut Outbox) {
        (self.open.iter()).for_each(|request| request.end(Output::Withdrawn, outbox));
        self.give_up(|_| true);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replies_to_forgotten_requests_are_not_taken_for_newer_ones() {
        let (mut requests, mut outbox) = (OpenRequests::default(), Outbox::default());
        for number in 0..MOST_OPEN + 2 {
            requests.ask(None, number, &mut outbox);
        }
        let answered = [(); 3].map(|()| requests.take_next().map(|it| it.about));
        assert_eq!(answered, [None, None, Some(2)]);
    }
}
