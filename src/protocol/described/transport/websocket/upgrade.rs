//! The HTTP request that opens a WebSocket, and its reply.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha1::{Digest, Sha1};

use crate::model::Failure;

const ACCEPT_SALT: &str = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
const MOST_REPLY_BYTES: usize = 64 << 10;
const MOST_HEADERS: usize = 128;

pub struct Upgrade {
    /// `None` once it is sent.
    pub request: Option<String>,
    /// Without the query, where a token may be.
    pub path: String,
    accept: String,
}

pub fn accept_for(key: &str) -> String {
    STANDARD.encode(Sha1::digest(format!("{key}{ACCEPT_SALT}")))
}

impl Upgrade {
    pub fn new(
        host: &str,
        resource: &str,
        mut headers: Vec<(&str, String)>,
    ) -> Result<Self, Failure> {
        let key = STANDARD.encode(rand::random::<[u8; 16]>());
        let own = [
            ("Host", host),
            ("Upgrade", "websocket"),
            ("Connection", "Upgrade"),
            ("Sec-WebSocket-Key", &key),
            ("Sec-WebSocket-Version", "13"),
            (
                "User-Agent",
                concat!("tickswarm/", env!("CARGO_PKG_VERSION")),
            ),
        ];
        for (name, value) in own.into_iter().rev() {
            if !headers
                .iter()
                .any(|(given, _)| given.eq_ignore_ascii_case(name))
            {
                headers.insert(0, (name, value.to_owned()));
            }
        }
        let mut request = format!("GET {resource} HTTP/1.1\r\n");
        for (name, value) in headers {
            if name.contains(|c: char| !c.is_ascii_graphic()) || value.contains(['\r', '\n']) {
                return Err(Failure::new(
                    "bad_value",
                    format!("the header {name:?} has a space in its name, or a line break"),
                ));
            }
            request += &format!("{name}: {value}\r\n");
        }
        let path = resource.split('?').next().unwrap_or_default().to_owned();
        Ok(Self {
            request: Some(request + "\r\n"),
            path,
            accept: accept_for(&key),
        })
    }

    /// The size of the server's reply, once that is whole.
    pub fn read_reply(&self, bytes: &[u8]) -> Result<Option<usize>, Failure> {
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut reply = httparse::Response::new(&mut headers);
        let size = match reply.parse(bytes) {
            Ok(httparse::Status::Complete(size)) => size,
            Ok(httparse::Status::Partial) if bytes.len() <= MOST_REPLY_BYTES => return Ok(None),
            _ => {
                return Err(Failure::new(
                    "upgrade_refused",
                    "the server's answer to the upgrade is not HTTP",
                )
                .with_hint("Check the port, and whether <table>.url needs ws:// or wss://."));
            }
        };
        let accepts = |header: &httparse::Header<'_>| {
            header.name.eq_ignore_ascii_case("sec-websocket-accept")
                && header.value == self.accept.as_bytes()
        };
        let status = reply.code.unwrap_or_default();
        let (kind, hint) = match status {
            101 if reply.headers.iter().any(accepts) => return Ok(Some(size)),
            101 => {
                return Err(Failure::new(
                    "upgrade_refused",
                    "the server's Sec-WebSocket-Accept is wrong",
                ));
            }
            401 | 403 => (
                "upgrade_refused",
                "Check the token, and any Origin, in <table>.url and <table>.headers.",
            ),
            429 => (
                "rate_limited",
                "Lift the server's limit for this test, or ramp up more slowly.",
            ),
            500.. => (
                "web_server_error",
                "See the log of the server, or of its proxy.",
            ),
            _ => (
                "upgrade_refused",
                "Check the path in <table>.url, and whether it needs ws:// or wss://.",
            ),
        };
        Err(Failure::new(
            kind,
            format!("the server answered the upgrade with HTTP status {status}"),
        )
        .with_hint(hint))
    }
}
