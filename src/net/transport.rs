//! How a worker reaches the network and the clock: real sockets, a bad network, or a simulation.

use std::net::{IpAddr, SocketAddr};

use crate::model::{Carrier, Failure, Link, Moment};

/// The size of a read buffer: the largest datagram fits.
pub const MOST_READ_BYTES: usize = 1 << 16;

pub type ReadBuffer = Box<[u8; MOST_READ_BYTES]>;

/// Only the pages that get written take memory.
pub fn read_buffer() -> ReadBuffer {
    let zeros = vec![0; MOST_READ_BYTES].try_into();
    zeros.expect("it has that length")
}

/// An open socket. Its number may be given out again once it is closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Socket(pub u32);

/// Whose socket it is; it comes back with each event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner {
    pub slot: u32,
    pub link: Link,
}

#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub owner: Owner,
    pub carrier: Carrier,
    pub to: SocketAddr,
    pub from: Option<IpAddr>,
    /// Picks the bad network, and its random choices.
    pub group: usize,
    pub seed: u64,
}

#[derive(Debug)]
pub struct Event {
    pub socket: Socket,
    pub owner: Owner,
    /// When it reached this machine, which may be a little before it is handed on.
    pub arrived: Moment,
    pub kind: EventKind,
}

#[derive(Debug)]
pub enum EventKind {
    Connected,
    /// So many bytes are now at the start of the buffer.
    Received(usize),
    /// The socket is of no more use, and its owner is to close it.
    Failed(Box<Failure>),
    /// So many datagrams did not fit our own receive buffer.
    Overflowed(u32),
    /// A datagram did not fit our own send buffer.
    Unsent,
}

pub trait Transport {
    fn now(&self) -> Moment;

    /// The outcome, good or bad, comes as an event.
    fn open(&mut self, route: Route) -> Socket;

    /// Sends bytes on a connected stream, or one datagram. A failure comes as an event.
    fn send(&mut self, socket: Socket, bytes: &[u8]);

    /// Like `send`, for bytes that nothing is timed from: they may wait for others until `flush`.
    fn send_soon(&mut self, socket: Socket, bytes: &[u8]) {
        self.send(socket, bytes);
    }

    fn flush(&mut self) {}

    /// A hint that the socket is about to be used.
    fn prefetch(&self, _socket: Socket) {}

    /// What was sent still goes out; no more events come.
    fn close(&mut self, socket: Socket);

    /// Reads at most so many more bytes from a stream, until this is called again.
    fn allow(&mut self, socket: Socket, bytes: usize);

    /// Waits until `until` at the latest, and finds out which sockets have news.
    fn wait(&mut self, until: Moment);

    /// Adds the slots that `next` is about to tell of, where that is known.
    fn upcoming(&self, _slots: &mut Vec<u32>) {}

    /// The next piece of news since `wait`. Each socket gets one turn, so none can starve the rest.
    fn next(&mut self, buffer: &mut ReadBuffer) -> Option<Event>;

    /// Whether every closed socket has delivered its last bytes, or has given up.
    fn is_drained(&self) -> bool;
}
