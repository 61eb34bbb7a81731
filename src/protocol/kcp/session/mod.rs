//! One bot's life in a KCP game, as a pure state machine.

mod incoming;
mod joining;
mod outgoing;
mod playing;
mod requests;
mod trace;

use std::sync::Arc;
use std::time::Duration;

use requests::Requests;

use super::game::{Game, MessageId};
use super::messages::Values;
use super::wire::Connection;
use super::wire::channel::Exchange;
use crate::model::{Act, Address, Failure, Identity, Input, Link, Moment, Outbox, Output, Session};

/// How often kcp2k pings, and how often a bot reports KCP's smoothed round trip.
const SECOND: Duration = Duration::from_secs(1);

enum Phase {
    /// The place in `Game::web_steps` of the request that is out.
    Fetching(usize),
    Connecting,
    /// Waits for the wrapping's own hello.
    Greeting,
    /// In these two, the step at this place awaits its reply.
    Status(usize),
    Login(usize),
    /// Waits for the server's part of the key exchange.
    Exchanging(Box<Exchange>),
    /// Waits for our own part. What arrives meanwhile may need the keys, so it stays unread.
    Computing,
    /// No step had a reply, so the bot waits for any sign that there is a server.
    Knocking,
    Playing,
    Ended,
}

struct State {
    number: u64,
    phase: Phase,
    values: Values,
    link: Link,
    /// It stands idle until the link opens.
    connection: Connection,
    requests: Requests,
    /// When the web requests began, and later when the link opened.
    began: Moment,
    /// When the web request or the key exchange under way began.
    step_began: Moment,
    has_joined: bool,
    /// Whether this server has sent anything that could be read.
    has_heard: bool,
    phase_once_heard: Option<&'static str>,
    /// Since when the server has owed an acknowledgement and sent nothing.
    silent_since: Moment,
    next_heartbeat: Moment,
    next_keep_alive: Moment,
    next_sample: Moment,
    /// What a script did right after its `connect`, for the next server.
    held: Vec<Act>,
}

pub struct Bot {
    game: Arc<Game>,
    target: Arc<Address>,
    state: State,
}

impl Bot {
    pub fn new(game: Arc<Game>, target: Arc<Address>, identity: &Identity) -> Self {
        let state = State {
            number: identity.number,
            phase: Phase::Connecting,
            values: Values::new(&game.variables, identity, &target),
            link: Link(0),
            connection: Connection::new(Moment::START, 0, &game.stack),
            requests: Requests::default(),
            began: Moment::START,
            step_began: Moment::START,
            has_joined: false,
            has_heard: false,
            phase_once_heard: None,
            silent_since: Moment::NEVER,
            next_heartbeat: Moment::NEVER,
            next_keep_alive: Moment::NEVER,
            next_sample: Moment::START,
            held: Vec::new(),
        };
        Self {
            game,
            target,
            state,
        }
    }
}

impl State {
    fn is_connected(&self) -> bool {
        !matches!(
            self.phase,
            Phase::Fetching(_) | Phase::Connecting | Phase::Ended
        )
    }

    /// The step of the way in whose reply is awaited.
    fn awaited_step(&self, game: &Game) -> Option<MessageId> {
        match self.phase {
            Phase::Status(place) => Some(game.uses.status[place]),
            Phase::Login(place) => Some(self.login_steps(game)[place]),
            _ => None,
        }
    }

    fn login_steps<'a>(&self, game: &'a Game) -> &'a [MessageId] {
        match self.has_joined {
            false => &game.uses.login,
            true => &game.uses.transfer_login,
        }
    }
}

/// The handling of one input.
struct Turn<'a> {
    game: &'a Game,
    target: &'a Address,
    state: &'a mut State,
    now: Moment,
    outbox: &'a mut Outbox,
    /// What one input sends goes out together, and does not wait for KCP's interval.
    must_flush: bool,
}

impl Turn<'_> {
    fn take(&mut self, input: Input<'_>) -> Result<(), Failure> {
        match input {
            Input::Start => self.start()?,
            Input::Fetched(_, Ok(response)) => self.fetched(&response)?,
            Input::Fetched(_, Err(failure)) => return Err(self.unanswered(failure)),
            Input::Connected(link) if link == self.state.link => self.connected()?,
            Input::Received {
                link,
                bytes,
                arrived,
            } if link == self.state.link => self.received(bytes, arrived)?,
            Input::Closed(link, failure) if link == self.state.link => {
                return Err(self.unanswered(failure));
            }
            Input::Connected(_) | Input::Received { .. } | Input::Closed(..) => {}
            Input::Computed(step) => self.computed(step)?,
            Input::Act(intent) => self.act(intent)?,
            Input::Timeout => self.wake()?,
            Input::Leave => {
                self.part();
                self.state.phase = Phase::Ended;
            }
        }
        match self.must_flush && self.state.is_connected() {
            true => self.flush(),
            false => Ok(()),
        }
    }
}

impl Session for Bot {
    fn handle(&mut self, now: Moment, input: Input<'_>, outbox: &mut Outbox) {
        if matches!(self.state.phase, Phase::Ended) {
            return;
        }
        self.state.values.now = now;
        let Self {
            game,
            target,
            state,
        } = self;
        let mut turn = Turn {
            game,
            target,
            state,
            now,
            outbox,
            must_flush: false,
        };
        if let Err(failure) = turn.take(input) {
            turn.part();
            turn.state.phase = Phase::Ended;
            turn.outbox.push(Output::Ended(failure));
        }
    }

    fn deadline(&self) -> Option<Moment> {
        let state = &self.state;
        let flush = state.connection.arq.deadline().unwrap_or(Moment::NEVER);
        let given_up = state.silent_since + self.game.silence_timeout;
        let first = flush
            .min(given_up)
            .min(state.next_heartbeat)
            .min(state.next_keep_alive);
        (state.is_connected() && first < Moment::NEVER).then_some(first)
    }
}
