//! What a bot knows of its connection, and what it may touch while it handles one input.

use crate::model::{Act, Address, Link, Moment};
use crate::protocol::common::OpenRequests;
use crate::protocol::described::cipher::Exchange;
use crate::protocol::described::flow::game::{Game, MessageId};
use crate::protocol::described::framing::{Below, Framing};
use crate::protocol::described::stack::Connection;
use crate::protocol::described::transport::Io;

/// In the order of a join.
pub enum Phase {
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
    pub has_joined: bool,
    /// Whether this server has shown that it is there.
    pub has_heard: bool,
    pub phase_once_heard: Option<&'static str>,
    pub next_heartbeat: Moment,
    /// What a script did right after its `connect`, for the next server.
    pub held: Vec<Act>,
}

impl State {
    pub fn new(number: u64) -> Self {
        Self {
            number,
            phase: Phase::Fetching(0),
            link: Link(0),
            connection: None,
            requests: OpenRequests::starting_at(1),
            began: Moment::START,
            step_began: Moment::START,
            has_joined: false,
            has_heard: false,
            phase_once_heard: None,
            next_heartbeat: Moment::NEVER,
            held: Vec::new(),
        }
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
    pub target: &'a Address,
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
