//! The keys for the layers above a transport: payloads, framing and cipher.

use std::collections::BTreeMap;
use std::sync::Arc;

use prost_reflect::DescriptorPool;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::profile::{Node, Problem};
use crate::protocol::described::cipher::noise::{self, Noise};
use crate::protocol::described::codec::Codec;
use crate::protocol::described::codec::json::JsonCodec;
use crate::protocol::described::codec::protobuf::{Protobuf, schema};
use crate::protocol::described::framing::{FramingConfig, header};
use crate::protocol::described::stack::{MessageType, Protection, Stack, Types};
use crate::protocol::described::template::{Text, Variables};
use crate::protocol::described::transport::TransportConfig;

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    Protobuf,
    Json,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Layers {
    /// The format of payloads. Unless set: `protobuf` if there is a `proto`, otherwise `json`.
    payload: Option<Format>,
    /// The game's `.proto` files, from the profile's folder.
    #[serde(default, skip_serializing)]
    proto: Vec<String>,
    /// Folders that the files' imports start from, before the files' own folders.
    #[serde(default, skip_serializing)]
    #[expect(dead_code, reason = "its node is read, for the place of each path")]
    import_paths: Vec<String>,
    /// Each command's type, as in `10 = "Login"`, or as `10 = ["Sent", "Received"]`.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    commands: BTreeMap<String, Vec<String>>,

    /// The game's header in front of each payload.
    #[serde(default)]
    header: header::Settings,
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

impl Layers {
    pub fn is_built_in(&self) -> bool {
        self.proto.is_empty() && self.payload.is_none()
    }

    /// `built_in` is the schema of a table that has no `proto`. `transport` is told whether the
    /// framing can find its messages in a stream.
    pub fn stack(
        &self,
        node: &Node,
        built_in: Option<&'static str>,
        variables: &Variables,
        transport: impl FnOnce(bool) -> Result<Box<dyn TransportConfig>, Problem>,
    ) -> Result<Stack, Problem> {
        let framing = Box::new(self.header.config(&node.at("header"))?);
        let transport = transport(framing.has_lengths())?;
        let pool = match (self.payload, node.get("proto"), built_in) {
            (Some(Format::Json), ..) | (None, None, None) => None,
            (_, Some(files), _) => Some(schema::read_files(files, &node.at("import_paths"))?),
            (None, None, Some(source)) => Some(schema::read_source(source)),
            (Some(Format::Protobuf), None, _) => {
                return Err(node
                    .at("payload")
                    .problem("needs `proto`, the game's .proto files"));
            }
        };
        let types = types(&node.at("commands"), pool.as_ref(), &*framing)?;
        let protection = self.protection(node, variables, &*framing)?;
        if let Some(Protection { key, .. }) = &protection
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
            key,
            exchange: Box::new(move || Box::new(Noise::new(params.clone(), server_key.clone()))),
        }))
    }
}

fn types(
    commands: &Node,
    pool: Option<&DescriptorPool>,
    framing: &dyn FramingConfig,
) -> Result<Types, Problem> {
    let mut types = Types::default();
    if pool.is_none() {
        types.other = Some(Arc::new(JsonCodec));
    }
    for (written, node) in commands.entries() {
        let key = (framing.key(written)).map_err(|cause| {
            node.problem(format!("the key {cause}, as in 10 = \"LoginRequest\""))
        })?;
        let (sent, received) = match node.items() {
            [both] => (both, both),
            [sent, received] => (sent, received),
            _ => return Err(node.problem("give one type, or two as [\"Sent\", \"Received\"]")),
        };
        let read = |node: &Node| {
            let (name, full_name, codec): (_, _, Arc<dyn Codec>) = match pool {
                Some(pool) => {
                    let message = schema::find_type(pool, node)?;
                    (
                        message.name().into(),
                        message.full_name().into(),
                        Arc::new(Protobuf(message)),
                    )
                }
                None => (node.read()?, node.read()?, Arc::new(JsonCodec)),
            };
            let codec = framing.codec(&key, codec);
            Ok::<_, Problem>(MessageType {
                key: key.clone(),
                name,
                full_name,
                codec,
            })
        };
        if (types
            .listed
            .insert(key.clone(), [read(sent)?, read(received)?]))
        .is_some()
        {
            return Err(node.problem(format!("the command {key} is there twice")));
        }
    }
    Ok(types)
}
