//! Socket.IO 3 and 4, on Engine.IO 4. Each text frame is digits for its type, and then JSON.

use std::io::Write;
use std::sync::Arc;

use serde_json::Value as Json;

use super::{Below, Framing, FramingConfig, Key, Kind, Message, Properties, REPLY_KEY};
use crate::model::Failure;
use crate::protocol::described::codec::json::JsonCodec;
use crate::protocol::described::codec::{Codec, Encoder, Path, Seeker};
use crate::protocol::described::transport::Delivery;

// Engine.IO's packets.
const OPEN: u8 = b'0';
const CLOSE: u8 = b'1';
const PING: u8 = b'2';
const PONG: u8 = b'3';
const MESSAGE: u8 = b'4';
const NOOP: u8 = b'6';

// Socket.IO's, inside a `MESSAGE`.
const CONNECT: u8 = b'0';
const DISCONNECT: u8 = b'1';
const EVENT: u8 = b'2';
const ACK: u8 = b'3';
const CONNECT_ERROR: u8 = b'4';
const BINARY_EVENT: u8 = b'5';
const BINARY_ACK: u8 = b'6';

pub struct Config {
    /// As it is on the wire, with its comma. The main one is empty.
    namespace: String,
    handshake: Encoder,
    /// They find the first three items of a list.
    items: [Box<dyn Seeker>; 3],
}

impl Config {
    pub fn new(namespace: &str, handshake: Encoder) -> Arc<Self> {
        let name = namespace.trim_start_matches('/');
        Arc::new(Self {
            namespace: if name.is_empty() {
                String::new()
            } else {
                format!("/{name},")
            },
            handshake,
            items: ["0", "1", "2"]
                .map(|it| JsonCodec.seeker(&Path::new(it)).expect("JSON has them")),
        })
    }

    /// The items of `list` from `first` on: one as itself, and several as a list.
    fn arguments<'a>(&self, list: &'a [u8], first: usize, buffer: &'a mut Vec<u8>) -> &'a [u8] {
        if self.items[first + 1].bytes(list).is_none() {
            return self.items[first].bytes(list).unwrap_or_default();
        }
        if first == 0 {
            return list;
        }
        let name_bytes = self.items[0].bytes(list).map_or(0, <[u8]>::len);
        let after_name = list[1..].trim_ascii_start()[name_bytes..].trim_ascii_start();
        buffer.push(b'[');
        buffer.extend_from_slice(after_name.strip_prefix(b",").unwrap_or(after_name));
        buffer
    }
}

impl FramingConfig for Arc<Config> {
    fn key(&self, written: &str) -> Result<Key<'static>, String> {
        Ok(Key::of_text(written.to_owned().into()))
    }

    fn properties(&self) -> Properties {
        Properties::FRAMEWORK
    }

    fn connect(&self) -> Box<dyn Framing> {
        Box::new(SocketIo {
            config: Arc::clone(self),
            is_open: false,
            attachments_due: 0,
        })
    }
}

struct Packet<'a> {
    kind: u8,
    attachments: u32,
    namespace: &'a [u8],
    id: Option<u32>,
    json: &'a [u8],
}

fn take_number(bytes: &mut &[u8]) -> Option<u32> {
    let digits = bytes.iter().take_while(|it| it.is_ascii_digit()).count();
    str::from_utf8(bytes.split_off(..digits)?)
        .ok()?
        .parse()
        .ok()
}

impl<'a> Packet<'a> {
    fn parse(frame: &'a [u8]) -> Option<Self> {
        let (&kind, mut rest) = frame.strip_prefix(&[MESSAGE])?.split_first()?;
        let (mut attachments, mut namespace) = (0, &[][..]);
        if let BINARY_EVENT | BINARY_ACK = kind {
            attachments = take_number(&mut rest)?;
            rest = rest.strip_prefix(b"-")?;
        }
        if rest.starts_with(b"/") {
            let end = rest
                .iter()
                .position(|&it| it == b',')
                .map_or(rest.len(), |comma| comma + 1);
            namespace = rest.split_off(..end)?;
        }
        let id = take_number(&mut rest);
        Some(Self {
            kind,
            attachments,
            namespace,
            id,
            json: rest,
        })
    }
}

fn unreadable() -> Failure {
    Failure::new("bad_frame", "a frame is no packet of Socket.IO")
        .with_hint("The server must be Socket.IO 3 or 4, with its default parser. `tickswarm check --trace` shows the frame.")
}

struct SocketIo {
    config: Arc<Config>,
    is_open: bool,
    /// The binary frames that still belong to the last packet.
    attachments_due: u32,
}

impl SocketIo {
    fn start(&self, kind: u8, frame: &mut Vec<u8>) {
        frame.extend([MESSAGE, kind]);
        frame.extend_from_slice(self.config.namespace.as_bytes());
    }

    fn read_own(&mut self, frame: &[u8], below: &mut Below<'_, '_>) -> Result<(), Failure> {
        match frame {
            [OPEN, b'{', ..] if !self.is_open => {
                below.io.outbox.trace(|| {
                    "< Engine.IO's opening, which is answered with the handshake".to_owned()
                });
                let mut connect = Vec::new();
                self.start(CONNECT, &mut connect);
                self.config
                    .handshake
                    .encode(below.io.values, &mut connect)?;
                below.send(&connect, Delivery::default())
            }
            [PING] => {
                below
                    .io
                    .outbox
                    .trace(|| "< Engine.IO's ping, which is answered".to_owned());
                below.send(&[PONG], Delivery::default())
            }
            [NOOP] => Ok(()),
            [CLOSE] => Err(Failure::new("closed", "the server closed the session")),
            _ => Err(unreadable()),
        }
    }
}

impl Framing for SocketIo {
    fn write(
        &mut self,
        message: &Message<'_>,
        frame: &mut Vec<u8>,
        _: &mut Below<'_, '_>,
    ) -> Result<(), Failure> {
        let is_ack = message.kind == Kind::Reply && message.rpc != 0;
        self.start(if is_ack { ACK } else { EVENT }, frame);
        // Writing to memory cannot fail.
        if let Some(id) = message.rpc.checked_sub(1) {
            _ = write!(frame, "{id}");
        }
        let arguments = match message.payload {
            b"{}" => &[],
            [b'[', several @ .., b']'] => several,
            one => one,
        };
        frame.push(b'[');
        if !is_ack {
            _ = match &message.key {
                Key::Name(name) => serde_json::to_writer(&mut *frame, name),
                Key::Number(number) => serde_json::to_writer(&mut *frame, number),
            };
            frame.extend((!arguments.is_empty()).then_some(b','));
        }
        frame.extend_from_slice(arguments);
        frame.push(b']');
        Ok(())
    }

    fn read<'a>(
        &mut self,
        frame: &'a [u8],
        buffer: &'a mut Vec<u8>,
        below: &mut Below<'_, '_>,
    ) -> Result<Option<Message<'a>>, Failure> {
        if self.attachments_due > 0 {
            self.attachments_due -= 1;
            below
                .io
                .outbox
                .trace(|| format!("< a binary argument of {} bytes", frame.len()));
            return Ok(None);
        }
        let Some(packet) = Packet::parse(frame) else {
            return self.read_own(frame, below).map(|()| None);
        };
        self.attachments_due = packet.attachments;
        if packet.namespace != self.config.namespace.as_bytes() {
            return Ok(None);
        }
        let rpc = packet.id.and_then(|id| id.checked_add(1)).unwrap_or(0);
        let (key, kind, first) = match packet.kind {
            CONNECT => {
                below
                    .io
                    .outbox
                    .trace(|| "< the namespace lets the bot in".to_owned());
                self.is_open = true;
                return Ok(None);
            }
            CONNECT_ERROR => {
                let error: Json = serde_json::from_slice(packet.json).unwrap_or_default();
                let reason = error.get("message").unwrap_or(&error);
                return Err(Failure::new(
                    "join_refused",
                    format!("the server refused the handshake: {reason}"),
                )
                .with_hint("Check <table>.namespace and <table>.handshake."));
            }
            DISCONNECT => return Err(Failure::new("kicked", "the server disconnected the bot")),
            _ if !packet.json.starts_with(b"[") => return Err(unreadable()),
            EVENT | BINARY_EVENT => {
                let name = self.config.items[0]
                    .key(packet.json)
                    .ok_or_else(unreadable)?;
                (
                    name,
                    if rpc == 0 {
                        Kind::Notice
                    } else {
                        Kind::Request
                    },
                    1,
                )
            }
            ACK | BINARY_ACK => (REPLY_KEY, Kind::Reply, 0),
            _ => return Err(unreadable()),
        };
        let payload = self.config.arguments(packet.json, first, buffer);
        Ok(Some(Message {
            key,
            kind,
            rpc,
            payload,
        }))
    }

    fn describe(&self, frame: &[u8]) -> (usize, String) {
        Packet::parse(frame).map_or((0, String::new()), |packet| {
            let id = packet.id.map_or(String::new(), |id| format!(" id {id}"));
            (frame.len() - packet.json.len(), id)
        })
    }

    fn is_open(&self) -> bool {
        self.is_open
    }

    fn close(&mut self, below: &mut Below<'_, '_>) {
        if self.is_open {
            let mut frame = Vec::new();
            self.start(DISCONNECT, &mut frame);
            _ = below.send(&frame, Delivery::default());
        }
    }
}
