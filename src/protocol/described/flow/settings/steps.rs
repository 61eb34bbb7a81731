//! The keys of a web request, of a game message, and of a rule for what the server pushes.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::profile::Secret;

type Table = Map<String, Value>;

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    #[default]
    Spread,
    Random,
    First,
}

/// Which bots of a party take a step.
#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Leader,
    Members,
}

/// A web request.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "WebRequest")]
pub struct WebSettings {
    /// For a step of `web`: its phase, and its row as `request_NAME`. Unless set: `web`, `web_2`, …
    pub name: Option<String>,
    /// Leaves the step to a party's leader, or to its other members.
    pub only: Option<Role>,
    /// A template, such as `https://{target_host}:8443/login`.
    #[serde(skip_serializing)]
    pub url: String,
    /// `POST` if there is a body, otherwise `GET`, unless set.
    pub method: Option<String>,
    /// Templates by name; `env:NAME` takes one from the environment.
    #[serde(default)]
    pub headers: BTreeMap<String, Secret>,
    /// A template of JSON or of a form, in which values are escaped to suit.
    pub body: Option<Secret>,
    /// In place of `body`: a table that is sent as JSON, as a message's `fields` are.
    #[serde(skip_serializing)]
    pub fields: Option<Table>,
    /// For a reply that is not JSON: a regular expression, whose named groups are the reply's fields.
    pub pattern: Option<String>,
    /// The path of a list in the reply to choose one entry from; `""` if the reply is that list.
    pub list: Option<String>,
    /// What an entry of the list must hold to be chosen.
    #[serde(default, rename = "where")]
    pub filter: Table,
    /// Spread the bots evenly over the entries, pick at random, or take the first.
    #[serde(default)]
    pub choose: Choice,
    /// What the reply must hold: a value, a list of allowed ones or `"*"`, by path.
    #[serde(default)]
    pub expect: Table,
    /// Causes of failure by name, each with what the reply then holds.
    #[serde(default)]
    pub errors: Table,
    /// The path of the server's own words for an error.
    pub reason: Option<String>,
    /// Variables to set, each from a path in the reply or in the chosen entry. A path that ends in `?` may be missing.
    #[serde(default)]
    pub capture: BTreeMap<String, String>,
}

/// A message that the bot sends, and the reply to it.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Message")]
pub struct MessageSettings {
    /// Its type, or its command's number. A step of the login without one only waits for `reply`.
    #[serde(rename = "type")]
    #[schemars(with = "Option<Value>")]
    pub message: Option<String>,
    /// Its fields, nested as in the schema. Any value may be a template.
    #[serde(default = "no_fields")]
    pub fields: Value,
    /// The header's `kind`, where it is not the usual one for a request, a reply or a notice.
    pub kind: Option<u32>,
    /// Sends it on kcp2k's unreliable channel.
    #[serde(default)]
    pub unreliable: bool,
    /// The type, or the command's number, of its reply. With one, the round trip is timed. `true` takes
    /// any reply that has the request's id.
    #[schemars(with = "Option<Value>")]
    pub reply: Option<String>,
    /// What a message of the type `reply` must hold to be the reply, as for an input that comes back
    /// in a broadcast. A `*` in a path is any entry of a list.
    #[serde(rename = "match")]
    pub content: Option<Table>,
    /// For a step of `status` or `login`: leaves it to a party's leader, or to its other members.
    pub only: Option<Role>,
    /// The type that the server sends in place of the reply when it refuses. Needed only without an `rpc`.
    #[schemars(with = "Option<Value>")]
    pub refusal: Option<String>,
    /// What the reply must hold: a value, a list of allowed ones or `"*"`, by path.
    #[serde(default)]
    pub expect: Table,
    /// Causes of failure by name, each with what the reply then holds.
    #[serde(default)]
    pub errors: Table,
    /// The path of the server's own words for an error.
    pub reason: Option<String>,
    /// Variables to set, each from a path in the reply. `x`, `y` and `z` place the bot.
    #[serde(default)]
    pub capture: BTreeMap<String, String>,
}

pub fn no_fields() -> Value {
    Table::new().into()
}

/// A rule for one type of message from the server.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Rule")]
pub struct PushSettings {
    /// The type, or the command's number, that the rule is for.
    #[serde(rename = "type")]
    #[schemars(with = "Value")]
    pub message: String,
    /// What the message must hold for the rule to apply.
    #[serde(default)]
    pub when: Table,
    /// Variables to set, each from a path in the message. `x`, `y` and `z` move the bot.
    #[serde(default)]
    pub capture: BTreeMap<String, String>,
    /// The message to send back, under the same `rpc`.
    pub answer: Option<MessageSettings>,
    /// A function of the Lua file. It gets the fields, and returns the names of the messages to send.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// Ends the bot under this cause. After `banned` or `wrong_password` it does not come back.
    pub end: Option<String>,
    /// The path of the server's own words for that end.
    pub reason: Option<String>,
}

/// How the server tells a bot where the others are.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Relay")]
pub struct RelaySettings {
    /// The type of the message that tells.
    #[serde(rename = "type")]
    #[schemars(with = "Value")]
    pub message: String,
    /// The path of a list or a map with an entry for each player. Unless set, the message is of one.
    pub each: Option<String>,
    /// The path, in an entry, of whom it is about. Unless set, the entry's key in a map.
    pub who: Option<String>,
    /// A template for what `who` holds for the bot itself. Unless set, `{name}`.
    pub me: Option<String>,
    /// The path, in an entry, of what `move` made of `{x}`.
    pub x: Option<String>,
    /// The same for `{y}`.
    pub y: Option<String>,
    /// The same for `{z}`.
    pub z: Option<String>,
    /// Whether each message lists all who are in view, so that one who is missing has gone out of it.
    #[serde(default)]
    pub complete: bool,
    /// The type of a message that says, at the path `who`, that a player has gone out of view.
    #[schemars(with = "Option<Value>")]
    pub gone: Option<String>,
}

/// Bots form parties in the order in which they begin to join. The first of each is its leader.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Party")]
pub struct PartySettings {
    /// The number of bots in each.
    pub size: u32,
    /// Variables that the leader captures, and that the others wait for before their first step.
    #[serde(default)]
    pub share: Vec<String>,
}
