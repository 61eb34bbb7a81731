//! The keys for the layers above a transport: payloads, framing and cipher.

use std::collections::BTreeMap;
use std::sync::Arc;

use prost_reflect::DescriptorPool;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::profile::{Node, Problem};
use crate::protocol::described::cipher::noise::{self, Noise};
use crate::protocol::described::codec::protobuf::{Protobuf, schema};
use crate::protocol::described::framing::{FramingConfig, header};
use crate::protocol::described::stack::{MessageType, Protection, Stack, Types};
use crate::protocol::described::template::{Text, Variables};
use crate::protocol::described::transport::TransportConfig;

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Layers {
    /// The game's `.proto` files, from the profile's folder.
    #[serde(default, skip_serializing)]
    pub proto: Vec<String>,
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
    /// `built_in` is the schema of a table that has no `proto`. `transport` is told whether the
    /// framing can find its messages in a stream.
    pub fn stack(
        &self,
        node: &Node,
        built_in: &'static str,
        variables: &Variables,
        transport: impl FnOnce(bool) -> Result<Box<dyn TransportConfig>, Problem>,
    ) -> Result<Stack, Problem> {
        let framing = Box::new(self.header.config(&node.at("header"))?);
        let transport = transport(framing.has_lengths())?;
        let pool = match node.get("proto") {
            Some(files) => schema::read_files(files, &node.at("import_paths"))?,
            None => schema::read_source(built_in),
        };
        let types = types(&node.at("commands"), &pool, &*framing)?;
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
    pool: &DescriptorPool,
    framing: &dyn FramingConfig,
) -> Result<Types, Problem> {
    let mut types = Types::default();
    for (written, node) in commands.entries() {
        let key = (framing.key(written)).map_err(|cause| {
            node.problem(format!("the key {cause}, as in 10 = \"LoginRequest\""))
        })?;
        let (sent, received) = match node.items() {
            [both] => (both, both),
            [sent, received] => (sent, received),
            _ => return Err(node.problem("give one type, or two as [\"Sent\", \"Received\"]")),
        };
        let read = |node| {
            schema::find_type(pool, node).map(|message| MessageType {
                key: key.clone(),
                name: message.name().into(),
                full_name: message.full_name().into(),
                codec: framing.codec(&key, Arc::new(Protobuf(message))),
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
