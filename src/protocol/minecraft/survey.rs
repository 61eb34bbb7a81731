//! Asks a server about itself with the status query that a player's server list uses.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use serde_json_lenient::de::{Deserializer, SliceRead};

use super::greeting::{self, Purpose};
use super::ids::Release;
use super::proxy::Proxy;
use super::refusal::Evidence;
use super::settings::Settings;
use super::wire::{Codec, Incoming, Malformed, Put, frame};
use super::{refusal, since, text};
use crate::model::{
    Address, Carrier, Failure, Input, Link, Moment, Outbox, Output, ServerFacts, Session, printable,
};

/// How long a second question may take. Its answer only adds to what we can tell the user.
const ECHO_TIMEOUT: Duration = Duration::from_secs(5);
const BEDROCK_TIMEOUT: Duration = Duration::from_secs(1);
/// Marks the datagrams of Bedrock's transport that are sent outside a connection.
const RAKNET_MAGIC: u128 = 0x00ff_ff00_fefe_fefe_fdfd_fdfd_1234_5678;

enum Question {
    Status,
    /// The same in another release, to see whether the server just repeats what it is asked in.
    Echo(Box<ServerFacts>),
    /// Nothing took the connection, so perhaps the port is Bedrock's, which is UDP.
    Bedrock(Failure),
}

pub struct Survey {
    target: Address,
    settings: Settings,
    question: Question,
    asked_in: Release,
    codec: Codec,
    is_connected: bool,
    has_heard: bool,
    deadline: Option<Moment>,
}

impl Survey {
    pub fn new(target: &Address, settings: &Settings) -> Self {
        let asked_in = settings.pinned().or(Release::all().next_back());
        Self {
            target: target.clone(),
            settings: settings.clone(),
            question: Question::Status,
            asked_in: asked_in.expect("the table has releases"),
            codec: Codec::default(),
            is_connected: false,
            has_heard: false,
            deadline: None,
        }
    }

    fn link(&self) -> Link {
        Link(!matches!(self.question, Question::Status) as u8)
    }

    fn follow_up(&mut self, question: Question, now: Moment, outbox: &mut Outbox) {
        let (carrier, timeout) = match question {
            Question::Bedrock(_) => (Carrier::Datagrams, BEDROCK_TIMEOUT),
            _ => (Carrier::Stream, ECHO_TIMEOUT),
        };
        (self.question, self.codec) = (question, Codec::default());
        self.deadline = Some(now + timeout);
        outbox.push(Output::Connect(self.link(), carrier, self.target.clone()));
    }

    fn ask(&mut self, outbox: &mut Outbox) {
        self.is_connected = true;
        if let Question::Bedrock(_) = self.question {
            return outbox.datagram(self.link(), |wire| {
                wire.u8(1).i64(0).u128(RAKNET_MAGIC).i64(0);
            });
        }
        let Address { host, port } = &self.target;
        let host = self.settings.virtual_host.as_ref().unwrap_or(host);
        outbox.trace(|| format!("-> status request, as {}", self.asked_in));
        outbox.write(self.link(), |wire| {
            if self.settings.proxy_protocol {
                greeting::proxy_header(wire, greeting::player_address(0), *port);
            }
            greeting::handshake(wire, self.asked_in.number(), host, *port, Purpose::Status);
            frame(wire, None, 0, |_| {});
        });
    }

    fn read(&mut self, bytes: &mut [u8]) -> Result<Option<Value>, Malformed> {
        if !std::mem::replace(&mut self.has_heard, true) {
            match bytes {
                [b'H', b'T', b'T', b'P', ..] => return Err(Malformed("it is a web server")),
                [b'S', b'S', b'H', b'-', ..] => return Err(Malformed("it is an SSH server")),
                _ => {}
            }
        }
        let mut incoming = Incoming::new(bytes);
        let mut is_status = true;
        let packet = self.codec.read(&mut incoming, |id, _| {
            is_status &= id == 0;
            is_status
        })?;
        let status = packet.map(|(_, mut fields)| fields.bytes()).transpose()?;
        match status.map(parse_leniently) {
            None if is_status => Ok(None),
            Some(Ok(status)) => Ok(Some(status)),
            _ => Err(Malformed("its reply is not a status")),
        }
    }

    fn answered(&mut self, status: &Value, now: Moment, outbox: &mut Outbox) {
        outbox.trace(|| format!("<- status {}", printable(&status["version"].to_string())));
        // The game's client goes on with a ping, and only then does BungeeCord's throttle forget the query.
        outbox.write(self.link(), |wire| {
            frame(wire, None, 1, |body| _ = body.i64(0))
        });
        let number = status["version"]["protocol"].as_i64();
        if let Question::Echo(facts) = &mut self.question {
            if number == Some(self.asked_in.number().into()) {
                facts.warnings.push(
                    "The server claims whatever release it is asked in, as a proxy or ViaVersion \
                     does. Pin minecraft.version to the backend's release."
                        .to_owned(),
                );
            }
            return self.give_up(refusal::not_minecraft(""), outbox);
        }
        if !status["version"].is_object() {
            // A server that turns the query away gives its reason in place of the status.
            let refused = Evidence::default().kicked(text::from_json(status));
            return outbox.push(Output::Ended(refused));
        }
        let facts = Box::new(describe(status, self.settings.pinned()));
        let older =
            Release::all().rfind(|release| Some(release.number().into()) < facts.protocol_number);
        match older.filter(|_| self.settings.pinned().is_none()) {
            Some(older) => {
                self.asked_in = older;
                outbox.push(Output::Disconnect(self.link()));
                self.follow_up(Question::Echo(facts), now, outbox);
            }
            None => outbox.push(Output::Described(facts)),
        }
    }

    /// Ends with what the first question brought, or else with `failure`.
    fn give_up(&self, failure: Failure, outbox: &mut Outbox) {
        outbox.push(match &self.question {
            Question::Status => Output::Ended(failure),
            Question::Echo(facts) => Output::Described(facts.clone()),
            Question::Bedrock(first) => Output::Ended(first.clone()),
        });
    }
}

impl Session for Survey {
    fn handle(&mut self, now: Moment, input: Input<'_>, outbox: &mut Outbox) {
        let is_first = matches!(self.question, Question::Status);
        match input {
            Input::Start => {
                outbox.push(Output::Reached("status"));
                let target = self.target.clone();
                outbox.push(Output::Connect(self.link(), Carrier::Stream, target));
            }
            Input::Connected(_) => self.ask(outbox),
            Input::Received { link, .. } | Input::Closed(link, _) if link != self.link() => {}
            Input::Received { bytes, .. } if matches!(self.question, Question::Bedrock(_)) => {
                let is_bedrock = bytes.get(17..33) == Some(&RAKNET_MAGIC.to_be_bytes());
                if is_bedrock {
                    outbox.push(Output::Ended(bedrock()));
                }
            }
            Input::Received { bytes, .. } => match self.read(bytes) {
                Ok(None) => {}
                Ok(Some(status)) => self.answered(&status, now, outbox),
                Err(flaw) => self.give_up(refusal::not_minecraft(flaw), outbox),
            },
            Input::Closed(_, failure) if is_first && !self.is_connected => {
                if failure.is_final {
                    self.give_up(failure, outbox)
                } else {
                    self.follow_up(Question::Bedrock(failure), now, outbox)
                }
            }
            Input::Closed(..) if self.has_heard => {
                self.give_up(refusal::not_minecraft("its reply breaks off"), outbox);
            }
            Input::Closed(_, failure) => {
                self.give_up(Evidence::default().broke_off(failure, false), outbox)
            }
            Input::Timeout if !is_first => self.give_up(refusal::not_minecraft(""), outbox),
            _ => {}
        }
    }

    fn deadline(&self) -> Option<Moment> {
        self.deadline
    }
}

/// Like the game's client, this takes raw line breaks, stray bytes and halves of a surrogate pair.
fn parse_leniently(json: &[u8]) -> serde_json_lenient::Result<Value> {
    Value::deserialize(&mut Deserializer::new(SliceRead::new(
        json, true, true, true, true, true,
    )))
}

fn bedrock() -> Failure {
    Failure::new("bedrock", "this is a Minecraft Bedrock server")
        .with_hint("Bedrock is out of scope. If this is Geyser, aim at the Java server behind it.")
}

fn describe(status: &Value, pinned: Option<Release>) -> ServerFacts {
    let mut number = status["version"]["protocol"].as_i64();
    let version = printable(&text::from_json(&status["version"]["name"]));
    let is_proxy = Proxy::named(&version).is_some();
    // Asked in a release that is too new for it, Gate gives its oldest. Its name ends in its newest.
    if is_proxy && number.and_then(Release::numbered).is_none() {
        let newest = version.rsplit('-').next().and_then(Release::named);
        number = newest.map(|release| release.number().into()).or(number);
    }
    let mut warnings = Vec::new();
    let mod_lists = ["forgeData", "modinfo", "isModded"].map(|key| &status[key]);
    // BungeeCord adds an empty list of mods to every status.
    let is_filled = |mods: &&Value| match mods {
        Value::Null | Value::Bool(false) => false,
        _ => mods["modList"]
            .as_array()
            .is_none_or(|list| !list.is_empty()),
    };
    if mod_lists.iter().any(is_filled) {
        warnings.push(format!("The server runs mods. {}", refusal::MOD_LOADER));
    }
    if let Some(pinned) = pinned.filter(|pinned| Some(pinned.number().into()) != number) {
        warnings.push(format!(
            "minecraft.version is {pinned}, but the server says that it runs {version}. If bots \
             are turned away, set minecraft.version to the server's release."
        ));
    }
    if status["enforcesSecureChat"] == true && number >= Some(since::V1_19.into()) {
        warnings.push(refusal::SECURE_CHAT.to_owned());
    }
    ServerFacts {
        is_limit_cosmetic: is_proxy,
        version,
        protocol_number: number,
        description: printable(&text::from_json(&status["description"])),
        players_online: status["players"]["online"].as_u64(),
        players_max: status["players"]["max"].as_u64(),
        warnings,
    }
}
