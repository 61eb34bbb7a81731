//! What logged-in players do: moves and their check, sync lists, chat, models and videos.

use std::fmt::Write;

use serde_json::{Value, json};

use super::{HangUp, Kind, MmsServer, Options};
use crate::model::Point;
use crate::practice::{Peer, Replies, Reply};
use crate::protocol::mms::frame::{self, Bytes};
use crate::protocol::mms::text::{self, ModelId, PlayerId};

pub const START: &str = "0 9 0 0 0 0 1 ";
const START_POINT: Point = Point {
    x: 0.0,
    y: 9.0,
    z: 0.0,
};
const RANGE: f64 = 500.0;
/// A move this long on any axis, or to below the floor, sends the player back to the start.
const LONGEST_MOVE: f64 = 700.0;
const FLOOR: f64 = -100.0;

pub struct Player {
    id: PlayerId,
    name: String,
    room: usize,
    place: Point,
    /// The data of the last `POS`, which lists repeat.
    pose: String,
    /// Who was in range at the last list, and is told of this player's moves.
    audience: Vec<Peer>,
}

fn is_within(distance: f64, a: Point, b: Point) -> bool {
    [a.x - b.x, a.y - b.y, a.z - b.z]
        .iter()
        .all(|way| way.abs() < distance)
}

impl Options {
    pub fn model_of(&self, player: PlayerId) -> ModelId {
        player.checked_rem(self.models).map_or(0, |model| model + 1)
    }
}

impl MmsServer {
    pub(super) fn add_player(
        &mut self,
        peer: Peer,
        id: PlayerId,
        name: String,
        replies: &mut Replies,
    ) {
        let room = (id as usize - 1) / self.options.room_size;
        self.rooms.entry(room).or_default().push(peer);
        if let Some(connection) = self.connections.get_mut(&peer) {
            connection.player = Some(Player {
                id,
                name,
                room,
                place: START_POINT,
                pose: START.to_owned(),
                audience: Vec::new(),
            });
        }
        replies.push(Reply::Joined);
    }

    pub(super) fn remove_player(&mut self, peer: Peer, replies: &mut Replies) {
        if let Some(player) = self.connections.remove(&peer).and_then(|gone| gone.player) {
            self.accounts.log_out(player.id);
            self.rooms
                .entry(player.room)
                .or_default()
                .retain(|&other| other != peer);
        }
        self.note_ready(peer, replies);
    }

    pub(super) fn handle_message(
        &mut self,
        peer: Peer,
        name: &[u8],
        data: &[u8],
        replies: &mut Replies,
    ) -> Result<(), HangUp> {
        if let b"REGST" | b"LOGIN" = name {
            return self.admit(peer, name == b"REGST", data, replies);
        }
        let connection = self.connections.get_mut(&peer).ok_or(HangUp)?;
        let Some(player) = &mut connection.player else {
            return Ok(());
        };
        let id = player.id;
        match name {
            b"POS" if let Some(pose) = text::read_pose(data) => {
                if is_within(LONGEST_MOVE, pose.position, player.place) && pose.position.y >= FLOOR
                {
                    (player.place, player.pose) =
                        (pose.position, String::from_utf8_lossy(data).into());
                    connection.send_encrypted("POS", "OK", replies);
                    self.relay(peer, "POS", data, replies);
                } else {
                    (player.place, player.pose) = (START_POINT, START.to_owned());
                    connection.send_encrypted("SETPOS", START, replies);
                }
            }
            b"DIR" if text::numbers::<4>(data).is_some() => self.relay(peer, "DIR", data, replies),
            b"POS" | b"DIR" => {
                connection.decryptor = None;
                connection.send(frame::PLAIN, "HELP", b"", replies);
            }
            b"STATE" => self.relay(peer, "STATE", data, replies),
            b"RES" => {
                let except = (self.options.kind == Kind::Talk).then_some(peer);
                self.broadcast("RES", &signed(id, data), except, replies);
            }
            b"DL" => {
                let request: Value = serde_json::from_slice(data).unwrap_or_default();
                let model = request["model_id"].as_u64().unwrap_or_default();
                let access = json!({
                    "access_key": self.site.grant(),
                    "model_id": model,
                    "model_name": format!("model {model}"),
                    "model_file_name": "model.mv1",
                });
                connection.send_encrypted("ACCESS", access.to_string(), replies);
            }
            b"MOV" if let Some(url) = data.strip_prefix(b"REQUEST ") => {
                self.not_ready = self.rooms.values().flatten().copied().collect();
                self.broadcast("MOV", &[b"DL ", url].concat(), None, replies);
            }
            b"MOV" if data == b"READY" => self.note_ready(peer, replies),
            _ => {}
        }
        Ok(())
    }

    fn player(&self, peer: Peer) -> Option<&Player> {
        self.connections.get(&peer)?.player.as_ref()
    }

    fn relay(&mut self, peer: Peer, name: &str, data: &[u8], replies: &mut Replies) {
        let Some(player) = self
            .player(peer)
            .filter(|player| !player.audience.is_empty())
        else {
            return;
        };
        let message = signed(player.id, data);
        for other in player.audience.clone() {
            if let Some(connection) = self.connections.get_mut(&other) {
                connection.send_encrypted(name, &message, replies);
            }
        }
    }

    fn broadcast(&mut self, name: &str, data: &[u8], except: Option<Peer>, replies: &mut Replies) {
        for peer in self
            .rooms
            .values()
            .flatten()
            .filter(|&&peer| Some(peer) != except)
        {
            if let Some(connection) = self.connections.get_mut(peer) {
                connection.send_encrypted(name, data, replies);
            }
        }
    }

    fn note_ready(&mut self, peer: Peer, replies: &mut Replies) {
        if self.not_ready == [peer] {
            self.broadcast("MOV", b"PLAY ", None, replies);
        }
        self.not_ready.retain(|&other| other != peer);
    }

    pub(super) fn send_lists(&mut self, replies: &mut Replies) {
        for room in self.rooms.values() {
            for &peer in room {
                let (audience, list) = self.list_for(peer, room);
                if let Some(connection) = self.connections.get_mut(&peer)
                    && let Some(player) = &mut connection.player
                {
                    player.audience = audience;
                    connection.round_bytes = 0;
                    connection.send_encrypted("LIST", list, replies);
                }
            }
        }
    }

    fn list_for(&self, peer: Peer, room: &[Peer]) -> (Vec<Peer>, String) {
        let (mut audience, mut list) = (Vec::new(), String::new());
        let here = self.player(peer).map_or(START_POINT, |player| player.place);
        for &other in room.iter().filter(|&&other| other != peer) {
            if let Some(Player {
                id,
                name,
                place,
                pose,
                ..
            }) = self.player(other)
                && is_within(RANGE, here, *place)
            {
                audience.push(other);
                let _ = write!(list, "{id} {name} {pose}{} ", self.options.model_of(*id));
            }
        }
        if list.is_empty() {
            list.push('0');
        }
        (audience, list)
    }
}

/// A message as the others get it, after its sender's id.
fn signed(sender: PlayerId, data: &[u8]) -> Bytes {
    let mut message = Bytes::from_slice(format!("{sender} ").as_bytes());
    message.extend_from_slice(data);
    message
}
