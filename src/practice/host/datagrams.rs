//! The host's UDP side: one socket, and a peer for each address that sends to it.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;

use mio::net::UdpSocket;
use mio::{Interest, Registry};
use socket2::SockRef;

use super::{Event, LISTENER, Peer, Sockets};

/// Datagrams from further addresses are ignored until the service forgets a peer.
const MOST_PEERS: usize = 1 << 18;
/// What the socket should hold while the service works or stalls. The system may grant less.
const BUFFER_BYTES: usize = 32 << 20;

pub struct Datagrams {
    socket: UdpSocket,
    peers: HashMap<SocketAddr, Peer>,
    addresses: HashMap<Peer, SocketAddr>,
    next_peer: Peer,
    is_readable: bool,
    /// A new peer's first datagram, which waits in the buffer while the service hears `Opened`.
    first: Option<(Peer, usize)>,
}

impl Datagrams {
    pub fn bind(address: SocketAddr, registry: &Registry) -> io::Result<(u16, Self)> {
        let mut socket = UdpSocket::bind(address)?;
        let _ = SockRef::from(&socket).set_recv_buffer_size(BUFFER_BYTES);
        let _ = SockRef::from(&socket).set_send_buffer_size(BUFFER_BYTES);
        registry.register(&mut socket, LISTENER, Interest::READABLE)?;
        let port = socket.local_addr()?.port();
        let datagrams = Self {
            socket,
            peers: HashMap::new(),
            addresses: HashMap::new(),
            next_peer: 0,
            is_readable: false,
            first: None,
        };
        Ok((port, datagrams))
    }
}

impl Sockets for Datagrams {
    fn on_ready(&mut self, _: &mio::event::Event) {
        self.is_readable = true;
    }

    fn next<'a>(&mut self, buffer: &'a mut [u8]) -> Option<Event<'a>> {
        if let Some((peer, length)) = self.first.take()
            && self.addresses.contains_key(&peer)
        {
            return Some(Event::Received(peer, &mut buffer[..length]));
        }
        while self.is_readable {
            let (length, address) = match self.socket.recv_from(buffer) {
                Ok(received) => received,
                Err(error) => {
                    // Some systems report here that an earlier datagram found nobody.
                    self.is_readable = error.kind() == ErrorKind::ConnectionReset;
                    continue;
                }
            };
            if let Some(&peer) = self.peers.get(&address) {
                return Some(Event::Received(peer, &mut buffer[..length]));
            }
            if self.peers.len() < MOST_PEERS {
                let peer = self.next_peer;
                self.next_peer += 1;
                self.peers.insert(address, peer);
                self.addresses.insert(peer, address);
                self.first = Some((peer, length));
                return Some(Event::Opened(peer));
            }
        }
        None
    }

    fn send(&mut self, peer: Peer, bytes: &[u8]) {
        if let Some(&address) = self.addresses.get(&peer) {
            // A datagram that does not fit is lost, as on any network.
            let _ = self.socket.send_to(bytes, address);
        }
    }

    fn close(&mut self, peer: Peer) {
        if let Some(address) = self.addresses.remove(&peer) {
            self.peers.remove(&address);
        }
    }
}
