//! What players learn of each other. Each sees and hears only its party, the players with indexes
//! next to its own, so the server's work grows with their number and not with its square.

use super::packets::{self, play};
use super::player::Player;
use crate::model::Point;
use crate::protocol::minecraft::ids::Clientbound;
use crate::protocol::minecraft::uuid;
use crate::protocol::minecraft::wire::Put;

pub const PARTY_SIZE: usize = 16;
const PLAYER_ENTITY: i32 = 128;
const STEPS_A_BLOCK: f64 = 4096.0;

pub type Party = [Option<Player>; PARTY_SIZE];

fn steps(Point { x, y, z }: Point) -> [i64; 3] {
    [x, y, z].map(|part| (part * STEPS_A_BLOCK).round() as i64)
}

fn angle(degrees: f32) -> u8 {
    (degrees * 256.0 / 360.0) as i32 as u8
}

/// Sends frames to those who are in the world, but for one of them.
pub fn broadcast(party: &mut Party, but: Option<usize>, frames: &[u8]) {
    for (index, player) in party.iter_mut().enumerate() {
        if let Some(player) = player.as_mut().filter(|player| player.shown.is_some())
            && but != Some(index)
        {
            player.outbox.raw(frames);
        }
    }
}

fn write_arrival(player: &Player, frames: &mut Vec<u8>) {
    const ADD_PLAYER: u8 = 1;
    let Some(pose) = player.shown else {
        return;
    };
    let (name, yaw) = (&player.info.name, angle(pose.yaw));
    let uuid = uuid::offline(name);
    play(frames, Clientbound::PlayerInfo, |out| {
        out.u8(ADD_PLAYER)
            .length(1)
            .u128(uuid)
            .string(name)
            .length(0)
    });
    play(frames, Clientbound::SpawnEntity, |out| {
        out.varint(player.entity)
            .u128(uuid)
            .varint(PLAYER_ENTITY)
            .point(pose.position);
        out.raw(&[angle(pose.pitch), yaw, yaw])
            .varint(0)
            .raw(&[0; 6])
    });
}

/// Shows a newcomer and its party to each other.
pub fn announce_join(party: &mut Party, index: usize) {
    let (mut others, mut arrival) = (Vec::new(), Vec::new());
    for player in party.iter().flatten() {
        write_arrival(player, &mut others);
    }
    if let Some(newcomer) = &mut party[index] {
        newcomer.outbox.raw(&others);
        newcomer.shown = Some(newcomer.pose);
        write_arrival(newcomer, &mut arrival);
    }
    broadcast(party, Some(index), &arrival);
}

pub fn announce_leave(party: &mut Party, player: &Player) {
    let mut frames = Vec::new();
    play(&mut frames, Clientbound::EntityDestroy, |out| {
        out.length(1).varint(player.entity)
    });
    play(&mut frames, Clientbound::PlayerRemove, |out| {
        out.length(1).u128(uuid::offline(&player.info.name))
    });
    broadcast(party, None, &frames);
}

pub fn write_chat(frames: &mut Vec<u8>, line: &str) {
    play(frames, Clientbound::SystemChat, |out| {
        packets::text(out, line).bool(false)
    });
}

pub fn chat(party: &mut Party, line: &str) {
    let mut frames = Vec::new();
    write_chat(&mut frames, line);
    broadcast(party, None, &frames);
}

/// As in the game, a step is relative unless it is too long or the ground flag has changed.
fn write_move(player: &mut Player, frames: &mut Vec<u8>) {
    let pose = player.pose;
    let Some(shown) = player.shown.as_mut().filter(|shown| **shown != pose) else {
        return;
    };
    let (from, to) = (steps(shown.position), steps(pose.position));
    let step = [0, 1, 2].map(|axis| i16::try_from(to[axis] - from[axis]).ok());
    let look = [angle(pose.yaw), angle(pose.pitch), pose.on_ground.into()];
    match step {
        [Some(x), Some(y), Some(z)] if shown.on_ground == pose.on_ground => {
            play(frames, Clientbound::EntityMoveLook, |out| {
                out.varint(player.entity).i16(x).i16(y).i16(z).raw(&look)
            });
        }
        _ => play(frames, Clientbound::EntityTeleport, |out| {
            out.varint(player.entity).point(pose.position).raw(&look)
        }),
    }
    *shown = pose;
}

pub fn relay_moves(party: &mut Party) {
    let mut frames = Vec::new();
    for index in 0..PARTY_SIZE {
        if let Some(player) = &mut party[index] {
            frames.clear();
            write_move(player, &mut frames);
            broadcast(party, Some(index), &frames);
        }
    }
}
