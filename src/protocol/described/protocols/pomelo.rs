//! `protocol = "pomelo"`: Pinus, Pitaya and nano.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::entry::entry;
use super::payloads::{self, Format};
use super::table::StackSettings;
use crate::model::Catalog;
use crate::profile::{Node, Problem, keys_of};
use crate::protocol::described::codec::json::JsonCodec;
use crate::protocol::described::codec::{Codec, Scope};
use crate::protocol::described::framing::pomelo::Config;
use crate::protocol::described::stack::Stack;
use crate::protocol::described::template::Variables;
use crate::protocol::described::transport::{TransportConfig, kcp, tcp, websocket};
use crate::protocol::{Demands, Entry};

pub const ENTRY: Entry = entry::<Pomelo>();

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum TransportName {
    Tcp,
    Websocket,
    Kcp,
}

/// A game on Pinus, Pitaya or nano. A message's `type` is its route.
#[derive(Serialize, JsonSchema)]
pub(super) struct Pomelo {
    #[serde(flatten)]
    own: OwnKeys,
    #[serde(flatten)]
    tcp: tcp::Settings,
    #[serde(flatten)]
    websocket: websocket::Settings,
    #[serde(flatten)]
    kcp: kcp::Settings,
    #[serde(flatten)]
    payloads: payloads::Settings,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct OwnKeys {
    /// Unless set: `websocket` if there is a `url`, otherwise `tcp`. Each takes the keys of the protocol of its name.
    transport: Option<TransportName>,
    /// What the bot says of itself, under `sys` and `user`. Any value may be a template.
    #[serde(default, skip_serializing)]
    #[expect(dead_code, reason = "its node is compiled")]
    handshake: Map<String, Json>,
}

/// Refuses the keys of a transport that is not the one in use.
fn refuse_keys<S: JsonSchema>(node: &Node, transport: &str) -> Result<(), Problem> {
    match keys_of::<S>().iter().find_map(|key| node.get(key)) {
        Some(key) => Err(key.problem(format!("needs <table>.transport = \"{transport}\""))),
        None => Ok(()),
    }
}

impl Pomelo {
    fn transport(
        &self,
        node: &Node,
        variables: &Variables,
        catalog: &mut Catalog,
    ) -> Result<Box<dyn TransportConfig>, Problem> {
        let name = self.own.transport.unwrap_or(TransportName::Tcp);
        if name != TransportName::Tcp {
            refuse_keys::<tcp::Settings>(node, "tcp")?;
        }
        if name != TransportName::Websocket {
            refuse_keys::<websocket::Settings>(node, "websocket")?;
        }
        if name != TransportName::Kcp {
            refuse_keys::<kcp::Settings>(node, "kcp")?;
        }
        match name {
            TransportName::Tcp => self.tcp.config(node),
            TransportName::Websocket => self.websocket.config(node, variables, false),
            TransportName::Kcp => Ok(Box::new(self.kcp.config(node, true, variables, catalog)?)),
        }
    }
}

impl StackSettings for Pomelo {
    const NAME: &'static str = "pomelo";
    const DEFAULT_PORT: u16 = 3010;

    fn complete(written: &Node, _: &Demands<'_>) -> Result<Node, Problem> {
        let (mut table, mut handshake, mut system) = (
            written.clone(),
            written.at("handshake"),
            written.at("handshake.sys"),
        );
        table.put_default(
            "transport",
            if written.get("url").is_some() {
                "websocket"
            } else {
                "tcp"
            },
        );
        system.put_default("type", env!("CARGO_PKG_NAME"));
        system.put_default("version", env!("CARGO_PKG_VERSION"));
        handshake.put("sys", system);
        handshake.put("user", written.at("handshake.user"));
        table.put("handshake", handshake);
        Ok(table)
    }

    fn read(node: &Node) -> Result<Self, Problem> {
        Ok(Self {
            own: node.read()?,
            tcp: node.read()?,
            websocket: node.read()?,
            kcp: node.read()?,
            payloads: node.read()?,
        })
    }

    fn stack(
        &self,
        node: &Node,
        variables: &Variables,
        catalog: &mut Catalog,
    ) -> Result<Stack, Problem> {
        let payloads = self.payloads.read(node, Format::Json, None)?;
        let handshake = JsonCodec.compile(&node.at("handshake"), &Scope::new(variables))?;
        let framing = Config::new(handshake, payloads.format == Format::Json);
        Ok(Stack {
            transport: self.transport(node, variables, catalog)?,
            types: payloads.types(&node.at("commands"), &framing, &[], None)?,
            framing: Box::new(framing),
            protection: None,
        })
    }
}
