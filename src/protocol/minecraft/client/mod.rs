//! One Minecraft player, from the handshake to the end of its stay.

mod acts;
mod batches;
mod chat;
mod clock;
mod factory;
mod key_exchange;
mod loading;
mod login;
mod movement;
mod packet_writer;
mod probes;
mod receive;
mod relay;
mod requests;
mod routes;
mod screen;
mod server_traits;
#[cfg(test)]
mod tests;
mod travel;
mod verbs;

use std::sync::Arc;

pub use factory::{Factory, Figures, Needs};
pub use probes::COMMAND_GAP;
pub use verbs::{Features, VERBS};

use super::ids::State;
use super::terrain::View;
use super::uuid;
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
    login: Box<LoginState>,
    entity: i32,
    world: travel::WorldState,
    movement: movement::Movement,
    hands: verbs::Hands,
    verbs: Option<Box<verbs::VerbState>>,
    probes: probes::Probes,
    clock: clock::Clock,
    batches: batches::Batches,
    relay: Relay<Point>,
    loading: loading::Loading,
    terrain: Option<View>,
    /// What the script did while the bot was between worlds.
    postponed: Vec<Act>,
    unacknowledged_chats: u8,
    /// `routes` wants the packet that is being read, and not only the verbs.
    is_packet_routed: bool,
    silent_ticks: u32,
}

/// What only a login needs. It is kept apart, so that a tick has less to load into the cache.
struct LoginState {
    identity: Identity,
    uuid: u128,
    /// Where a transfer sent the bot.
    transferred_to: Option<Address>,
    cookies: Vec<(String, Vec<u8>)>,
    progress: login::Progress,
}

/// A session while it handles one input. Each file of this module gives it one part of its work.
struct Handler<'a> {
    writer: PacketWriter<'a>,
    player: &'a mut Player,
}

impl Client {
    fn new(shared: Arc<Shared>, identity: Identity) -> Self {
        let listed = identity.column("uuid").and_then(uuid::parse);
        let player = Player {
            entity: 0,
            world: Default::default(),
            movement: Default::default(),
            hands: verbs::Hands::new(identity.seed),
            verbs: None,
            is_packet_routed: false,
            probes: probes::Probes::new(identity.epoch),
            clock: Default::default(),
            batches: Default::default(),
            relay: Default::default(),
            loading: Default::default(),
            terrain: None,
            postponed: Vec::new(),
            unacknowledged_chats: 0,
            silent_ticks: 0,
            login: Box::new(LoginState {
                uuid: listed.unwrap_or_else(|| uuid::offline(&identity.name)),
                transferred_to: None,
                cookies: Vec::new(),
                progress: Default::default(),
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
        let writer = PacketWriter {
            shared: &self.shared,
            dialect: &self.shared.dialect,
            connection: &mut self.connection,
            outbox,
            now,
            packets_sent: 0,
        };
        let player = &mut self.player;
        let mut handler = Handler { writer, player };
        let outcome = handler.take(input);
        if outcome
            .as_ref()
            .is_err_and(|it| it.kind != Failure::OWN_LIMIT)
        {
            handler.end_chunk_waits(Output::TimedOut);
        }
        let mut writer = handler.writer;
        writer.count(Counter::PACKETS_SENT, writer.packets_sent);
        if let Err(mut failure) = outcome {
            if let Some(awaited) = handler.player.awaited_answer() {
                failure.message += &format!("; the bot still owed {awaited}");
            }
            writer.outbox.push(Output::Ended(*failure));
        }
    }

    fn deadline(&self) -> Option<Moment> {
        let (player, timeout) = (&self.player, self.shared.needs.probe_timeout);
        let chunk = player.terrain.as_ref().and_then(View::oldest_wait);
        let oldest = chunk
            .unwrap_or(Moment::NEVER)
            .min(player.clock.oldest_owed());
        let due = (oldest + timeout).min(player.relay.deadline().unwrap_or(Moment::NEVER));
        let due = (player.verbs.as_ref()).map_or(due, |verbs| due.min(verbs.deadline()));
        (due != Moment::NEVER).then_some(due)
    }

    fn is_owed_outcome(&self, stopped: Moment) -> bool {
        self.player
            .relay
            .is_owed_outcome(&self.shared.relay, stopped)
            || (self.player.verbs.as_ref()).is_some_and(|verbs| verbs.deadline() < Moment::NEVER)
    }

    fn awaited(&self) -> Option<String> {
        self.player.awaited_answer()
    }

    fn ground(&self) -> Option<&dyn Ground> {
        Some(self.player.terrain.as_ref()?)
    }
}

/// An error ends the session. It is boxed, so that the usual outcome fits a register.
type Outcome = Result<(), Box<Failure>>;

impl Handler<'_> {
    #[inline]
    fn take(&mut self, input: Input<'_>) -> Outcome {
        let current = self.writer.connection.link;
        match input {
            Input::Act(intent) => return self.act(intent),
            Input::Received { link, .. } | Input::Closed(link, _) if link != current => {}
            Input::Received { bytes, arrived, .. } => return self.receive(bytes, arrived),
            Input::Start => self.connect(),
            Input::Connected(_) => self.start_login(),
            Input::Computed(computed) => return self.key_sealed(computed),
            Input::Fetched(_, response) => return self.authenticated(response),
            Input::Closed(_, failure) => return Err(self.explain_close(failure).into()),
            Input::Timeout => {
                let (writer, player) = (&mut self.writer, &mut *self.player);
                player
                    .relay
                    .expire(&writer.shared.relay, writer.now, writer.outbox);
                player.clock.expire(writer);
                self.expire_chunk_waits();
                self.expire_verbs();
            }
            Input::Leave => self.end_chunk_waits(Output::Measured),
        }
        Ok(())
    }

    fn explain_close(&self, failure: Failure) -> Failure {
        match self.writer.connection.state {
            State::Login => {
                (self.evidence()).broke_off(failure, self.player.login.progress.has_heard)
            }
            _ => failure,
        }
    }

    /// Names a step of the first login. A later one is all part of a switch.
    fn reach(&mut self, step: &'static str) {
        if !self.player.world.has_joined {
            self.writer.outbox.push(Output::Reached(step));
        }
    }

    fn measure(&mut self, metric: Metric, since: Moment) {
        self.writer.outbox.push(Output::Measured(metric, since));
    }
}
