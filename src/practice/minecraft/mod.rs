//! A Minecraft 1.21.1 server with hills, a tick loop of known cost, and the game's movement rules.
//!
//! This file is its network layer, which answers at once. `game` answers on the next tick.

mod chunks;
mod figures;
mod game;
mod land;
mod login;
mod packets;
mod party;
mod player;
mod plugin_state;
mod plugins;
mod rules;
#[cfg(test)]
mod tests;
mod ticker;
mod view;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::{Event, Peer, Replies, Reply, Service};
use crate::model::Moment;
use crate::protocol::minecraft::ids::{Clientbound, Serverbound, State};
use crate::protocol::minecraft::wire::{Codec, Incoming, Malformed, Put};
pub use figures::Figures;
use game::{Game, PlayerIndex};
use login::{Login, LoginConfig, Progress};
use ticker::{TickEvent, Ticker};

const LOGIN_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub encrypted: bool,
    pub ticks_per_second: f64,
    /// The work of a tick is `tick_cost`, and `player_cost` for each player.
    pub tick_cost: Duration,
    pub player_cost: Duration,
    pub max_players: usize,
    /// In chunks. A client that asks for less gets less.
    pub view_distance: u8,
    pub flat: bool,
    pub may_fly: bool,
    pub has_plugins: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            encrypted: true,
            ticks_per_second: 20.0,
            tick_cost: Duration::ZERO,
            player_cost: Duration::ZERO,
            max_players: 100_000,
            view_distance: 10,
            flat: false,
            may_fly: false,
            has_plugins: false,
        }
    }
}

enum Stage {
    Login(Box<Login>),
    Playing(PlayerIndex),
}

struct Connection {
    codec: Codec,
    stage: Stage,
    opened: Moment,
}

pub struct Minecraft {
    settings: Settings,
    config: LoginConfig,
    connections: HashMap<Peer, Connection>,
    game: Game,
    ticker: Ticker,
    figures: Arc<Figures>,
}

impl Minecraft {
    pub fn new(settings: Settings) -> Self {
        let figures = Arc::<Figures>::default();
        Self {
            settings,
            config: LoginConfig::new(&settings),
            connections: HashMap::new(),
            game: Game::new(settings, Arc::clone(&figures)),
            ticker: Ticker::new(settings.ticks_per_second),
            figures,
        }
    }

    pub fn figures(&self) -> Arc<Figures> {
        Arc::clone(&self.figures)
    }

    /// Whether the connection stays open.
    fn receive(
        &mut self,
        peer: Peer,
        bytes: &mut [u8],
        wire: &mut Vec<u8>,
    ) -> Result<bool, Malformed> {
        let Some(Connection { codec, stage, .. }) = self.connections.get_mut(&peer) else {
            return Ok(true);
        };
        let mut incoming = Incoming::new(bytes);
        while let Some((id, mut fields)) = codec.read(&mut incoming, |_, _| true)? {
            match stage {
                Stage::Login(login) => {
                    let online = self.game.online();
                    match login.receive(&self.config, online, id, fields, codec, wire)? {
                        Progress::Pending => {}
                        Progress::Ended => return Ok(false),
                        Progress::Entered(info) => {
                            *stage = Stage::Playing(self.game.add_player(peer, info));
                        }
                    }
                }
                Stage::Playing(index) => match packets::received(State::Play, id)? {
                    Serverbound::PingRequest => {
                        let token = fields.i64()?;
                        let answer = packets::id(State::Play, Clientbound::PingResponse);
                        codec.write(wire, answer, |out| _ = out.i64(token));
                    }
                    packet => self.game.receive(*index, packet, fields)?,
                },
            }
        }
        Ok(true)
    }

    fn forget(&mut self, peer: Peer) {
        if let Some(Stage::Playing(index)) = self.connections.remove(&peer).map(|gone| gone.stage) {
            self.game.remove_player(index);
        }
    }

    fn close(&mut self, peer: Peer, replies: &mut Replies) {
        self.forget(peer);
        replies.push(Reply::Close(peer));
    }

    fn start_tick(&mut self, now: Moment, replies: &mut Replies) {
        if self.game.tick(now) > 0 {
            replies.push(Reply::Joined);
        }
        let players = u32::try_from(self.game.online()).unwrap_or(u32::MAX);
        let cost = self.settings.player_cost.saturating_mul(players);
        (self.ticker).work_for(self.settings.tick_cost.saturating_add(cost));
    }

    /// Sends what the game has to say, and ends the connections of those who must go.
    fn finish_tick(&mut self, now: Moment, replies: &mut Replies) {
        let mut leaving = Vec::new();
        for player in self.game.players() {
            if !player.outbox.is_empty()
                && let Some(connection) = self.connections.get_mut(&player.peer)
            {
                connection.codec.seal(&mut player.outbox);
                replies.send(player.peer, |wire| player.empty_outbox_into(wire));
            }
            leaving.extend(player.is_kicked.then_some(player.peer));
        }
        if self.connections.len() > self.game.online() {
            let slow = self.connections.iter().filter(|(_, connection)| {
                matches!(connection.stage, Stage::Login(_))
                    && now - connection.opened > LOGIN_TIMEOUT
            });
            leaving.extend(slow.map(|(&peer, _)| peer));
        }
        leaving.sort_unstable();
        for peer in leaving {
            self.close(peer, replies);
        }
    }
}

impl Service for Minecraft {
    fn handle(&mut self, now: Moment, event: Event<'_>, replies: &mut Replies) {
        match event {
            Event::Opened(peer) => {
                let connection = Connection {
                    codec: Codec::default(),
                    stage: Stage::Login(Box::default()),
                    opened: now,
                };
                self.connections.insert(peer, connection);
            }
            Event::Received(peer, bytes) => {
                let mut outcome = Ok(true);
                replies.send(peer, |wire| outcome = self.receive(peer, bytes, wire));
                if outcome != Ok(true) {
                    self.close(peer, replies);
                }
            }
            Event::Closed(peer) => self.forget(peer),
            Event::Timeout => match self.ticker.poll(now) {
                None => {}
                Some(TickEvent::Start) => self.start_tick(now, replies),
                Some(TickEvent::Finish(work)) => {
                    self.figures.record_tick(work, self.game.online());
                    self.finish_tick(now, replies);
                }
            },
        }
    }

    fn deadline(&self) -> Option<Moment> {
        Some(self.ticker.deadline())
    }
}
