//! The keys that every described game has, as they are written. `Game` checks and compiles them.

mod steps;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

pub use steps::{Choice, MessageSettings, PartySettings, PushSettings, Role, WebSettings};
use steps::{RelaySettings, no_fields};

use crate::profile::Time;

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Settings {
    /// The web request for the list of servers.
    pub server_list: Option<WebSettings>,
    /// The web request for a token.
    pub auth: Option<WebSettings>,
    /// More web requests, in order, after those two.
    #[serde(default)]
    pub web: Vec<WebSettings>,
    /// A PEM file, or PEM text, with a private authority that web requests and TLS trust.
    #[serde(skip_serializing)]
    pub authority: Option<String>,

    /// Sent, or waited for, before the key exchange.
    #[serde(default, serialize_with = "without_fields")]
    pub status: Vec<MessageSettings>,
    /// Sent in order after the key exchange, each after the reply to the last; then the bot is in.
    #[serde(default, serialize_with = "without_fields")]
    pub login: Vec<MessageSettings>,
    /// Takes the place of `login` on a server that a script's `connect` step goes on to.
    #[serde(default, serialize_with = "without_fields")]
    pub transfer_login: Vec<MessageSettings>,
    /// Sent on each tick.
    #[serde(rename = "move")]
    pub movement: Option<MessageSettings>,
    /// The probe that the server's network layer answers.
    pub ping: Option<MessageSettings>,
    /// The probe that goes through the server's game loop.
    pub action: Option<MessageSettings>,
    /// Sent for a script's `chat` and `command` steps, with the line as `{text}`.
    pub chat: Option<MessageSettings>,
    /// Sent at each `heartbeat_interval`, from the start of the login.
    pub heartbeat: Option<MessageSettings>,
    /// The time between heartbeats.
    #[serde(default = "usual_heartbeat_interval")]
    pub heartbeat_interval: Time,
    /// Sent once as the bot leaves a server.
    pub goodbye: Option<MessageSettings>,
    /// Messages for a script's `send` steps, by name.
    #[serde(default)]
    pub messages: BTreeMap<String, MessageSettings>,
    /// What to do when the server sends a certain message.
    #[serde(default)]
    pub on: Vec<PushSettings>,
    /// For `relay`: how the server tells a bot where the others are.
    pub relay: Option<RelaySettings>,
    /// For `update_gap`: the type of a message that never stops coming, or `false`. Unless set,
    /// that of `relay`, while it is due.
    #[schemars(with = "Option<serde_json::Value>")]
    pub updates: Option<String>,
    /// Puts the bots into parties, as for a room that one makes and the others join.
    pub party: Option<PartySettings>,
    /// A second connection, opened after this one's login: `protocol`, `address` and that protocol's keys.
    #[serde(skip_serializing)]
    #[expect(dead_code, reason = "its node is read as a table of its own")]
    pub second: Option<serde_json::Map<String, serde_json::Value>>,
}

fn usual_heartbeat_interval() -> Time {
    Time::seconds(5)
}

/// The login is where a credential gets typed straight into a profile, under any name.
fn without_fields<S: Serializer>(
    steps: &[MessageSettings],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(steps.iter().map(|step| MessageSettings {
        fields: no_fields(),
        ..step.clone()
    }))
}
