//! A protocol's table, checked and compiled: all that the bots of one group know of their game.

mod message;
mod updates;
mod uses;
mod web;

use std::sync::Arc;
use std::time::Duration;

use message::{Compiler, Purpose};
pub use message::{Message, MessageId, Outgoing, Pairing, Reply, Rule};
pub use updates::{Due, RelayRule, Updates, player_key};
use uses::{TAKEN_NAMES, Uses, step_name};
use web::WebCall;

use super::party::PartyRule;
use super::settings::Settings;
use super::verbs::Effect;
use crate::model::secrets::sounds_secret;
use crate::model::{Act, Address, Carrier, Catalog, Counter, Direction, Metric, Probe};
use crate::profile::{Node, Problem, Time, check_name, check_range, read_authority, suggestion};
use crate::protocol::Demands;
use crate::protocol::described::codec::{Path, Scope};
use crate::protocol::described::framing::{Key, Kind};
use crate::protocol::described::stack::Stack;
use crate::protocol::described::template::{Text, Variables};
use crate::protocol::described::transport::Delivery;

/// What a script's `send` step names.
pub enum Sendable {
    Message(MessageId),
    /// A type that has no template, and so goes out empty.
    Empty(Outgoing),
}

/// Where a table is in the profile.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub node: &'a Node,
    /// What messages call it, such as `tcp`.
    pub name: &'static str,
    pub is_second: bool,
}

pub struct Game {
    /// The name of its table in the profile.
    pub table: &'static str,
    pub stack: Stack,
    pub variables: Arc<Variables>,
    pub web_steps: Vec<WebCall>,
    pub authority: Option<Arc<str>>,
    messages: Vec<Message>,
    pub uses: Uses,
    pub rules: Vec<Rule>,
    /// The requests in play whose replies are known only by their type and their turn.
    pub paired_in_order: Vec<MessageId>,
    pub relay: Option<RelayRule>,
    pub updates: Option<Updates>,
    pub party: Option<PartyRule>,
    /// A second connection of each bot, such as to a battle beside a lobby.
    pub second: Option<Arc<Game>>,
    /// Where a second connection goes.
    pub address: Option<Text>,
    /// The time of the layers' own handshakes.
    pub hello: Metric,
    /// A bot that has not moved for this long stands still.
    pub rest: Duration,
    pub heartbeat_interval: Duration,
    pub probe_timeout: Duration,
    pub join_timeout: Duration,
    pub listens: bool,
    pub wants_probes: bool,
    pub messages_sent: Counter,
    pub messages_received: Counter,
    pub error_replies: Counter,
}

/// Adds what the steps and rules capture.
pub fn declare_variables(settings: &Settings, variables: &mut Variables) {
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
        .chain(
            settings
                .server_list
                .iter()
                .chain(&settings.web)
                .map(|step| &step.capture),
        );
    for name in PartyRule::VARIABLES
        .into_iter()
        .filter(|_| settings.party.is_some())
    {
        variables.declare(name, false);
    }
    for (name, path) in captures.flatten() {
        variables.declare(name, sounds_secret(name) || sounds_secret(path));
    }
    for name in settings.auth.iter().flat_map(|step| step.capture.keys()) {
        variables.declare(name, !["host", "port"].contains(&name.as_str()));
    }
}

fn web_steps(
    settings: &Settings,
    node: &Node,
    compiler: &mut Compiler<'_>,
) -> Result<Vec<WebCall>, Problem> {
    let mut steps = Vec::new();
    for (name, written) in [
        ("server_list", &settings.server_list),
        ("auth", &settings.auth),
    ] {
        if let Some(written) = written {
            compiler.check_role(&node.at(name), true)?;
            let metric = compiler.metric(name, Purpose::Join);
            steps.push(WebCall::read(
                name,
                metric,
                written,
                &node.at(name),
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
    for (place, (written, step)) in settings.web.iter().zip(node.at("web").items()).enumerate() {
        let name = written.name.clone().unwrap_or(step_name("web", place));
        let taken = steps.iter().map(|it| it.name).chain(TAKEN_NAMES);
        check_name(
            &step.at("name"),
            &name,
            taken.chain(settings.messages.keys().map(String::as_str)),
        )?;
        compiler.check_role(step, true)?;
        let metric = compiler.metric(&name, Purpose::Join);
        steps.push(WebCall::read(
            name.leak(),
            metric,
            written,
            step,
            compiler.variables,
        )?);
    }
    Ok(steps)
}

impl Game {
    pub fn read(
        Place {
            node,
            name: table,
            is_second,
        }: Place<'_>,
        settings: &Settings,
        (stack, variables): (Stack, Arc<Variables>),
        demands: &Demands<'_>,
        catalog: &mut Catalog,
    ) -> Result<Self, Problem> {
        let times = Time::millis(100)..=Time::seconds(3600);
        check_range(
            node,
            "heartbeat_interval",
            settings.heartbeat_interval,
            times,
        )?;
        let mut compiler = Compiler {
            variables: &variables,
            stack: &stack,
            catalog,
            row_prefix: if is_second { "second_" } else { "" },
            has_parties: variables.find("seat").is_some(),
            messages: Vec::new(),
        };
        let web_steps = web_steps(settings, node, &mut compiler)?;
        let uses = Uses::read(node, &mut compiler)?;
        let relay = (settings.relay.as_ref())
            .map(|_| RelayRule::read(node, &compiler))
            .transpose()?;
        let updates = Updates::read(node, relay.as_ref(), &mut compiler)?;
        let party =
            (settings.party.as_ref()).map(|it| PartyRule::read(it, &node.at("party"), &variables));
        let is_in_order = |it: &Reply| matches!(it.pairing, Pairing::Order) && !it.is_in_join;
        let in_order = (0..)
            .zip(&compiler.messages)
            .filter(|(_, it)| it.reply.as_ref().is_some_and(is_in_order));
        let paired_in_order = in_order.map(|(place, _)| MessageId(place)).collect();
        let listed = node.at("on");
        let rules = settings.on.iter().zip(listed.items());
        let rules = rules.map(|(rule, node)| compiler.rule(rule, node));
        let game = Self {
            table,
            rules: rules.collect::<Result<_, _>>()?,
            messages: compiler.messages,
            paired_in_order,
            relay,
            updates,
            party: party.transpose()?,
            second: None,
            address: None,
            hello: catalog.join_metric("opening"),
            rest: Duration::try_from_secs_f64(2.0 / demands.ticks_per_second)
                .unwrap_or_default()
                .max(Duration::from_millis(500)),
            stack,
            variables,
            web_steps,
            authority: read_authority(node, settings.authority.as_deref())?,
            uses,
            heartbeat_interval: settings.heartbeat_interval.0,
            probe_timeout: demands.probe_timeout,
            join_timeout: demands.join_timeout,
            listens: demands.listens,
            wants_probes: demands.probes_per_second > 0.0,
            messages_sent: catalog.counter("messages_sent"),
            messages_received: catalog.counter("messages_received"),
            error_replies: catalog.counter("error_replies"),
        };
        if !(game.reaches_server(&game.uses.login)
            && game.reaches_server(&game.uses.transfer_login))
        {
            let rule = "over UDP the bot has to speak first; give [<table>.login] the `type` of the first message to send";
            return Err(node.at("login").problem(rule));
        }
        Ok(game)
    }

    /// Whether the server learns of a bot that logs in so, before the bot waits for it.
    fn reaches_server(&self, login: &[MessageId]) -> bool {
        let speaks = |id: &MessageId| self.message(*id).outgoing.is_some();
        let opens = match self.uses.status.first() {
            Some(first) => speaks(first),
            None => self.stack.protection.is_some() || login.first().is_some_and(speaks),
        };
        opens
            || self.stack.transport.properties().has_opening
            || self.stack.framing.properties().has_opening
    }

    pub fn uses_datagrams(&self) -> bool {
        self.stack.transport.properties().carrier == Carrier::Datagrams
    }

    /// This one, and that of the second connection.
    pub fn all(&self) -> impl Iterator<Item = &Self> + Clone {
        [self].into_iter().chain(self.second.as_deref())
    }

    /// Whether an act is for the second connection, which takes all that it can.
    pub fn is_for_second(&self, act: &Act) -> bool {
        self.second.as_ref().is_some_and(|game| match act {
            Act::Probe(Probe::Ping) => game.uses.ping.is_some(),
            Act::Probe(Probe::Action) => game.uses.action.is_some(),
            Act::Verb(call) if matches!(call.effect(), Effect::Connect) => true,
            _ => game.check_act(act).is_ok(),
        })
    }

    pub fn message(&self, id: MessageId) -> &Message {
        &self.messages[id.0 as usize]
    }

    pub fn reply(&self, id: MessageId) -> &Reply {
        let reply = self.message(id).reply.as_ref();
        reply.expect("only a message with a reply is a request")
    }

    pub fn message_count(&self) -> usize {
        self.messages.len()
    }

    /// Where messages of this type hold what is captured as a secret.
    pub fn secret_paths(&self, key: &Key<'_>) -> impl Iterator<Item = &Path> {
        let replies = self.messages.iter().filter_map(|it| it.reply.as_ref());
        let all = (replies.map(|reply| (&reply.message_type, &reply.checks))).chain(
            self.rules
                .iter()
                .map(|rule| (&rule.message_type, &rule.checks)),
        );
        let fitting = all.filter(move |(known, _)| known.key == *key);
        fitting.flat_map(|(_, checks)| checks.captures.secret_paths(&self.variables))
    }

    pub fn sendable(&self, name: &str) -> Result<Sendable, String> {
        if let Some(&id) = self.uses.named.get(name) {
            return Ok(Sendable::Message(id));
        }
        // Any name would do for a type that is not listed, and so would a misspelt one.
        let found = self.stack.find_type(name, Direction::Out).ok();
        let Some(found) = found.filter(|it| self.stack.types.listed.contains_key(&it.key)) else {
            let advice = suggestion(name, &Vec::from_iter(self.uses.named.keys()));
            return Err(format!(
                "`{name}` is neither in [<table>.messages] nor one type of <table>.commands; {advice}"
            ));
        };
        let scope = Scope::new(&self.variables);
        Ok(Sendable::Empty(Outgoing {
            encoder: found
                .codec
                .compile(&Node::default(), &scope)
                .unwrap_or_default(),
            key: found.key,
            kind: Kind::Notice,
            delivery: Delivery::default(),
        }))
    }

    pub fn check_act(&self, act: &Act) -> Result<(), String> {
        match act {
            _ if self
                .second
                .as_ref()
                .is_some_and(|it| it.check_act(act).is_ok()) =>
            {
                Ok(())
            }
            Act::Probe(_) => Ok(()),
            Act::Chat(_) | Act::Command(_) if self.uses.chat.is_some() => Ok(()),
            Act::Chat(_) | Act::Command(_) => {
                Err("needs [<table>.chat], a message with {text} in it".to_owned())
            }
            Act::Verb(call) => match call.effect() {
                Effect::Send(name) => self.sendable(name).map(drop),
                Effect::Connect => match Text::parse(&call.texts[0], &self.variables)? {
                    Text::Constant(address) => Address::split(&address.to_string()).map(drop),
                    Text::Template(_) => Ok(()),
                },
            },
        }
    }

    pub fn warnings(&self) -> impl Iterator<Item = &'static str> {
        let lacks = [
            (
                self.all().all(|it| it.uses.movement.is_none()),
                "the bots send no moves; describe the message in [<table>.move]",
            ),
            (
                self.wants_probes && self.all().all(|it| it.uses.action.is_none()),
                "`action` is not measured; describe a request that the game loop answers in [<table>.action]",
            ),
        ];
        lacks
            .into_iter()
            .filter_map(|(holds, text)| holds.then_some(text))
    }

    pub fn named_hosts(&self) -> impl Iterator<Item = String> {
        let of_web = self
            .web_steps
            .iter()
            .map(|step| step.url.named_host.clone());
        of_web.chain([self.stack.transport.named_host()]).flatten()
    }
}
