//! The profile's messages and rules, checked against the schema and ready to use.

use crate::model::{Catalog, Direction, Failure, Metric};
use crate::profile::{Node, Problem, check_range, suggestion};
use crate::protocol::described::codec::{Encoder, Scope};
use crate::protocol::described::flow::checks::{Checks, Conditions, cause};
use crate::protocol::described::flow::settings::{MessageSettings, PushSettings, Role};
use crate::protocol::described::framing::{Key, Kind};
use crate::protocol::described::stack::{MessageType, Stack};
use crate::protocol::described::template::Variables;
use crate::protocol::described::transport::{Delivery, Reliability};

pub struct Outgoing {
    pub key: Key<'static>,
    pub kind: Kind,
    pub delivery: Delivery,
    pub encoder: Encoder,
}

/// How a reply is told from other messages.
pub enum Pairing {
    /// By its type, and its turn.
    Order,
    /// By its type, and the request's id.
    Rpc,
    /// By the request's id, whatever its type.
    RpcAlone,
    /// By its type, and what it holds.
    Content(Conditions),
}

pub struct Reply {
    pub pairing: Pairing,
    /// Whether it is a step of the join, and so has as long as that has.
    pub is_in_join: bool,
    pub message_type: MessageType,
    pub refusal: Option<MessageType>,
    pub metric: Metric,
    pub checks: Checks,
}

pub struct Message {
    /// Its key in the profile.
    pub name: String,
    pub only: Option<Role>,
    /// `None` for a step that only waits.
    pub outgoing: Option<Outgoing>,
    pub reply: Option<Reply>,
}

/// A message's place in `Game::messages`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MessageId(pub u32);

pub struct Rule {
    pub message_type: MessageType,
    pub when: Conditions,
    pub checks: Checks,
    pub answer: Option<MessageId>,
    pub end: Option<Failure>,
    /// The function in Lua that decides what to send.
    pub call: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// A step of the join, which may only wait.
    Join,
    Move,
    /// It must have a reply, which is timed as this.
    Probe(Metric),
    /// Nobody is there to take a reply.
    Goodbye,
    Answer,
    Other,
}

pub struct Compiler<'a> {
    pub variables: &'a Variables,
    pub stack: &'a Stack,

    pub catalog: &'a mut Catalog,
    /// What the names of its rows start with, after `request_`.
    pub row_prefix: &'static str,
    pub has_parties: bool,
    pub messages: Vec<Message>,
}

impl Compiler<'_> {
    pub fn message_type(&self, node: &Node, direction: Direction) -> Result<MessageType, Problem> {
        let found = self.stack.find_type(&node.read::<String>()?, direction);
        found.map_err(|cause| node.problem(cause))
    }

    pub fn check_role(&self, step: &Node, may_have_one: bool) -> Result<(), Problem> {
        match step.get("only") {
            Some(only) if !(may_have_one && self.has_parties) => Err(only
                .problem("is for a web request or a step of the login, and needs <table>.party")),
            _ => Ok(()),
        }
    }

    /// The latency row of a request.
    pub fn metric(&mut self, name: &str, purpose: Purpose) -> Metric {
        let row = format!("request_{}{name}", self.row_prefix);
        match purpose {
            Purpose::Join => self.catalog.join_metric(&row),
            _ => self.catalog.metric(&row),
        }
    }

    pub fn message(
        &mut self,
        name: &str,
        node: &Node,
        purpose: Purpose,
    ) -> Result<MessageId, Problem> {
        let settings: MessageSettings = node.read()?;
        self.check_role(node, purpose == Purpose::Join)?;
        let reply = self.reply(name, node, purpose)?;
        let outgoing = match node.get("type") {
            Some(_) => Some(self.outgoing(&settings, node, purpose)?),
            None if purpose == Purpose::Join
                && reply.is_some()
                && node.at("fields").items().is_empty() =>
            {
                None
            }
            None => return Err(node.problem("the key `type` is missing")),
        };
        self.messages.push(Message {
            name: name.to_owned(),
            only: settings.only,
            outgoing,
            reply,
        });
        Ok(MessageId(self.messages.len() as u32 - 1))
    }

    fn reply(
        &mut self,
        name: &str,
        node: &Node,
        purpose: Purpose,
    ) -> Result<Option<Reply>, Problem> {
        let Some(written) = node.get("reply") else {
            let about_reply = ["match", "refusal", "expect", "errors", "reason", "capture"]
                .into_iter()
                .find_map(|key| node.get(key));
            return match (about_reply, purpose) {
                (Some(key), _) => {
                    Err(key.problem("needs `reply`, the type of message that it is about"))
                }
                (_, Purpose::Probe(_)) => {
                    Err(node.problem("a probe needs `reply`, the type that answers it"))
                }
                _ => Ok(None),
            };
        };
        let is_any = written.read() == Ok(true);
        let has_rpc = self.is_request(node) && self.stack.framing.properties().most_rpc > 0;
        if is_any && !has_rpc {
            return Err(written.problem("`true` needs a request with an id: an `rpc` in the header or the envelope. Otherwise name the reply's type"));
        }
        let message_type = self.message_type(
            node.get("type").filter(|_| is_any).unwrap_or(written),
            Direction::In,
        )?;
        let pairing = match node.get("match") {
            Some(content) if is_any => {
                return Err(content.problem("needs the type of the reply in `reply`"));
            }
            Some(content) => Pairing::Content(Conditions::read(
                content,
                Some(&*message_type.codec),
                self.variables,
            )?),
            None if is_any => Pairing::RpcAlone,
            None if has_rpc => Pairing::Rpc,
            None => Pairing::Order,
        };
        let may_be_lost = node.at("unreliable").read() == Ok(true)
            || (self.stack.transport.properties().reliability == Reliability::Never
                && purpose != Purpose::Join);
        if may_be_lost && matches!(pairing, Pairing::Order) {
            return Err(written.problem("needs an `rpc` in the header or the envelope, or `match`, since replies in order cannot skip a lost one"));
        }
        let refusal = (node.get("refusal")).map(|it| self.message_type(it, Direction::In));
        Ok(Some(Reply {
            pairing,
            is_in_join: purpose == Purpose::Join,
            refusal: refusal.transpose()?,
            checks: Checks::read(node, Some(&*message_type.codec), self.variables)?,
            message_type,
            metric: match purpose {
                Purpose::Goodbye | Purpose::Answer => {
                    return Err(
                        written.problem("this message cannot wait for a reply; remove the key")
                    );
                }
                Purpose::Probe(metric) => metric,
                _ => self.metric(name, purpose),
            },
        }))
    }

    /// Whether a message goes out as one that awaits a reply.
    fn is_request(&self, node: &Node) -> bool {
        let is_awaited = |reply: &Node| {
            self.stack.framing.properties().has_typed_replies || reply.read() == Ok(true)
        };
        node.get("type").is_some() && node.get("reply").is_some_and(is_awaited)
    }

    fn outgoing(
        &self,
        settings: &MessageSettings,
        node: &Node,
        purpose: Purpose,
    ) -> Result<Outgoing, Problem> {
        let MessageType { key, codec, .. } = self.message_type(&node.at("type"), Direction::Out)?;
        if let Some(kind) = settings.kind {
            check_range(
                node,
                "kind",
                kind,
                0..=self.stack.framing.properties().most_kind,
            )?;
        }
        if settings.unreliable {
            self.check_unreliable()
                .map_err(|rule| node.at("unreliable").problem(rule))?;
        }
        let has_rpc =
            purpose == Purpose::Answer || (self.is_request(node) && settings.content.is_none());
        let scope = Scope {
            has_rpc,
            ..Scope::new(self.variables)
        };
        Ok(Outgoing {
            key,
            kind: settings.kind.map(Kind::Number).unwrap_or(match purpose {
                Purpose::Answer => Kind::Reply,
                _ if has_rpc => Kind::Request,
                _ => Kind::Notice,
            }),
            delivery: Delivery {
                is_move: purpose == Purpose::Move,
                is_unreliable: settings.unreliable,
            },
            encoder: codec.compile(&node.at("fields"), &scope)?,
        })
    }

    fn check_unreliable(&self) -> Result<(), &'static str> {
        if self.stack.transport.properties().reliability == Reliability::Always {
            Err("only kcp2k has an unreliable channel")
        } else if self.stack.has_noise() {
            Err("needs channel = \"none\", since a cipher cannot skip a lost message")
        } else {
            Ok(())
        }
    }

    pub fn rule(&mut self, settings: &PushSettings, node: &Node) -> Result<Rule, Problem> {
        let message_type = self.message_type(&node.at("type"), Direction::In)?;
        let shape = Some(&*message_type.codec);
        let answer = node
            .get("answer")
            .map(|node| self.message("", node, Purpose::Answer));
        let known = self.variables.function_names();
        if let Some(name) = settings.call.as_ref().filter(|it| !known.contains(it)) {
            let advice = if known.is_empty() {
                "name that in <table>.lua".to_owned()
            } else {
                suggestion(name, known)
            };
            return Err(node
                .at("call")
                .problem(format!("`{name}` is no function of the Lua file; {advice}")));
        }
        Ok(Rule {
            call: settings.call.clone(),
            when: Conditions::read(&node.at("when"), shape, self.variables)?,
            checks: Checks::read(node, shape, self.variables)?,
            answer: answer.transpose()?,
            end: settings
                .end
                .as_ref()
                .map(|name| cause(&node.at("end"), name))
                .transpose()?,
            message_type,
        })
    }
}
