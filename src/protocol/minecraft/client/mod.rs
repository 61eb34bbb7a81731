//! One Minecraft player, from the handshake to the end of its stay.

mod batches;
mod chat;
mod clock;
mod factory;
mod key_exchange;
mod loading;
mod login;
mod movement;
mod packet_writer;
mod play;
mod probes;
mod receive;
mod relay;
mod requests;
#[cfg(test)]
mod tests;
mod travel;
mod verbs;

use std::sync::Arc;

pub use factory::{Factory, Figures, Needs};
pub use probes::COMMAND_GAP;
pub use verbs::VERBS;

use super::ids::State;
use super::terrain::View;
use super::{refusal, uuid};
use crate::model::{
    Act, Address, Counter, Failure, Ground, Identity, Input, Link, Metric, Moment, Outbox, Output,
    Point, Session,
};
use crate::protocol::common::relay::Relay;
use factory::Shared;
use packet_writer::{Connection, PacketWriter};

struct Client {
    shared: Arc<Shared>,
    connection: Connection,
    player: Player,
}

/// All that a session remembers, apart from its connection.
struct Player {
    papers: Box<LoginState>,
    entity: i32,
    whereabouts: travel::Whereabouts,
    movement: movement::Movement,
    hands: verbs::Hands,
    probes: probes::Probes,
    clock: clock::Clock,
    batches: batches::Batches,
    relay: Relay<Point>,
    loading: loading::Loading,
    terrain: Option<View>,
    /// What the script did while the bot was between worlds.
    postponed: Vec<Act>,
    unacknowledged_chats: u8,
    silent_ticks: u32,
}

/// What only a login needs. It is kept apart, so that a tick has less to load into the cache.
struct LoginState {
    identity: Identity,
    uuid: u128,
    /// Where a transfer sent the bot.
    elsewhere: Option<Address>,
    cookies: Vec<(String, Vec<u8>)>,
    login: login::Progress,
}

/// A session while it handles one input. Each file of this module gives it one part of its work.
struct Turn<'a> {
    line: PacketWriter<'a>,
    player: &'a mut Player,
}

impl Client {
    fn new(shared: Arc<Shared>, identity: Identity) -> Self {
        let listed = identity.column("uuid").and_then(uuid::parse);
        let player = Player {
            entity: 0,
            whereabouts: Default::default(),
            movement: Default::default(),
            hands: verbs::Hands::new(identity.seed),
            probes: probes::Probes::new(identity.epoch),
            clock: Default::default(),
            batches: Default::default(),
            relay: Default::default(),
            loading: Default::default(),
            terrain: None,
            postponed: Vec::new(),
            unacknowledged_chats: 0,
            silent_ticks: 0,
            papers: Box::new(LoginState {
                uuid: listed.unwrap_or_else(|| uuid::offline(&identity.name)),
                elsewhere: None,
                cookies: Vec::new(),
                login: Default::default(),
                identity,
            }),
        };
        Self {
            shared,
            connection: Connection::new(Link(0)),
            player,
        }
    }
}

impl Session for Client {
    fn handle(&mut self, now: Moment, input: Input<'_>, outbox: &mut Outbox) {
        let line = PacketWriter {
            shared: &self.shared,
            dialect: &self.shared.dialect,
            connection: &mut self.connection,
            outbox,
            now,
            packets_sent: 0,
        };
        let player = &mut self.player;
        let mut turn = Turn { line, player };
        let outcome = turn.take(input);
        if outcome
            .as_ref()
            .is_err_and(|it| it.kind != Failure::OWN_LIMIT)
        {
            turn.end_chunk_waits(Output::TimedOut);
        }
        let mut line = turn.line;
        line.count(Counter::PACKETS_SENT, line.packets_sent);
        if let Err(failure) = outcome {
            line.outbox.push(Output::Ended(*failure));
        }
    }

    fn deadline(&self) -> Option<Moment> {
        let (player, timeout) = (&self.player, self.shared.needs.probe_timeout);
        let chunk = player.terrain.as_ref().and_then(View::oldest_wait);
        let oldest = chunk
            .unwrap_or(Moment::NEVER)
            .min(player.clock.oldest_owed());
        let due = (oldest + timeout).min(player.relay.deadline().unwrap_or(Moment::NEVER));
        (due != Moment::NEVER).then_some(due)
    }

    fn ground(&self) -> Option<&dyn Ground> {
        Some(self.player.terrain.as_ref()?)
    }
}

/// An error ends the session. It is boxed, so that the usual outcome fits a register.
type Outcome = Result<(), Box<Failure>>;

impl Turn<'_> {
    #[inline]
    fn take(&mut self, input: Input<'_>) -> Outcome {
        let current = self.line.connection.link;
        match input {
            Input::Act(intent) => return self.act(intent),
            Input::Received { link, .. } | Input::Closed(link, _) if link != current => {}
            Input::Received { bytes, arrived, .. } => return self.receive(bytes, arrived),
            Input::Start => self.connect(),
            Input::Connected(_) => self.greet(),
            Input::Computed(computed) => return self.key_sealed(computed),
            Input::Fetched(_, response) => return self.authenticated(response),
            Input::Closed(_, failure) => return Err(self.explain_close(failure).into()),
            Input::Timeout => {
                let (line, player) = (&mut self.line, &mut *self.player);
                player
                    .relay
                    .expire(&line.shared.relay, line.now, line.outbox);
                player.clock.expire(line);
                self.expire_chunk_waits();
            }
            Input::Leave => self.end_chunk_waits(Output::Measured),
        }
        Ok(())
    }

    fn explain_close(&self, failure: Failure) -> Failure {
        match self.line.connection.state {
            State::Login if !self.player.papers.login.has_heard => refusal::unanswered(failure),
            _ => failure,
        }
    }

    /// Names a step of the first login. A later one is all part of a switch.
    fn reach(&mut self, step: &'static str) {
        if !self.player.whereabouts.has_joined {
            self.line.outbox.push(Output::Reached(step));
        }
    }

    fn measure(&mut self, metric: Metric, since: Moment) {
        self.line.outbox.push(Output::Measured(metric, since));
    }
}
