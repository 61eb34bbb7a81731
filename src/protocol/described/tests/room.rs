//! A game for the tests: JSON in an envelope, with a tick of 50 ms, on lines, datagrams or a WebSocket.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use crate::model::Moment;
use crate::practice::{Event, Peer, Replies, Service};
use crate::protocol::described::transport::websocket::upgrade::accept_for;

const TICK_MS: u64 = 50;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Wire {
    #[default]
    Lines,
    Datagrams,
    WebSocket,
}

#[derive(Default)]
pub struct Player {
    unread: Vec<u8>,
    is_upgraded: bool,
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
        let text = message.to_string();
        replies.send(peer, |wire| {
            if self.wire == Wire::WebSocket {
                wire.extend([0x81, 126]);
                wire.extend((text.len() as u16).to_be_bytes());
            }
            wire.extend(text.as_bytes());
            wire.extend((self.wire == Wire::Lines).then_some(b'\n'));
        });
    }

    /// The next whole message, which is empty for a frame that holds none.
    fn cut(&mut self, peer: Peer, replies: &mut Replies) -> Option<Vec<u8>> {
        let player = self.players.get_mut(&peer)?;
        let unread = &mut player.unread;
        match self.wire {
            Wire::Datagrams => Some(std::mem::take(unread)).filter(|it| !it.is_empty()),
            Wire::Lines => Some(
                unread
                    .drain(..=unread.iter().position(|&it| it == b'\n')?)
                    .collect(),
            ),
            Wire::WebSocket if !player.is_upgraded => {
                replies.send(peer, |wire| wire.extend(consent(unread)));
                unread.clear();
                player.is_upgraded = true;
                None
            }
            Wire::WebSocket => {
                let length = usize::from(unread.get(1)? & 0x7f);
                let frame = Vec::from_iter(unread.drain(..6 + length));
                Some(
                    (0..length)
                        .map(|place| frame[6 + place] ^ frame[2 + place % 4])
                        .collect(),
                )
            }
        }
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

/// A server's reply to an upgrade.
pub fn consent(request: &[u8]) -> Vec<u8> {
    let request = String::from_utf8_lossy(request);
    let key = request
        .lines()
        .find_map(|line| line.strip_prefix("Sec-WebSocket-Key: "));
    format!(
        "HTTP/1.1 101 OK\r\nsec-websocket-accept: {}\r\n\r\n",
        accept_for(key.unwrap())
    )
    .into()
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
                self.players.entry(peer).or_default().unread.extend(&*bytes);
                while let Some(bytes) = self.cut(peer, replies) {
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
