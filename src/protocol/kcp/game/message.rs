//! The profile's messages and rules, checked against the schema and ready to use.

use crate::model::{Catalog, Failure, Metric};
use crate::profile::{Node, Problem, check_range};
use crate::protocol::kcp::messages::{
    Checks, Command, Commands, Conditions, Direction, Encoder, Shape, Variables, cause,
};
use crate::protocol::kcp::settings::{HeaderSettings, MessageSettings, PushSettings};
use crate::protocol::kcp::wire::header::Role;
use crate::protocol::kcp::wire::{Delivery, Stack};

pub struct Outgoing {
    pub command: u32,
    pub kind: u32,
    pub delivery: Delivery,
    pub encoder: Encoder,
}

pub struct Reply {
    pub command: Command,
    pub refusal_command: Option<u32>,
    pub metric: Metric,
    pub checks: Checks,
}

pub struct Message {
    /// `None` for a step that only waits.
    pub outgoing: Option<Outgoing>,
    pub reply: Option<Reply>,
}

/// A message's place in `Game::messages`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MessageId(pub u32);

pub struct Rule {
    pub command: Command,
    pub when: Conditions,
    pub checks: Checks,
    pub answer: Option<MessageId>,
    pub end: Option<Failure>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// A step of the way in, which may only wait.
    Entry,
    Move,
    /// It must have a reply, which is timed as this.
    Probe(Metric),
    /// Nobody is there to take a reply.
    Goodbye,
    Answer,
    Other,
}

pub struct Compiler<'a> {
    pub commands: &'a Commands,
    pub variables: &'a Variables,
    pub stack: &'a Stack,
    pub header: &'a HeaderSettings,
    pub is_protected: bool,
    pub catalog: &'a mut Catalog,
    pub messages: Vec<Message>,
}

impl Compiler<'_> {
    /// The latency row of a request.
    pub fn metric(&mut self, name: &str) -> Metric {
        self.catalog.metric(&format!("request_{name}"))
    }

    pub fn message(
        &mut self,
        name: &str,
        node: &Node,
        purpose: Purpose,
    ) -> Result<MessageId, Problem> {
        let settings: MessageSettings = node.read()?;
        let reply = self.reply(name, node, purpose)?;
        let outgoing = match node.get("type") {
            Some(_) => Some(self.outgoing(&settings, node, purpose)?),
            None if purpose == Purpose::Entry && reply.is_some() && settings.fields.is_empty() => {
                None
            }
            None => return Err(node.problem("the key `type` is missing")),
        };
        self.messages.push(Message { outgoing, reply });
        Ok(MessageId(self.messages.len() as u32 - 1))
    }

    fn reply(
        &mut self,
        name: &str,
        node: &Node,
        purpose: Purpose,
    ) -> Result<Option<Reply>, Problem> {
        let Some(written) = node.get("reply") else {
            let about_reply = ["refusal", "expect", "errors", "reason", "capture"]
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
        let command = self.commands.read_one(written, Direction::Received)?;
        let refusal = node
            .get("refusal")
            .map(|it| self.commands.read_one(it, Direction::Received));
        Ok(Some(Reply {
            refusal_command: refusal.transpose()?.map(|it| it.number),
            checks: Checks::read(node, Shape::Proto(&command.message), self.variables)?,
            command,
            metric: match purpose {
                Purpose::Goodbye | Purpose::Answer => {
                    return Err(
                        written.problem("this message cannot wait for a reply; remove the key")
                    );
                }
                Purpose::Probe(metric) => metric,
                _ => self.metric(name),
            },
        }))
    }

    fn outgoing(
        &self,
        settings: &MessageSettings,
        node: &Node,
        purpose: Purpose,
    ) -> Result<Outgoing, Problem> {
        let command = self.commands.read_one(&node.at("type"), Direction::Sent)?;
        let layout = &self.stack.layout;
        if let Some(kind) = settings.kind {
            check_range(node, "kind", kind, 0..=layout.most(Role::Kind))?;
        }
        let refuse = |rule| Err(node.at("unreliable").problem(rule));
        let delivery = match settings.unreliable {
            false if purpose == Purpose::Move => Delivery::Marked,
            false => Delivery::Reliable,
            true if !self.stack.is_kcp2k() => {
                return refuse("only kcp2k has an unreliable channel");
            }
            true if self.is_protected => {
                return refuse("needs channel = \"none\", since Noise cannot skip a lost message");
            }
            true if settings.reply.is_some() && layout.place(Role::Rpc).is_none() => {
                return refuse(
                    "needs an `rpc` in the header, since replies in order cannot skip a lost one",
                );
            }
            true => Delivery::Unreliable,
        };
        Ok(Outgoing {
            command: command.number,
            kind: settings.kind.unwrap_or(match (purpose, &settings.reply) {
                (Purpose::Answer, _) => self.header.reply_kind,
                (_, Some(_)) => self.header.request_kind,
                (_, None) => self.header.notice_kind,
            }),
            delivery,
            encoder: Encoder::compile(&command.message, &node.at("fields"), self.variables)?,
        })
    }

    pub fn rule(&mut self, settings: &PushSettings, node: &Node) -> Result<Rule, Problem> {
        let command = self
            .commands
            .read_one(&node.at("type"), Direction::Received)?;
        let shape = Shape::Proto(&command.message);
        let answer = node
            .get("answer")
            .map(|node| self.message("", node, Purpose::Answer));
        Ok(Rule {
            when: Conditions::read(&node.at("when"), shape, self.variables)?,
            checks: Checks::read(node, shape, self.variables)?,
            answer: answer.transpose()?,
            end: settings
                .end
                .as_ref()
                .map(|name| cause(&node.at("end"), name))
                .transpose()?,
            command,
        })
    }
}
