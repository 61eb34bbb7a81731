//! What a bot in the world sends: moves, probes and its script's steps.

use super::joining::bad_address;
use super::state::Turn;
use crate::model::{Act, Address, Counter, Failure, Intent, Link, Output, Probe};
use crate::protocol::described::flow::game::Sendable;
use crate::protocol::described::flow::verbs::Effect;
use crate::protocol::described::template::{Text, Variable};

/// A script pauses while its bot changes servers, so only the rest of one round is ever held.
const MOST_HELD_ACTS: usize = 1024;

impl Turn<'_> {
    pub(super) fn act(&mut self, intent: Intent<'_>) -> Result<(), Failure> {
        if intent.pose.is_some()
            && self.state.is_playing()
            && self.try_to_send(self.game.uses.movement, 0)?
        {
            self.note_move();
        }
        intent.acts.iter().try_for_each(|act| self.perform(act))
    }

    pub(super) fn perform(&mut self, act: &Act) -> Result<(), Failure> {
        let uses = &self.game.uses;
        if !self.state.is_playing() {
            if !matches!(act, Act::Probe(_)) && self.state.held.len() < MOST_HELD_ACTS {
                self.state.held.push(act.clone());
            }
            return Ok(());
        }
        match act {
            Act::Probe(Probe::Ping) => self.try_to_send(uses.ping, 0).map(drop),
            Act::Probe(Probe::Action) => self.try_to_send(uses.action, 0).map(drop),
            Act::Chat(line) => self.say(line),
            Act::Command(line) => self.say(&format!("/{line}")),
            Act::Verb(call) => match call.effect() {
                Effect::Send(name) => self.send_named(name),
                Effect::Connect => self.transfer(&call.texts[0]),
            },
        }
    }

    fn say(&mut self, line: &str) -> Result<(), Failure> {
        self.io.values.set(Variable::TEXT, line.into());
        if self.try_to_send(self.game.uses.chat, 0)? {
            self.io.outbox.count(Counter::CHATS_SENT, 1);
        }
        Ok(())
    }

    pub(super) fn send_named(&mut self, name: &str) -> Result<(), Failure> {
        match (self.game.sendable(name)).map_err(|cause| Failure::new("bad_value", cause))? {
            Sendable::Message(id) => self.try_to_send(Some(id), 0).map(drop),
            Sendable::Empty(outgoing) => self.fill_and_transmit(&outgoing, 0),
        }
    }

    fn transfer(&mut self, template: &str) -> Result<(), Failure> {
        let text = Text::parse(template, &self.game.variables).map_err(bad_address)?;
        let address = Address::parse(
            &text.evaluate(self.io.values)?.to_string(),
            self.run.target.port,
        );
        let address = address.map_err(bad_address)?;
        self.close();
        self.state.requests.withdraw(self.io.outbox);
        self.io.outbox.push(Output::Disconnect(self.state.link));
        self.io.outbox.push(Output::Suspended);
        self.state.link = Link(self.state.link.0 ^ 1);
        self.state.join_by = self.io.now + self.game.join_timeout;
        self.connect(address);
        Ok(())
    }
}
