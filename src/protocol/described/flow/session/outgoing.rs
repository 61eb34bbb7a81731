//! From a compiled message to the transport.

use super::state::{Awaited, Turn};
use crate::model::{Failure, Output};
use crate::protocol::described::flow::game::{MessageId, Outgoing};
use crate::protocol::described::framing::Message;
use crate::protocol::described::scratch::Scratch;
use crate::protocol::described::stack::Direction;
use crate::protocol::described::transport::Delivery;

impl Turn<'_> {
    /// `rpc` is that of the server's own request, for an answer; a request takes a new one.
    pub(super) fn send(&mut self, id: MessageId, mut rpc: u32) -> Result<(), Failure> {
        let (game, now) = (self.game, self.io.now);
        let template = game.message(id);
        if let Some(outgoing) = &template.outgoing {
            if template.reply.is_some() {
                let count = self.state.requests.next_ticket().wrapping_sub(1);
                rpc = (count.checked_rem(game.stack.framing.most_rpc())).map_or(0, |rpc| rpc + 1);
            }
            self.fill_and_transmit(outgoing, rpc)?;
        }
        if let Some(reply) = &template.reply {
            let kept_for = game.probe_timeout.max(game.join_timeout) * 2;
            let requests = &mut self.state.requests;
            requests.give_up(|old| old.rpc != 0 && (old.rpc == rpc || now - old.asked > kept_for));
            requests.ask(
                Some(reply.metric),
                Awaited {
                    message: id,
                    rpc,
                    asked: now,
                },
                self.io.outbox,
            );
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
        self.trace_message(Direction::Sent, message, &frame);
        self.layers().1.send(&frame, delivery)?;
        self.io.outbox.count(self.game.messages_sent, 1);
        Ok(())
    }

    /// Says goodbye once; nobody stays to resend it, or to hear that it could not be sent.
    pub(super) fn close(&mut self) {
        if let Some(goodbye) = self.game.uses.goodbye.filter(|_| self.state.is_playing()) {
            let _ = self.send(goodbye, 0);
        }
        if let Some(connection) = self.state.connection.take() {
            connection.close(&mut self.io);
        }
    }
}
