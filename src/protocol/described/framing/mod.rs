//! From a transport's message to its type, its request id and its payload.

pub mod colyseus;
pub mod envelope;
pub mod header;
pub mod plain;
pub mod pomelo;
mod schema_cache;
pub mod socketio;

use std::borrow::Cow;
use std::sync::Arc;

use super::cipher::Cipher;
pub use super::codec::Key;
use super::codec::{Codec, Document};
use super::transport::{Delivery, Io, Transport};
use crate::model::{Failure, Moment};

/// The type of a framework's reply, which has none on the wire.
const REPLY_KEY: Key<'static> = Key::Name(Cow::Borrowed("$reply"));

/// One connection's framing, with whatever handshake and heartbeat a framework has of its own.
///
/// `open` is called once the transport is open, and `write` only once `is_open`. For what arrives,
/// `measure` is called until a frame is whole, then `read` once, then `decode` if the message is
/// wanted. `wake` is called at the `deadline`, and `close` before the transport's.
pub trait Framing {
    /// Appends the frame to send.
    fn write(
        &mut self,
        message: &Message<'_>,
        frame: &mut Vec<u8>,
        below: &mut Below<'_, '_>,
    ) -> Result<(), Failure>;

    /// The size of the frame that `bytes` start with, once they tell it. It is never 0.
    fn measure(&self, bytes: &[u8]) -> Result<Option<usize>, Failure> {
        Ok(Some(bytes.len()))
    }

    /// `None` for a frame that is the framing's own. `buffer` is empty, and there for a payload
    /// that is not in the frame as it stands.
    fn read<'a>(
        &mut self,
        frame: &'a [u8],
        buffer: &'a mut Vec<u8>,
        below: &mut Below<'_, '_>,
    ) -> Result<Option<Message<'a>>, Failure>;

    /// For a framework whose payloads depend on what this connection has been told.
    fn decode(
        &self,
        message: &Message<'_>,
        codec: &dyn Codec,
    ) -> Result<Box<dyn Document>, String> {
        codec.decode(message.payload)
    }

    /// For a trace: the length of the frame's header, which holds no secret, and what it says.
    fn describe(&self, _frame: &[u8]) -> (usize, String) {
        (0, String::new())
    }

    fn open(&mut self, _: &mut Below<'_, '_>) -> Result<(), Failure> {
        Ok(())
    }

    fn is_open(&self) -> bool {
        true
    }

    fn deadline(&self) -> Moment {
        Moment::NEVER
    }

    fn wake(&mut self, _: &mut Below<'_, '_>) -> Result<(), Failure> {
        Ok(())
    }

    fn close(&mut self, _: &mut Below<'_, '_>) {}
}

/// A framing's settings, which all bots of a group share.
pub trait FramingConfig: Send + Sync {
    /// The type that the profile writes so, if it can be on the wire.
    fn key(&self, written: &str) -> Result<Key<'static>, String>;

    fn properties(&self) -> Properties;

    /// The codec of a type's whole payload, given that of its fields.
    fn codec(&self, _: &Key<'_>, fields: Arc<dyn Codec>) -> Arc<dyn Codec> {
        fields
    }

    fn connect(&self) -> Box<dyn Framing>;
}

#[derive(Clone, Copy)]
pub struct Properties {
    /// The largest request id; 0 if there is none, so that replies are matched in order.
    pub most_rpc: u32,
    /// The largest `Kind::Number`.
    pub most_kind: u32,
    /// If not, only `reply = true` makes a request, and a reply that is named is a push.
    pub has_typed_replies: bool,
    /// Whether `measure` finds the frames in a stream.
    pub has_lengths: bool,
    /// Whether it speaks before the bot's first message.
    pub has_opening: bool,
}

impl Properties {
    pub const PLAIN: Self = Self {
        most_rpc: 0,
        most_kind: 0,
        has_typed_replies: true,
        has_lengths: false,
        has_opening: false,
    };

    const FRAMEWORK: Self = Self {
        // JavaScript shifts bits as signed numbers of 32.
        most_rpc: i32::MAX as u32,
        has_typed_replies: false,
        ..Self::PLAIN
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Notice,
    Request,
    Reply,
    /// A reply that the framing marks as a failure.
    Error,
    /// As the profile gives it for one message that is sent.
    Number(u32),
    /// The framing cannot tell a reply from a push.
    Unknown,
}

pub struct Message<'a> {
    pub key: Key<'a>,
    pub kind: Kind,
    /// The request id, from 1; 0 if it has none.
    pub rpc: u32,
    /// Without its protection.
    pub payload: &'a [u8],
}

/// The layers under a framing.
pub struct Below<'a, 'b> {
    pub transport: &'a mut dyn Transport,
    /// `None` until the key exchange is over.
    pub cipher: &'a mut Option<Box<dyn Cipher>>,
    pub io: &'a mut Io<'b>,
}

impl Below<'_, '_> {
    pub fn send(&mut self, frame: &[u8], delivery: Delivery) -> Result<(), Failure> {
        self.transport.send(frame, delivery, self.io)
    }
}

/// The server's bytes do not fit the framing.
pub fn mismatch(cause: String) -> Failure {
    Failure::new("bad_header", cause).with_hint(
        "Check <table>.header, with its `control` for frames that are shorter (on KCP, also arq.stream); `tickswarm check --trace` shows the bytes.",
    )
}
