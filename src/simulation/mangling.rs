//! A link that goes wrong between a service and its bots, alike for every protocol.

use std::ops::Range;
use std::time::Duration;

use crate::model::Moment;
use crate::practice::{Event, Peer, Replies, Reply, Service};

/// The first connection of a simulation. Later ones are left alone, to show that a bot comes back.
const VICTIM: Peer = 0;
const FLOOD_INTERVAL: Duration = Duration::from_millis(10);

pub enum Mangling {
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
    Impostor(Vec<Vec<u8>>),
}

pub struct Mangled {
    service: Box<dyn Service>,
    mangling: Mangling,
    has_hung_up: bool,
}

impl Mangled {
    pub fn new(service: Box<dyn Service>, mangling: Mangling) -> Self {
        Self {
            service,
            mangling,
            has_hung_up: false,
        }
    }

    /// Counts a step, and says whether the link is still there for it.
    fn survives(&mut self, now: Moment, replies: &mut Replies) -> bool {
        match &mut self.mangling {
            Mangling::ResetAfter(0) if !self.has_hung_up => {
                self.has_hung_up = true;
                replies.push(Reply::Close(VICTIM));
                self.serve(now, Event::Closed(VICTIM), replies);
            }
            Mangling::ResetAfter(steps) => *steps = steps.saturating_sub(1),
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
            if peer == VICTIM && !self.survives(now, replies) {
                continue;
            }
            match self.mangling {
                _ if peer != VICTIM => {}
                Mangling::Trickle => {
                    let pieces = std::mem::take(&mut bytes).chunks(1);
                    pieces.for_each(|byte| send(replies, peer, byte));
                }
                Mangling::ResetAfter(0) => bytes = &bytes[..length / 2],
                _ => {}
            }
            send(replies, peer, bytes);
            if peer == VICTIM {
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

impl Service for Mangled {
    fn handle(&mut self, now: Moment, event: Event<'_>, replies: &mut Replies) {
        match (&mut self.mangling, &event) {
            (Mangling::DeafFrom(from), Event::Received(VICTIM, _)) if *from <= now => {}
            (Mangling::Impostor(writes), Event::Received(VICTIM, _)) => {
                (writes.drain(..)).for_each(|bytes| send(replies, VICTIM, &bytes));
            }
            (Mangling::Flood(time, bytes), Event::Timeout) if time.contains(&now) => {
                time.start = now + FLOOD_INTERVAL;
                send(replies, VICTIM, bytes);
            }
            (_, Event::Opened(VICTIM) | Event::Received(VICTIM, _)) => {
                if self.survives(now, replies) {
                    self.serve(now, event, replies);
                }
            }
            _ => self.serve(now, event, replies),
        }
    }

    fn deadline(&self) -> Option<Moment> {
        let flood = match &self.mangling {
            Mangling::Flood(time, _) if !time.is_empty() => Some(time.start),
            _ => None,
        };
        flood.into_iter().chain(self.service.deadline()).min()
    }
}
