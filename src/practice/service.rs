//! A practice server as a pure state machine, so that it runs on sockets and on a virtual clock.

use std::time::Duration;

use crate::model::Moment;

/// A stream connection, or one remote address that sends datagrams. Numbers are never reused.
pub type Peer = u64;

pub trait Service {
    fn handle(&mut self, now: Moment, event: Event<'_>, replies: &mut Replies);

    /// When the service next wants `Event::Timeout`. It is read again after every event.
    fn deadline(&self) -> Option<Moment>;
}

pub enum Event<'a> {
    Opened(Peer),
    /// Some bytes of a stream, or one datagram. The service may overwrite them.
    Received(Peer, &'a mut [u8]),
    /// Not sent after the service's own `Reply::Close`.
    Closed(Peer),
    Timeout,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    /// The next so many bytes of the wire, as one write or one datagram.
    Send(Peer, usize),
    /// Closes the connection once what was sent has gone out, or forgets a datagram peer.
    Close(Peer),
    /// The host does nothing for this long, as a game does while it works on a tick. Replies after
    /// this one go out when the time is over.
    Work(Duration),
    /// A player is in the world. `--stall-at` counts from the first.
    Joined,
}

#[derive(Default)]
pub struct Replies {
    pub replies: Vec<Reply>,
    pub wire: Vec<u8>,
}

impl Replies {
    /// Sends what `fill` appends, if it appends anything.
    pub fn send(&mut self, peer: Peer, fill: impl FnOnce(&mut Vec<u8>)) {
        let before = self.wire.len();
        fill(&mut self.wire);
        if self.wire.len() > before {
            self.push(Reply::Send(peer, self.wire.len() - before));
        }
    }

    pub fn push(&mut self, reply: Reply) {
        self.replies.push(reply);
    }
}
