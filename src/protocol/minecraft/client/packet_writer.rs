//! A bot's connection, and the means to send on it while one input is handled.

use super::factory::Shared;
use crate::model::{Counter, Direction, Link, Moment, Outbox};
use crate::protocol::minecraft::dialect::Dialect;
use crate::protocol::minecraft::ids::{Packet, Serverbound, State};
use crate::protocol::minecraft::wire::Codec;

pub struct Connection {
    pub link: Link,
    pub state: State,
    pub codec: Codec,
}

impl Connection {
    pub fn new(link: Link) -> Self {
        Self {
            link,
            state: State::Handshaking,
            codec: Codec::default(),
        }
    }
}

pub struct PacketWriter<'a> {
    pub shared: &'a Shared,
    pub dialect: &'a Dialect,
    pub connection: &'a mut Connection,
    pub outbox: &'a mut Outbox,
    pub now: Moment,
    pub packets_sent: u64,
}

impl PacketWriter<'_> {
    /// Sends the packet and says so, unless this release has none such in this state.
    #[inline]
    pub fn send(&mut self, packet: Serverbound, fill: impl FnOnce(&mut Vec<u8>)) -> bool {
        let Connection { link, state, codec } = self.connection;
        let Some(id) = self.dialect.sent.id(*state, packet) else {
            return false;
        };
        self.outbox
            .trace(|| describe("->", *state, id, Some(packet)));
        let start = self.outbox.wire.len();
        self.outbox.write(*link, |wire| codec.write(wire, id, fill));
        self.count_sent(packet, start);
        true
    }

    /// Counts the packet that has just been written to the outbox's wire, from `start` on.
    #[inline]
    pub fn count_sent(&mut self, packet: Serverbound, start: usize) {
        let (bytes, name) = (self.outbox.wire.len() - start, || packet.name().to_owned());
        (self.outbox).count_kind(Direction::Out, packet.index().into(), bytes, name);
        self.packets_sent += 1;
    }

    /// Sends a packet whose fields are these bytes.
    #[inline]
    pub fn send_raw(&mut self, packet: Serverbound, fields: &[u8]) -> bool {
        self.send(packet, |body| body.extend_from_slice(fields))
    }

    /// Adds to a counter, unless there is nothing to add.
    #[inline]
    pub fn count(&mut self, counter: Counter, amount: u64) {
        if amount > 0 {
            self.outbox.count(counter, amount);
        }
    }
}

/// A line of the trace. It leaves the fields out, since some hold secrets.
#[cold]
pub fn describe(arrow: &str, state: State, id: i32, packet: Option<impl Packet>) -> String {
    let state = format!("{state:?}").to_lowercase();
    let name = packet.map_or("(unknown)", Packet::name);
    format!("{arrow} {state} {id:#04x} {name}")
}
