//! The game's own header in front of each payload, in whatever layout the profile gives.

pub mod layout;

use std::collections::BTreeMap;
use std::sync::Arc;

use layout::{Coverage, Head, Layout, Role};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Below, Framing, FramingConfig, Key, Kind, Message, Properties};
use crate::model::Failure;
use crate::profile::{Node, Problem, check_range};
use crate::protocol::described::codec::numbers::ByteOrder;
use crate::protocol::described::template::Value;

/// The layout of the game's header.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "Header")]
pub struct Settings {
    /// `NAME:BYTES` in order, of `length`, `kind`, `sequence`, `rpc`, `command`, `crc32`, `zero`
    /// or a fixed number such as `0xCAFE`. `NAME:varint` is one of 1 to 5 bytes.
    fields: Vec<String>,
    /// The byte order of every field.
    pub byte_order: ByteOrder,
    /// What `length` counts: the whole message, all that follows the field, or the payload.
    length_covers: Coverage,
    /// What `crc32` covers, in the same terms. It takes itself as zero.
    checksum_covers: Coverage,
    /// Whether Noise takes the header as the associated data of each payload.
    authenticated: bool,
    /// The `kind` of a message that has no reply.
    notice_kind: u32,
    /// The `kind` of a request.
    request_kind: u32,
    /// The `kind` of a reply.
    reply_kind: u32,
    /// Types by name whose header ends after `kind`, each with its kind, as in `heartbeat = 0x80`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    control: BTreeMap<String, u32>,
}

impl Default for Settings {
    fn default() -> Self {
        let layout = Layout::default();
        Self {
            fields: layout::DEFAULT_FIELDS.map(str::to_owned).to_vec(),
            byte_order: layout.order,
            length_covers: layout.length_covers,
            checksum_covers: layout.checksum_covers,
            authenticated: layout.is_authenticated,
            notice_kind: layout::NOTICE,
            request_kind: layout::REQUEST,
            reply_kind: layout::REPLY,
            control: BTreeMap::new(),
        }
    }
}

impl Settings {
    /// With an envelope, the header needs no `command`.
    pub fn config(&self, node: &Node, has_envelope: bool) -> Result<Arc<Config>, Problem> {
        let mut layout =
            Layout::parse(&self.fields).map_err(|cause| node.at("fields").problem(cause))?;
        if layout.place(Role::Command).is_some() == has_envelope {
            let rule = "needs a `command` field, to tell the types of message apart; or else an envelope, but not both";
            return Err(node.at("fields").problem(rule));
        }
        for (name, &kind) in &self.control {
            if layout.place(Role::Kind).is_none() {
                return Err(node.at("control").problem("needs a `kind` field"));
            }
            check_range(&node.at("control"), name, kind, 0..=layout.most(Role::Kind))?;
            layout.control_kinds.push(kind);
        }
        layout.order = self.byte_order;
        layout.length_covers = self.length_covers;
        layout.checksum_covers = self.checksum_covers;
        layout.is_authenticated = self.authenticated;
        let kinds = [
            ("notice_kind", self.notice_kind),
            ("request_kind", self.request_kind),
            ("reply_kind", self.reply_kind),
        ];
        for (key, kind) in kinds
            .into_iter()
            .filter(|_| layout.place(Role::Kind).is_some())
        {
            check_range(node, key, kind, 0..=layout.most(Role::Kind))?;
        }
        let tells_replies =
            layout.place(Role::Kind).is_some() && self.reply_kind != self.notice_kind;
        Ok(Arc::new(Config {
            layout,
            control: self.control.clone(),
            kinds: kinds.map(|(_, kind)| kind),
            tells_replies,
        }))
    }
}

pub struct Config {
    layout: Layout,
    /// Of a notice, a request and a reply.
    kinds: [u32; 3],
    tells_replies: bool,
    control: BTreeMap<String, u32>,
}

impl FramingConfig for Arc<Config> {
    fn key(&self, written: &str) -> Result<Key<'static>, String> {
        let most = self.layout.most(Role::Command);
        match Value::from(written).whole() {
            _ if self.control.contains_key(written) => Ok(Key::Name(written.to_owned().into())),
            Some(number) if (0..=most.into()).contains(&number) => Ok(Key::Number(number as i64)),
            _ => Err(format!("must be a number from 0 to {most}")),
        }
    }

    fn properties(&self) -> Properties {
        Properties {
            most_rpc: self.layout.most(Role::Rpc),
            most_kind: self.layout.most(Role::Kind),
            has_lengths: self.layout.place(Role::Length).is_some(),
            ..Properties::PLAIN
        }
    }

    fn connect(&self) -> Box<dyn Framing> {
        Box::new(Header {
            config: Arc::clone(self),
            sequence: 0,
        })
    }
}

struct Header {
    config: Arc<Config>,
    sequence: u32,
}

impl Framing for Header {
    fn write(
        &mut self,
        message: &Message<'_>,
        frame: &mut Vec<u8>,
        below: &mut Below<'_, '_>,
    ) -> Result<(), Failure> {
        let [notice, request, reply] = self.config.kinds;
        self.sequence = self.sequence.wrapping_add(1);
        let control = match &message.key {
            Key::Name(name) => self.config.control.get(&**name),
            Key::Number(_) => None,
        };
        let head = Head {
            kind: match control.map_or(message.kind, |&kind| Kind::Number(kind)) {
                Kind::Notice | Kind::Unknown => notice,
                Kind::Request => request,
                Kind::Reply | Kind::Error => reply,
                Kind::Number(kind) => kind,
            },
            sequence: self.sequence,
            rpc: message.rpc,
            command: match message.key {
                Key::Number(number) => number as u32,
                Key::Name(_) => 0,
            },
        };
        self.config
            .layout
            .write(head, message.payload, below.cipher, frame)
    }

    fn measure(&self, bytes: &[u8]) -> Result<Option<usize>, Failure> {
        self.config.layout.measure(bytes)
    }

    fn read<'a>(
        &mut self,
        frame: &'a [u8],
        buffer: &'a mut Vec<u8>,
        below: &mut Below<'_, '_>,
    ) -> Result<Option<Message<'a>>, Failure> {
        let (head, payload) = self.config.layout.read(frame, below.cipher, buffer)?;
        let [.., reply] = self.config.kinds;
        let kind = match head.kind {
            _ if !self.config.tells_replies => Kind::Unknown,
            kind if kind == reply => Kind::Reply,
            _ => Kind::Notice,
        };
        let control = self
            .config
            .control
            .iter()
            .find(|(_, kind)| **kind == head.kind);
        Ok(Some(Message {
            key: control.map_or(Key::Number(head.command.into()), |(name, _)| {
                Key::Name(name.clone().into())
            }),
            kind,
            rpc: head.rpc,
            payload,
        }))
    }

    fn describe(&self, frame: &[u8]) -> (usize, String) {
        self.config.layout.describe(frame)
    }
}
