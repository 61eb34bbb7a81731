//! From a compiled message to the transport.

use super::state::{Awaited, Turn};
use crate::model::{Direction, Failure, Moment, Output, TrafficCounter};
use crate::protocol::described::flow::game::{MessageId, Outgoing, Pairing};
use crate::protocol::described::framing::{Key, Message};
use crate::protocol::described::scratch::Scratch;
use crate::protocol::described::transport::Delivery;

impl Turn<'_> {
    /// `rpc` is that of the server's own request, for an answer; a request takes a new one.
    pub(super) fn send(&mut self, id: MessageId, rpc: u32) -> Result<(), Failure> {
        let (game, now) = (self.game, self.io.now);
        let (outgoing, reply) = (&game.message(id).outgoing, &game.message(id).reply);
        let Some(reply) = reply else {
            self.io.values.rpc = rpc;
            return outgoing
                .iter()
                .try_for_each(|it| self.fill_and_transmit(it, rpc));
        };
        let count = self.state.requests.next_ticket();
        let rpc;
        (rpc, self.io.values.rpc) = match reply.pairing {
            Pairing::Rpc | Pairing::RpcAlone => {
                [count.wrapping_sub(1) % game.stack.framing.properties().most_rpc + 1; 2].into()
            }
            Pairing::Order | Pairing::Content(_) => (0, count),
        };
        let content = match &reply.pairing {
            Pairing::Content(conditions) => Some(conditions.evaluated(self.io.values)?.into()),
            _ => None,
        };
        outgoing
            .iter()
            .try_for_each(|it| self.fill_and_transmit(it, rpc))?;
        let (requests, kept_for) = (
            &mut self.state.requests,
            game.probe_timeout.max(game.join_timeout) * 2,
        );
        // Only one that is known by its turn must stay for as long as its reply may come.
        let is_stale =
            |old: &Awaited| (old.rpc != 0 || old.content.is_some()) && now - old.asked > kept_for;
        requests.give_up(|old| is_stale(old) || (rpc != 0 && old.rpc == rpc));
        let awaited = Awaited {
            message: id,
            rpc,
            asked: now,
            content,
        };
        if reply.is_in_join {
            requests.ask_within(reply.metric, game.join_timeout, awaited, self.io.outbox);
        } else {
            requests.ask(Some(reply.metric), awaited, self.io.outbox);
        }
        if let Some(place) = game.paired_in_order.iter().position(|&it| it == id) {
            self.state.in_play |= 1 << (place % 64);
        }
        Ok(())
    }

    /// A template that cannot be filled in costs one message, not the bot. Returns whether it went.
    pub(super) fn try_to_send(&mut self, id: Option<MessageId>, rpc: u32) -> Result<bool, Failure> {
        let Some(id) = id else { return Ok(false) };
        match self.send(id, rpc) {
            Err(failure) if matches!(failure.kind, "missing_value" | "bad_value") => {
                self.io.outbox.push(Output::Erred(failure));
                Ok(false)
            }
            outcome => outcome.map(|()| true),
        }
    }

    pub(super) fn fill_and_transmit(
        &mut self,
        outgoing: &Outgoing,
        rpc: u32,
    ) -> Result<(), Failure> {
        let mut payload = Scratch::take();
        outgoing.encoder.encode(self.io.values, &mut payload)?;
        let message = Message {
            key: outgoing.key.borrowed(),
            kind: outgoing.kind,
            rpc,
            payload: &payload,
        };
        self.transmit(&message, outgoing.delivery)
    }

    pub(super) fn transmit(
        &mut self,
        message: &Message<'_>,
        delivery: Delivery,
    ) -> Result<(), Failure> {
        let mut frame = Scratch::take();
        let (framing, mut below) = self.layers();
        framing.write(message, &mut frame, &mut below)?;
        self.trace_message(Direction::Out, message, &frame);
        self.layers().1.send(&frame, delivery)?;
        self.count_message(Direction::Out, &message.key, frame.len());
        Ok(())
    }

    pub(super) fn count_message(&mut self, direction: Direction, key: &Key<'_>, bytes: usize) {
        let counter = match direction {
            Direction::In => self.game.messages_received,
            Direction::Out => self.game.messages_sent,
        };
        let number = match key {
            Key::Number(number) => *number as u64,
            Key::Name(name) => TrafficCounter::number_of(name.as_bytes()),
        };
        let stack = &self.game.stack;
        let name = || match stack.types.get(key, direction, &*stack.framing) {
            Some(known) if !known.name.is_empty() => known.name.to_string(),
            _ if *key == Key::Name("".into()) => "(no type)".to_owned(),
            _ => key.to_string(),
        };
        self.io.outbox.count(counter, 1);
        self.io.outbox.count_kind(direction, number, bytes, name);
    }

    /// Says goodbye once; nobody stays to resend it, or to hear that it could not be sent.
    pub(super) fn close(&mut self) {
        if let Some(goodbye) = self.game.uses.goodbye.filter(|_| self.state.is_playing()) {
            let _ = self.send(goodbye, 0);
        }
        self.stop_watching();
        (self.state.next_heartbeat, self.state.in_play) = (Moment::NEVER, 0);
        if let Some(connection) = self.state.connection.take() {
            connection.close(&mut self.io);
        }
    }
}
