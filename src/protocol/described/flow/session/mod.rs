//! One bot's life in a described game, as a pure state machine.

mod incoming;
mod joining;
mod outgoing;
mod playing;
mod replies;
mod shared;
mod state;
mod trace;
mod updates;
mod waiting;

use std::sync::Arc;

use shared::Run;
use state::{Phase, State, Turn};

use super::game::Game;
use super::party::Seat;
use crate::model::{
    Failure, Identity, Input, Intent, Link, Moment, Outbox, Output, Secrets, Session,
    SessionFactory,
};
use crate::protocol::Setup;
use crate::protocol::common::relay;
use crate::protocol::described::template::Values;
use crate::protocol::described::transport::Io;

/// A connection takes turns on two links, as it goes from server to server.
const FIRST_LINK: Link = Link(0);
const SECOND_LINK: Link = Link(2);

pub struct Factory(Arc<Run>);

impl Factory {
    pub fn new(game: &Arc<Game>, setup: &Setup<'_>) -> Self {
        Self(Run::new(game, setup.target, setup.shared).into())
    }
}

impl SessionFactory for Factory {
    fn session(&self, identity: Identity) -> Box<dyn Session> {
        let Run {
            game,
            target,
            parties,
            ..
        } = &*self.0;
        let mut values = Values::new(&game.variables, &identity, target);
        Box::new(Bot {
            seat: (game.party.as_ref())
                .map(|rule| parties.take_seat(rule, identity.number, &mut values).into()),
            run: Arc::clone(&self.0),
            values,
            first: State::new(identity.number, FIRST_LINK),
            second: None,
            deadline: Moment::NEVER,
        })
    }

    fn learned(&self) -> Vec<(&'static str, String)> {
        Vec::from_iter(
            self.0
                .game
                .all()
                .any(|it| it.relay.is_some())
                .then(relay::definition),
        )
    }
}

struct Bot {
    run: Arc<Run>,
    values: Values,
    seat: Option<Box<Seat>>,
    first: State,
    /// Made once the first has logged in.
    second: Option<Box<State>>,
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

impl Bot {
    /// Gives an input to one of the connections, unless the bot has ended.
    fn feed(&mut self, is_second: bool, input: Input<'_>, outbox: &mut Outbox) {
        let (run, state) = match (&self.run.second, &mut self.second) {
            (Some(run), Some(state)) if is_second => (&**run, &mut **state),
            _ => (&*self.run, &mut self.first),
        };
        if matches!(state.phase, Phase::Ended) {
            return;
        }
        state.connection.iter().for_each(|it| it.prefetch());
        let (game, first_output) = (&*run.game, outbox.outputs.len());
        let io = Io {
            now: self.values.now,
            link: state.link,
            outbox,
            values: &mut self.values,
        };
        let mut turn = Turn {
            game,
            run,
            seat: self.seat.as_deref(),
            state,
            io,
        };
        let failure = turn.take(input).err().inspect(|failure| {
            turn.lose_steps(failure);
            turn.end();
        });
        let has_failed = failure.is_some();
        outbox.outputs.extend(failure.map(Output::Ended));
        for output in &mut outbox.outputs[first_output..] {
            if let Output::Erred(failure) | Output::Ended(failure) = output {
                failure.message = failure.message.replace("<table>", game.table);
                failure.hint = failure.hint.replace("<table>", game.table).into();
            }
        }
        if has_failed {
            self.feed(!is_second, Input::Leave, outbox);
        }
    }

    fn feed_both(&mut self, input: Input<'_>, outbox: &mut Outbox) {
        let is_second = match input {
            Input::Connected(link) | Input::Received { link, .. } | Input::Closed(link, _) => {
                link.0 >= SECOND_LINK.0
            }
            // The first has no more of these once it has logged in.
            Input::Start | Input::Fetched(..) | Input::Computed(_) => true,
            Input::Timeout => {
                self.feed(false, Input::Timeout, outbox);
                true
            }
            Input::Leave => {
                self.feed(false, Input::Leave, outbox);
                true
            }
            Input::Act(Intent { pose, acts }) => {
                for is_second in [false, true].into_iter().filter(|_| pose.is_some()) {
                    self.feed(is_second, Input::Act(Intent { pose, acts: &[] }), outbox);
                }
                for acts in acts.chunks(1) {
                    self.feed(
                        self.run.game.is_for_second(&acts[0]),
                        Input::Act(Intent { pose: None, acts }),
                        outbox,
                    );
                }
                return;
            }
        };
        self.feed(is_second, input, outbox);
    }
}

impl Session for Bot {
    fn handle(&mut self, now: Moment, input: Input<'_>, outbox: &mut Outbox) {
        self.values.now = now;
        if let Input::Act(Intent {
            pose: Some(pose), ..
        }) = input
            && self.second.as_deref().unwrap_or(&self.first).is_playing()
        {
            (self.values.pose, self.values.tick) = (*pose, self.values.tick + 1);
        }
        if self.second.is_some() {
            self.feed_both(input, outbox);
        } else {
            self.feed(false, input, outbox);
            if self.run.second.is_some() && self.first.is_playing() {
                let join_by = std::mem::replace(&mut self.first.join_by, Moment::NEVER);
                self.second = Some(
                    State {
                        join_by,
                        ..State::new(self.first.number, SECOND_LINK)
                    }
                    .into(),
                );
                self.feed(true, Input::Start, outbox);
            }
        }
        if let Some((seat, rule)) = self.seat.as_ref().zip(self.run.game.party.as_ref()) {
            seat.share(rule, &self.values);
        }
        self.deadline = match (&self.first.phase, &self.second) {
            (Phase::Ended, _) => Moment::NEVER,
            (_, Some(second)) => self.first.deadline().min(second.deadline()),
            (_, None) => self.first.deadline(),
        };
    }

    fn deadline(&self) -> Option<Moment> {
        (self.deadline < Moment::NEVER).then_some(self.deadline)
    }

    fn is_owed_outcome(&self, stopped: Moment) -> bool {
        let second = self.run.second.as_deref().zip(self.second.as_deref());
        let mut connections = [(&*self.run, &self.first)].into_iter().chain(second);
        connections.any(|(run, state)| {
            (state.watching.as_ref())
                .is_some_and(|it| it.relay.is_owed_outcome(&run.relay, stopped))
        })
    }

    fn add_secrets(&self, secrets: &mut Secrets) {
        self.values.add_secrets(secrets);
    }
}
