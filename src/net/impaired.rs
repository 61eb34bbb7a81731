//! A bad network between each bot and the server: delay, jitter, bandwidth, loss and slow reading.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::{Event, Happening, MOST_READ_BYTES, Owner, ReadBuffer, Route, Socket, Transport};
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
struct Lane {
    bytes_per_second: Option<f64>,
    most_held_bytes: usize,
    held_bytes: usize,
    /// When the last byte will have been put on the line, and when it will come off it.
    busy_until: Moment,
    last_due: Moment,
}

impl Lane {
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

struct Line {
    /// Tells this line's parcels from those of an earlier socket with the same number.
    serial: u64,
    owner: Owner,
    group: usize,
    is_stream: bool,
    is_closed: bool,
    random: Xoshiro256PlusPlus,
    /// By `Direction`.
    lanes: [Lane; 2],
}

#[derive(Clone, Copy)]
enum Direction {
    Out,
    In,
}

impl Line {
    /// When bytes that set out at `start` get there; `None` if they are lost on the way.
    fn carry(
        &mut self,
        network: &Network,
        way: Direction,
        start: Moment,
        bytes: usize,
    ) -> Option<Moment> {
        let lane = &mut self.lanes[way as usize];
        let is_full = lane.held_bytes >= lane.most_held_bytes;
        if !self.is_stream && bytes > 0 && (self.random.random_bool(network.loss.0) || is_full) {
            return None;
        }
        let on_line = lane
            .bytes_per_second
            .map_or(0.0, |rate| bytes as f64 / rate);
        lane.busy_until = lane.busy_until.max(start) + Duration::from_secs_f64(on_line);
        lane.held_bytes += bytes;
        let jitter = network.jitter.0.mul_f64(self.random.random());
        let due = lane.busy_until + ((network.delay.0 - network.jitter.0) / 2 + jitter);
        lane.last_due = lane.last_due.max(due);
        Some(if self.is_stream || bytes == 0 {
            lane.last_due
        } else {
            due
        })
    }

    fn room_to_read(&self) -> usize {
        let lane = &self.lanes[Direction::In as usize];
        // Small reads keep a slow line from delivering in lumps. A full buffer would also pass the
        // line's queue off as a backlog of ours.
        let small = (lane.most_held_bytes / 4).min(MOST_READ_BYTES / 2);
        let lump = lane.bytes_per_second.map_or(usize::MAX, |_| small);
        lane.most_held_bytes
            .saturating_sub(lane.held_bytes)
            .min(lump)
    }
}

enum Parcel {
    Send(Vec<u8>),
    Close,
    Receive(Vec<u8>),
    Tell(Happening),
}

/// By the time due, then in order of entry; with the socket and its line's serial.
type Parcels = BTreeMap<(Moment, u64), (Socket, u64, Parcel)>;

pub struct Impaired<T> {
    inner: T,
    /// By group.
    networks: Vec<Network>,
    lines: HashMap<Socket, Line>,
    parcels: [Parcels; 2],
    serials: u64,
}

impl<T: Transport> Impaired<T> {
    pub fn new(inner: T, networks: Vec<Network>) -> Self {
        Self {
            inner,
            networks,
            lines: HashMap::new(),
            parcels: Default::default(),
            serials: 0,
        }
    }

    fn post(&mut self, socket: Socket, way: Direction, start: Moment, parcel: Parcel) {
        let line = self.lines.get_mut(&socket).expect("callers checked");
        let bytes = match &parcel {
            Parcel::Send(bytes) | Parcel::Receive(bytes) => bytes.len(),
            Parcel::Close | Parcel::Tell(_) => 0,
        };
        if let Some(due) = line.carry(&self.networks[line.group], way, start, bytes) {
            self.serials += 1;
            self.parcels[way as usize].insert((due, self.serials), (socket, line.serial, parcel));
        }
    }

    /// The next parcel that is due by `limit`, and whose line still exists.
    fn take_due(&mut self, way: Direction, limit: Moment) -> Option<(Moment, Socket, Parcel)> {
        loop {
            let first = self.parcels[way as usize].first_entry();
            let ((due, _), (socket, serial, parcel)) =
                first.filter(|it| it.key().0 <= limit)?.remove_entry();
            if let Some(line) = self.lines.get_mut(&socket).filter(|it| it.serial == serial) {
                if let Parcel::Send(bytes) | Parcel::Receive(bytes) = &parcel {
                    line.lanes[way as usize].held_bytes -= bytes.len();
                }
                return Some((due, socket, parcel));
            }
        }
    }

    fn release_outgoing(&mut self) {
        let limit = self.now() + HALF_A_MILLISECOND;
        while let Some((_, socket, parcel)) = self.take_due(Direction::Out, limit) {
            if let Parcel::Send(bytes) = parcel {
                self.inner.send(socket, &bytes);
            } else {
                self.lines.remove(&socket);
                self.inner.close(socket);
            }
        }
    }

    fn pace_reading(&mut self, socket: Socket) {
        if let Some(line) = self.lines.get(&socket).filter(|line| line.is_stream) {
            self.inner.allow(socket, line.room_to_read());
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
            let line = Line {
                serial: self.serials,
                owner: route.owner,
                group: route.group,
                is_stream: route.carrier == Carrier::Stream,
                is_closed: false,
                random: Xoshiro256PlusPlus::seed_from_u64(route.seed),
                lanes: limits.map(|limits| Lane::new(limits, network.delay.0)),
            };
            self.lines.insert(socket, line);
            self.pace_reading(socket);
        }
        socket
    }

    fn send(&mut self, socket: Socket, bytes: &[u8]) {
        let parcel = match self.lines.get(&socket) {
            None => return self.inner.send(socket, bytes),
            Some(line) if line.lanes[Direction::Out as usize].held_bytes > MOST_HELD_BYTES => {
                let failure = Failure::new(
                    Failure::OWN_LIMIT,
                    "a bot sends more than its network carries",
                );
                let failure = failure.with_hint("Raise network.bandwidth, or send less.");
                (
                    Direction::In,
                    Parcel::Tell(Happening::Failed(failure.into())),
                )
            }
            Some(_) => (Direction::Out, Parcel::Send(bytes.to_vec())),
        };
        self.post(socket, parcel.0, self.now(), parcel.1);
        self.release_outgoing();
    }

    fn send_soon(&mut self, socket: Socket, bytes: &[u8]) {
        match self.lines.contains_key(&socket) {
            true => self.send(socket, bytes),
            false => self.inner.send_soon(socket, bytes),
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
        let Some(line) = self.lines.get_mut(&socket) else {
            return self.inner.close(socket);
        };
        line.is_closed = true;
        self.post(socket, Direction::Out, self.now(), Parcel::Close);
    }

    fn allow(&mut self, socket: Socket, bytes: usize) {
        self.inner.allow(socket, bytes);
    }

    fn wait(&mut self, until: Moment) {
        self.release_outgoing();
        let [out, back] =
            (self.parcels.each_ref()).map(|it| it.keys().next().map_or(Moment::NEVER, |key| key.0));
        let out = Moment::from_millis((out + HALF_A_MILLISECOND).as_millis());
        let back = Moment::from_millis(back.as_nanos().div_ceil(1_000_000));
        self.inner.wait(until.min(out).min(back));
        self.release_outgoing();
    }

    fn next(&mut self, buffer: &mut ReadBuffer) -> Option<Event> {
        while let Some(event) = self.inner.next(buffer) {
            let Some(line) = self.lines.get_mut(&event.socket) else {
                return Some(event);
            };
            let (start, parcel) = match event.happening {
                _ if line.is_closed => continue,
                Happening::Connected if !line.is_stream => return Some(event),
                // TCP's handshake goes out before it comes back.
                Happening::Connected => {
                    let network = &self.networks[line.group];
                    let out = line.carry(network, Direction::Out, event.arrived, 0);
                    (
                        out.unwrap_or(event.arrived),
                        Parcel::Tell(Happening::Connected),
                    )
                }
                Happening::Received(length) => {
                    (event.arrived, Parcel::Receive(buffer[..length].to_vec()))
                }
                happening => (event.arrived, Parcel::Tell(happening)),
            };
            self.post(event.socket, Direction::In, start, parcel);
            self.pace_reading(event.socket);
        }
        while let Some((arrived, socket, parcel)) = self.take_due(Direction::In, self.now()) {
            let Line {
                owner, is_closed, ..
            } = self.lines[&socket];
            let happening = match parcel {
                Parcel::Receive(bytes) if !is_closed => {
                    buffer[..bytes.len()].copy_from_slice(&bytes);
                    self.pace_reading(socket);
                    Happening::Received(bytes.len())
                }
                Parcel::Tell(happening) if !is_closed => happening,
                _ => continue,
            };
            return Some(Event {
                socket,
                owner,
                arrived,
                happening,
            });
        }
        None
    }

    fn is_settled(&self) -> bool {
        self.parcels[Direction::Out as usize].is_empty() && self.inner.is_settled()
    }
}
