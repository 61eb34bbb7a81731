//! One bot's life in a described game, as a pure state machine.

mod incoming;
mod joining;
mod outgoing;
mod playing;
mod state;
mod trace;

use std::sync::Arc;

use state::{Phase, State, Turn};

use super::game::Game;
use crate::model::{
    Address, Failure, Identity, Input, Moment, Outbox, Output, Secrets, Session, SessionFactory,
};
use crate::protocol::described::template::Values;
use crate::protocol::described::transport::Io;

#[derive(Clone)]
pub struct Factory {
    pub game: Arc<Game>,
    pub target: Arc<Address>,
}

impl SessionFactory for Factory {
    fn session(&self, identity: Identity) -> Box<dyn Session> {
        Box::new(Bot {
            shared: self.clone(),
            values: Values::new(&self.game.variables, &identity, &self.target),
            state: State::new(identity.number),
            deadline: Moment::NEVER,
        })
    }
}

struct Bot {
    shared: Factory,
    values: Values,
    state: State,
    deadline: Moment,
}

impl Turn<'_> {
    fn take(&mut self, input: Input<'_>) -> Result<(), Failure> {
        let own = self.state.link;
        match input {
            Input::Start => self.start()?,
            Input::Fetched(_, response) => self.fetched(response)?,
            Input::Connected(link) if link == own => self.connected()?,
            Input::Received {
                link,
                bytes,
                arrived,
            } if link == own => self.received(bytes, arrived)?,
            Input::Closed(link, failure) if link == own => return Err(failure),
            Input::Connected(_) | Input::Received { .. } | Input::Closed(..) => {}
            Input::Computed(result) => self.computed(result)?,
            Input::Act(intent) => self.act(intent)?,
            Input::Timeout => self.wake()?,
            Input::Leave => self.end(),
        }
        match &mut self.state.connection {
            Some(connection) => connection.transport.flush(&mut self.io),
            None => Ok(()),
        }
    }

    fn end(&mut self) {
        self.close();
        self.state.phase = Phase::Ended;
    }
}

impl Session for Bot {
    fn handle(&mut self, now: Moment, input: Input<'_>, outbox: &mut Outbox) {
        let (Factory { game, target }, state) = (&self.shared, &mut self.state);
        if matches!(state.phase, Phase::Ended) {
            return;
        }
        state.connection.iter().for_each(|it| it.prefetch());
        self.values.now = now;
        let first_output = outbox.outputs.len();
        let io = Io {
            now,
            link: state.link,
            outbox,
            values: &mut self.values,
        };
        let mut turn = Turn {
            game,
            target,
            state,
            io,
        };
        if let Err(failure) = turn.take(input) {
            turn.lose_steps(&failure);
            turn.end();
            turn.io.outbox.push(Output::Ended(failure));
        }
        for output in &mut outbox.outputs[first_output..] {
            if let Output::Erred(failure) | Output::Ended(failure) = output {
                failure.message = failure.message.replace("<table>", game.table);
                failure.hint = failure.hint.replace("<table>", game.table).into();
            }
        }
        let of_layers = self.state.connection.as_ref().map(|it| it.deadline());
        self.deadline = of_layers.map_or(Moment::NEVER, |due| due.min(self.state.next_heartbeat));
    }

    fn deadline(&self) -> Option<Moment> {
        (self.deadline < Moment::NEVER).then_some(self.deadline)
    }

    fn add_secrets(&self, secrets: &mut Secrets) {
        self.values.add_secrets(secrets);
    }
}
