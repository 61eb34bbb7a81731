//! A transport whose far end is a practice service, and whose clock jumps from event to event.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use crate::model::{Carrier, Failure, Moment};
use crate::net::{Event, EventKind, ReadBuffer, Route, Socket, Transport};
use crate::practice::{self, Replies, Reply, Service};

const ONE_WAY: Duration = Duration::from_micros(100);

enum Packet {
    Open,
    Bytes(Vec<u8>),
    Close,
}

struct End {
    route: Route,
    allowance: usize,
    inbox: VecDeque<(Moment, Packet)>,
}

/// The generator stops dead at its first chance from `at` on.
#[derive(Clone, Copy)]
pub struct Freeze {
    pub at: Moment,
    pub length: Duration,
    /// In a write, with other bots' timers still to run; or else in a poll, which then has no event.
    pub is_in_send: bool,
}

impl Freeze {
    pub fn in_poll(at_millis: u64, length: Duration) -> Option<Self> {
        Some(Self {
            at: Moment::from_millis(at_millis),
            length,
            is_in_send: false,
        })
    }
}

pub struct Wire<'a, S> {
    service: &'a mut S,
    now: Moment,
    freeze: Option<Freeze>,
    /// Nothing is known of the sockets until the next poll.
    has_thawed: bool,
    read_time: Duration,
    busy_until: Moment,
    /// In order of arrival; a socket's number is also its peer's.
    to_server: VecDeque<(Moment, u32, Packet)>,
    to_bots: VecDeque<(Moment, u32, Packet)>,
    ends: BTreeMap<u32, End>,
    /// The sockets that may have something in their inbox.
    ready: VecDeque<u32>,
    /// For each socket ever opened: whether the service still knows it.
    is_served: Vec<bool>,
}

impl<'a, S: Service> Wire<'a, S> {
    pub fn new(service: &'a mut S, freeze: Option<Freeze>, read_time: Duration) -> Self {
        Self {
            service,
            now: Moment::START,
            freeze,
            has_thawed: false,
            read_time,
            busy_until: Moment::START,
            to_server: VecDeque::new(),
            to_bots: VecDeque::new(),
            ends: BTreeMap::new(),
            ready: VecDeque::new(),
            is_served: Vec::new(),
        }
    }

    fn post(&mut self, socket: Socket, packet: Packet) {
        self.to_server
            .push_back((self.now + ONE_WAY, socket.0, packet));
    }

    /// Moves the clock to the next event or to `until`, and lets that event happen.
    fn step(&mut self, until: Moment) {
        let first = |queue: &VecDeque<(Moment, u32, Packet)>| {
            queue.front().map_or(Moment::NEVER, |it| it.0)
        };
        let deadline = self.service.deadline().unwrap_or(Moment::NEVER);
        let server_at = first(&self.to_server).min(deadline).max(self.busy_until);
        self.now = self.now.max(server_at.min(first(&self.to_bots)).min(until));
        if server_at <= self.now {
            self.serve();
        }
        while let Some((arrived, socket, packet)) = self.to_bots.pop_front_if(|it| it.0 <= self.now)
        {
            self.deliver(socket, arrived, packet);
        }
    }

    fn freeze_if_due(&mut self, is_in_send: bool) {
        let is_due = |it: &mut Freeze| it.at <= self.now && it.is_in_send == is_in_send;
        if let Some(Freeze { at, length, .. }) = self.freeze.take_if(is_due) {
            while self.now < at + length {
                self.step(at + length);
            }
            self.has_thawed = true;
        }
    }

    fn deliver(&mut self, socket: u32, arrived: Moment, packet: Packet) {
        if let Some(end) = self.ends.get_mut(&socket) {
            end.inbox.push_back((arrived, packet));
            self.ready.push_back(socket);
        }
    }

    fn serve(&mut self) {
        let (mut now, mut replies) = (self.now, Replies::default());
        let mut arrival = self.to_server.pop_front_if(|it| it.0 <= now);
        let event = match &mut arrival {
            None => practice::Event::Timeout,
            Some((_, socket, _)) if !self.is_served[*socket as usize] => return,
            Some((_, socket, Packet::Open)) => practice::Event::Opened((*socket).into()),
            Some((_, socket, Packet::Bytes(bytes))) => {
                practice::Event::Received((*socket).into(), bytes)
            }
            Some((_, socket, Packet::Close)) => practice::Event::Closed((*socket).into()),
        };
        self.service.handle(now, event, &mut replies);
        let mut wire = &replies.wire[..];
        for reply in replies.replies {
            match reply {
                Reply::Send(peer, length) => {
                    let bytes = wire.split_off(..length).unwrap().to_vec();
                    self.to_bots
                        .push_back((now + ONE_WAY, peer as u32, Packet::Bytes(bytes)));
                }
                Reply::Close(peer) => {
                    self.is_served[peer as usize] = false;
                    self.to_bots
                        .push_back((now + ONE_WAY, peer as u32, Packet::Close));
                }
                Reply::Work(time) => now += time,
                Reply::Joined => {}
            }
        }
        self.busy_until = now;
    }
}

impl<S: Service> Transport for Wire<'_, S> {
    fn now(&self) -> Moment {
        self.now
    }

    fn open(&mut self, route: Route) -> Socket {
        let socket = Socket(self.is_served.len() as u32);
        self.is_served.push(true);
        let end = End {
            route,
            allowance: usize::MAX,
            inbox: VecDeque::new(),
        };
        self.ends.insert(socket.0, end);
        if route.to.is_ipv6() {
            self.is_served[socket.0 as usize] = false;
            self.deliver(socket.0, self.now, Packet::Close);
        } else {
            self.post(socket, Packet::Open);
            self.deliver(socket.0, self.now, Packet::Open);
        }
        socket
    }

    fn send(&mut self, socket: Socket, bytes: &[u8]) {
        self.post(socket, Packet::Bytes(bytes.to_vec()));
        self.freeze_if_due(true);
    }

    fn close(&mut self, socket: Socket) {
        if self.ends.remove(&socket.0).unwrap().route.carrier == Carrier::Stream {
            self.post(socket, Packet::Close);
        }
    }

    fn allow(&mut self, socket: Socket, bytes: usize) {
        if let Some(end) = self.ends.get_mut(&socket.0) {
            end.allowance = bytes;
            self.ready
                .extend((bytes > 0 && !end.inbox.is_empty()).then_some(socket.0));
        }
    }

    fn wait(&mut self, until: Moment) {
        while self.ready.is_empty() && self.now < until {
            self.step(until);
        }
        self.has_thawed = false;
        self.freeze_if_due(false);
    }

    fn next(&mut self, buffer: &mut ReadBuffer) -> Option<Event> {
        loop {
            let socket = self.ready.pop_front_if(|_| !self.has_thawed)?;
            let Some(end) = self.ends.get_mut(&socket).filter(|it| it.allowance > 0) else {
                continue;
            };
            let Some((arrived, packet)) = end.inbox.pop_front() else {
                continue;
            };
            self.ready.extend((!end.inbox.is_empty()).then_some(socket));
            let kind = match packet {
                Packet::Open => EventKind::Connected,
                Packet::Close if end.route.carrier == Carrier::Datagrams => continue,
                Packet::Close => EventKind::Failed(
                    Failure::new("closed", "the server closed the connection").into(),
                ),
                Packet::Bytes(mut bytes) => {
                    let length = bytes.len().min(buffer.len()).min(end.allowance);
                    buffer[..length].copy_from_slice(&bytes[..length]);
                    end.allowance -= length;
                    if length < bytes.len() {
                        end.inbox
                            .push_front((arrived, Packet::Bytes(bytes.split_off(length))));
                        self.ready.push_back(socket);
                    }
                    self.now += self.read_time;
                    EventKind::Received(length)
                }
            };
            return Some(Event {
                socket: Socket(socket),
                owner: end.route.owner,
                arrived,
                kind,
            });
        }
    }

    fn is_drained(&self) -> bool {
        self.to_server.is_empty()
    }
}
