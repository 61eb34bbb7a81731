//! Runs a `Service` on a loopback socket, in one thread.

mod datagrams;
mod deadline_timer;
mod streams;

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use mio::{Events, Poll, Token};

use super::{Event, Peer, Replies, Reply, Service};
use crate::model::{Carrier, Moment};
use deadline_timer::DeadlineTimer;
pub use streams::listen;

/// The listener or the datagram socket. A connection's token is its peer's number.
const LISTENER: Token = Token(usize::MAX - 1);
const TIMER: Token = Token(usize::MAX - 2);
const EVENTS_A_ROUND: usize = 1 << 14;

/// What TCP and UDP have in common.
trait Sockets {
    /// Notes what the poller reported, for `next` to work through.
    fn on_ready(&mut self, event: &mio::event::Event);
    /// The next thing that happened. Peers take turns, so a busy one starves no other.
    fn next<'a>(&mut self, buffer: &'a mut [u8]) -> Option<Event<'a>>;
    fn send(&mut self, peer: Peer, bytes: &[u8]);
    fn close(&mut self, peer: Peer);
}

pub struct Host {
    poll: Poll,
    sockets: Box<dyn Sockets + Send>,
    port: u16,
}

impl Host {
    /// Port 0 picks a free one.
    pub fn bind(carrier: Carrier, port: u16) -> io::Result<Self> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let poll = Poll::new()?;
        let (port, sockets): (_, Box<dyn Sockets + Send>) = match carrier {
            Carrier::Stream => {
                let (port, sockets) = streams::Streams::bind(address, poll.registry())?;
                (port, Box::new(sockets))
            }
            Carrier::Datagrams => {
                let (port, sockets) = datagrams::Datagrams::bind(address, poll.registry())?;
                (port, Box::new(sockets))
            }
        };
        Ok(Self {
            poll,
            sockets,
            port,
        })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Serves until the process ends. The service's clock starts now.
    pub fn run<S: Service>(mut self, mut service: S) -> io::Result<Infallible> {
        let start = Instant::now();
        let clock = || Moment::START + start.elapsed();
        let is_due = |service: &S| service.deadline().is_some_and(|due| due <= clock());
        let mut timer = DeadlineTimer::new(self.poll.registry())?;
        let mut events = Events::with_capacity(EVENTS_A_ROUND);
        let mut buffer = vec![0; 64 << 10];
        let mut replies = Replies::default();
        let mut is_idle = true;
        loop {
            let timeout = if is_idle {
                timer.poll_timeout(clock(), service.deadline())?
            } else {
                Some(Duration::ZERO)
            };
            match self.poll.poll(&mut events, timeout) {
                Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
                _ => {}
            }
            for event in events.iter().filter(|event| event.token() != TIMER) {
                self.sockets.on_ready(event);
            }
            // An overloaded game is always due, and must still hear its players between two ticks.
            // So a service that is behind gets one timeout a round.
            let mut is_behind = false;
            for _ in 0..EVENTS_A_ROUND {
                if !is_behind && is_due(&service) {
                    service.handle(clock(), Event::Timeout, &mut replies);
                    self.apply_replies(&mut replies);
                    is_behind = is_due(&service);
                }
                let event = self.sockets.next(&mut buffer);
                is_idle = event.is_none();
                let Some(event) = event else { break };
                service.handle(clock(), event, &mut replies);
                self.apply_replies(&mut replies);
            }
        }
    }

    fn apply_replies(&mut self, replies: &mut Replies) {
        let mut wire = &replies.wire[..];
        for reply in replies.replies.drain(..) {
            match reply {
                Reply::Send(peer, length) => {
                    let (bytes, rest) = wire.split_at(length);
                    self.sockets.send(peer, bytes);
                    wire = rest;
                }
                Reply::Close(peer) => self.sockets.close(peer),
                Reply::Work(time) => std::thread::sleep(time),
                Reply::Joined => {}
            }
        }
        replies.wire.clear();
    }
}

#[cfg(test)]
mod tests;
