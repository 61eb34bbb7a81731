//! A game for the tests: JSON in an envelope, with a tick of 50 ms, on lines, datagrams or a WebSocket.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use crate::model::Moment;
use crate::practice::rooms::link::{Link, Wire};
use crate::practice::{Event, Peer, Replies, Service};

const TICK_MS: u64 = 50;

#[derive(Default)]
pub struct Player {
    link: Link,
    is_in: bool,
    at: Option<Json>,
}

#[derive(Default)]
pub struct Room {
    pub wire: Wire,
    pub login_ms: u64,
    /// How long a move or an input takes to get into the state.
    pub lag_ms: u64,
    /// Between these two it sends no state.
    pub pause_ms: (u64, u64),
    /// Each message as it came, with its sender.
    pub heard: Vec<(Peer, Json)>,
    pub players: BTreeMap<Peer, Player>,
    /// Messages that have yet to take effect, by when they do.
    pub later: Vec<(u64, Peer, Json)>,
    pub next_tick_ms: u64,
}

impl Room {
    pub fn on(wire: Wire) -> Self {
        Self {
            wire,
            ..Self::default()
        }
    }

    pub fn bodies(&self, wanted: &str) -> Vec<&Json> {
        let of_type = self.heard.iter().filter(|(_, it)| it["t"] == wanted);
        of_type.map(|(_, it)| &it["d"]).collect()
    }

    fn send(&self, peer: Peer, message: &Json, replies: &mut Replies) {
        replies.send(peer, |wire| self.wire.write(&message.to_string(), wire));
    }

    fn tick(&mut self, now_ms: u64, replies: &mut Replies) {
        let mut inputs = Vec::new();
        for (_, peer, message) in Vec::from_iter(self.later.extract_if(.., |it| it.0 <= now_ms)) {
            let Some(player) = self.players.get_mut(&peer) else {
                continue;
            };
            let mut reply = match message["t"].as_str().unwrap() {
                "hello" => {
                    player.is_in = true;
                    json!({ "t": "welcome", "d": { "player": peer + 100 } })
                }
                "create" => json!({ "t": "created", "d": { "room": format!("room-{peer}") } }),
                "skill" => json!({ "t": "skill_done", "d": { "done": true } }),
                "sum" => json!({ "result": 3 }),
                "move" => {
                    player.at = Some(
                        json!({ "id": peer + 100, "x": message["d"]["x"], "z": message["d"]["z"] }),
                    );
                    continue;
                }
                "input" => {
                    inputs.push(json!({ "who": peer + 100, "seq": message["d"]["seq"] }));
                    continue;
                }
                _ => continue,
            };
            reply["id"] = message["id"].clone();
            self.send(peer, &reply, replies);
        }
        let players = Vec::from_iter(self.players.values().filter_map(|it| it.at.as_ref()));
        let state = json!({ "t": "state", "d": { "players": players, "inputs": inputs } });
        if !(self.pause_ms.0..self.pause_ms.1).contains(&now_ms) {
            for (&peer, _) in self.players.iter().filter(|(_, it)| it.is_in) {
                self.send(peer, &state, replies);
            }
        }
    }
}

impl Service for Room {
    fn handle(&mut self, now: Moment, event: Event<'_>, replies: &mut Replies) {
        let now_ms = now.as_millis();
        match event {
            Event::Opened(_) => {}
            Event::Closed(peer) => _ = self.players.remove(&peer),
            Event::Timeout => {
                self.next_tick_ms += TICK_MS;
                self.tick(now_ms, replies);
            }
            Event::Received(peer, bytes) => {
                let link = &mut self.players.entry(peer).or_default().link;
                for bytes in link
                    .read(self.wire, bytes, |it| {
                        replies.send(peer, |wire| wire.extend(it))
                    })
                    .unwrap()
                {
                    let Ok(message) = serde_json::from_slice::<Json>(&bytes) else {
                        continue;
                    };
                    let wait_ms = match message["t"].as_str() {
                        Some("hello") => self.login_ms,
                        Some("move" | "input") => self.lag_ms,
                        _ => 0,
                    };
                    self.later.push((now_ms + wait_ms, peer, message.clone()));
                    self.heard.push((peer, message));
                }
            }
        }
    }

    fn deadline(&self) -> Option<Moment> {
        Some(Moment::from_millis(self.next_tick_ms))
    }
}
