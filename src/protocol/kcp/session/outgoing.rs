//! From a compiled message to datagrams in the outbox.

use super::{Turn, trace};
use crate::model::{Counter, Failure, Link, Moment, Outbox, Output};
use crate::protocol::kcp::game::{MessageId, Outgoing};
use crate::protocol::kcp::wire::header::{Head, Role};
use crate::protocol::kcp::wire::{Delivery, Lane, Stack};

/// Wraps each datagram and puts it in the outbox.
fn emitter<'a>(
    stack: &'a Stack,
    link: Link,
    outbox: &'a mut Outbox,
) -> impl FnMut(Lane, u32, &[u8]) + 'a {
    move |lane, cookie, content| {
        outbox.trace(|| trace::datagram('>', lane, content));
        outbox.datagram(link, |wire| {
            stack.wrapping.wrap(lane, cookie, content, wire)
        });
        outbox.count(Counter::PACKETS_SENT, 1);
    }
}

impl Turn<'_> {
    /// `rpc` is that of the server's own request, for an answer; a request takes a new one.
    pub(super) fn send(&mut self, id: MessageId, mut rpc: u32) -> Result<(), Failure> {
        let (game, template) = (self.game, self.game.message(id));
        let mut message = game.stack.blank_message();
        let mut most_rpc = 0;
        if let Some(outgoing) = &template.outgoing {
            outgoing.encoder.encode(&self.state.values, &mut message)?;
            most_rpc = game.stack.layout.most(Role::Rpc);
        }
        if let Some(reply) = &template.reply {
            let request = self.state.requests.ask(
                self.now,
                (id, reply.command.number),
                most_rpc,
                game.probe_timeout.max(game.join_timeout),
            );
            self.outbox
                .push(Output::Asked(reply.metric, request.ticket));
            rpc = request.rpc;
        }
        match template.outgoing {
            Some(Outgoing {
                command,
                kind,
                delivery,
                ..
            }) => self.transmit(
                Head {
                    kind,
                    rpc,
                    command,
                    sequence: 0,
                },
                delivery,
                &mut message,
            ),
            None => Ok(()),
        }
    }

    pub(super) fn transmit(
        &mut self,
        head: Head,
        delivery: Delivery,
        message: &mut [u8],
    ) -> Result<(), Failure> {
        let stack = &self.game.stack;
        let emit = emitter(stack, self.state.link, self.outbox);
        self.state
            .connection
            .send(stack, (head, delivery), message, emit)?;
        self.trace_message('>', head.command, message);
        self.outbox.count(self.game.tallies.messages_sent, 1);
        self.must_flush |= delivery != Delivery::Unreliable;
        Ok(())
    }

    pub(super) fn flush(&mut self) -> Result<(), Failure> {
        let (game, state) = (self.game, &mut *self.state);
        let flushed = state
            .connection
            .flush(self.now, emitter(&game.stack, state.link, self.outbox));
        self.tally(Counter::MOVES_SENT, flushed.marks);
        self.tally(game.tallies.retransmissions, flushed.retransmissions);
        if self.state.silent_since == Moment::NEVER && self.state.connection.arq.has_backlog() {
            self.state.silent_since = self.now;
        }
        if flushed.link_is_dead {
            let cause = format!(
                "a segment was sent {} times and never acknowledged",
                game.stack.tuning.dead_link
            );
            return Err(Failure::new("dead_link", cause));
        }
        Ok(())
    }

    pub(super) fn tally(&mut self, counter: Counter, amount: u64) {
        if amount > 0 {
            self.outbox.count(counter, amount);
        }
    }

    /// Says goodbye once; nobody stays to resend it, or to hear that it could not be sent.
    pub(super) fn part(&mut self) {
        if !self.state.is_connected() {
            return;
        }
        if let (Some(goodbye), super::Phase::Playing) = (self.game.uses.goodbye, &self.state.phase)
        {
            let _ = self.send(goodbye, 0);
        }
        let _ = self.flush();
        let (stack, state) = (&self.game.stack, &*self.state);
        state
            .connection
            .close(stack, emitter(stack, state.link, self.outbox));
        self.tally(
            self.game.tallies.moves_held,
            state.connection.arq.unsent_marks(),
        );
    }
}
