//! A session's connections: from a name, past the guard, to an open socket.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Driver, WorkerContext};
use crate::model::{
    Address, Carrier, Counter, Failure, Input, Link, Metric, Moment, derive_seed, prefetch,
};
use crate::net::{Candidates, Event, EventKind, Owner, Route, Socket, Transport};
use crate::swarm::Task;

pub type Links = SmallVec<[Connection; 1]>;

pub struct Connection {
    link: Link,
    carrier: Carrier,
    /// `None` while the name is being looked up.
    socket: Option<Socket>,
    /// Kept until the server has shown that it is there.
    opening: Option<Box<Opening>>,
    is_open: bool,
    has_received: bool,
}

struct Opening {
    address: Address,
    since: Moment,
    /// The addresses of the name, which one is being tried, and how many have been.
    candidates: Option<(Arc<Candidates>, usize, usize)>,
    /// What the session wrote before the link was open.
    early: Vec<Vec<u8>>,
}

impl<'a> Driver<'a> {
    /// Starts to load what the next tick or read will need.
    #[inline]
    pub fn prefetch(&self, transport: &dyn Transport) {
        prefetch(&*self.session);
        if let Some(socket) = self.links.first().and_then(|it| it.socket) {
            transport.prefetch(socket);
        }
    }

    /// Whether the server that the bot turned to last has yet to send a byte.
    pub(super) fn is_unanswered(&self) -> bool {
        self.links.last().is_some_and(|link| !link.has_received)
    }

    fn place_of(&self, link: Link) -> Option<usize> {
        self.links.iter().position(|known| known.link == link)
    }

    pub(super) fn connect(
        &mut self,
        context: &mut WorkerContext<'a>,
        now: Moment,
        link: Link,
        carrier: Carrier,
        address: Address,
    ) {
        self.disconnect(context, link);
        let known = context.background.known(&address);
        if known.is_none() {
            context
                .background
                .start(self.sender, now, Task::Resolve(link, address.clone()));
        }
        let opening = Opening {
            address,
            since: now,
            candidates: None,
            early: Vec::new(),
        };
        self.links.push(Connection {
            link,
            carrier,
            socket: None,
            opening: Some(opening.into()),
            is_open: false,
            has_received: false,
        });
        if let Some(candidates) = known {
            let first = candidates.preferred();
            self.dial(context, self.links.len() - 1, (candidates, first, 1));
        }
    }

    pub(super) fn on_resolved(
        &mut self,
        context: &mut WorkerContext<'a>,
        now: Moment,
        link: Link,
        address: &Address,
        found: Result<Arc<Candidates>, Failure>,
    ) {
        let waits = |it: &Connection| {
            let is_same = it.opening.as_ref().is_some_and(|it| it.address == *address);
            it.link == link && it.socket.is_none() && is_same
        };
        let Some(place) = self.links.iter().position(waits) else {
            return;
        };
        match found {
            Ok(candidates) => {
                let first = candidates.preferred();
                self.dial(context, place, (candidates, first, 1));
            }
            Err(failure) => {
                self.links.remove(place);
                self.feed(context, now, now, Input::Closed(link, failure));
            }
        }
    }

    fn dial(
        &mut self,
        context: &mut WorkerContext<'a>,
        place: usize,
        attempt: (Arc<Candidates>, usize, usize),
    ) {
        let connection = &mut self.links[place];
        let to = attempt.0.addresses()[attempt.1];
        let sources = context.config.load.source_addresses.iter().copied();
        let mut sources = sources.filter(|source| source.is_ipv4() == to.is_ipv4());
        let turn =
            (self.bot / context.config.shard.count) as usize % sources.clone().count().max(1);
        self.seed = derive_seed(self.seed, 0);
        if let Some(opening) = &mut connection.opening {
            (opening.since, opening.candidates) = (context.transport.now(), Some(attempt));
        }
        connection.socket = Some(context.transport.open(Route {
            owner: Owner {
                slot: self.sender.slot,
                link: connection.link,
            },
            carrier: connection.carrier,
            to,
            from: sources.nth(turn),
            group: self.group,
            seed: self.seed,
        }));
    }

    pub(super) fn transmit(
        &mut self,
        context: &mut WorkerContext<'a>,
        link: Link,
        bytes: &[u8],
        is_timed: bool,
    ) {
        let Some(place) = self.place_of(link) else {
            return;
        };
        let connection = &mut self.links[place];
        match (
            connection.socket.filter(|_| connection.is_open),
            &mut connection.opening,
        ) {
            (Some(socket), _) => {
                if is_timed {
                    context.transport.send(socket, bytes)
                } else {
                    context.transport.send_soon(socket, bytes)
                }
                self.count(context, Counter::BYTES_SENT, bytes.len() as u64);
            }
            (None, Some(opening)) => opening.early.push(bytes.to_vec()),
            (None, None) => {}
        }
    }

    pub(super) fn disconnect(&mut self, context: &mut WorkerContext<'a>, link: Link) {
        if let Some(socket) = self
            .place_of(link)
            .and_then(|place| self.links.remove(place).socket)
        {
            context.transport.close(socket);
        }
    }

    pub(super) fn close_links(&mut self, context: &mut WorkerContext<'a>, are_lost: bool) {
        while let Some(connection) = self.links.first() {
            if let Some(opening) = &connection.opening
                && are_lost
                && !connection.is_open
                && connection.carrier == Carrier::Stream
            {
                self.lose(context, Metric::CONNECT, opening.since);
            }
            self.disconnect(context, connection.link);
        }
    }

    #[inline]
    pub fn on_event(
        &mut self,
        context: &mut WorkerContext<'a>,
        now: Moment,
        event: Event,
        buffer: &mut [u8],
    ) {
        let Event {
            owner: Owner { link, .. },
            arrived,
            ..
        } = event;
        let Some(place) = self.place_of(link) else {
            return;
        };
        match event.kind {
            EventKind::Received(length) => {
                self.links[place].opening = None;
                self.links[place].has_received = true;
                self.count(context, Counter::BYTES_RECEIVED, length as u64);
                let bytes = &mut buffer[..length];
                self.feed(
                    context,
                    now,
                    arrived,
                    Input::Received {
                        link,
                        bytes,
                        arrived,
                    },
                );
                self.read_backlog.note_read(now, length);
            }
            EventKind::Connected => self.on_connected(context, now, arrived, place),
            EventKind::Failed(failure) => self.on_failed(context, now, place, *failure),
            EventKind::Unsent => self.count(context, Counter::DATAGRAMS_UNSENT, 1),
            EventKind::Overflowed(count) => {
                self.count(context, Counter::DATAGRAMS_DROPPED, count.into())
            }
        }
    }

    fn on_connected(
        &mut self,
        context: &mut WorkerContext<'a>,
        now: Moment,
        arrived: Moment,
        place: usize,
    ) {
        let connection = &mut self.links[place];
        let (link, carrier) = (connection.link, connection.carrier);
        let Some(opening) = &mut connection.opening else {
            return;
        };
        let (since, early) = (opening.since, std::mem::take(&mut opening.early));
        connection.is_open = true;
        // A datagram socket opens without a word from the server, so there is nothing to time.
        if carrier == Carrier::Stream {
            connection.opening = None;
            self.time_step(context, Metric::CONNECT, since, arrived);
        }
        early
            .iter()
            .for_each(|bytes| self.transmit(context, link, bytes, true));
        self.feed(context, now, arrived, Input::Connected(link));
    }

    fn on_failed(
        &mut self,
        context: &mut WorkerContext<'a>,
        now: Moment,
        place: usize,
        failure: Failure,
    ) {
        let connection = &mut self.links[place];
        let (link, was_open) = (connection.link, connection.is_open);
        context
            .transport
            .close(connection.socket.take().expect("the event came from it"));
        if let Some(opening) = &mut connection.opening
            && let Some((candidates, current, tried)) = opening.candidates.take()
        {
            let (since, next) = (opening.since, candidates.mark_failed(current));
            if !was_open && tried < candidates.addresses().len() {
                return self.dial(context, place, (candidates, next, tried + 1));
            }
            if !was_open && failure.kind != Failure::OWN_LIMIT {
                self.lose(context, Metric::CONNECT, since);
            }
        }
        self.links.remove(place);
        self.feed(context, now, now, Input::Closed(link, failure));
    }
}
