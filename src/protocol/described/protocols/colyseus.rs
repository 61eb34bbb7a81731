//! `protocol = "colyseus"`: matchmaking as a web step, and then the room on a WebSocket.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::entry::entry;
use super::framework::{Endpoint, UrlParts, websocket_to};
use super::table::StackSettings;
use crate::model::{Address, Catalog, Failure};
use crate::profile::{Node, Problem, Secret, Value};
use crate::protocol::described::codec::msgpack::MessagePack;
use crate::protocol::described::framing::colyseus::{Config, PING_TYPE, SESSION_ID, STATE_TYPE};
use crate::protocol::described::stack::{Stack, Types};
use crate::protocol::described::template::{Values, Variables};
use crate::protocol::described::transport::{Io, Properties, Transport, TransportConfig};
use crate::protocol::{Demands, Entry};

pub const ENTRY: Entry = entry::<Colyseus>();

const ROOM_ID: &str = "room_id";
const PUBLIC_ADDRESS: &str = "public_address";
const MATCHMAKING: &str = r#"
    reason = "error"
    errors = { no_such_room = { code = [520, 521, 522] }, join_refused = { code = 525 } }
    capture = { session_id = "sessionId", room_id = "roomId", process_id = "processId", public_address = "publicAddress?" }"#;

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum Method {
    JoinOrCreate,
    Create,
    Join,
    JoinById,
}

/// A game on Colyseus 0.17 or 0.18. The type `$state` is the room's state, after each change.
#[derive(Serialize, JsonSchema)]
pub(super) struct Colyseus {
    #[serde(flatten)]
    endpoint: Endpoint,
    #[serde(flatten)]
    room: Room,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Room {
    /// The name under which the server defines the room, or for `joinById` its id. It may be a template.
    room: String,
    /// Unless set, `joinOrCreate`. In a party the leader calls `create`, and the others join its room.
    method: Option<Method>,
    /// What the room gets as the client's options. Any value may be a template.
    #[serde(default)]
    options: Map<String, Json>,
    /// What `onAuth` gets as the token, such as `{token}`. `env:NAME` takes it from the environment.
    token: Option<Secret>,
}

impl Colyseus {
    fn matchmaking(
        &self,
        table: &Node,
        name: &str,
        method: Method,
        room: &str,
    ) -> Result<Node, Problem> {
        let UrlParts {
            secure,
            place,
            query,
        } = self.endpoint.url(table)?;
        let method = serde_json::json!(method);
        let url = format!(
            "http{secure}://{place}/matchmake/{}/{room}?{query}",
            method.as_str().unwrap_or_default()
        );
        let (mut step, mut headers) = (
            Node::parse(MATCHMAKING, &Default::default())?,
            table.at("headers"),
        );
        if let Some(token) = &self.room.token {
            headers.put(
                "authorization",
                table
                    .at("token")
                    .with_text(format!("Bearer {}", token.reveal())),
            );
        }
        let source = if self.room.room.contains('{') {
            "room"
        } else {
            "url"
        };
        step.put(
            "url",
            table.at(source).with_text(url.trim_end_matches(['?', '&'])),
        );
        step.put("headers", headers);
        step.put("fields", table.at("options"));
        step.put_default("name", name);
        Ok(step)
    }

    fn web_steps(&self, table: &Node) -> Result<Vec<Node>, Problem> {
        let Room { room, method, .. } = &self.room;
        if table.get("party").is_none() {
            return Ok(vec![self.matchmaking(
                table,
                "matchmake",
                method.unwrap_or(Method::JoinOrCreate),
                room,
            )?]);
        }
        let mut leader =
            self.matchmaking(table, "matchmake", method.unwrap_or(Method::Create), room)?;
        let mut members = self.matchmaking(
            table,
            "join_by_id",
            Method::JoinById,
            &format!("{{{ROOM_ID}}}"),
        )?;
        leader.put_default("only", "leader");
        members.put_default("only", "members");
        Ok(vec![leader, members])
    }
}

fn append(table: &mut Node, key: &str, more: &[Node]) {
    let mut list = table.at(key);
    list.value = Value::List([list.items(), more].concat());
    table.put(key, list);
}

/// Whether a step, a rule or `relay` is about the state.
fn names_state(node: &Node) -> bool {
    match &node.value {
        Value::Scalar { text, .. } => text.trim() == STATE_TYPE,
        Value::List(items) => items.iter().any(names_state),
        Value::Table(entries) => entries
            .iter()
            .any(|(key, node)| key != "updates" && names_state(node)),
    }
}

impl StackSettings for Colyseus {
    const NAME: &'static str = "colyseus";
    const DEFAULT_PORT: u16 = 2567;

    fn complete(written: &Node, _: &Demands<'_>) -> Result<Node, Problem> {
        let mut table = written.clone();
        append(&mut table, "web", &Self::read(written)?.web_steps(written)?);
        if let Some(mut party) = written.get("party").cloned() {
            let room_id = party.with_text(ROOM_ID);
            append(&mut party, "share", &[room_id]);
            table.put("party", party);
        }
        if let Some(mut relay) = written.get("relay").cloned() {
            relay.put_default("type", STATE_TYPE);
            if names_state(&relay) {
                relay.put_default("me", &format!("{{{SESSION_ID}}}"));
                relay.put_default("complete", "true");
            }
            table.put("relay", relay);
        }
        if written.get("ping").is_none() {
            let mut ping = written.at("ping");
            ping.put_default("type", PING_TYPE);
            ping.put_default("reply", PING_TYPE);
            table.put("ping", ping);
        }
        Ok(table)
    }

    fn read(node: &Node) -> Result<Self, Problem> {
        Ok(Self {
            endpoint: node.read()?,
            room: node.read()?,
        })
    }

    fn stack(&self, node: &Node, variables: &Variables, _: &mut Catalog) -> Result<Stack, Problem> {
        let UrlParts {
            secure,
            place,
            query,
        } = self.endpoint.url(node)?;
        let token = self
            .room
            .token
            .as_ref()
            .map_or(String::new(), |it| format!("&_authToken={}", it.reveal()));
        let at = |place: &str| {
            let url = format!(
                "ws{secure}://{place}/{{process_id}}/{{{ROOM_ID}}}?{query}sessionId={{{SESSION_ID}}}{token}"
            );
            websocket_to(url, node, variables, false)
        };
        Ok(Stack {
            transport: Box::new(RoomAddress {
                usual: at(place)?,
                public: at(&format!("{{{PUBLIC_ADDRESS}}}"))?,
            }),
            framing: Box::new(Config::new(names_state(node))),
            protection: None,
            types: Types {
                other: Some(Arc::new(MessagePack)),
                ..Types::default()
            },
        })
    }
}

/// A server of several processes tells each bot the address of the one that has its room.
struct RoomAddress {
    usual: Box<dyn TransportConfig>,
    public: Box<dyn TransportConfig>,
}

impl RoomAddress {
    fn choose(&self, values: &Values) -> &dyn TransportConfig {
        if values.named(PUBLIC_ADDRESS).is_some() {
            &*self.public
        } else {
            &*self.usual
        }
    }
}

impl TransportConfig for RoomAddress {
    fn properties(&self) -> Properties {
        self.usual.properties()
    }

    fn address(&self, values: &Values) -> Result<Option<Address>, Failure> {
        self.choose(values).address(values)
    }

    fn named_host(&self) -> Option<String> {
        self.usual.named_host()
    }

    fn open(&self, address: &Address, io: &mut Io<'_>) -> Result<Box<dyn Transport>, Failure> {
        self.choose(io.values).open(address, io)
    }
}
