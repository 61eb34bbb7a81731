//! What a bot knows of its connection, and what it may touch while it handles one input.

use std::sync::Arc;

use super::shared::Run;
use crate::model::{Act, Address, Link, Moment, Point};
use crate::protocol::common::OpenRequests;
use crate::protocol::common::relay::Relay;
use crate::protocol::described::cipher::Exchange;
use crate::protocol::described::flow::checks::Conditions;
use crate::protocol::described::flow::game::{Game, MessageId};
use crate::protocol::described::flow::party::Seat;
use crate::protocol::described::framing::{Below, Framing};
use crate::protocol::described::stack::Connection;
use crate::protocol::described::transport::Io;

/// In the order of a join.
pub enum Phase {
    /// Waits for what its party's leader captures.
    AwaitingLeader,
    /// The place in `Game::web_steps` of the request that is out.
    Fetching(usize),
    Connecting(Box<Address>),
    /// These two wait for the layer's own handshake.
    OpeningTransport,
    OpeningFraming,
    /// In this and `Login`, the step at this place awaits its reply.
    Status(usize),
    /// Waits for the server's part of the key exchange.
    Exchanging(Box<dyn Exchange>),
    /// Waits for our own part. What arrives meanwhile may need the keys, so it stays unread.
    Computing(Box<dyn Exchange>),
    Login(usize),
    /// No step had a reply, so the bot waits for any sign that there is a server.
    AwaitingServer,
    Playing,
    Ended,
}

/// What a request's reply is known by.
pub struct Awaited {
    pub message: MessageId,
    /// 0 if it is known only by its type and its turn.
    pub rpc: u32,
    pub asked: Moment,
    /// What it must hold, if it is known by that.
    pub content: Option<Box<Conditions>>,
}

/// What a bot keeps for `relay` and `update_gap`.
pub struct Watching {
    pub relay: Relay<Point>,
    pub own_key: Option<u64>,
    pub own_position: Option<Point>,
    /// Held while it decodes updates. That is next thought over at `reconsider_at`.
    pub permit: Option<Arc<()>>,
    pub reconsider_at: Moment,
    pub last_move: (Moment, Point),
    /// Since when it has waited for an update; `NEVER` until it does.
    pub gap_since: Moment,
    /// No gap times out before this.
    pub gap_due: Moment,
}

pub struct State {
    pub number: u64,
    pub phase: Phase,
    pub link: Link,
    /// `None` while the link is not open.
    pub connection: Option<Connection>,
    pub requests: OpenRequests<Awaited>,
    /// When the web requests began, and later when the link opened.
    pub began: Moment,
    /// When the web request or the key exchange under way began.
    pub step_began: Moment,
    /// When the bytes that are being read reached this machine.
    pub arrived: Moment,
    pub has_joined: bool,
    /// Whether this server has shown that it is there.
    pub has_heard: bool,
    pub phase_once_heard: Option<&'static str>,
    pub next_heartbeat: Moment,
    /// When to send a step of the join again, or to look again for the leader's values.
    pub next_try: Moment,
    /// When the join runs out of time.
    pub join_by: Moment,
    /// A bit for each of `Game::paired_in_order` that has been sent, or whose reply has come unasked.
    pub in_play: u64,
    /// `None` until it is in, and in a game that describes no updates.
    pub watching: Option<Box<Watching>>,
    /// What a script did right after its `connect`, for the next server.
    pub held: Vec<Act>,
}

impl State {
    pub fn new(number: u64, link: Link) -> Self {
        Self {
            number,
            phase: Phase::Fetching(0),
            link,
            connection: None,
            requests: OpenRequests::starting_at(1),
            began: Moment::START,
            step_began: Moment::START,
            arrived: Moment::START,
            has_joined: false,
            has_heard: false,
            phase_once_heard: None,
            next_heartbeat: Moment::NEVER,
            next_try: Moment::NEVER,
            join_by: Moment::NEVER,
            in_play: 0,
            watching: None,
            held: Vec::new(),
        }
    }

    pub fn deadline(&self) -> Moment {
        let of_layers = self
            .connection
            .as_ref()
            .map_or(Moment::NEVER, Connection::deadline);
        let of_watching = self.watching.as_ref().map_or(Moment::NEVER, |it| {
            it.gap_due.min(it.relay.deadline().unwrap_or(Moment::NEVER))
        });
        of_layers
            .min(of_watching)
            .min(self.next_heartbeat)
            .min(self.next_try)
            .min(self.join_by)
    }

    pub fn is_playing(&self) -> bool {
        matches!(self.phase, Phase::Playing)
    }

    /// The step of the join whose reply is awaited.
    pub fn awaited_step(&self, game: &Game) -> Option<MessageId> {
        match self.phase {
            Phase::Status(place) => Some(game.uses.status[place]),
            Phase::Login(place) => Some(self.login_steps(game)[place]),
            _ => None,
        }
    }

    pub fn login_steps<'a>(&self, game: &'a Game) -> &'a [MessageId] {
        if self.has_joined {
            &game.uses.transfer_login
        } else {
            &game.uses.login
        }
    }
}

/// The handling of one input.
pub struct Turn<'a> {
    pub game: &'a Game,
    pub run: &'a Run,
    pub seat: Option<&'a Seat>,
    pub state: &'a mut State,
    pub io: Io<'a>,
}

impl<'a> Turn<'a> {
    pub fn connection(&mut self) -> &mut Connection {
        self.state.connection.as_mut().expect("the link is open")
    }

    pub fn layers(&mut self) -> (&mut dyn Framing, Below<'_, 'a>) {
        let connection = self.state.connection.as_mut().expect("the link is open");
        connection.layers(&mut self.io)
    }
}
