//! The lines of `check --trace`: each message in hex and decoded, with its secrets starred out.

use serde_json::Value as Json;

use super::state::{Phase, Turn};
use crate::model::secrets::{HIDDEN, sounds_secret};
use crate::model::{Direction, Output, Secrets, WebRequest, WebResponse};
use crate::protocol::common::json_body;
use crate::protocol::described::framing::Message;
use crate::protocol::described::lua;

/// A terminal's line is cut at 500 characters, so long text goes on several.
const BYTES_A_LINE: usize = 32;
const CHARACTERS_A_LINE: usize = 400;
const MOST_LINES: usize = 16;
/// A word this long in a web reply is taken for a token, whatever its field is called.
const SHORTEST_TOKEN: usize = 16;

/// Calls `visit` for each text and number, with the name of the field that holds it.
fn each_value(name: &str, json: &mut Json, visit: &mut impl FnMut(&str, &mut Json)) {
    match json {
        Json::Object(entries) => {
            (entries.iter_mut()).for_each(|(name, it)| each_value(name, it, visit))
        }
        Json::Array(items) => items.iter_mut().for_each(|it| each_value(name, it, visit)),
        Json::String(_) | Json::Number(_) => visit(name, json),
        Json::Null | Json::Bool(_) => {}
    }
}

impl Turn<'_> {
    fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        self.io.values.add_secrets(&mut secrets);
        lua::add_secrets(&mut secrets);
        secrets
    }

    fn trace_text(&mut self, text: &str) {
        let text = self
            .secrets()
            .hide(text)
            .replace("<table>", self.game.table);
        let characters: Vec<char> = text.chars().take(CHARACTERS_A_LINE * MOST_LINES).collect();
        let lines = characters.chunks(CHARACTERS_A_LINE).map(String::from_iter);
        self.io.outbox.outputs.extend(lines.map(Output::Traced));
    }

    fn trace_hex(&mut self, arrow: char, bytes: &[u8]) {
        for line in bytes.chunks(BYTES_A_LINE).take(MOST_LINES) {
            let digits = line.iter().map(|byte| format!(" {byte:02x}"));
            self.io
                .outbox
                .trace(|| format!("{arrow}  {}", digits.collect::<String>()));
        }
        if bytes.len() > BYTES_A_LINE * MOST_LINES {
            self.io
                .outbox
                .trace(|| format!("{arrow}   … of {} bytes", bytes.len()));
        }
    }

    /// Bytes from the server that make no sense.
    pub(super) fn trace_bytes(&mut self, what: &str, bytes: &[u8]) {
        if self.io.outbox.tracing && !bytes.is_empty() {
            let mut bytes = bytes.to_vec();
            self.secrets().mask(&mut bytes);
            self.trace_text(&format!("< {what}:"));
            self.trace_hex('<', &bytes);
        }
    }

    /// Shows the frame's header as on the wire, then the payload without its protection.
    #[inline]
    pub(super) fn trace_message(
        &mut self,
        direction: Direction,
        message: &Message<'_>,
        frame: &[u8],
    ) {
        if self.io.outbox.tracing {
            self.describe_message(direction, message, frame);
        }
    }

    fn describe_message(&mut self, direction: Direction, message: &Message<'_>, frame: &[u8]) {
        let (game, stack, mut secrets) = (self.game, &self.game.stack, self.secrets());
        let is_exchange = matches!(self.state.phase, Phase::Exchanging(_) | Phase::Computing(_))
            && stack.is_exchange(&message.key);
        let framing = &*self.connection().framing;
        let known = stack.types.get(&message.key, direction, &*stack.framing);
        let decoded = known
            .as_ref()
            .map(|it| lua::without_ending(|| framing.decode(message, &*it.codec)));
        let mut json = Json::Null;
        if let Some(Ok(decoded)) = &decoded {
            let captured = game
                .secret_paths(&message.key)
                .filter_map(|path| decoded.find(path));
            captured.for_each(|found| found.value.add_to(&mut secrets));
            json = decoded.to_json();
        }
        each_value("", &mut json, &mut |name, value| {
            if let Some(text) = value.as_str().filter(|_| sounds_secret(name)) {
                secrets.add(text);
            }
        });
        each_value("", &mut json, &mut |_, value| {
            let mut text = value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
                .into_bytes();
            let before = text.clone();
            secrets.mask(&mut text);
            if text != before {
                *value = String::from_utf8_lossy(&text).into();
            }
        });
        let meaning = match (known, decoded) {
            _ if is_exchange => "key exchange".to_owned(),
            (Some(known), Some(Ok(_))) if json.is_null() && !message.payload.is_empty() => {
                format!("{}, which has no fields in <table>.commands", known.name)
            }
            (Some(known), Some(Ok(_))) if json.is_null() => known.name.to_string(),
            (Some(known), Some(Ok(_))) => format!("{} {json}", known.name),
            (Some(known), _) => format!("not a valid {}", known.name),
            (None, _) => "not in <table>.commands".to_owned(),
        };
        let (header_bytes, header) = framing.describe(frame);
        let mut payload = message.payload.to_vec();
        secrets.mask(&mut payload);
        let arrow = if direction == Direction::Out {
            '>'
        } else {
            '<'
        };
        let header = if header.is_empty() && message.rpc > 0 {
            format!(" rpc={}", message.rpc)
        } else {
            header
        };
        let separator = if header.is_empty() { "" } else { ";" };
        self.trace_text(&format!("{arrow} {meaning}{separator}{header}"));
        self.trace_hex(arrow, &frame[..header_bytes]);
        self.trace_hex(arrow, &payload);
    }

    /// The query, the headers and the body are where credentials are.
    pub(super) fn trace_request(&mut self, request: &WebRequest) {
        if let (true, Ok(url)) = (self.io.outbox.tracing, url::Url::parse(&request.url)) {
            let site = url.origin().ascii_serialization();
            let line = format!(
                "> {} {site}{}, with a body of {} bytes",
                request.method,
                url.path(),
                request.body.len()
            );
            self.trace_text(&line);
        }
    }

    pub(super) fn trace_response(&mut self, response: &WebResponse) {
        let mut hide = |name: &str, value: &mut Json| {
            let is_token = |text: &str| text.len() >= SHORTEST_TOKEN && !text.contains([' ', ':']);
            if sounds_secret(name) || value.as_str().is_some_and(is_token) {
                *value = HIDDEN.into();
            }
        };
        let body = match json_body(response) {
            Some(mut json) => {
                each_value("", &mut json, &mut hide);
                json.to_string()
            }
            None => format!("with {} bytes that are not JSON", response.body.len()),
        };
        self.trace_text(&format!("< HTTP {} {body}", response.status));
    }
}
