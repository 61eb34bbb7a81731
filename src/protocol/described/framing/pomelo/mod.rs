//! The Pomelo protocol, as Pinus, Pitaya and nano speak it.
//!
//! A packet is its type, three bytes of length and a body. A body of data is flags, a request id, a
//! route as text or by its number in the server's dictionary, and the payload.

mod handshake;
mod packing;

use std::collections::VecDeque;
use std::sync::Arc;

use handshake::{Handshake, Routes};
use packing::Schema;
use prost::encoding::{decode_varint, encode_varint};
use serde_json::Value as Json;

use super::schema_cache::SchemaCache;
use super::{Below, Framing, FramingConfig, Key, Kind, Message, Properties, REPLY_KEY};
use crate::model::{Failure, Moment};
use crate::protocol::described::codec::json::JsonCodec;
use crate::protocol::described::codec::packed::Compressor;
use crate::protocol::described::codec::{Codec, Document, Encoder, Path};
use crate::protocol::described::template::Value;
use crate::protocol::described::transport::{Delivery, MOST_MESSAGE_BYTES};

const HEADER_BYTES: usize = 4;
const HANDSHAKE: u8 = 1;
const HANDSHAKE_ACK: u8 = 2;
const HEARTBEAT: u8 = 3;
const DATA: u8 = 4;
const KICK: u8 = 5;

// The kinds of data, in bits 1 to 3 of its flags.
const REQUEST: u8 = 0;
const NOTIFY: u8 = 1;
const RESPONSE: u8 = 2;
const PUSH: u8 = 3;
const HAS_ROUTE_NUMBER: u8 = 0x01;
// These two are Pitaya's.
const IS_COMPRESSED: u8 = 0x10;
const IS_ERROR: u8 = 0x20;

/// The `code` that Pinus answers with for an unknown route, or when a handler throws.
const FAILED: i128 = 500;
const MOST_OPEN_REQUESTS: usize = 4096;

pub struct Config {
    handshake: Encoder,
    /// Whether the profile's payloads are JSON, which the server's schemas may then pack.
    is_json: bool,
    routes: SchemaCache<Routes>,
}

impl Config {
    pub fn new(handshake: Encoder, is_json: bool) -> Arc<Self> {
        Arc::new(Self {
            handshake,
            is_json,
            routes: SchemaCache::default(),
        })
    }
}

impl FramingConfig for Arc<Config> {
    fn key(&self, written: &str) -> Result<Key<'static>, String> {
        if !(1..=255).contains(&written.len()) {
            return Err("must be a route of 1 to 255 bytes".to_owned());
        }
        Ok(Key::Name(written.to_owned().into()))
    }

    fn properties(&self) -> Properties {
        Properties {
            has_lengths: true,
            has_opening: true,
            ..Properties::FRAMEWORK
        }
    }

    fn connect(&self) -> Box<dyn Framing> {
        Box::new(Pomelo {
            config: Arc::clone(self),
            agreed: None,
            next_heartbeat: Moment::NEVER,
            open_requests: VecDeque::new(),
        })
    }
}

enum Route<'a> {
    None,
    Number(u16),
    Name(&'a str),
}

struct Data<'a> {
    flags: u8,
    kind: u8,
    id: u32,
    route: Route<'a>,
    payload: &'a [u8],
}

impl<'a> Data<'a> {
    fn parse(frame: &'a [u8]) -> Option<Self> {
        let (&flags, mut rest) = frame.get(HEADER_BYTES..)?.split_first()?;
        let kind = flags >> 1 & 7;
        let id = if let REQUEST | RESPONSE = kind {
            decode_varint(&mut rest).ok()?.try_into().ok()?
        } else {
            0
        };
        let route = if kind == RESPONSE {
            Route::None
        } else if flags & HAS_ROUTE_NUMBER != 0 {
            Route::Number(u16::from_be_bytes(rest.split_off(..2)?.try_into().ok()?))
        } else {
            let length = usize::from(*rest.split_off_first()?);
            Route::Name(str::from_utf8(rest.split_off(..length)?).ok()?)
        };
        Some(Self {
            flags,
            kind,
            id,
            route,
            payload: rest,
        })
    }
}

fn bad_frame(cause: impl Into<String>) -> Failure {
    Failure::new("bad_frame", cause).with_hint(
        "Check the port and <table>.transport. `tickswarm check --trace` shows the bytes.",
    )
}

/// Appends a packet whose body `fill` appends.
fn write_packet(
    kind: u8,
    frame: &mut Vec<u8>,
    fill: impl FnOnce(&mut Vec<u8>) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let start = frame.len();
    frame.extend([kind, 0, 0, 0]);
    fill(frame)?;
    let length = frame.len() - start - HEADER_BYTES;
    if length >> 24 != 0 {
        return Err(Failure::new("bad_value", "a packet holds 16 MiB at most"));
    }
    frame[start + 1..][..3].copy_from_slice(&(length as u32).to_be_bytes()[1..]);
    Ok(())
}

struct Pomelo {
    config: Arc<Config>,
    agreed: Option<Handshake>,
    next_heartbeat: Moment,
    /// A response has no route, and is decoded by that of its request.
    open_requests: VecDeque<(u32, Key<'static>)>,
}

impl Pomelo {
    fn agree(&mut self, body: &[u8], below: &mut Below<'_, '_>) -> Result<(), Failure> {
        let agreed = Handshake::read(body, &self.config)?;
        below.io.outbox.trace(|| {
            let (routes, heartbeat) = (
                &agreed.routes,
                agreed
                    .heartbeat
                    .map_or("none".to_owned(), |it| format!("{it:?}")),
            );
            let schemas = routes.server.as_object().map_or(0, |it| it.len());
            format!(
                "< handshake: heartbeat {heartbeat}, {} numbered routes, {schemas} schemas",
                routes.numbers.len()
            )
        });
        self.next_heartbeat = agreed
            .heartbeat
            .map_or(Moment::NEVER, |it| below.io.now + it);
        self.agreed = Some(agreed);
        below.send(&[HANDSHAKE_ACK, 0, 0, 0], Delivery::default())
    }

    fn read_data<'a>(
        &mut self,
        frame: &'a [u8],
        buffer: &'a mut Vec<u8>,
    ) -> Result<Message<'a>, Failure> {
        let data = Data::parse(frame).filter(|it| matches!(it.kind, RESPONSE | PUSH));
        let (data, agreed) = data
            .zip(self.agreed.as_ref())
            .ok_or_else(|| bad_frame("a packet is no response and no push"))?;
        let key = match data.route {
            Route::Name(name) => Key::Name(name.into()),
            Route::Number(number) => {
                let name = agreed.routes.names.get(&number);
                Key::Name(
                    name.ok_or_else(|| {
                        bad_frame(format!(
                            "the route {number} is not in the server's dictionary"
                        ))
                    })?
                    .clone()
                    .into(),
                )
            }
            Route::None => {
                let place = self.open_requests.iter().position(|(id, _)| *id == data.id);
                place
                    .and_then(|it| self.open_requests.remove(it))
                    .map_or(REPLY_KEY, |(_, route)| route)
            }
        };
        let mut payload = data.payload;
        if data.flags & IS_COMPRESSED != 0 {
            let unpacked = Compressor::Zlib.unpack(payload);
            buffer.extend(unpacked.map_err(|cause| {
                bad_frame(format!("a compressed payload cannot be read: {cause}"))
            })?);
            payload = buffer;
        }
        let kind = if data.kind == PUSH {
            Kind::Number(PUSH.into())
        } else {
            Kind::Reply
        };
        let mut message = Message {
            key,
            kind,
            rpc: data.id,
            payload,
        };
        if data.kind == RESPONSE && (data.flags & IS_ERROR != 0 || self.has_failed(&message)) {
            message.kind = Kind::Error;
        }
        Ok(message)
    }

    fn has_failed(&self, response: &Message<'_>) -> bool {
        let code = || {
            self.decode(response, &JsonCodec)
                .ok()?
                .find(&Path::new("code"))
        };
        self.config.is_json && code().is_some_and(|it| it.value == Value::Whole(FAILED))
    }
}

fn route<'a>(key: &'a Key<'_>) -> &'a str {
    match key {
        Key::Name(name) => name,
        Key::Number(_) => unreachable!("`key` makes only names"),
    }
}

impl Framing for Pomelo {
    fn open(&mut self, below: &mut Below<'_, '_>) -> Result<(), Failure> {
        let mut frame = Vec::new();
        write_packet(HANDSHAKE, &mut frame, |body| {
            self.config.handshake.encode(below.io.values, body)
        })?;
        below.io.outbox.trace(|| "> handshake".to_owned());
        below.send(&frame, Delivery::default())
    }

    fn is_open(&self) -> bool {
        self.agreed.is_some()
    }

    fn write(
        &mut self,
        message: &Message<'_>,
        frame: &mut Vec<u8>,
        _: &mut Below<'_, '_>,
    ) -> Result<(), Failure> {
        let routes = &self
            .agreed
            .as_ref()
            .ok_or_else(|| bad_frame("the handshake is not over"))?
            .routes;
        let (name, is_request) = (route(&message.key), message.kind == Kind::Request);
        let number = routes.numbers.get(name);
        write_packet(DATA, frame, |body| {
            body.push(
                if is_request { REQUEST } else { NOTIFY } << 1
                    | number.map_or(0, |_| HAS_ROUTE_NUMBER),
            );
            if is_request {
                encode_varint(message.rpc.into(), body);
            }
            match number {
                Some(number) => body.extend(number.to_be_bytes()),
                None => body.extend(std::iter::once(name.len() as u8).chain(name.bytes())),
            }
            let Some(schema) = Schema::of_route(&routes.client, name) else {
                body.extend_from_slice(message.payload);
                return Ok(());
            };
            let fields = serde_json::from_slice(message.payload).map_err(|error| error.to_string());
            fields
                .and_then(|it| schema.pack(&it, body))
                .map_err(|cause| {
                    Failure::new("bad_value", format!("{name} cannot be packed: {cause}"))
                        .with_hint(
                            "Check this message's `fields` against the server's clientProtos.",
                        )
                })
        })?;
        if is_request {
            self.open_requests.truncate(MOST_OPEN_REQUESTS - 1);
            self.open_requests
                .push_front((message.rpc, message.key.to_owned()));
        }
        Ok(())
    }

    fn measure(&self, bytes: &[u8]) -> Result<Option<usize>, Failure> {
        let Some(&[kind, high, middle, low]) = bytes.first_chunk::<HEADER_BYTES>() else {
            return Ok(None);
        };
        let length = u32::from_be_bytes([0, high, middle, low]) as usize;
        if !(HANDSHAKE..=KICK).contains(&kind) {
            return Err(bad_frame(format!(
                "a packet has the type {kind}, which Pomelo does not have"
            )));
        }
        if length > MOST_MESSAGE_BYTES {
            return Err(Failure::new(
                "message_too_long",
                format!("a packet has {length} bytes, and the limit is 1 MiB"),
            ));
        }
        Ok(Some(HEADER_BYTES + length))
    }

    fn read<'a>(
        &mut self,
        frame: &'a [u8],
        buffer: &'a mut Vec<u8>,
        below: &mut Below<'_, '_>,
    ) -> Result<Option<Message<'a>>, Failure> {
        let body = &frame[HEADER_BYTES..];
        match frame[0] {
            DATA => return self.read_data(frame, buffer).map(Some),
            HANDSHAKE if self.agreed.is_none() => self.agree(body, below)?,
            HEARTBEAT => below.io.outbox.trace(|| "< heartbeat".to_owned()),
            KICK => {
                let json: Json = serde_json::from_slice(body).unwrap_or_default();
                let reason = json
                    .get("reason")
                    .map_or(String::new(), |it| format!(": {it}"));
                return Err(Failure::new(
                    "kicked",
                    format!("the server kicked the bot{reason}"),
                ));
            }
            kind => {
                return Err(bad_frame(format!(
                    "a packet has the type {kind} out of turn"
                )));
            }
        }
        Ok(None)
    }

    fn decode(
        &self,
        message: &Message<'_>,
        codec: &dyn Codec,
    ) -> Result<Box<dyn Document>, String> {
        // A trace also decodes what is sent, before it is packed. An answer to a push has no id.
        let is_received = match message.kind {
            Kind::Reply | Kind::Error => message.rpc != 0,
            kind => kind == Kind::Number(PUSH.into()),
        };
        let agreed = self.agreed.as_ref().filter(|_| is_received);
        match agreed.and_then(|it| Schema::of_route(&it.routes.server, route(&message.key))) {
            Some(schema) => Ok(Box::new(schema.unpack(message.payload)?)),
            None => codec.decode(message.payload),
        }
    }

    fn describe(&self, frame: &[u8]) -> (usize, String) {
        let Some(data) = Data::parse(frame) else {
            return (0, String::new());
        };
        let mut words = match data.kind {
            REQUEST => format!(" request {}", data.id),
            RESPONSE => format!(" response {}", data.id),
            NOTIFY => " notify".to_owned(),
            _ => " push".to_owned(),
        };
        if let Route::Number(number) = data.route {
            words += &format!(", route {number}");
        }
        if data.flags & IS_COMPRESSED != 0 {
            words += ", compressed";
        }
        (frame.len() - data.payload.len(), words)
    }

    fn deadline(&self) -> Moment {
        self.next_heartbeat
    }

    /// By its own clock, so that a stalled server does not also lose its bots for their silence.
    fn wake(&mut self, below: &mut Below<'_, '_>) -> Result<(), Failure> {
        let interval = self.agreed.as_ref().and_then(|it| it.heartbeat);
        self.next_heartbeat = interval.map_or(Moment::NEVER, |it| below.io.now + it);
        below.io.outbox.trace(|| "> heartbeat".to_owned());
        below.send(&[HEARTBEAT, 0, 0, 0], Delivery::default())
    }
}
