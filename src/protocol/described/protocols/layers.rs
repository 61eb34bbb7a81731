//! The keys for the layers above a transport: payloads, framing and cipher.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::payloads::{self, Format, Payloads};
use crate::profile::{Node, Problem};
use crate::protocol::described::cipher::noise::{self, Noise};
use crate::protocol::described::codec::Path;
use crate::protocol::described::codec::protobuf::seeker;
use crate::protocol::described::framing::plain::Plain;
use crate::protocol::described::framing::{FramingConfig, envelope, header};
use crate::protocol::described::lua::Hooks;
use crate::protocol::described::stack::{Protection, Stack, Types};
use crate::protocol::described::template::{Text, Variables};
use crate::protocol::described::transport::TransportConfig;

#[derive(Serialize, JsonSchema)]
pub struct Layers {
    #[serde(flatten)]
    payloads: payloads::Settings,
    #[serde(flatten)]
    frames: Frames,
    #[serde(skip)]
    pub lua: Hooks,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Frames {
    /// The game's header in front of each payload.
    header: Option<header::Settings>,
    /// In place of a header's `command`: where the payload itself says what it is.
    envelope: Option<envelope::Settings>,
    /// How payloads are protected: `noise`, `none`, or the full name of a Noise protocol. Unless
    /// set: `noise` for `kcp`, otherwise `none`.
    channel: Option<String>,
    /// The server's public key for Noise, as hex or Base64. Unless set, `{server_key}`.
    #[serde(skip_serializing)]
    server_key: Option<String>,
    /// The command of the key exchange's messages.
    #[serde(default = "usual_exchange_command")]
    exchange_command: u32,
}

fn usual_exchange_command() -> u32 {
    noise::DEFAULT_COMMAND
}

/// What a transport may need to know of the layers above it.
#[derive(Clone, Copy)]
pub struct Above {
    /// Whether the framing can find its messages in a stream.
    pub has_lengths: bool,
    pub is_text: bool,
}

/// What those need to know of the protocol.
#[derive(Clone, Copy, Default)]
pub struct Under {
    /// Whether JSON without a header comes in lines.
    pub is_stream: bool,
    /// The schema of a table that names no payloads.
    pub built_in: Option<&'static str>,
}

impl Layers {
    pub fn read(node: &Node) -> Result<Self, Problem> {
        Ok(Self {
            payloads: node.read()?,
            frames: node.read()?,
            lua: Hooks::default(),
        })
    }

    pub fn is_built_in(&self) -> bool {
        self.payloads.proto.is_empty() && self.payloads.payload.is_none()
    }

    pub fn stack(
        &self,
        node: &Node,
        under: Under,
        variables: &Variables,
        transport: impl FnOnce(Above) -> Result<Box<dyn TransportConfig>, Problem>,
    ) -> Result<Stack, Problem> {
        let Frames {
            header, envelope, ..
        } = &self.frames;
        let mut payloads = self.payloads.read(node, Format::Json, under.built_in)?;
        let is_text =
            payloads.format == Format::Json && header.is_none() && !self.lua.changes_messages();
        let outer: Box<dyn FramingConfig> = match (header, envelope) {
            _ if let Some(framing) = self.lua.framing() => framing,
            (Some(header), _) => {
                payloads.byte_order = header.byte_order;
                Box::new(header.config(&node.at("header"), envelope.is_some())?)
            }
            (None, Some(_)) => Box::new(Plain {
                has_lines: under.is_stream && is_text,
            }),
            (None, None) => {
                return Err(node
                    .problem("needs `header` or `envelope`, to tell the types of message apart"));
            }
        };
        let (framing, types) = match envelope {
            Some(envelope) => enveloped(node, envelope, outer, &payloads)?,
            None => {
                let types = payloads.types(&node.at("commands"), &*outer, &[], None)?;
                (outer, types)
            }
        };
        let transport = transport(Above {
            has_lengths: framing.properties().has_lengths,
            is_text,
        })?;
        let protection = self.frames.protection(node, variables, &*framing)?;
        if let Some(Protection { key: Some(key), .. }) = &protection
            && types.listed.contains_key(key)
        {
            let clash = format!(
                "{key} is also in <table>.commands; give the key exchange a command of its own"
            );
            return Err(node.at("exchange_command").problem(clash));
        }
        Ok(Stack {
            transport,
            framing,
            protection,
            types,
        })
    }
}

fn enveloped(
    table: &Node,
    settings: &envelope::Settings,
    outer: Box<dyn FramingConfig>,
    payloads: &Payloads,
) -> Result<(Box<dyn FramingConfig>, Types), Problem> {
    let (node, commands) = (table.at("envelope"), table.at("commands"));
    let is_protobuf = payloads.format == Format::Protobuf;
    if is_protobuf != settings.message.is_some() {
        return Err(node.at("message").problem(
            "names the envelope's Protobuf message; it is needed for Protobuf, and only there",
        ));
    }
    let message = node
        .get("message")
        .map(|name| payloads.message(name))
        .transpose()?;
    let members = message
        .as_ref()
        .and_then(|it| seeker::members(it, &Path::new(&settings.type_path)))
        .unwrap_or_default();
    let has_bytes_for_body = is_protobuf && (settings.body.is_some() || !members.is_empty());
    let types = commands
        .entries()
        .iter()
        .flat_map(|(_, types)| types.items());
    let mut changes = (types.filter(|_| !has_bytes_for_body))
        .flat_map(|it| ["payload", "layout", "compress", "base64"].map(|key| it.get(key)));
    if let Some(change) = table.get("compress").or(changes.find_map(|it| it)) {
        return Err(change.problem(
            "cannot change the envelope's own format; describe the field in the type's `nested`",
        ));
    }
    let numbers = members
        .iter()
        .map(|it| (it.name().to_owned(), it.number().into()))
        .collect();
    let framing = settings.config(
        &node,
        outer,
        payloads.usual_codec(message.as_ref()),
        numbers,
    )?;
    let members = members
        .iter()
        .filter_map(|it| Some((it.name().to_owned(), it.kind().as_message()?.clone())));
    let other = message.as_ref().filter(|_| !has_bytes_for_body);
    let types = payloads.types(&commands, &framing, &Vec::from_iter(members), other)?;
    Ok((Box::new(framing), types))
}

impl Frames {
    fn protection(
        &self,
        node: &Node,
        variables: &Variables,
        framing: &dyn FramingConfig,
    ) -> Result<Option<Protection>, Problem> {
        let written = self.channel.as_deref().unwrap_or("none");
        let name = match written.to_lowercase().as_str() {
            "none" => return Ok(None),
            "noise" => noise::DEFAULT_PROTOCOL,
            _ => written,
        };
        if self.envelope.is_some() {
            return Err(node.at("channel").problem("Noise needs a header's `command` for its exchange; with an envelope, write \"none\""));
        }
        let params = noise::protocol(name).map_err(|cause| node.at("channel").problem(cause))?;
        let key = framing.key(&self.exchange_command.to_string());
        let key = key.map_err(|cause| node.at("exchange_command").problem(cause))?;
        let written = node.at("server_key");
        let server_key = Arc::new(match self.server_key {
            Some(_) => Text::read(&written, variables)?,
            None => Text::parse("{server_key}", variables).map_err(|_| {
                written.problem("Noise needs the server's public key; give it here, capture it as `server_key`, or set <table>.channel = \"none\"")
            })?,
        });
        if server_key.constant().is_some_and(|it| it.key().is_none()) {
            return Err(written.problem("must be 32 bytes, as hex or Base64"));
        }
        Ok(Some(Protection {
            key: Some(key),
            exchange: Box::new(move || Box::new(Noise::new(params.clone(), server_key.clone()))),
        }))
    }
}
