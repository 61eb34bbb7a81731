//! The host's TCP side: a listener, its connections, and what each has not taken yet.

use std::collections::{HashMap, VecDeque};
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr};

use mio::net::{TcpListener, TcpStream};
use mio::{Interest, Registry, Token};
use socket2::{Domain, Socket, Type};

use super::{Event, LISTENER, Peer, Sockets};

/// A peer that leaves this much unread is dropped. A view of 441 chunks is a fraction of it.
pub const MOST_BACKLOG_BYTES: usize = 32 << 20;

/// A non-blocking listener that can take a storm of joins.
pub fn listen(address: SocketAddr) -> io::Result<std::net::TcpListener> {
    // If the limit stays low, connections wait until others end.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(i32::from(u16::MAX))?;
    Ok(socket.into())
}

struct Connection {
    stream: TcpStream,
    backlog: VecDeque<u8>,
    /// The peer has hung up, so a short read does not mean that there is nothing more to learn.
    is_ending: bool,
    /// The service has closed it. It is read until the peer hangs up too, because closing a socket
    /// with unread bytes resets it, and the peer could lose the last words.
    is_closed: bool,
}

impl Connection {
    fn flush(&mut self) {
        while !self.backlog.is_empty() {
            match self.stream.write(self.backlog.as_slices().0) {
                Ok(written) => drop(self.backlog.drain(..written)),
                // A broken connection shows when it is next read.
                Err(_) => return,
            }
        }
        self.backlog = VecDeque::new();
        if self.is_closed {
            let _ = self.stream.shutdown(Shutdown::Write);
        }
    }
}

pub struct Streams {
    listener: TcpListener,
    registry: Registry,
    connections: HashMap<Peer, Connection>,
    next_peer: Peer,
    may_accept: bool,
    readable: VecDeque<Peer>,
    dropped: Vec<Peer>,
}

impl Streams {
    pub fn bind(address: SocketAddr, registry: &Registry) -> io::Result<(u16, Self)> {
        let mut listener = TcpListener::from_std(listen(address)?);
        registry.register(&mut listener, LISTENER, Interest::READABLE)?;
        let port = listener.local_addr()?.port();
        let streams = Self {
            listener,
            registry: registry.try_clone()?,
            connections: HashMap::new(),
            next_peer: 0,
            may_accept: false,
            readable: VecDeque::new(),
            dropped: Vec::new(),
        };
        Ok((port, streams))
    }

    fn accept(&mut self) -> io::Result<Peer> {
        let (mut stream, _) = self.listener.accept()?;
        let _ = stream.set_nodelay(true);
        let peer = self.next_peer;
        self.next_peer += 1;
        let interest = Interest::READABLE | Interest::WRITABLE;
        (self.registry).register(&mut stream, Token(peer as usize), interest)?;
        let connection = Connection {
            stream,
            backlog: VecDeque::new(),
            is_ending: false,
            is_closed: false,
        };
        self.connections.insert(peer, connection);
        Ok(peer)
    }

    fn remove(&mut self, peer: Peer) {
        if (self.connections.remove(&peer)).is_some_and(|connection| !connection.is_closed) {
            self.dropped.push(peer);
        }
        // An accept may have failed for want of the file that is now free.
        self.may_accept = true;
    }
}

impl Sockets for Streams {
    fn on_ready(&mut self, event: &mio::event::Event) {
        let peer = event.token().0 as Peer;
        if event.token() == LISTENER {
            self.may_accept = true;
        } else if let Some(connection) = self.connections.get_mut(&peer) {
            if event.is_writable() && !connection.backlog.is_empty() {
                connection.flush();
            }
            connection.is_ending |= event.is_read_closed() || event.is_error();
            if event.is_readable() || connection.is_ending {
                self.readable.push_back(peer);
            }
        }
    }

    fn next<'a>(&mut self, buffer: &'a mut [u8]) -> Option<Event<'a>> {
        loop {
            if let Some(peer) = self.dropped.pop() {
                return Some(Event::Closed(peer));
            }
            if self.may_accept {
                match self.accept() {
                    Ok(peer) => return Some(Event::Opened(peer)),
                    Err(error) => self.may_accept = error.kind() == ErrorKind::ConnectionAborted,
                }
            }
            let peer = self.readable.pop_front()?;
            let Some(connection) = self.connections.get_mut(&peer) else {
                continue;
            };
            match connection.stream.read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Ok(0) | Err(_) => self.remove(peer),
                Ok(length) => {
                    // A short read has emptied the socket, which saves the call that would say so.
                    if length == buffer.len() || connection.is_ending || !cfg!(unix) {
                        self.readable.push_back(peer);
                    }
                    if !connection.is_closed {
                        return Some(Event::Received(peer, &mut buffer[..length]));
                    }
                }
            }
        }
    }

    fn send(&mut self, peer: Peer, mut bytes: &[u8]) {
        let Some(connection) = self.connections.get_mut(&peer).filter(|c| !c.is_closed) else {
            return;
        };
        while connection.backlog.is_empty()
            && !bytes.is_empty()
            && let Ok(written) = connection.stream.write(bytes)
        {
            bytes = &bytes[written..];
        }
        if connection.backlog.len() + bytes.len() > MOST_BACKLOG_BYTES {
            self.remove(peer);
        } else {
            connection.backlog.extend(bytes);
        }
    }

    fn close(&mut self, peer: Peer) {
        self.dropped.retain(|&dropped| dropped != peer);
        if let Some(connection) = self.connections.get_mut(&peer) {
            connection.is_closed = true;
            connection.flush();
        }
    }
}
