//! From a link's bytes or datagrams to whole messages, or to a stream that the framing cuts.

mod inbox;
pub mod kcp;
pub mod tcp;
mod tls;
pub mod udp;
pub mod websocket;

pub use inbox::{Inbox, MOST_MESSAGE_BYTES};

use super::template::Values;
use crate::model::{Address, Carrier, Computed, Counter, Failure, Link, Moment, Outbox};

/// One connection. It is made by `TransportConfig::open` once the link is open.
///
/// Each input of the session is handled in this order:
/// 1. `input` for bytes from the server, `wake` at the `deadline`, or `computed` for a job's result.
/// 2. `send` for each message, but only once `is_open`.
/// 3. `flush`, once.
///
/// `close` is the last call. An error ends the bot, unless its kind is [`BAD_DATAGRAM`].
pub trait Transport {
    /// Pushes what is now whole. What was pushed before an error is still read.
    fn input(
        &mut self,
        bytes: &mut [u8],
        arrived: Moment,
        inbox: &mut Inbox,
        io: &mut Io<'_>,
    ) -> Result<(), Failure>;

    /// Counts `packets_sent`, and `moves_sent` when a move really goes out.
    fn send(&mut self, message: &[u8], delivery: Delivery, io: &mut Io<'_>) -> Result<(), Failure>;

    /// Whether its own handshake, if it has one, is over.
    fn is_open(&self) -> bool {
        true
    }

    fn flush(&mut self, _: &mut Io<'_>) -> Result<(), Failure> {
        Ok(())
    }

    fn deadline(&self) -> Moment {
        Moment::NEVER
    }

    fn wake(&mut self, _: &mut Io<'_>) -> Result<(), Failure> {
        Ok(())
    }

    /// The result of an `Output::Compute` that it pushed before it was open.
    fn computed(&mut self, _: Computed, _: &mut Inbox, _: &mut Io<'_>) -> Result<(), Failure> {
        Ok(())
    }

    /// Says goodbye once; nobody stays to resend it.
    fn close(&mut self, _: &mut Io<'_>) {}
}

/// A transport's settings, which all bots of a group share.
pub trait TransportConfig: Send + Sync {
    fn properties(&self) -> Properties;

    /// Where to connect, if its settings say.
    fn address(&self, _: &Values) -> Result<Option<Address>, Failure> {
        Ok(None)
    }

    /// The host that its settings name, which `--allow-public` covers.
    fn named_host(&self) -> Option<String> {
        None
    }

    fn open(&self, address: &Address, io: &mut Io<'_>) -> Result<Box<dyn Transport>, Failure>;
}

#[derive(Clone, Copy)]
pub struct Properties {
    pub carrier: Carrier,
    /// Whether what it pushes has no boundaries, so that the framing must find them.
    pub is_stream: bool,
    /// Whether the server learns of a bot before its first message.
    pub has_opening: bool,
    pub reliability: Reliability,
}

impl Properties {
    const STREAM: Self = Self {
        carrier: Carrier::Stream,
        is_stream: true,
        has_opening: true,
        reliability: Reliability::Always,
    };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reliability {
    Always,
    /// Each message may choose.
    Optional,
    Never,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Delivery {
    pub is_move: bool,
    pub is_unreliable: bool,
}

/// The kind of a failure that costs one datagram, and not the connection.
pub const BAD_DATAGRAM: &str = "bad_datagram";

/// What a layer may touch while it handles one input.
pub struct Io<'a> {
    pub now: Moment,
    pub link: Link,
    pub outbox: &'a mut Outbox,
    pub values: &'a mut Values,
}

impl Io<'_> {
    /// For a transport that sends each message at once.
    fn count_sent(&mut self, delivery: Delivery) {
        self.outbox.count(Counter::PACKETS_SENT, 1);
        if delivery.is_move {
            self.outbox.count(Counter::MOVES_SENT, 1);
        }
    }
}
