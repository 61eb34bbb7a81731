//! WebSocket as a transport, over TCP or TLS.

pub mod frame;
pub mod upgrade;

use std::collections::BTreeMap;

use frame::{Frame, bad_frame};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use upgrade::Upgrade;
use url::{Position, Url};

use super::tcp::Tcp;
use super::tls::TlsConfig;
use super::{Delivery, Inbox, Io, MOST_MESSAGE_BYTES, Properties, Transport, TransportConfig};
use crate::model::{Address, Computed, Failure, Moment};
use crate::profile::{Node, Problem, Secret};
use crate::protocol::described::scratch::Scratch;
use crate::protocol::described::template::url::UrlText;
use crate::protocol::described::template::{Text, Values, Variables};

const NORMAL_CLOSURE: u16 = 1000;

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Frames {
    Text,
    Binary,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Settings {
    /// A template, such as `wss://{target}/play?token={token}`. Unless set, `/` of the target, without TLS.
    #[serde(skip_serializing)]
    pub url: Option<String>,
    /// More headers for the upgrade, such as `Sec-WebSocket-Protocol`. `env:NAME` takes one from the environment.
    #[serde(default)]
    headers: BTreeMap<String, Secret>,
    /// The type of the frames that bots send. Unless set, `text` for bare JSON.
    frames: Option<Frames>,
}

impl Settings {
    /// `is_text` says whether the layers above write nothing but text.
    pub fn config(
        &self,
        node: &Node,
        variables: &Variables,
        is_text: bool,
    ) -> Result<Box<dyn TransportConfig>, Problem> {
        let header =
            |(name, value): (&String, &Secret)| match Text::parse(value.reveal(), variables) {
                Ok(text) => Ok((name.clone(), text)),
                Err(cause) => Err(node.at("headers").at(name).problem(cause)),
            };
        let may_need_tls = self
            .url
            .as_ref()
            .is_some_and(|url| !url.to_lowercase().starts_with("ws:"));
        let is_text = self.frames.map_or(is_text, |frames| frames == Frames::Text);
        Ok(Box::new(Config {
            url: self
                .url
                .as_ref()
                .map(|url| UrlText::read(&node.at("url"), url, "ws", variables))
                .transpose()?,
            headers: self.headers.iter().map(header).collect::<Result<_, _>>()?,
            opcode: if is_text { frame::TEXT } else { frame::BINARY },
            tls: may_need_tls
                .then(|| TlsConfig::read(node, Some("http/1.1")))
                .transpose()?,
        }))
    }
}

struct Config {
    url: Option<UrlText>,
    headers: Vec<(String, Text)>,
    opcode: u8,
    tls: Option<TlsConfig>,
}

impl Config {
    fn url(&self, values: &Values) -> Result<Option<Url>, Failure> {
        let Some(text) = &self.url else {
            return Ok(None);
        };
        let url = Url::parse(&text.render(values)?).ok();
        url.filter(|url| ["ws", "wss"].contains(&url.scheme()))
            .map(Some)
            .ok_or_else(|| {
                Failure::new("bad_address", "the WebSocket's URL cannot be read")
                    .with_hint("Check <table>.url, and what is captured for it.")
            })
    }
}

impl TransportConfig for Config {
    fn properties(&self) -> Properties {
        Properties {
            is_stream: false,
            ..Properties::STREAM
        }
    }

    fn address(&self, values: &Values) -> Result<Option<Address>, Failure> {
        Ok(self
            .url(values)?
            .and_then(|url| Some(Address::new(url.host_str()?, url.port_or_known_default()?))))
    }

    fn named_host(&self) -> Option<String> {
        self.url.as_ref()?.named_host.clone()
    }

    fn open(&self, address: &Address, io: &mut Io<'_>) -> Result<Box<dyn Transport>, Failure> {
        let url = self.url(io.values)?;
        let tls = self
            .tls
            .as_ref()
            .filter(|_| url.as_ref().is_some_and(|url| url.scheme() == "wss"));
        let headers = self
            .headers
            .iter()
            .map(|(name, text)| Ok((&**name, text.render(io.values, String::push_str)?)));
        let host = address.to_string();
        let upgrade = Upgrade::new(
            host.strip_suffix(if tls.is_some() { ":443" } else { ":80" })
                .unwrap_or(&host),
            url.as_ref()
                .map_or("/", |url| &url[Position::BeforePath..Position::AfterQuery]),
            headers.collect::<Result<_, Failure>>()?,
        )?;
        let mut socket = WebSocket {
            stream: tls
                .map_or(&Tcp as &dyn TransportConfig, |tls| tls)
                .open(address, io)?,
            unread: Inbox::new(true),
            upgrade: Some(upgrade.into()),
            fragments: None,
            opcode: self.opcode,
        };
        socket.advance(&mut Inbox::default(), io)?;
        Ok(Box::new(socket))
    }
}

struct WebSocket {
    stream: Box<dyn Transport>,
    unread: Inbox,
    /// `None` once the server has agreed.
    upgrade: Option<Box<Upgrade>>,
    /// The start of a message that came in several frames.
    fragments: Option<Vec<u8>>,
    opcode: u8,
}

impl WebSocket {
    fn send_frame(
        &mut self,
        opcode: u8,
        payload: &[u8],
        delivery: Delivery,
        io: &mut Io<'_>,
    ) -> Result<(), Failure> {
        let mut bytes = Scratch::take();
        frame::write(
            opcode,
            payload,
            rand::random::<u32>().to_ne_bytes(),
            &mut bytes,
        );
        self.stream.send(&bytes, delivery, io)
    }

    /// Does what the stream's progress allows.
    fn advance(&mut self, inbox: &mut Inbox, io: &mut Io<'_>) -> Result<(), Failure> {
        if let Some(upgrade) = &mut self.upgrade {
            if let Some(request) = upgrade.request.take_if(|_| self.stream.is_open()) {
                io.outbox
                    .trace(|| format!("> GET {}, to upgrade to a WebSocket", upgrade.path));
                self.stream
                    .send(request.as_bytes(), Delivery::default(), io)?;
            }
            let Some(size) = upgrade.read_reply(self.unread.front().unwrap_or_default())? else {
                return Ok(());
            };
            io.outbox.trace(|| "< HTTP 101".to_owned());
            self.unread.discard(size);
            self.upgrade = None;
        }
        let mut unread = std::mem::take(&mut self.unread);
        while let Some(frame) = frame::read(unread.front().unwrap_or_default())? {
            self.take_frame(&frame, inbox, io)?;
            unread.discard(frame.size);
        }
        self.unread = unread;
        Ok(())
    }

    fn take_frame(
        &mut self,
        frame: &Frame<'_>,
        inbox: &mut Inbox,
        io: &mut Io<'_>,
    ) -> Result<(), Failure> {
        match (frame.opcode, &mut self.fragments) {
            (frame::TEXT | frame::BINARY, None) if frame.is_final => inbox.push(frame.payload)?,
            (frame::TEXT | frame::BINARY, None) => self.fragments = Some(frame.payload.to_vec()),
            (frame::CONTINUATION, Some(message)) => {
                if message.len() + frame.payload.len() > MOST_MESSAGE_BYTES {
                    return Err(bad_frame("makes a message of over 1 MiB"));
                }
                message.extend_from_slice(frame.payload);
                if let Some(message) = self.fragments.take_if(|_| frame.is_final) {
                    inbox.push(&message)?;
                }
            }
            (frame::PING, _) => {
                io.outbox
                    .trace(|| "< WebSocket ping, which is answered".to_owned());
                self.send_frame(frame::PONG, frame.payload, Delivery::default(), io)?;
            }
            (frame::PONG, _) => {}
            (frame::CLOSE, _) => {
                let cause =
                    frame
                        .payload
                        .split_first_chunk()
                        .map_or(String::new(), |(code, reason)| {
                            format!(
                                " with code {} {}",
                                u16::from_be_bytes(*code),
                                String::from_utf8_lossy(reason)
                            )
                        });
                let message = format!("the server closed the WebSocket{}", cause.trim_end());
                return Err(Failure::new("closed", message));
            }
            (opcode, _) => return Err(bad_frame(&format!("has the opcode {opcode} out of turn"))),
        }
        Ok(())
    }
}

impl Transport for WebSocket {
    fn input(
        &mut self,
        bytes: &mut [u8],
        arrived: Moment,
        inbox: &mut Inbox,
        io: &mut Io<'_>,
    ) -> Result<(), Failure> {
        let outcome = self.stream.input(bytes, arrived, &mut self.unread, io);
        self.advance(inbox, io).and(outcome)
    }

    fn computed(
        &mut self,
        result: Computed,
        inbox: &mut Inbox,
        io: &mut Io<'_>,
    ) -> Result<(), Failure> {
        self.stream.computed(result, &mut self.unread, io)?;
        self.advance(inbox, io)
    }

    fn send(&mut self, message: &[u8], delivery: Delivery, io: &mut Io<'_>) -> Result<(), Failure> {
        self.send_frame(self.opcode, message, delivery, io)
    }

    fn is_open(&self) -> bool {
        self.upgrade.is_none()
    }

    fn flush(&mut self, io: &mut Io<'_>) -> Result<(), Failure> {
        self.stream.flush(io)
    }

    fn close(&mut self, io: &mut Io<'_>) {
        if self.is_open() && self.stream.is_open() {
            let _ = self.send_frame(
                frame::CLOSE,
                &NORMAL_CLOSURE.to_be_bytes(),
                Delivery::default(),
                io,
            );
        }
        self.stream.close(io);
    }
}
