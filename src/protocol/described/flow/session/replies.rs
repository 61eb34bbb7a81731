//! Which request a message answers, and whether it is a good answer.

use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::state::{Awaited, Turn};
use crate::model::{Direction, Failure, Output};
use crate::protocol::common::Request;
use crate::protocol::described::flow::game::{MessageId, Pairing, Reply, Rule};
use crate::protocol::described::framing::{Kind, Message};
use crate::protocol::described::stack::MessageType;

impl Reply {
    fn refusal_in(&self, message: &Message<'_>) -> Option<&MessageType> {
        self.refusal.as_ref().filter(|it| it.key == message.key)
    }
}

impl Turn<'_> {
    /// The requests that a message answers, or refuses by being of another type. Only one that is
    /// known by its content can answer several.
    pub(super) fn take_requests(
        &mut self,
        message: &Message<'_>,
    ) -> SmallVec<[Request<Awaited>; 1]> {
        let mut taken = SmallVec::new();
        if !self.state.requests.is_empty() {
            taken.extend(self.take_by_id_or_turn(message));
            self.take_by_content(message, &mut taken);
        }
        if taken.is_empty() && self.state.is_playing() {
            self.note_unasked(message);
        }
        taken
    }

    fn take_by_id_or_turn(&mut self, message: &Message<'_>) -> Option<Request<Awaited>> {
        let (game, requests) = (self.game, &mut self.state.requests);
        // The server numbers its own requests, so one of them may share an `rpc` with one of ours.
        let is_request =
            |rule: &Rule| rule.message_type.key == message.key && rule.answer.is_some();
        let may_be_reply = || match message.kind {
            Kind::Unknown => !game.rules.iter().any(is_request),
            kind => matches!(kind, Kind::Reply | Kind::Error),
        };
        let is_answered = |Request { about, .. }: &Request<Awaited>| {
            let reply = game.reply(about.message);
            match reply.pairing {
                Pairing::Order => reply.message_type.key == message.key,
                Pairing::Rpc => about.rpc == message.rpc && reply.message_type.key == message.key,
                Pairing::RpcAlone | Pairing::Content(_) => false,
            }
        };
        let is_otherwise_ended = |Request { about, .. }: &Request<Awaited>| match about.rpc {
            // Left open, it would take the next one's reply, and so would each after it.
            0 => game.reply(about.message).refusal_in(message).is_some(),
            rpc => rpc == message.rpc && may_be_reply(),
        };
        requests
            .take(is_answered)
            .or_else(|| requests.take(is_otherwise_ended))
    }

    fn take_by_content(
        &mut self,
        message: &Message<'_>,
        taken: &mut SmallVec<[Request<Awaited>; 1]>,
    ) {
        let game = self.game;
        let awaits = |it: &Awaited| {
            it.content.is_some() && game.reply(it.message).message_type.key == message.key
        };
        let Some(first) = self.state.requests.iter().find(|it| awaits(it)) else {
            return;
        };
        let document = match self.decode(message, &game.reply(first.message).message_type) {
            Ok(document) => document,
            Err(failure) => return self.io.outbox.push(Output::Erred(failure)),
        };
        let values = &*self.io.values;
        let fits = |Request { about, .. }: &Request<Awaited>| {
            awaits(about)
                && about
                    .content
                    .as_ref()
                    .is_some_and(|it| it.hold(&*document, values))
        };
        taken.extend(std::iter::from_fn(|| self.state.requests.take(fits)));
    }

    /// A reply that is known only by its turn cannot be told from a push of the same type. One such
    /// push before the first request does no harm, as when a server sends an inventory at the start.
    fn note_unasked(&mut self, message: &Message<'_>) {
        for (place, &id) in self.game.paired_in_order.iter().enumerate() {
            if self.game.reply(id).message_type.key == message.key {
                if self.state.in_play & 1 << (place % 64) != 0 {
                    self.run.is_ambiguous[id.0 as usize].store(true, Ordering::Relaxed);
                }
                self.state.in_play |= 1 << (place % 64);
            }
        }
    }

    fn ambiguity(&self, id: MessageId) -> Option<Failure> {
        self.run.is_ambiguous[id.0 as usize].load(Ordering::Relaxed).then(|| {
            let (name, reply) = (&self.game.message(id).name, &self.game.reply(id).message_type.name);
            let message = format!("the server also sends `{reply}` unasked, so `{name}` cannot be timed by it and counts as lost");
            Failure::new("ambiguous_reply", message).with_hint(
                "Say what its reply holds, as in match = { seq = \"{rpc}\" }; or describe the request id as `rpc` in the header or the envelope; or choose another request.",
            )
        })
    }

    /// Times a reply, or counts it as an error. Returns whether it was a good one.
    pub(super) fn finish_request(
        &mut self,
        request: &Request<Awaited>,
        message: &Message<'_>,
        ruling: Result<(), Failure>,
    ) -> Result<bool, Failure> {
        let id = request.about.message;
        let is_step = self.state.awaited_step(self.game) == Some(id);
        let ends = is_step || ruling.is_err();
        let Err(failure) = ruling.and_then(|()| self.check(self.game.reply(id), message)) else {
            let ambiguity = self.ambiguity(id);
            request.end(
                if ambiguity.is_some() {
                    Output::Refused
                } else {
                    Output::Answered
                },
                self.io.outbox,
            );
            self.io.outbox.outputs.extend(ambiguity.map(Output::Erred));
            if is_step {
                self.step_done()?;
            }
            return Ok(true);
        };
        request.end(Output::Refused, self.io.outbox);
        self.io.outbox.count(self.game.error_replies, 1);
        if ends || failure.is_final {
            return Err(failure);
        }
        self.io
            .outbox
            .push(Output::Erred(self.ambiguity(id).unwrap_or(failure)));
        Ok(false)
    }

    fn check(&mut self, reply: &Reply, message: &Message<'_>) -> Result<(), Failure> {
        let name = &*reply.message_type.name;
        let is_other = match reply.pairing {
            Pairing::RpcAlone => reply.refusal_in(message).is_some(),
            _ => message.key != reply.message_type.key,
        };
        if is_other {
            let other = self.game.stack.types.name(&message.key, Direction::In);
            let failure = Failure::new("bad_reply", format!("{other} came in place of {name}"));
            let refusal = reply.refusal_in(message).map(|it| self.decode(message, it));
            return Err(match refusal {
                Some(Ok(document)) => {
                    reply
                        .checks
                        .explain(&failure, &failure.message, &[], &*document)
                }
                _ => failure,
            });
        }
        let document = self.decode(message, &reply.message_type);
        if message.kind == Kind::Error {
            let words = match document {
                Ok(document) => {
                    reply.checks.named_error(name, &*document, self.io.values)?;
                    document.to_json().to_string()
                }
                Err(_) => String::from_utf8_lossy(message.payload).into_owned(),
            };
            return Err(Failure::new(
                "error_reply",
                format!("{name} was answered with an error: {words}"),
            ));
        }
        let document = document?;
        reply.checks.judge(name, &*document, self.io.values)?;
        self.capture(&reply.checks.captures, name, &*document)
    }
}
