//! From a datagram to what its messages mean: a reply, an error, or something that the server pushes.

use prost_reflect::DynamicMessage;

use super::requests::Request;
use super::{Phase, SECOND, Turn, trace};
use crate::model::{Counter, Failure, Metric, Moment, Output, Placement};
use crate::protocol::kcp::game::{Reply, Rule};
use crate::protocol::kcp::messages::{Captures, Direction, Variable, decode};
use crate::protocol::kcp::wire::Scratch;
use crate::protocol::kcp::wire::header::Head;

impl Turn<'_> {
    pub(super) fn received(&mut self, datagram: &mut [u8], arrived: Moment) -> Result<(), Failure> {
        if !self.state.is_connected() {
            return Ok(());
        }
        let (game, state, outbox) = (self.game, &mut *self.state, &mut *self.outbox);
        outbox.count(Counter::PACKETS_RECEIVED, 1);
        let as_it_came = if outbox.tracing {
            datagram.to_vec()
        } else {
            Vec::new()
        };
        let seen = |lane, content: &[u8]| outbox.trace(|| trace::datagram('<', lane, content));
        match state.connection.input(arrived, &game.stack, datagram, seen) {
            Ok(duplicates) => {
                // UDP has no opening of its own, so the first word from the server stands for it.
                if !std::mem::replace(&mut state.has_heard, true) {
                    outbox.push(Output::Measured(Metric::CONNECT, state.began));
                    outbox
                        .outputs
                        .extend(state.phase_once_heard.take().map(Output::Reached));
                }
                state.silent_since = if state.connection.arq.has_backlog() {
                    self.now
                } else {
                    Moment::NEVER
                };
                self.tally(game.tallies.duplicates, duplicates);
            }
            Err(flaw) => {
                self.trace_bytes(&format!("a datagram that {flaw}"), &as_it_came);
                let failure =
                    Failure::new("bad_datagram", format!("a datagram from the server {flaw}"));
                self.outbox.push(Output::Erred(
                    failure.with_hint("Check kcp.wrapping, kcp.aes_key and kcp.conv."),
                ));
            }
        }
        if self.state.next_sample <= self.now
            && let Some(round_trip) = self.state.connection.arq.take_round_trip()
        {
            self.state.next_sample = self.now + SECOND;
            self.outbox
                .push(Output::Sampled(game.tallies.smoothed_rtt, round_trip));
        }
        self.read_messages()
    }

    pub(super) fn read_messages(&mut self) -> Result<(), Failure> {
        let stack = &self.game.stack;
        let mut message = Scratch::take();
        while self.state.is_connected() && !matches!(self.state.phase, Phase::Computing) {
            let head = self.state.connection.receive(self.now, stack, &mut message);
            let head =
                head.inspect_err(|_| self.trace_bytes("a message that cannot be read", &message))?;
            match self.state.phase {
                Phase::Greeting if self.state.connection.is_open => self.ask_status(0)?,
                Phase::Knocking if self.state.has_heard => self.enter()?,
                _ => {}
            }
            let Some(head) = head else { break };
            self.outbox.count(self.game.tallies.messages_received, 1);
            self.trace_message('<', head.command, &message);
            self.interpret(head, &message[stack.layout.bytes()..])?;
        }
        Ok(())
    }

    fn interpret(&mut self, head: Head, payload: &[u8]) -> Result<(), Failure> {
        let game = self.game;
        let is_exchange = (game.door.protection.as_ref())
            .is_some_and(|protection| protection.command == head.command);
        if is_exchange && matches!(self.state.phase, Phase::Exchanging(_)) {
            self.exchange(payload);
            return Ok(());
        }
        let rules = game
            .rules
            .iter()
            .filter(|rule| rule.command.number == head.command);
        // The server numbers its own requests, so one of them may share an `rpc` with one of ours.
        let may_be_reply = match game.reply_kind {
            Some(kind) => head.kind == kind,
            None => rules.clone().all(|rule| rule.answer.is_none()),
        };
        let requests = &mut self.state.requests;
        let request = (requests.answered(head.command, head.rpc))
            .or_else(|| may_be_reply.then(|| requests.refused(head.rpc))?)
            .or_else(|| {
                requests.refused_in_order(|message| {
                    let reply = game.message(message).reply.as_ref();
                    reply.is_some_and(|reply| reply.refusal_command == Some(head.command))
                })
            });
        let descriptor = game.commands.message(head.command, Direction::Received);
        let is_wanted = request.is_some() || rules.clone().next().is_some();
        let document = descriptor
            .filter(|_| is_wanted)
            .map(|descriptor| decode(descriptor, payload));
        let mut ruling = Ok(());
        match &document {
            Some(Ok(document)) => {
                let unasked = request.is_none().then_some(head.rpc);
                ruling = rules
                    .into_iter()
                    .try_for_each(|rule| self.apply(rule, document, unasked));
            }
            Some(Err(failure)) if request.is_none() => {
                self.outbox.push(Output::Erred(failure.clone()))
            }
            _ => {}
        }
        let is_good = match request {
            Some(request) => self.settle(request, head.command, document, ruling)?,
            None => ruling.map(|()| true)?,
        };
        if let Some(descriptor) = descriptor.filter(|_| game.listens && is_good) {
            self.outbox
                .push(Output::Heard(descriptor.name().to_owned()));
        }
        Ok(())
    }

    /// `unasked` holds the `rpc` of a message that is no reply. Only such a one is answered, or a
    /// server that echoes would never stop.
    fn apply(
        &mut self,
        rule: &Rule,
        document: &DynamicMessage,
        unasked: Option<u32>,
    ) -> Result<(), Failure> {
        let (values, name) = (&self.state.values, rule.command.message.name());
        if !rule.when.hold(document, values) {
            return Ok(());
        }
        if let Some(end) = &rule.end {
            return Err(rule.checks.explain(
                end,
                name,
                &rule.when.describe(document),
                document,
                values,
            ));
        }
        if let Err(failure) = self.capture(&rule.checks.captures, name, document) {
            self.outbox.push(Output::Erred(failure));
        } else if let (Some(answer), Some(rpc)) = (rule.answer, unasked) {
            self.try_to_send(answer, rpc)?;
        }
        Ok(())
    }

    fn capture(
        &mut self,
        captures: &Captures,
        name: &str,
        document: &DynamicMessage,
    ) -> Result<(), Failure> {
        captures.take(name, document, &mut self.state.values)?;
        if matches!(self.state.phase, Phase::Playing)
            && captures.variables().any(Variable::is_position)
        {
            self.outbox
                .push(Output::Placed(self.state.values.pose, Placement::Teleport));
        }
        Ok(())
    }

    /// Times a reply, or counts it as an error. Returns whether it was a good one.
    fn settle(
        &mut self,
        request: Request,
        command: u32,
        document: Option<Result<DynamicMessage, Failure>>,
        ruling: Result<(), Failure>,
    ) -> Result<bool, Failure> {
        let reply = self.game.message(request.message).reply.as_ref();
        let reply = reply.expect("only a message with a reply is a request");
        let is_step = self.state.awaited_step(self.game) == Some(request.message);
        let ends = is_step || ruling.is_err();
        let Err(failure) = ruling.and_then(|()| self.check(reply, command, document)) else {
            self.outbox
                .push(Output::Answered(reply.metric, request.ticket));
            return if is_step {
                self.step_done().map(|()| true)
            } else {
                Ok(true)
            };
        };
        self.outbox
            .push(Output::Withdrawn(reply.metric, request.ticket));
        self.outbox.count(self.game.tallies.error_replies, 1);
        if ends || failure.is_final {
            return Err(failure);
        }
        self.outbox.push(Output::Erred(failure));
        Ok(false)
    }

    fn check(
        &mut self,
        reply: &Reply,
        command: u32,
        document: Option<Result<DynamicMessage, Failure>>,
    ) -> Result<(), Failure> {
        let name = reply.command.message.name();
        let Some(document) = document.filter(|_| command == reply.command.number) else {
            let other = self.game.commands.message(command, Direction::Received);
            let other = other.map_or_else(
                || format!("the command {command}"),
                |other| other.name().to_owned(),
            );
            return Err(Failure::new(
                "bad_reply",
                format!("{other} came in place of {name}"),
            ));
        };
        let document = document?;
        reply.checks.judge(name, &document, &self.state.values)?;
        self.capture(&reply.checks.captures, name, &document)
    }
}
