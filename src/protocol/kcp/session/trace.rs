//! The lines of `check --trace`: each message in hex and decoded, with its secrets starred out.

use std::fmt::Write;

use prost_reflect::{DynamicMessage, SerializeOptions, Value as Proto};
use serde_json::Value as Json;

use super::Turn;
use crate::model::{Output, WebRequest, WebResponse};
use crate::protocol::kcp::messages::{Direction, Document, decode, sounds_secret};
use crate::protocol::kcp::wire::Lane;
use crate::protocol::kcp::wire::arq::Segment;

/// A terminal's line is cut at 500 characters, so long text goes on several.
const BYTES_A_LINE: usize = 32;
const CHARACTERS_A_LINE: usize = 400;
const MOST_LINES: usize = 16;
/// A word this long in a web reply is taken for a token, whatever its field is called.
const SHORTEST_TOKEN: usize = 16;

pub fn datagram(arrow: char, lane: Lane, mut content: &[u8]) -> String {
    let mut line = format!("{arrow} datagram, {} bytes:", content.len());
    if lane == Lane::Unreliable {
        return line + " unreliable";
    }
    while let Some((segment, _)) = Segment::read(&mut content) {
        let _ = write!(line, " [{segment}]");
    }
    line
}

/// Keeps each secret's length, so that the rest still decodes.
fn star_out(bytes: &mut [u8], secrets: &[Vec<u8>]) {
    for secret in secrets.iter().filter(|secret| !secret.is_empty()) {
        // In a varint, the top bit of each byte says whether it goes on.
        let kept = if str::from_utf8(secret).is_ok() {
            0
        } else {
            0x80
        };
        for start in 0..bytes.len() {
            if bytes[start..].starts_with(secret) {
                for byte in &mut bytes[start..][..secret.len()] {
                    *byte = *byte & kept | b'*';
                }
            }
        }
    }
}

/// What the fields with the name of a secret hold.
fn collect_secrets(name: &str, value: &Proto, secrets: &mut Vec<Vec<u8>>) {
    match value {
        Proto::String(text) if sounds_secret(name) => secrets.push(text.clone().into_bytes()),
        Proto::Bytes(bytes) if sounds_secret(name) => secrets.push(bytes.to_vec()),
        Proto::Message(message) => (message.fields())
            .for_each(|(field, value)| collect_secrets(field.name(), value, secrets)),
        Proto::List(items) => items
            .iter()
            .for_each(|item| collect_secrets(name, item, secrets)),
        Proto::Map(entries) => (entries.iter())
            .for_each(|(key, item)| collect_secrets(key.as_str().unwrap_or(name), item, secrets)),
        _ => {}
    }
}

fn as_json(message: &DynamicMessage) -> String {
    let options = SerializeOptions::new()
        .use_proto_field_name(true)
        .stringify_64_bit_integers(false);
    let json = message.serialize_with_options(serde_json::value::Serializer, &options);
    json.map_or_else(|_| message.to_string(), |json| json.to_string())
}

fn hide(name: &str, json: &mut Json) {
    match json {
        Json::Object(entries) => entries.iter_mut().for_each(|(name, item)| hide(name, item)),
        Json::Array(items) => items.iter_mut().for_each(|item| hide(name, item)),
        Json::String(_) | Json::Number(_) if sounds_secret(name) => *json = "(hidden)".into(),
        Json::String(text) if text.len() >= SHORTEST_TOKEN && !text.contains([' ', ':']) => {
            *json = "(hidden)".into()
        }
        _ => {}
    }
}

impl Turn<'_> {
    fn trace_text(&mut self, text: &str) {
        let characters: Vec<char> = text.chars().take(CHARACTERS_A_LINE * MOST_LINES).collect();
        let lines = characters.chunks(CHARACTERS_A_LINE).map(String::from_iter);
        self.outbox.outputs.extend(lines.map(Output::Traced));
    }

    fn trace_hex(&mut self, arrow: char, bytes: &[u8]) {
        for line in bytes.chunks(BYTES_A_LINE).take(MOST_LINES) {
            let digits = line.iter().map(|byte| format!(" {byte:02x}"));
            self.outbox
                .trace(|| format!("{arrow}  {}", digits.collect::<String>()));
        }
        if bytes.len() > BYTES_A_LINE * MOST_LINES {
            self.outbox
                .trace(|| format!("{arrow}   … of {} bytes", bytes.len()));
        }
    }

    /// Bytes from the server that make no sense.
    pub(super) fn trace_bytes(&mut self, what: &str, bytes: &[u8]) {
        if self.outbox.tracing && !bytes.is_empty() {
            let mut bytes = bytes.to_vec();
            star_out(&mut bytes, &self.state.values.secrets());
            self.trace_text(&format!("< {what}:"));
            self.trace_hex('<', &bytes);
        }
    }

    /// `message` is the header as on the wire, then the payload without its protection.
    pub(super) fn trace_message(&mut self, arrow: char, command: u32, message: &[u8]) {
        if !self.outbox.tracing {
            return;
        }
        let (game, layout) = (self.game, &self.game.stack.layout);
        let (header, payload) = message.split_at(layout.bytes());
        let direction = if arrow == '>' {
            Direction::Sent
        } else {
            Direction::Received
        };
        let descriptor = game.commands.message(command, direction);
        let mut secrets = self.state.values.secrets();
        if let Some(Ok(decoded)) = descriptor.map(|descriptor| decode(descriptor, payload)) {
            let captured = game
                .secret_paths(command)
                .filter_map(|path| decoded.find(path));
            secrets.extend(captured.flat_map(|found| found.value.secret_forms()));
            collect_secrets("", &Proto::Message(decoded), &mut secrets);
        }
        let mut payload = payload.to_vec();
        star_out(&mut payload, &secrets);
        let is_exchange =
            (game.door.protection.as_ref()).is_some_and(|protection| protection.command == command);
        let meaning =
            match descriptor.map(|descriptor| (descriptor.name(), decode(descriptor, &payload))) {
                Some((name, Ok(decoded))) => format!("{name} {}", as_json(&decoded)),
                Some((name, Err(_))) => format!("not a valid {name}"),
                None if is_exchange => "key exchange".to_owned(),
                None => "not in kcp.commands".to_owned(),
            };
        self.trace_text(&format!("{arrow} {meaning};{}", layout.describe(header)));
        self.trace_hex(arrow, header);
        self.trace_hex(arrow, &payload);
    }

    /// The query, the headers and the body are where credentials are.
    pub(super) fn trace_request(&mut self, request: &WebRequest) {
        if let (true, Ok(url)) = (self.outbox.tracing, url::Url::parse(&request.url)) {
            let site = url.origin().ascii_serialization();
            let line = format!(
                "> {} {site}{}, with a body of {} bytes",
                request.method,
                url.path(),
                request.body.len()
            );
            self.trace_text(&self.state.values.redact(line));
        }
    }

    pub(super) fn trace_response(&mut self, response: &WebResponse) {
        if self.outbox.tracing {
            let body = match serde_json::from_slice(&response.body) {
                Ok(mut json) => {
                    hide("", &mut json);
                    json.to_string()
                }
                Err(_) => format!("with {} bytes that are not JSON", response.body.len()),
            };
            self.trace_text(
                &self
                    .state
                    .values
                    .redact(format!("< HTTP {} {body}", response.status)),
            );
        }
    }
}
