//! A `[kcp]` table, checked and compiled: all that the bots of one group know of their game.

mod door;
mod message;
mod web;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

pub use door::{Door, address, bad_address};
use message::{Compiler, Purpose};
pub use message::{Message, MessageId, Outgoing, Reply, Rule};
pub use web::{Errand, WebStep};

use super::messages::{self, Commands, Direction, Path, Variables, sounds_secret};
use super::settings::Settings;
use super::wire::Stack;
use super::wire::header::Role;
use crate::model::{Catalog, Counter, Metric};
use crate::profile::{Node, Problem, check_name, read_authority, suggestion};
use crate::protocol::Demands;

/// Their requests already have a row named after them.
const TAKEN_NAMES: [&str; 8] = [
    "server_list",
    "auth",
    "status",
    "login",
    "transfer_login",
    "move",
    "chat",
    "heartbeat",
];

/// What KCP adds to the results of every protocol.
pub struct Tallies {
    pub messages_sent: Counter,
    pub messages_received: Counter,
    pub retransmissions: Counter,
    pub duplicates: Counter,
    pub error_replies: Counter,
    pub moves_held: Counter,
    pub smoothed_rtt: Metric,
}

impl Tallies {
    fn register(catalog: &mut Catalog) -> Self {
        Self {
            messages_sent: catalog.counter("messages_sent"),
            messages_received: catalog.counter("messages_received"),
            retransmissions: catalog.counter("retransmissions"),
            duplicates: catalog.counter("duplicates"),
            error_replies: catalog.counter("error_replies"),
            moves_held: catalog.counter("moves_held"),
            smoothed_rtt: catalog.metric("smoothed_rtt"),
        }
    }
}

/// Which message is sent when.
pub struct Uses {
    pub status: Vec<MessageId>,
    pub login: Vec<MessageId>,
    pub transfer_login: Vec<MessageId>,
    pub movement: Option<MessageId>,
    pub ping: Option<MessageId>,
    pub action: Option<MessageId>,
    pub chat: Option<MessageId>,
    pub heartbeat: Option<MessageId>,
    pub goodbye: Option<MessageId>,
    named: BTreeMap<String, MessageId>,
}

impl Uses {
    fn read(node: &Node, compiler: &mut Compiler<'_>) -> Result<Self, Problem> {
        let mut named = BTreeMap::new();
        for (name, node) in node.at("messages").entries() {
            check_name(node, name, TAKEN_NAMES)?;
            named.insert(name.clone(), compiler.message(name, node, Purpose::Other)?);
        }
        let mut steps = |key: &str| -> Result<Vec<MessageId>, Problem> {
            let name = |place: usize| {
                if place == 0 {
                    key.to_owned()
                } else {
                    format!("{key}_{}", place + 1)
                }
            };
            let listed = node.at(key);
            let steps = listed.items().iter().enumerate();
            steps
                .map(|(place, node)| compiler.message(&name(place), node, Purpose::Entry))
                .collect()
        };
        let (status, login, transfer_login) =
            (steps("status")?, steps("login")?, steps("transfer_login")?);
        let mut one = |key: &str, purpose| {
            node.get(key)
                .map(|node| compiler.message(key, node, purpose))
                .transpose()
        };
        Ok(Self {
            status,
            transfer_login: if node.get("transfer_login").is_some() {
                transfer_login
            } else {
                login.clone()
            },
            login,
            movement: one("move", Purpose::Move)?,
            ping: one("ping", Purpose::Probe(Metric::PING))?,
            action: one("action", Purpose::Probe(Metric::ACTION))?,
            chat: one("chat", Purpose::Other)?,
            heartbeat: one("heartbeat", Purpose::Other)?,
            goodbye: one("goodbye", Purpose::Goodbye)?,
            named,
        })
    }
}

/// What a script's `send` step names.
pub enum Sendable {
    Message(MessageId),
    /// The command of a type that has no template, and so goes out empty.
    Empty(u32),
}

pub struct Game {
    pub stack: Stack,
    pub door: Door,
    pub commands: Commands,
    pub variables: Arc<Variables>,
    pub web_steps: Vec<WebStep>,
    pub authority: Option<Arc<str>>,
    messages: Vec<Message>,
    pub uses: Uses,
    pub rules: Vec<Rule>,
    pub notice_kind: u32,
    /// `None` if the header cannot tell a reply from a push.
    pub reply_kind: Option<u32>,
    pub heartbeat_interval: Duration,
    pub silence_timeout: Duration,
    pub probe_timeout: Duration,
    pub join_timeout: Duration,
    pub listens: bool,
    pub tallies: Tallies,
}

fn variables(settings: &Settings, columns: &[Arc<str>]) -> Variables {
    let mut variables = Variables::new(columns);
    let lists = [&settings.status, &settings.login, &settings.transfer_login]
        .into_iter()
        .flatten();
    let single = [
        &settings.movement,
        &settings.ping,
        &settings.action,
        &settings.chat,
        &settings.heartbeat,
    ];
    let messages = lists
        .chain(single.into_iter().flatten())
        .chain(settings.messages.values());
    let captures = (messages.map(|message| &message.capture))
        .chain(settings.on.iter().map(|rule| &rule.capture))
        .chain(settings.server_list.iter().map(|step| &step.capture));
    for (name, path) in captures.flatten() {
        variables.declare(name, sounds_secret(name) || sounds_secret(path));
    }
    for name in settings.auth.iter().flat_map(|step| step.capture.keys()) {
        variables.declare(name, !["host", "port"].contains(&name.as_str()));
    }
    variables
}

fn web_steps(
    settings: &Settings,
    node: &Node,
    compiler: &mut Compiler<'_>,
) -> Result<Vec<WebStep>, Problem> {
    let mut steps = Vec::new();
    for (errand, written) in [
        (Errand::ServerList, &settings.server_list),
        (Errand::Auth, &settings.auth),
    ] {
        if let Some(written) = written {
            let metric = compiler.metric(errand.name());
            steps.push(WebStep::read(
                errand,
                metric,
                written,
                &node.at(errand.name()),
                compiler.variables,
            )?);
        }
    }
    // Some games show their list only to a player who has logged in.
    if let [list, auth] = &steps[..]
        && auth
            .checks
            .captures
            .variables()
            .any(|variable| list.uses(variable))
    {
        steps.reverse();
    }
    Ok(steps)
}

impl Game {
    pub fn read(
        settings: &Settings,
        node: &Node,
        demands: &Demands<'_>,
        catalog: &mut Catalog,
    ) -> Result<Self, Problem> {
        let stack = settings.stack(node)?;
        let pool = match node.get("proto") {
            Some(files) => messages::read_files(files, &node.at("import_paths"))?,
            None => messages::read_built_in(),
        };
        let most_command = stack.layout.most(Role::Command);
        let commands = Commands::read(&node.at("commands"), &pool, most_command)?;
        let variables = variables(settings, demands.columns);
        let door = Door::read(settings, node, &variables, most_command)?;
        if door.protection.is_some()
            && commands
                .message(settings.exchange_command, Direction::Sent)
                .is_some()
        {
            let clash = format!(
                "{} is also in kcp.commands; give the key exchange a command of its own",
                settings.exchange_command
            );
            return Err(node.at("exchange_command").problem(clash));
        }
        let tallies = Tallies::register(catalog);
        let mut compiler = Compiler {
            commands: &commands,
            variables: &variables,
            stack: &stack,
            header: &settings.header,
            is_protected: door.protection.is_some(),
            catalog,
            messages: Vec::new(),
        };
        let web_steps = web_steps(settings, node, &mut compiler)?;
        let uses = Uses::read(node, &mut compiler)?;
        let speaks = |id: &MessageId| compiler.messages[id.0 as usize].outgoing.is_some();
        let opens = |login: &[MessageId]| match uses.status.first() {
            Some(first) => speaks(first),
            None => door.protection.is_some() || login.first().is_some_and(speaks),
        };
        if !(stack.is_kcp2k() || opens(&uses.login) && opens(&uses.transfer_login)) {
            let rule = "over UDP the bot has to speak first; give [kcp.login] the `type` of the first message to send";
            return Err(node.at("login").problem(rule));
        }
        let listed = node.at("on");
        let rules = settings
            .on
            .iter()
            .zip(listed.items())
            .map(|(rule, node)| compiler.rule(rule, node));
        let authority = (settings.authority.as_ref())
            .map(|written| read_authority(&node.at("authority"), written));
        let header = &settings.header;
        let tells_replies =
            stack.layout.place(Role::Kind).is_some() && header.reply_kind != header.notice_kind;
        Ok(Self {
            rules: rules.collect::<Result<_, _>>()?,
            messages: compiler.messages,
            notice_kind: header.notice_kind,
            reply_kind: tells_replies.then_some(header.reply_kind),
            stack,
            door,
            commands,
            variables: Arc::new(variables),
            web_steps,
            authority: authority.transpose()?,
            uses,
            heartbeat_interval: settings.heartbeat_interval.0,
            silence_timeout: settings.silence_timeout.0,
            probe_timeout: demands.probe_timeout,
            join_timeout: demands.join_timeout,
            listens: demands.listens,
            tallies,
        })
    }

    pub fn message(&self, id: MessageId) -> &Message {
        &self.messages[id.0 as usize]
    }

    /// Where messages of this command hold what is captured as a secret.
    pub fn secret_paths(&self, command: u32) -> impl Iterator<Item = &Path> {
        let replies = self
            .messages
            .iter()
            .filter_map(|message| message.reply.as_ref());
        let all = (replies.map(|reply| (&reply.command, &reply.checks)))
            .chain(self.rules.iter().map(|rule| (&rule.command, &rule.checks)));
        let fitting = all.filter(move |(known, _)| known.number == command);
        fitting.flat_map(|(_, checks)| checks.captures.secret_paths(&self.variables))
    }

    pub fn sendable(&self, name: &str) -> Result<Sendable, String> {
        if let Some(&id) = self.uses.named.get(name) {
            return Ok(Sendable::Message(id));
        }
        let command = self.commands.find(name, Direction::Sent).map_err(|_| {
            let names: Vec<&String> = self.uses.named.keys().collect();
            format!(
                "`{name}` is neither in [kcp.messages] nor one type of kcp.commands; {}",
                suggestion(name, &names)
            )
        })?;
        Ok(Sendable::Empty(command.number))
    }
}
