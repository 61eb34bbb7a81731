//! What a bot in the world sends: moves, probes, its script's steps and heartbeats.

use super::{Phase, SECOND, Turn};
use crate::model::{Act, Address, Counter, Failure, Intent, Link, Output, Probe};
use crate::profile::Time;
use crate::protocol::kcp::game::{MessageId, Sendable, bad_address};
use crate::protocol::kcp::messages::{Text, Variable};
use crate::protocol::kcp::verbs::Effect;
use crate::protocol::kcp::wire::Delivery;
use crate::protocol::kcp::wire::header::Head;

/// A script pauses while its bot changes servers, so only the rest of one round is ever held.
const MOST_HELD_ACTS: usize = 1024;

impl Turn<'_> {
    pub(super) fn act(&mut self, intent: Intent<'_>) -> Result<(), Failure> {
        if let (Some(pose), Phase::Playing) = (intent.pose, &self.state.phase) {
            self.state.values.pose = *pose;
            self.state.values.tick += 1;
            if let Some(id) = self.game.uses.movement {
                let outgoing = self.game.message(id).outgoing.as_ref();
                // A reliable move is counted when KCP's window lets it out.
                if self.try_to_send(id, 0)?
                    && outgoing.is_some_and(|sent| sent.delivery == Delivery::Unreliable)
                {
                    self.outbox.count(Counter::MOVES_SENT, 1);
                }
            }
        }
        intent.acts.iter().try_for_each(|act| self.perform(act))
    }

    /// A template that cannot be filled in costs one message, not the bot. Returns whether it went.
    pub(super) fn try_to_send(&mut self, id: MessageId, rpc: u32) -> Result<bool, Failure> {
        match self.send(id, rpc) {
            Err(failure) if matches!(failure.kind, "missing_value" | "bad_value") => {
                self.outbox.push(Output::Erred(failure));
                Ok(false)
            }
            outcome => outcome.map(|()| true),
        }
    }

    fn send_if_any(&mut self, id: Option<MessageId>) -> Result<bool, Failure> {
        id.map_or(Ok(false), |id| self.try_to_send(id, 0))
    }

    pub(super) fn perform(&mut self, act: &Act) -> Result<(), Failure> {
        let uses = &self.game.uses;
        if !matches!(self.state.phase, Phase::Playing) {
            if !matches!(act, Act::Probe(_)) && self.state.held.len() < MOST_HELD_ACTS {
                self.state.held.push(act.clone());
            }
            return Ok(());
        }
        match act {
            Act::Probe(Probe::Ping) => self.send_if_any(uses.ping).map(drop),
            Act::Probe(Probe::Action) => self.send_if_any(uses.action).map(drop),
            Act::Chat(line) => self.say(line),
            Act::Command(line) => self.say(&format!("/{line}")),
            Act::Verb(call) => match call.effect() {
                Effect::Send(name) => self.send_named(name),
                Effect::Connect => self.transfer(&call.texts[0]),
            },
        }
    }

    fn say(&mut self, line: &str) -> Result<(), Failure> {
        self.state.values.set(Variable::TEXT, line.into());
        if self.send_if_any(self.game.uses.chat)? {
            self.outbox.count(Counter::CHATS_SENT, 1);
        }
        Ok(())
    }

    fn send_named(&mut self, name: &str) -> Result<(), Failure> {
        match self
            .game
            .sendable(name)
            .map_err(|cause| Failure::new("bad_value", cause))?
        {
            Sendable::Message(id) => self.try_to_send(id, 0).map(drop),
            Sendable::Empty(command) => {
                let head = Head {
                    kind: self.game.notice_kind,
                    command,
                    ..Head::default()
                };
                self.transmit(
                    head,
                    Delivery::Reliable,
                    &mut self.game.stack.blank_message(),
                )
            }
        }
    }

    fn transfer(&mut self, template: &str) -> Result<(), Failure> {
        let values = &self.state.values;
        let text = Text::parse(template, &self.game.variables).map_err(bad_address)?;
        let address = Address::parse(&text.evaluate(values)?.to_string(), self.target.port);
        let address = address.map_err(|cause| bad_address(values.redact(cause)))?;
        self.part();
        for request in self.state.requests.abandon() {
            let reply = self.game.message(request.message).reply.as_ref();
            self.outbox
                .outputs
                .extend(reply.map(|reply| Output::Withdrawn(reply.metric, request.ticket)));
        }
        self.outbox.push(Output::Disconnect(self.state.link));
        self.outbox.push(Output::Suspended);
        self.state.link = Link(self.state.link.0 ^ 1);
        self.connect(address);
        Ok(())
    }

    pub(super) fn wake(&mut self) -> Result<(), Failure> {
        let (game, now) = (self.game, self.now);
        if !self.state.is_connected() {
            return Ok(());
        }
        if self.state.silent_since + game.silence_timeout <= now {
            return Err(self.unanswered(self.silence()));
        }
        if self.state.next_heartbeat <= now {
            self.state.next_heartbeat = now + game.heartbeat_interval;
            self.send_if_any(game.uses.heartbeat)?;
        }
        if self.state.next_keep_alive <= now {
            self.state.next_keep_alive = now + SECOND;
            self.state.connection.keep_alive(now, &game.stack)?;
            self.must_flush = true;
        }
        self.must_flush |= self
            .state
            .connection
            .arq
            .deadline()
            .is_some_and(|due| due <= now);
        Ok(())
    }

    fn silence(&self) -> Failure {
        let patience = Time(self.game.silence_timeout);
        match self.state.has_heard {
            true => Failure::new("server_silent", format!("the server has sent nothing for {patience}"))
                .with_hint("It stalled, or dropped the bot without a word; see its log."),
            false => Failure::new("no_answer", format!("the server acknowledged nothing in {patience}"))
                .with_hint("Check the UDP port, kcp.wrapping, kcp.aes_key and kcp.conv, and see `check --trace`."),
        }
    }
}
