//! From what arrives to what its messages mean: a reply, an error, or something that the server pushes.

use super::state::{Phase, Turn};
use crate::model::{Direction, Failure, Metric, Moment, Output, Placement};

use crate::protocol::described::cipher::Event;
use crate::protocol::described::codec::Document;
use crate::protocol::described::flow::checks::Captures;

use crate::protocol::described::framing::{Message, mismatch};
use crate::protocol::described::lua;
use crate::protocol::described::scratch::Scratch;
use crate::protocol::described::stack::MessageType;
use crate::protocol::described::template::Variable;
use crate::protocol::described::transport::{BAD_DATAGRAM, Inbox};

impl Turn<'_> {
    pub(super) fn received(&mut self, bytes: &mut [u8], arrived: Moment) -> Result<(), Failure> {
        let Some(connection) = &mut self.state.connection else {
            return Ok(());
        };
        self.state.arrived = arrived;
        let as_it_came = self.io.outbox.tracing.then(|| bytes.to_vec());
        let outcome =
            connection
                .transport
                .input(bytes, arrived, &mut connection.inbox, &mut self.io);
        if let Err(failure) = &outcome
            && failure.kind == BAD_DATAGRAM
        {
            self.trace_bytes(&failure.message, &as_it_came.unwrap_or_default());
            self.io.outbox.push(Output::Erred(failure.clone()));
            return self.read_messages();
        }
        // UDP has no opening of its own, so the first word from the server stands for it.
        if !std::mem::replace(&mut self.state.has_heard, true) {
            self.io.outbox.measure(Metric::CONNECT, self.state.began);
            (self.io.outbox.outputs)
                .extend(self.state.phase_once_heard.take().map(Output::Reached));
        }
        self.read_messages().and(outcome)
    }

    pub(super) fn read_messages(&mut self) -> Result<(), Failure> {
        self.advance()?;
        // A step that was held back may have taken the bot on to another server.
        let Some(connection) = &mut self.state.connection else {
            return Ok(());
        };
        let mut inbox = std::mem::take(&mut connection.inbox);
        while self.state.connection.is_some() && self.read_message(&mut inbox)? {
            self.advance()?;
        }
        if let Some(connection) = &mut self.state.connection {
            connection.inbox = inbox;
        }
        Ok(())
    }

    /// Returns whether there was one.
    fn read_message(&mut self, inbox: &mut Inbox) -> Result<bool, Failure> {
        let Some(unread) = inbox
            .front()
            .filter(|_| !matches!(self.state.phase, Phase::Computing(_)))
        else {
            return Ok(false);
        };
        let (framing, mut below) = self.layers();
        let mut buffer = Scratch::take();
        let read = match framing.measure(unread) {
            Ok(Some(size)) if size <= unread.len() => {
                (framing.read(&unread[..size], &mut buffer, &mut below))
                    .map(|message| (size, message))
            }
            Ok(_) if inbox.is_stream() => return Ok(false),
            Ok(size) => Err(mismatch(format!(
                "a message has {} bytes, but its header calls for {}",
                unread.len(),
                size.map_or("more".to_owned(), |size| size.to_string())
            ))),
            Err(failure) => Err(failure),
        };
        let (size, message) = read.inspect_err(|failure| {
            if !["kicked", "join_refused", "closed"].contains(&failure.kind) {
                self.trace_bytes("a message that cannot be read", unread);
            }
        })?;
        if let Some(message) = message {
            self.count_message(Direction::In, &message.key, size);
            self.trace_message(Direction::In, &message, &unread[..size]);
            self.interpret(&message)?;
        }
        inbox.discard(size);
        Ok(true)
    }

    pub(super) fn decode(
        &mut self,
        message: &Message<'_>,
        as_type: &MessageType,
    ) -> Result<Box<dyn Document>, Failure> {
        let decoded = self.connection().framing.decode(message, &*as_type.codec);
        decoded.map_err(|cause| {
            Failure::new(
                "bad_payload",
                format!("a payload of type {} cannot be read: {cause}", as_type.name),
            )
            .with_hint("Check that <table>.payload, any schema, and the key and IV of any cipher are those of this build.")
        })
    }

    fn interpret(&mut self, message: &Message<'_>) -> Result<(), Failure> {
        let game = self.game;
        if matches!(self.state.phase, Phase::Exchanging(_)) && game.stack.is_exchange(&message.key)
        {
            return self.exchange(Event::Message(&message.key, message.payload));
        }
        self.note_update(message);
        let requests = self.take_requests(message);
        let mut ruling = self.apply_rules(message, requests.is_empty());
        let mut is_good = true;
        for request in &requests {
            is_good &=
                self.finish_request(request, message, std::mem::replace(&mut ruling, Ok(())))?;
        }
        ruling?;
        if game.listens && is_good {
            let name = game.stack.types.name(&message.key, Direction::In);
            self.io.outbox.push(Output::Heard(name));
        }
        Ok(())
    }

    /// Only a message that is no reply is answered, or a server that echoes would never stop.
    fn apply_rules(&mut self, message: &Message<'_>, is_unasked: bool) -> Result<(), Failure> {
        let rules = self
            .game
            .rules
            .iter()
            .filter(|it| it.message_type.key == message.key);
        let Some(first) = rules.clone().next() else {
            return Ok(());
        };
        let document = match self.decode(message, &first.message_type) {
            Ok(document) => document,
            Err(failure) => {
                (self.io.outbox.outputs).extend(is_unasked.then_some(Output::Erred(failure)));
                return Ok(());
            }
        };
        let (document, name) = (&*document, &*first.message_type.name);
        for rule in rules {
            if !rule.when.hold(document, self.io.values) {
                continue;
            }
            if let Some(end) = &rule.end {
                return Err(rule.checks.explain(
                    end,
                    name,
                    &rule.when.describe(document),
                    document,
                ));
            }
            match self.capture(&rule.checks.captures, name, document) {
                Ok(()) => _ = self.try_to_send(rule.answer.filter(|_| is_unasked), message.rpc)?,
                Err(failure) => self.io.outbox.push(Output::Erred(failure)),
            }
            if let Some(function) = &rule.call {
                let check = |name: &str| {
                    self.game
                        .sendable(name)
                        .map(drop)
                        .map_err(|it| it.replace("<table>", self.game.table))
                };
                let names = lua::decide(function, document, &self.io.values.pose, check)?;
                names.iter().try_for_each(|name| self.send_named(name))?;
            }
        }
        Ok(())
    }

    pub(super) fn capture(
        &mut self,
        captures: &Captures,
        name: &str,
        document: &dyn Document,
    ) -> Result<(), Failure> {
        captures.take(name, document, self.io.values)?;
        if self.state.is_playing() && captures.variables().any(Variable::is_position) {
            self.io
                .outbox
                .push(Output::Placed(self.io.values.pose, Placement::Teleport));
            self.note_placement();
        }
        Ok(())
    }
}
