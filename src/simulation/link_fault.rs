//! A link that goes wrong between a service and its bots, alike for every protocol.

use std::ops::Range;
use std::time::Duration;

use crate::model::Moment;
use crate::practice::{Event, Peer, Replies, Reply, Service};

/// The first connection of a simulation. Later ones are left alone, to show that a bot comes back.
const FIRST_PEER: Peer = 0;
const FLOOD_INTERVAL: Duration = Duration::from_millis(10);

pub enum LinkFault {
    /// Hangs up after so many steps: the opening, each read, and each half of each write. Over
    /// datagrams, that is silence.
    ResetAfter(usize),
    /// From then on nothing reaches the service, which still sends.
    DeafFrom(Moment),
    /// Each byte of a stream is a write of its own.
    Trickle,
    /// In that time, these bytes come a hundred times a second between the service's own.
    Flood(Range<Moment>, Vec<u8>),
    /// Answers the bot's first words with these writes, in place of the service.
    Replace(Vec<Vec<u8>>),
}

pub struct FaultyLink {
    service: Box<dyn Service>,
    link_fault: LinkFault,
    has_hung_up: bool,
}

impl FaultyLink {
    pub fn new(service: Box<dyn Service>, link_fault: LinkFault) -> Self {
        Self {
            service,
            link_fault,
            has_hung_up: false,
        }
    }

    /// Counts a step, and says whether the link is still there for it.
    fn survives(&mut self, now: Moment, replies: &mut Replies) -> bool {
        match &mut self.link_fault {
            LinkFault::ResetAfter(0) if !self.has_hung_up => {
                self.has_hung_up = true;
                replies.push(Reply::Close(FIRST_PEER));
                self.serve(now, Event::Closed(FIRST_PEER), replies);
            }
            LinkFault::ResetAfter(steps) => *steps = steps.saturating_sub(1),
            _ => {}
        }
        !self.has_hung_up
    }

    fn serve(&mut self, now: Moment, event: Event<'_>, replies: &mut Replies) {
        let mut own = Replies::default();
        self.service.handle(now, event, &mut own);
        let mut wire = &own.wire[..];
        for reply in own.replies {
            let Reply::Send(peer, length) = reply else {
                replies.push(reply);
                continue;
            };
            let mut bytes = wire.split_off(..length).unwrap();
            if peer == FIRST_PEER && !self.survives(now, replies) {
                continue;
            }
            match self.link_fault {
                _ if peer != FIRST_PEER => {}
                LinkFault::Trickle => {
                    let pieces = std::mem::take(&mut bytes).chunks(1);
                    pieces.for_each(|byte| send(replies, peer, byte));
                }
                LinkFault::ResetAfter(0) => bytes = &bytes[..length / 2],
                _ => {}
            }
            send(replies, peer, bytes);
            if peer == FIRST_PEER {
                self.survives(now, replies);
            }
        }
    }
}

impl Service for Box<dyn Service> {
    fn handle(&mut self, now: Moment, event: Event<'_>, replies: &mut Replies) {
        (**self).handle(now, event, replies);
    }

    fn deadline(&self) -> Option<Moment> {
        (**self).deadline()
    }
}

fn send(replies: &mut Replies, peer: Peer, bytes: &[u8]) {
    replies.send(peer, |wire| wire.extend_from_slice(bytes));
}

impl Service for FaultyLink {
    fn handle(&mut self, now: Moment, event: Event<'_>, replies: &mut Replies) {
        match (&mut self.link_fault, &event) {
            (LinkFault::DeafFrom(from), Event::Received(FIRST_PEER, _)) if *from <= now => {}
            (LinkFault::Replace(writes), Event::Received(FIRST_PEER, _)) => {
                (writes.drain(..)).for_each(|bytes| send(replies, FIRST_PEER, &bytes));
            }
            (LinkFault::Flood(time, bytes), Event::Timeout) if time.contains(&now) => {
                time.start = now + FLOOD_INTERVAL;
                send(replies, FIRST_PEER, bytes);
            }
            (_, Event::Opened(FIRST_PEER) | Event::Received(FIRST_PEER, _)) => {
                if self.survives(now, replies) {
                    self.serve(now, event, replies);
                }
            }
            _ => self.serve(now, event, replies),
        }
    }

    fn deadline(&self) -> Option<Moment> {
        let flood = match &self.link_fault {
            LinkFault::Flood(time, _) if !time.is_empty() => Some(time.start),
            _ => None,
        };
        flood.into_iter().chain(self.service.deadline()).min()
    }
}
