//! The practice server for WebSocket, TCP and UDP: rooms of players, in JSON, with a 50 ms tick.

pub mod link;

use std::collections::BTreeMap;
use std::time::Duration;

use link::Link;
pub use link::Wire;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{Event, Peer, Replies, Reply, Service};
use crate::model::Moment;

const TICK_MS: u64 = 50;
const ROOM_SIZE: usize = 10;
const MOST_SKILLS_A_TICK: usize = 1024;
/// UDP tells of no departure, so a player that has been silent for this long is forgotten.
const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Request {
    t: String,
    id: u32,
    d: Place,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Place {
    x: f32,
    z: f32,
}

#[derive(Default)]
struct Player {
    link: Link,
    last_heard: Moment,
    /// `None` until it has said hello.
    room: Option<usize>,
    at: Place,
    /// The ids of the skills that wait for the tick.
    skills: Vec<u32>,
}

pub struct Rooms {
    wire: Wire,
    players: BTreeMap<Peer, Player>,
    rooms: Vec<Vec<Peer>>,
    next_tick: Moment,
}

impl Rooms {
    pub fn new(wire: Wire) -> Self {
        Self {
            wire,
            players: BTreeMap::new(),
            rooms: Vec::new(),
            next_tick: Moment::NEVER,
        }
    }

    fn forget(&mut self, peer: Peer) {
        if let Some(room) = self.players.remove(&peer).and_then(|it| it.room) {
            self.rooms[room].retain(|&other| other != peer);
        }
    }

    /// `None` means that the player is to be dropped.
    fn receive(
        &mut self,
        now: Moment,
        peer: Peer,
        bytes: &[u8],
        replies: &mut Replies,
    ) -> Option<()> {
        let (wire, player) = (self.wire, self.players.entry(peer).or_default());
        player.last_heard = now;
        for message in player.link.read(wire, bytes, |reply| {
            replies.send(peer, |it| it.extend(reply))
        })? {
            let request: Request = serde_json::from_slice(&message).ok()?;
            let mut reply = |name: &str, body: Json| {
                replies.send(peer, |it| {
                    wire.write(
                        &json!({ "t": name, "id": request.id, "d": body }).to_string(),
                        it,
                    )
                });
            };
            match &*request.t {
                "hello" => {
                    reply("welcome", json!({ "player": peer }));
                    if player.room.is_none() {
                        let open = self.rooms.iter().position(|it| it.len() < ROOM_SIZE);
                        let room = *player.room.insert(open.unwrap_or(self.rooms.len()));
                        self.rooms
                            .resize(self.rooms.len().max(room + 1), Vec::new());
                        self.rooms[room].push(peer);
                        replies.push(Reply::Joined);
                    }
                }
                "ping" => reply("pong", json!({})),
                "move" => player.at = request.d,
                "skill" if player.skills.len() < MOST_SKILLS_A_TICK => {
                    player.skills.push(request.id)
                }
                _ => return None,
            }
        }
        Some(())
    }

    fn tick(&mut self, now: Moment, replies: &mut Replies) {
        let silent = self
            .players
            .iter()
            .filter(|(_, it)| now - it.last_heard > TIMEOUT);
        for peer in Vec::from_iter(silent.map(|(&peer, _)| peer)) {
            self.forget(peer);
            replies.push(Reply::Close(peer));
        }
        for room in &self.rooms {
            let entries = room.iter().map(|peer| {
                let Place { x, z } = self.players[peer].at;
                format!(r#"{{"id":{peer},"x":{x},"z":{z}}}"#)
            });
            let state = format!(
                r#"{{"t":"state","d":{{"players":[{}]}}}}"#,
                Vec::from_iter(entries).join(",")
            );
            for peer in room {
                for id in self
                    .players
                    .get_mut(peer)
                    .into_iter()
                    .flat_map(|it| it.skills.drain(..))
                {
                    let done = json!({ "t": "skill_done", "id": id, "d": { "done": true } });
                    replies.send(*peer, |it| self.wire.write(&done.to_string(), it));
                }
                replies.send(*peer, |it| self.wire.write(&state, it));
            }
        }
    }
}

impl Service for Rooms {
    fn handle(&mut self, now: Moment, event: Event<'_>, replies: &mut Replies) {
        let tick_after = Moment::from_millis((now.as_millis() / TICK_MS + 1) * TICK_MS);
        self.next_tick = self.next_tick.min(tick_after);
        match event {
            Event::Opened(_) => {}
            Event::Received(peer, bytes) => {
                if self.receive(now, peer, bytes, replies).is_none() {
                    self.forget(peer);
                    replies.push(Reply::Close(peer));
                }
            }
            Event::Closed(peer) => self.forget(peer),
            Event::Timeout => {
                self.tick(now, replies);
                self.next_tick = tick_after;
            }
        }
    }

    fn deadline(&self) -> Option<Moment> {
        (!self.players.is_empty()).then_some(self.next_tick)
    }
}
