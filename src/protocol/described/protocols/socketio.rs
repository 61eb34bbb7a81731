//! `protocol = "socketio"`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::entry::entry;
use super::framework::{Endpoint, UrlParts, websocket_to};
use super::table::StackSettings;
use crate::model::Catalog;
use crate::profile::{Node, Problem};
use crate::protocol::Entry;
use crate::protocol::described::codec::json::JsonCodec;
use crate::protocol::described::codec::{Codec, Scope};
use crate::protocol::described::framing::socketio::Config;
use crate::protocol::described::stack::{Stack, Types};
use crate::protocol::described::template::Variables;

pub const ENTRY: Entry = entry::<SocketIo>();

/// A game on Socket.IO 3 or 4. A message's `type` is the event's name.
#[derive(Serialize, JsonSchema)]
pub(super) struct SocketIo {
    #[serde(flatten)]
    endpoint: Endpoint,
    #[serde(flatten)]
    own: OwnKeys,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct OwnKeys {
    /// Such as `/game`. Unless set, the main one.
    #[serde(default)]
    namespace: String,
    /// What the server sees as `socket.handshake.auth`. Any value may be a template.
    #[serde(default, skip_serializing)]
    #[expect(dead_code, reason = "its node is compiled")]
    handshake: Map<String, Json>,
}

impl StackSettings for SocketIo {
    const NAME: &'static str = "socketio";
    const DEFAULT_PORT: u16 = 3000;

    fn read(node: &Node) -> Result<Self, Problem> {
        Ok(Self {
            endpoint: node.read()?,
            own: node.read()?,
        })
    }

    fn stack(&self, node: &Node, variables: &Variables, _: &mut Catalog) -> Result<Stack, Problem> {
        if self.own.namespace.contains([',', '{']) {
            return Err(node
                .at("namespace")
                .problem("can hold no comma and no variable"));
        }
        let UrlParts {
            secure,
            place,
            query,
        } = self.endpoint.url(node)?;
        let path = if place.contains('/') {
            ""
        } else {
            "/socket.io"
        };
        let url = format!("ws{secure}://{place}{path}/?{query}EIO=4&transport=websocket");
        let handshake = JsonCodec.compile(&node.at("handshake"), &Scope::new(variables))?;
        Ok(Stack {
            transport: websocket_to(url, node, variables, true)?,
            framing: Box::new(Config::new(&self.own.namespace, handshake)),
            protection: None,
            types: Types {
                other: Some(Arc::new(JsonCodec)),
                ..Types::default()
            },
        })
    }
}
