//! Opens one socket without blocking, set up for small and frequent packets.

use std::io::{self, ErrorKind};
use std::net::{Shutdown, SocketAddr};

use mio::net::{TcpStream, UdpSocket};
use mio::{Interest, Registry, Token};
use socket2::{Domain, Socket, Type};

use super::receive;
use crate::model::Carrier;
use crate::net::Route;

pub enum Endpoint {
    Stream(TcpStream),
    Datagrams(UdpSocket),
}

impl Endpoint {
    pub fn open(route: &Route, registry: &Registry, token: Token) -> io::Result<Self> {
        let is_stream = route.carrier == Carrier::Stream;
        let kind = if is_stream { Type::STREAM } else { Type::DGRAM };
        let socket = Socket::new(Domain::for_address(route.to), kind, None)?;
        socket.set_nonblocking(true)?;
        if is_stream {
            socket.set_tcp_nodelay(true)?;
        }
        receive::prepare(&socket, route.carrier);
        if let Some(from) = route.from {
            socket.bind(&SocketAddr::new(from, 0).into())?;
        }
        match socket.connect(&route.to.into()) {
            Err(error) if !is_under_way(&error) => return Err(error),
            _ => {}
        }
        Ok(if is_stream {
            let mut stream = TcpStream::from_std(socket.into());
            registry.register(&mut stream, token, Interest::WRITABLE)?;
            Self::Stream(stream)
        } else {
            let mut socket = UdpSocket::from_std(socket.into());
            registry.register(&mut socket, token, Interest::READABLE)?;
            Self::Datagrams(socket)
        })
    }

    pub fn is_connected(&self) -> io::Result<bool> {
        let Self::Stream(stream) = self else {
            return Ok(true);
        };
        stream
            .take_error()?
            .map_or(Ok(stream.peer_addr().is_ok()), Err)
    }

    pub fn send(&self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Stream(stream) => io::Write::write(&mut &*stream, bytes),
            Self::Datagrams(socket) => socket.send(bytes),
        }
    }

    /// Tells the server that nothing more will come.
    pub fn finish(&self) {
        if let Self::Stream(stream) = self {
            // If the stream is already broken, the next read says so.
            let _ = stream.shutdown(Shutdown::Write);
        }
    }
}

fn is_under_way(error: &io::Error) -> bool {
    if cfg!(unix) {
        error.raw_os_error() == Some(libc::EINPROGRESS)
    } else {
        error.kind() == ErrorKind::WouldBlock
    }
}
