//! The `[kcp]` table as it is written. `Game` checks it and compiles its templates.

mod steps;
mod transport;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

pub use steps::{Choice, MessageSettings, PushSettings, WebSettings};
pub use transport::{ArqSettings, HeaderSettings, WrappingName};

use super::wire::channel;
use crate::profile::{Secret, Time};

/// A game on KCP. Without `proto`, the keys are laid over those for the built-in server, and
/// `false` in place of a step leaves that step out.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "Kcp")]
pub struct Settings {
    /// The game's `.proto` files, from the profile's folder.
    #[serde(skip_serializing)]
    pub proto: Vec<String>,
    /// Folders that the files' imports start from, before the files' own folders.
    #[serde(skip_serializing)]
    pub import_paths: Vec<String>,
    /// Each command's type, as in `10 = "Login"`, or as `10 = ["Sent", "Received"]`.
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub commands: BTreeMap<String, Vec<String>>,

    /// The web request for the list of servers.
    pub server_list: Option<WebSettings>,
    /// The web request for a token.
    pub auth: Option<WebSettings>,
    /// A PEM file, or PEM text, with a private authority that the web requests trust.
    #[serde(skip_serializing)]
    pub authority: Option<String>,

    /// What goes around KCP in each datagram.
    pub wrapping: WrappingName,
    /// kcp-go's AES key of 16, 24 or 32 bytes: `hex:…`, `base64:…`, plain text, or `env:NAME`.
    pub aes_key: Option<Secret>,
    /// `random`, a number or a template. Unless set: `{conv}` if the bot has one, else random (kcp2k: 0).
    pub conv: Option<String>,
    /// KCP's own settings.
    pub arq: ArqSettings,
    /// The game's header in front of each payload.
    pub header: HeaderSettings,
    /// How payloads are protected: `noise`, `none`, or the full name of a Noise protocol.
    pub channel: String,
    /// The server's public key for Noise, as hex or Base64. Unless set, `{server_key}`.
    #[serde(skip_serializing)]
    pub server_key: Option<String>,
    /// The command of the key exchange's messages.
    pub exchange_command: u32,
    /// A bot gives up on a server that has acknowledged nothing for this long.
    pub silence_timeout: Time,

    /// Sent, or waited for, before the key exchange.
    #[serde(serialize_with = "without_fields")]
    pub status: Vec<MessageSettings>,
    /// Sent in order after the key exchange, each after the reply to the last; then the bot is in.
    #[serde(serialize_with = "without_fields")]
    pub login: Vec<MessageSettings>,
    /// Takes the place of `login` on a server that a script's `connect` step goes on to.
    #[serde(serialize_with = "without_fields")]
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
    /// Sent at each `heartbeat_interval`.
    pub heartbeat: Option<MessageSettings>,
    /// The time between heartbeats.
    pub heartbeat_interval: Time,
    /// Sent once as the bot leaves a server.
    pub goodbye: Option<MessageSettings>,
    /// Messages for a script's `send` steps, by name.
    pub messages: BTreeMap<String, MessageSettings>,
    /// What to do when the server sends a certain message.
    pub on: Vec<PushSettings>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            proto: Vec::new(),
            import_paths: Vec::new(),
            commands: BTreeMap::new(),
            server_list: None,
            auth: None,
            authority: None,
            wrapping: WrappingName::Plain,
            aes_key: None,
            conv: None,
            arq: ArqSettings::default(),
            header: HeaderSettings::default(),
            channel: "noise".to_owned(),
            server_key: None,
            exchange_command: channel::DEFAULT_COMMAND,
            silence_timeout: Time::seconds(10),
            status: Vec::new(),
            login: Vec::new(),
            transfer_login: Vec::new(),
            movement: None,
            ping: None,
            action: None,
            chat: None,
            heartbeat: None,
            heartbeat_interval: Time::seconds(5),
            goodbye: None,
            messages: BTreeMap::new(),
            on: Vec::new(),
        }
    }
}

/// The way in is where a credential gets typed straight into a profile, under any name.
fn without_fields<S: Serializer>(
    steps: &[MessageSettings],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(steps.iter().map(|step| MessageSettings {
        fields: serde_json::Map::new(),
        ..step.clone()
    }))
}
