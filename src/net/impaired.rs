//! A bad network between each bot and the server: delay, jitter, bandwidth, loss and slow reading.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::{Event, EventKind, MOST_READ_BYTES, Owner, ReadBuffer, Route, Socket, Transport};
use crate::model::{Carrier, Failure, Moment};
use crate::profile::{Bandwidth, Network};

/// What one direction of one link may hold where no bandwidth limits it.
const MOST_HELD_BYTES: usize = 4 << 20;
/// A narrow link queues this much time beyond its delay, as a home router does.
const QUEUE_TIME: Duration = Duration::from_millis(250);
const LEAST_QUEUE_BYTES: usize = 4 << 10;
/// A worker wakes on whole milliseconds; releasing at the nearest one adds no bias.
const HALF_A_MILLISECOND: Duration = Duration::from_micros(500);

/// One direction of a link.
#[derive(Default)]
struct OneWay {
    bytes_per_second: Option<f64>,
    most_held_bytes: usize,
    held_bytes: usize,
    /// When the last byte will have been put on the link, and when it will come off it.
    busy_until: Moment,
    last_due: Moment,
}

impl OneWay {
    fn new(limits: [Option<Bandwidth>; 2], delay: Duration) -> Self {
        let rates = limits.into_iter().flatten().map(|it| it.bytes_per_second);
        let bytes_per_second = rates.min_by(f64::total_cmp);
        let in_queue = |rate: f64| (rate * (delay + QUEUE_TIME).as_secs_f64()) as usize;
        let most = bytes_per_second.map_or(MOST_HELD_BYTES, in_queue);
        Self {
            bytes_per_second,
            most_held_bytes: most.clamp(LEAST_QUEUE_BYTES, MOST_HELD_BYTES),
            ..Self::default()
        }
    }
}

struct BadLink {
    /// Tells this link's items from those of an earlier socket with the same number.
    serial: u64,
    owner: Owner,
    group: usize,
    is_stream: bool,
    is_closed: bool,
    random: Xoshiro256PlusPlus,
    /// By `Direction`.
    ways: [OneWay; 2],
}

#[derive(Clone, Copy)]
enum Direction {
    Out,
    In,
}

impl BadLink {
    /// When bytes that set out at `start` get there; `None` if they are lost on the way.
    fn arrival_time(
        &mut self,
        network: &Network,
        way: Direction,
        start: Moment,
        bytes: usize,
    ) -> Option<Moment> {
        let one_way = &mut self.ways[way as usize];
        let is_full = one_way.held_bytes >= one_way.most_held_bytes;
        if !self.is_stream && bytes > 0 && (self.random.random_bool(network.loss.0) || is_full) {
            return None;
        }
        let on_line = one_way
            .bytes_per_second
            .map_or(0.0, |rate| bytes as f64 / rate);
        one_way.busy_until = one_way.busy_until.max(start) + Duration::from_secs_f64(on_line);
        one_way.held_bytes += bytes;
        let jitter = network.jitter.0.mul_f64(self.random.random());
        let due = one_way.busy_until + ((network.delay.0 - network.jitter.0) / 2 + jitter);
        one_way.last_due = one_way.last_due.max(due);
        Some(if self.is_stream || bytes == 0 {
            one_way.last_due
        } else {
            due
        })
    }

    fn room_to_read(&self) -> usize {
        let one_way = &self.ways[Direction::In as usize];
        // Small reads keep a slow link from delivering in lumps. A full buffer would also pass the
        // link's queue off as a backlog of ours.
        let small = (one_way.most_held_bytes / 4).min(MOST_READ_BYTES / 2);
        let lump = one_way.bytes_per_second.map_or(usize::MAX, |_| small);
        one_way
            .most_held_bytes
            .saturating_sub(one_way.held_bytes)
            .min(lump)
    }
}

enum Delayed {
    Send(Vec<u8>),
    Close,
    Receive(Vec<u8>),
    Tell(EventKind),
}

/// By the time due, then in order of entry; with the socket and its link's serial.
type DelayQueue = BTreeMap<(Moment, u64), (Socket, u64, Delayed)>;

pub struct Impaired<T> {
    inner: T,
    /// By group.
    networks: Vec<Network>,
    links: HashMap<Socket, BadLink>,
    queues: [DelayQueue; 2],
    serials: u64,
}

impl<T: Transport> Impaired<T> {
    pub fn new(inner: T, networks: Vec<Network>) -> Self {
        Self {
            inner,
            networks,
            links: HashMap::new(),
            queues: Default::default(),
            serials: 0,
        }
    }

    fn enqueue(&mut self, socket: Socket, way: Direction, start: Moment, item: Delayed) {
        let link = self.links.get_mut(&socket).expect("callers checked");
        let bytes = match &item {
            Delayed::Send(bytes) | Delayed::Receive(bytes) => bytes.len(),
            Delayed::Close | Delayed::Tell(_) => 0,
        };
        if let Some(due) = link.arrival_time(&self.networks[link.group], way, start, bytes) {
            self.serials += 1;
            self.queues[way as usize].insert((due, self.serials), (socket, link.serial, item));
        }
    }

    /// The next item that is due by `limit`, and whose link still exists.
    fn take_due(&mut self, way: Direction, limit: Moment) -> Option<(Moment, Socket, Delayed)> {
        loop {
            let first = self.queues[way as usize].first_entry();
            let ((due, _), (socket, serial, item)) =
                first.filter(|it| it.key().0 <= limit)?.remove_entry();
            if let Some(link) = self.links.get_mut(&socket).filter(|it| it.serial == serial) {
                if let Delayed::Send(bytes) | Delayed::Receive(bytes) = &item {
                    link.ways[way as usize].held_bytes -= bytes.len();
                }
                return Some((due, socket, item));
            }
        }
    }

    fn release_outgoing(&mut self) {
        let limit = self.now() + HALF_A_MILLISECOND;
        while let Some((_, socket, item)) = self.take_due(Direction::Out, limit) {
            if let Delayed::Send(bytes) = item {
                self.inner.send(socket, &bytes);
            } else {
                self.links.remove(&socket);
                self.inner.close(socket);
            }
        }
    }

    fn pace_reading(&mut self, socket: Socket) {
        if let Some(link) = self.links.get(&socket).filter(|link| link.is_stream) {
            self.inner.allow(socket, link.room_to_read());
        }
    }
}

impl<T: Transport> Transport for Impaired<T> {
    fn now(&self) -> Moment {
        self.inner.now()
    }

    fn open(&mut self, route: Route) -> Socket {
        let (socket, network) = (self.inner.open(route), &self.networks[route.group]);
        if *network != Network::default() {
            self.serials += 1;
            let limits = [
                [network.bandwidth, None],
                [network.bandwidth, network.read_rate],
            ];
            let link = BadLink {
                serial: self.serials,
                owner: route.owner,
                group: route.group,
                is_stream: route.carrier == Carrier::Stream,
                is_closed: false,
                random: Xoshiro256PlusPlus::seed_from_u64(route.seed),
                ways: limits.map(|limits| OneWay::new(limits, network.delay.0)),
            };
            self.links.insert(socket, link);
            self.pace_reading(socket);
        }
        socket
    }

    fn send(&mut self, socket: Socket, bytes: &[u8]) {
        let item = match self.links.get(&socket) {
            None => return self.inner.send(socket, bytes),
            Some(link) if link.ways[Direction::Out as usize].held_bytes > MOST_HELD_BYTES => {
                let failure = Failure::new(
                    Failure::OWN_LIMIT,
                    "a bot sends more than its network carries",
                );
                let failure = failure.with_hint("Raise network.bandwidth, or send less.");
                (
                    Direction::In,
                    Delayed::Tell(EventKind::Failed(failure.into())),
                )
            }
            Some(_) => (Direction::Out, Delayed::Send(bytes.to_vec())),
        };
        self.enqueue(socket, item.0, self.now(), item.1);
        self.release_outgoing();
    }

    fn send_soon(&mut self, socket: Socket, bytes: &[u8]) {
        if self.links.contains_key(&socket) {
            self.send(socket, bytes)
        } else {
            self.inner.send_soon(socket, bytes)
        }
    }

    fn flush(&mut self) {
        self.release_outgoing();
        self.inner.flush();
    }

    fn prefetch(&self, socket: Socket) {
        self.inner.prefetch(socket);
    }

    fn close(&mut self, socket: Socket) {
        let Some(link) = self.links.get_mut(&socket) else {
            return self.inner.close(socket);
        };
        link.is_closed = true;
        self.enqueue(socket, Direction::Out, self.now(), Delayed::Close);
    }

    fn allow(&mut self, socket: Socket, bytes: usize) {
        self.inner.allow(socket, bytes);
    }

    fn wait(&mut self, until: Moment) {
        self.release_outgoing();
        let [out, back] =
            (self.queues.each_ref()).map(|it| it.keys().next().map_or(Moment::NEVER, |key| key.0));
        let out = Moment::from_millis((out + HALF_A_MILLISECOND).as_millis());
        let back = Moment::from_millis(back.as_nanos().div_ceil(1_000_000));
        self.inner.wait(until.min(out).min(back));
        self.release_outgoing();
    }

    fn next(&mut self, buffer: &mut ReadBuffer) -> Option<Event> {
        while let Some(event) = self.inner.next(buffer) {
            let Some(link) = self.links.get_mut(&event.socket) else {
                return Some(event);
            };
            let (start, item) = match event.kind {
                _ if link.is_closed => continue,
                EventKind::Connected if !link.is_stream => return Some(event),
                // TCP's handshake goes out before it comes back.
                EventKind::Connected => {
                    let network = &self.networks[link.group];
                    let out = link.arrival_time(network, Direction::Out, event.arrived, 0);
                    (
                        out.unwrap_or(event.arrived),
                        Delayed::Tell(EventKind::Connected),
                    )
                }
                EventKind::Received(length) => {
                    (event.arrived, Delayed::Receive(buffer[..length].to_vec()))
                }
                kind => (event.arrived, Delayed::Tell(kind)),
            };
            self.enqueue(event.socket, Direction::In, start, item);
            self.pace_reading(event.socket);
        }
        while let Some((arrived, socket, item)) = self.take_due(Direction::In, self.now()) {
            let BadLink {
                owner, is_closed, ..
            } = self.links[&socket];
            let kind = match item {
                Delayed::Receive(bytes) if !is_closed => {
                    buffer[..bytes.len()].copy_from_slice(&bytes);
                    self.pace_reading(socket);
                    EventKind::Received(bytes.len())
                }
                Delayed::Tell(kind) if !is_closed => kind,
                _ => continue,
            };
            return Some(Event {
                socket,
                owner,
                arrived,
                kind,
            });
        }
        None
    }

    fn is_drained(&self) -> bool {
        self.queues[Direction::Out as usize].is_empty() && self.inner.is_drained()
    }
}
