//! The game loop: who is in the world, what they asked since the last tick, and what a tick does.

use std::sync::Arc;

use super::chunks::Chunks;
use super::land::Land;
use super::login::{self, ClientInfo};
use super::packets::play;
use super::party::{self, PARTY_SIZE, Party};
use super::player::Player;
use super::{Figures, Peer, Settings, plugins};
use crate::model::Moment;
use crate::protocol::minecraft::ids::{Clientbound, Serverbound};
use crate::protocol::minecraft::wire::{Fields, Malformed, Put};
use crate::world::ChunkPosition;

/// A little over two whole views at the default distance, which keeps a tick short.
const CHUNKS_A_TICK: usize = 1024;
const TICKS_A_CLOCK_UPDATE: u64 = 20;
const MOST_CHAT_CHARACTERS: usize = 256;
const LEAST_VIEW_DISTANCE: u8 = 2;

/// A player's place among all parties. The lowest free one is taken.
pub type PlayerIndex = usize;

/// What waits for the next tick.
enum Request {
    Statistics,
    Completion(i32),
    Chat(String),
    Command(String),
    Plugin(plugins::Request),
}

pub struct Game {
    settings: Settings,
    figures: Arc<Figures>,
    land: Land,
    chunks: Chunks,
    parties: Vec<Party>,
    requests: Vec<(PlayerIndex, Request)>,
    online: usize,
    entities: i32,
    age: u64,
}

fn chat_line(mut fields: Fields<'_>) -> Result<String, Malformed> {
    let line = fields.string()?;
    let fits = line.chars().count() <= MOST_CHAT_CHARACTERS;
    (fits.then(|| line.to_owned())).ok_or(Malformed("a chat line is too long"))
}

impl Game {
    pub fn new(settings: Settings, figures: Arc<Figures>) -> Self {
        Self {
            settings,
            figures,
            land: Land::new(settings.flat),
            chunks: Chunks::default(),
            parties: Vec::new(),
            requests: Vec::new(),
            online: 0,
            entities: 0,
            age: 0,
        }
    }

    pub fn online(&self) -> usize {
        self.online
    }

    pub fn players(&mut self) -> impl Iterator<Item = &mut Player> {
        self.parties.iter_mut().flatten().flatten()
    }

    /// The player enters the world on the next tick.
    pub fn add_player(&mut self, peer: Peer, info: ClientInfo) -> PlayerIndex {
        let free = self.parties.iter().flatten().position(Option::is_none);
        let index = free.unwrap_or_else(|| {
            self.parties.push(Party::default());
            self.online
        });
        self.online += 1;
        self.entities = self.entities.wrapping_add(1);
        let player = Player::new(peer, self.entities, info, self.land.spawn(peer));
        self.parties[index / PARTY_SIZE][index % PARTY_SIZE] = Some(player);
        index
    }

    pub fn remove_player(&mut self, index: PlayerIndex) {
        let party = &mut self.parties[index / PARTY_SIZE];
        if let Some(player) = party[index % PARTY_SIZE].take() {
            self.online -= 1;
            self.requests.retain(|&(asker, _)| asker != index);
            party::announce_leave(party, &player);
        }
    }

    pub fn receive(
        &mut self,
        index: PlayerIndex,
        packet: Serverbound,
        mut fields: Fields<'_>,
    ) -> Result<(), Malformed> {
        let Some(player) = &mut self.parties[index / PARTY_SIZE][index % PARTY_SIZE] else {
            return Ok(());
        };
        let mut ask = |request| self.requests.push((index, request));
        match packet {
            Serverbound::Position
            | Serverbound::PositionLook
            | Serverbound::Look
            | Serverbound::Flying => {
                let parts = (
                    matches!(packet, Serverbound::Position | Serverbound::PositionLook),
                    matches!(packet, Serverbound::Look | Serverbound::PositionLook),
                );
                if !player.move_to(player.claim(parts, fields)?, &self.land) {
                    self.figures.record_setback();
                }
            }
            Serverbound::TeleportConfirm => player.confirm(fields.varint()?),
            Serverbound::KeepAlive => player.answer_keep_alive(fields.i64()?),
            Serverbound::ChunkBatchReceived => player.view.acknowledge(),
            Serverbound::Settings => {
                player.info.view_distance = Some(login::view_distance(fields)?);
            }
            Serverbound::ClientCommand if fields.varint()? == 1 => ask(Request::Statistics),
            Serverbound::TabComplete => ask(Request::Completion(fields.varint()?)),
            Serverbound::ChatMessage => ask(Request::Chat(chat_line(fields)?)),
            Serverbound::ChatCommand | Serverbound::ChatCommandSigned => {
                ask(Request::Command(chat_line(fields)?));
            }
            _ if self.settings.has_plugins => {
                let request = plugins::Request::read(packet, fields)?;
                request.into_iter().for_each(|it| ask(Request::Plugin(it)));
            }
            _ => {}
        }
        Ok(())
    }

    /// Returns how many players entered the world.
    pub fn tick(&mut self, now: Moment) -> usize {
        self.age += 1;
        let mut entered = 0;
        for (number, party) in (0..).zip(&mut self.parties) {
            for index in 0..PARTY_SIZE {
                if let Some(player) = party[index].as_mut().filter(|new| new.shown.is_none()) {
                    player.enter(&self.settings, now);
                    if self.settings.has_plugins {
                        plugins::welcome(player, &self.land);
                    }
                    party::announce_join(party, index);
                    entered += 1;
                }
            }
            // The game relays on every second tick. Parties take turns, to even out the work.
            if (self.age + number).is_multiple_of(2) {
                party::relay_moves(party);
            }
        }
        for (index, request) in std::mem::take(&mut self.requests) {
            self.answer(index, request);
        }
        self.serve_players(now);
        entered
    }

    fn answer(&mut self, index: PlayerIndex, request: Request) {
        let party = &mut self.parties[index / PARTY_SIZE];
        let Some(player) = &mut party[index % PARTY_SIZE] else {
            return;
        };
        let outbox = &mut player.outbox;
        match request {
            Request::Statistics => play(outbox, Clientbound::Statistics, |out| out.length(0)),
            Request::Completion(id) => play(outbox, Clientbound::TabComplete, |out| {
                out.varint(id).varint(0).varint(0).length(0)
            }),
            Request::Command(command) => {
                if !(self.settings.has_plugins && plugins::command(player, &self.land, &command)) {
                    party::write_chat(&mut player.outbox, &format!("Ran /{command}"));
                }
            }
            Request::Plugin(request) => {
                plugins::answer(party, index % PARTY_SIZE, &self.land, self.age, request);
            }
            Request::Chat(line) => {
                let line = format!("<{}> {line}", player.info.name);
                party::chat(party, &line);
            }
        }
    }

    fn serve_players(&mut self, now: Moment) {
        let (mut budget, mut sent) = (CHUNKS_A_TICK, 0);
        let (age, farthest) = (self.age.cast_signed(), self.settings.view_distance);
        for player in self.parties.iter_mut().flatten().flatten() {
            let asked = player.info.view_distance.unwrap_or(farthest);
            let radius = asked.max(LEAST_VIEW_DISTANCE).min(farthest);
            let position = player.pose.position;
            let centre =
                ChunkPosition::of_block(position.x.floor() as i32, position.z.floor() as i32);
            player.view.follow(centre, radius, &mut player.outbox);
            let source = (&self.land, &mut self.chunks);
            sent += player.view.deliver(source, &mut budget, &mut player.outbox);
            if self.age.is_multiple_of(TICKS_A_CLOCK_UPDATE) {
                play(&mut player.outbox, Clientbound::UpdateTime, |out| {
                    out.i64(age).i64(age)
                });
            }
            player.check(self.settings.may_fly, now);
        }
        self.figures.record_chunks(sent, self.chunks.generated);
    }
}
