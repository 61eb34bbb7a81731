//! A Colyseus room, 0.17 or 0.18. The first byte of each frame says what it is.

mod description;
mod document;
mod schema;
mod state;
#[cfg(test)]
mod tests;
mod wire;

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

use schema::{Schema, Version};
use state::State;
use wire::{Reader, put_id, put_key};

use super::schema_cache::SchemaCache;
use super::{Below, Framing, FramingConfig, Key, Kind, Message, Properties, REPLY_KEY};
use crate::model::{Failure, Output};
use crate::protocol::described::codec::{Codec, Document};
use crate::protocol::described::transport::Delivery;

const JOIN: u8 = 10;
const ERROR: u8 = 11;
const LEAVE: u8 = 12;
const DATA: u8 = 13;
const STATE: u8 = 14;
const PATCH: u8 = 15;
const BYTES: u8 = 17;
const PING: u8 = 18;
const REQUEST: u8 = 21;
const RESPONSE: u8 = 22;
const CODE_BITS: u8 = 0x1f;
/// The server's time and the last input's number follow the code.
const IS_TIMED: u8 = 0x80;
const TIMING_BYTES: usize = 8;

/// The types that a profile gives to what is no message of the game's.
pub const STATE_TYPE: &str = "$state";
pub const PING_TYPE: &str = "$ping";
/// The variable that matchmaking fills.
pub const SESSION_ID: &str = "session_id";

pub struct Config {
    /// Whether the profile looks into the state. If not, patches are only counted.
    reads_state: bool,
    /// One for each `Version`.
    schemas: [SchemaCache<Schema>; 2],
}

impl Config {
    pub fn new(reads_state: bool) -> Arc<Self> {
        Arc::new(Self {
            reads_state,
            schemas: Default::default(),
        })
    }
}

impl FramingConfig for Arc<Config> {
    fn key(&self, written: &str) -> Result<Key<'static>, String> {
        match Key::of_text(written.to_owned().into()) {
            Key::Number(number) if u32::try_from(number).is_err() => {
                Err("must be a name, or a number from 0 that fits 32 bits".to_owned())
            }
            _ if !(1..=255).contains(&written.len()) => Err("must have 1 to 255 bytes".to_owned()),
            key => Ok(key),
        }
    }

    fn properties(&self) -> Properties {
        Properties::FRAMEWORK
    }

    fn connect(&self) -> Box<dyn Framing> {
        Box::new(Colyseus {
            config: Arc::clone(self),
            version: None,
            state: None,
        })
    }
}

/// A frame in either direction, as a message, and how many of its bytes are its header.
fn parse(frame: &[u8]) -> Option<(Message<'_>, usize)> {
    let mut reader = Reader(frame);
    let first = reader.byte()?;
    if first & IS_TIMED != 0 {
        reader.take(TIMING_BYTES)?;
    }
    let (rpc, key, kind) = match first & CODE_BITS {
        DATA | BYTES => (0, reader.key()?, Kind::Notice),
        STATE | PATCH => (0, Key::Name(Cow::Borrowed(STATE_TYPE)), Kind::Notice),
        PING => (0, Key::Name(Cow::Borrowed(PING_TYPE)), Kind::Notice),
        REQUEST => (reader.id()?.checked_add(1)?, reader.key()?, Kind::Request),
        RESPONSE => (
            reader.id()?.checked_add(1)?,
            REPLY_KEY,
            if reader.byte()? == 0 {
                Kind::Reply
            } else {
                Kind::Error
            },
        ),
        _ => return None,
    };
    // Bytes of the game's own have no fields to read.
    let payload = if first & CODE_BITS == BYTES {
        &[]
    } else {
        reader.0
    };
    Some((
        Message {
            key,
            kind,
            rpc,
            payload,
        },
        frame.len() - reader.0.len(),
    ))
}

/// The server's version, and its description of the state, which is empty if there is none.
fn parse_join(mut reader: Reader<'_>) -> Option<(Version, &[u8])> {
    let mut text = || {
        let length = reader.byte()?;
        reader.take(length.into())
    };
    let (_reconnection_token, serializer) = (text()?, text()?);
    // 0.18 puts a length in front. A description starts with an addition, which no length does.
    let mut with_length = reader;
    let (version, description) = match with_length.id() {
        Some(length) => (Version::V18, with_length.take(length as usize)?),
        None => (Version::V17, reader.0),
    };
    Some((
        version,
        if serializer == b"schema" {
            description
        } else {
            &[]
        },
    ))
}

fn is_type(key: &Key<'_>, name: &str) -> bool {
    matches!(key, Key::Name(known) if known == name)
}

fn unreadable() -> Failure {
    Failure::new("bad_frame", "a frame is none of Colyseus's").with_hint(
        "The server must be Colyseus 0.17 or 0.18. `tickswarm check --trace` shows the frame.",
    )
}

struct Colyseus {
    config: Arc<Config>,
    /// Known once the room has let the bot in.
    version: Option<Version>,
    state: Option<Rc<State>>,
}

impl Colyseus {
    fn join(&mut self, reader: Reader<'_>, below: &mut Below<'_, '_>) -> Result<(), Failure> {
        let (version, description) = parse_join(reader).ok_or_else(unreadable)?;
        let name = if version == Version::V17 {
            "0.17"
        } else {
            "0.18"
        };
        below
            .io
            .outbox
            .trace(|| format!("< the room lets the bot in, as Colyseus {name} does"));
        self.version = Some(version);
        if description.is_empty() {
            self.give_up_state("the room has none".to_owned())?;
        } else if self.config.reads_state || below.io.outbox.tracing {
            let own_key = below.io.values.named(SESSION_ID).map(|it| it.to_string());
            match self.config.schemas[version as usize]
                .get(description, || Schema::read(description, version))
            {
                Ok(schema) => self.state = Some(State::new(schema, own_key).into()),
                Err(cause) => self.give_up_state(cause)?,
            }
        }
        below.send(&[JOIN], Delivery::default())
    }

    /// A state that is only traced can be done without.
    fn give_up_state(&mut self, cause: String) -> Result<(), Failure> {
        self.state = None;
        if !self.config.reads_state {
            return Ok(());
        }
        Err(Failure::new(
            "bad_state",
            format!("the room's state cannot be read: {cause}"),
        )
        .with_hint(
            "To test without it, remove <table>.relay and whatever has the type \"$state\".",
        ))
    }

    fn apply(
        &mut self,
        code: u8,
        changes: &[u8],
        below: &mut Below<'_, '_>,
    ) -> Result<(), Failure> {
        let Some(state) = self.state.as_mut().map(Rc::make_mut) else {
            return Ok(());
        };
        if code == STATE {
            *state = State::new(Arc::clone(&state.schema), state.own_key.take());
        }
        match state.apply(changes) {
            Ok(true) => {}
            Ok(false) => {
                let flaw = "a patch does not fit the room's schema, so a part of it was left out";
                below
                    .io
                    .outbox
                    .push(Output::Erred(Failure::new("bad_patch", flaw)));
            }
            Err(cause) => self.give_up_state(cause)?,
        }
        Ok(())
    }

    fn read_error(&self, mut reader: Reader<'_>, below: &mut Below<'_, '_>) -> Result<(), Failure> {
        let (code, reason) = reader.number().zip(reader.text()).ok_or_else(unreadable)?;
        let message = format!("the room sent the error {code}: {reason}");
        if self.version.is_none() {
            return Err(Failure::new("join_refused", message)
                .with_hint("Check <table>.options and <table>.token."));
        }
        below
            .io
            .outbox
            .push(Output::Erred(Failure::new("room_error", message)));
        Ok(())
    }
}

impl Framing for Colyseus {
    fn write(
        &mut self,
        message: &Message<'_>,
        frame: &mut Vec<u8>,
        _: &mut Below<'_, '_>,
    ) -> Result<(), Failure> {
        if is_type(&message.key, PING_TYPE) {
            frame.push(PING);
            return Ok(());
        }
        if message.kind != Kind::Request {
            frame.push(DATA);
        } else if self.version == Some(Version::V18) {
            frame.push(REQUEST);
            put_id(message.rpc.saturating_sub(1), frame);
        } else {
            return Err(Failure::new(
                "no_requests",
                "the server is Colyseus 0.17, which has no requests and would ignore this one",
            )
            .with_hint(
                "In place of reply = true, name the type of the message that the room sends back.",
            )
            .without_retry());
        }
        put_key(&message.key, frame);
        frame.extend_from_slice(message.payload);
        Ok(())
    }

    fn read<'a>(
        &mut self,
        frame: &'a [u8],
        _: &'a mut Vec<u8>,
        below: &mut Below<'_, '_>,
    ) -> Result<Option<Message<'a>>, Failure> {
        let mut reader = Reader(frame);
        match reader.byte().ok_or_else(unreadable)? & CODE_BITS {
            JOIN if self.version.is_none() => self.join(reader, below)?,
            ERROR => self.read_error(reader, below)?,
            LEAVE => return Err(Failure::new("kicked", "the room told the bot to leave")),
            code => {
                let (message, _) = parse(frame).ok_or_else(unreadable)?;
                if let STATE | PATCH = code {
                    self.apply(code, message.payload, below)?;
                }
                return Ok(Some(message));
            }
        }
        Ok(None)
    }

    fn decode(
        &self,
        message: &Message<'_>,
        codec: &dyn Codec,
    ) -> Result<Box<dyn Document>, String> {
        if !is_type(&message.key, STATE_TYPE) {
            return codec.decode(message.payload);
        }
        Ok(Box::new(self.state.clone().ok_or("the state is not kept")?))
    }

    fn describe(&self, frame: &[u8]) -> (usize, String) {
        parse(frame).map_or((0, String::new()), |(message, header_bytes)| {
            (
                header_bytes,
                message
                    .rpc
                    .checked_sub(1)
                    .map_or(String::new(), |id| format!(" id {id}")),
            )
        })
    }

    fn is_open(&self) -> bool {
        self.version.is_some()
    }

    fn close(&mut self, below: &mut Below<'_, '_>) {
        if self.is_open() {
            _ = below.send(&[LEAVE], Delivery::default());
        }
    }
}
