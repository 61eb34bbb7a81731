//! The `[minecraft]` table of a profile.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::dialog::DialogRule;
use super::ids::Release;
use crate::model::Address;
use crate::profile::{Node, Problem, Secret, check_range};

/// How bots speak Minecraft Java Edition.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "MinecraftSettings")]
pub struct Settings {
    /// A release such as `1.21.1`, or `auto` to ask the server.
    pub version: String,
    /// The distance in chunks that each bot asks for; it sets the chunk load.
    pub view_distance: u8,
    /// From 1.20.2: how many chunks a tick each bot says that it can take.
    pub chunks_per_tick: f64,
    /// Uses of the held item per bot per second.
    pub item_use_rate: f64,
    /// What measures `action`; `auto` uses `command` only if the server ignores `statistics`.
    pub action_probe: ActionProbe,
    /// What the `command` probe sends, at most once in 5 s per bot.
    pub probe_command: String,
    /// Text in the reply to that command. Without it, `pong` or an unknown-command error counts.
    pub probe_reply: Option<String>,
    /// The host name that bots say they connect to, where it is not the target's.
    pub virtual_host: Option<String>,
    /// Log in to a backend directly, in the way that its proxy would.
    pub forwarding: Forwarding,
    /// Velocity's forwarding secret or BungeeGuard's token; `env:NAME` reads the environment.
    pub forwarding_secret: Option<Secret>,
    /// Start each connection with a PROXY protocol header, for a server that expects one.
    pub proxy_protocol: bool,
    /// For online mode: the URL of the session server that the game server checks logins with.
    pub session_server: Option<String>,
    /// How to answer dialogs, also before the join. Each rule answers once on each server.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dialogs: Vec<DialogRule>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ActionProbe {
    Auto,
    Statistics,
    Command,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Forwarding {
    None,
    BungeeCord,
    Velocity,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            version: "auto".to_owned(),
            view_distance: 10,
            chunks_per_tick: 20.0,
            item_use_rate: 0.0,
            action_probe: ActionProbe::Auto,
            probe_command: "ping".to_owned(),
            probe_reply: None,
            virtual_host: None,
            forwarding: Forwarding::None,
            forwarding_secret: None,
            proxy_protocol: false,
            session_server: None,
            dialogs: Vec::new(),
        }
    }
}

impl Settings {
    pub fn read(table: &Node) -> Result<Self, Problem> {
        let mut settings: Self = table.read()?;
        settings.tidy();
        settings.check(table)?;
        Ok(settings)
    }

    /// The release that the profile names; `None` for `auto`.
    pub fn pinned(&self) -> Option<Release> {
        Release::named(&self.version)
    }

    pub fn session_host(&self) -> Option<String> {
        let url = url::Url::parse(self.session_server.as_ref()?).ok()?;
        let is_plain = url.username().is_empty() && url.password().is_none();
        let fits = matches!(url.scheme(), "http" | "https") && is_plain && url.query().is_none();
        Some(Address::new(url.host_str().filter(|_| fits)?, 0).host)
    }

    pub fn secret(&self) -> &str {
        (self.forwarding_secret.as_ref()).map_or("", |secret| secret.reveal().trim())
    }

    fn tidy(&mut self) {
        let filled = |text: &mut Option<String>, tidy: fn(&str) -> String| {
            *text = (text.as_deref().map(|text| tidy(text.trim()))).filter(|text| !text.is_empty());
        };
        self.version = self.version.trim().to_lowercase();
        self.probe_command = self.probe_command.trim().trim_start_matches('/').to_owned();
        filled(&mut self.probe_reply, str::to_lowercase);
        filled(&mut self.virtual_host, str::to_owned);
        filled(&mut self.session_server, |url| {
            url.trim_end_matches('/').to_owned()
        });
    }

    fn check(&self, table: &Node) -> Result<(), Problem> {
        let refuse = |key: &str, rule: &str| Err(table.at(key).problem(rule));
        if self.version != "auto" && self.pinned().is_none() {
            let (version, known) = (&self.version, known_releases());
            return refuse("version", &format!("{version:?} is not known. {known}"));
        }
        check_range(table, "view_distance", self.view_distance, 2..=32)?;
        check_range(table, "chunks_per_tick", self.chunks_per_tick, 0.01..=64.0)?;
        check_range(table, "item_use_rate", self.item_use_rate, 0.0..=20.0)?;
        // The oldest releases take 100 characters, the slash among them.
        if let Err(rule) = super::text::check_chat(&self.probe_command, 99) {
            return refuse("probe_command", &rule);
        }
        if let Some(host) = &self.virtual_host
            && !matches!(Address::split(host), Ok((_, None)))
        {
            return refuse("virtual_host", "write a host name, with no port");
        }
        if self.session_server.is_some() && self.session_host().is_none() {
            let rule = "write a URL with no user or query, such as http://127.0.0.1:25585";
            return refuse("session_server", rule);
        }
        match (self.forwarding, self.secret()) {
            (Forwarding::Velocity, "") => refuse(
                "forwarding",
                "velocity needs minecraft.forwarding_secret: the text in the proxy's \
                 forwarding.secret file, or env:NAME",
            ),
            (Forwarding::None, secret) if !secret.is_empty() => refuse(
                "forwarding_secret",
                "set minecraft.forwarding to velocity or bungeecord as well",
            ),
            _ => Ok(()),
        }
    }
}

/// Ends a message about a release that we do not speak.
pub fn known_releases() -> String {
    let span = |release: Release| match release.names() {
        [first, .., last] => format!("{first}-{last}"),
        names => names.concat(),
    };
    let spans: Vec<String> = Release::all().map(span).collect();
    format!(
        "The known releases are {}. For another, install ViaVersion and ViaBackwards on the \
         server, and set minecraft.version to one of these.",
        spans.join(", ")
    )
}
