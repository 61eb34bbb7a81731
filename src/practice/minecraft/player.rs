//! One player in the world: where it is, what it has asked for, and what it is about to be sent.

use std::time::Duration;

use super::land::Land;
use super::login::ClientInfo;
use super::packets::{self, OVERWORLD, play};

use super::plugin_state::PluginState;
use super::rules::{self, MOST_FLOATING_TICKS, Verdict};
use super::view::View;
use super::{Peer, Settings};
use crate::model::{Moment, Point, Pose};
use crate::protocol::minecraft::ids::Clientbound;
use crate::protocol::minecraft::wire::{Fields, Malformed, Put};

const KEEP_ALIVE_EVERY: Duration = Duration::from_secs(15);
const WORLD_BORDER: f64 = 3e7;
/// An outbox that has grown past this gives its memory back.
const KEPT_OUTBOX_BYTES: usize = 1024;

pub struct Player {
    pub peer: Peer,
    pub entity: i32,
    pub info: ClientInfo,
    pub pose: Pose,
    /// What the others know of the pose. `None` until the player's first tick.
    pub shown: Option<Pose>,
    pub view: View,
    /// Frames that leave when the tick ends, not yet encrypted.
    pub outbox: Vec<u8>,
    pub is_kicked: bool,
    pub plugins: PluginState,
    teleports: i32,
    /// Moves count only once the newest teleport is confirmed.
    awaits_confirmation: bool,
    is_floating: bool,
    floating_ticks: u32,
    last_keep_alive: Moment,
    awaits_keep_alive: bool,
}

impl Player {
    pub fn new(peer: Peer, entity: i32, info: ClientInfo, position: Point) -> Self {
        Self {
            peer,
            entity,
            info,
            pose: Pose {
                position,
                ..Pose::default()
            },
            shown: None,
            view: View::default(),
            outbox: Vec::new(),
            is_kicked: false,
            plugins: Default::default(),
            teleports: 0,
            awaits_confirmation: true,
            is_floating: false,
            floating_ticks: 0,
            last_keep_alive: Moment::START,
            awaits_keep_alive: false,
        }
    }

    pub fn empty_outbox_into(&mut self, wire: &mut Vec<u8>) {
        wire.append(&mut self.outbox);
        self.outbox.shrink_to(KEPT_OUTBOX_BYTES);
    }

    pub fn enter(&mut self, settings: &Settings, now: Moment) {
        const MAY_FLY: u8 = 4;
        const WAIT_FOR_CHUNKS: u8 = 13;
        let distance = settings.view_distance.into();
        play(&mut self.outbox, Clientbound::Login, |out| {
            out.i32(self.entity).bool(false).length(1).string(OVERWORLD);
            out.length(settings.max_players)
                .varint(distance)
                .varint(distance);
            out.bool(false).bool(true).bool(false);
            // The dimension's type, name and seed; survival mode, and no mode before it.
            out.varint(0).string(OVERWORLD).i64(0).u8(0).u8(0xff);
            out.bool(false)
                .bool(settings.flat)
                .bool(false)
                .varint(0)
                .bool(false)
        });
        play(&mut self.outbox, Clientbound::Abilities, |out| {
            out.u8(if settings.may_fly { MAY_FLY } else { 0 })
                .f32(0.05)
                .f32(0.1)
        });
        self.teleport();
        play(&mut self.outbox, Clientbound::UpdateHealth, |out| {
            out.f32(20.0).varint(20).f32(5.0)
        });
        play(&mut self.outbox, Clientbound::GameStateChange, |out| {
            out.u8(WAIT_FOR_CHUNKS).f32(0.0)
        });
        self.last_keep_alive = now;
    }

    pub fn teleport(&mut self) {
        self.teleports = self.teleports.wrapping_add(1);
        self.awaits_confirmation = true;
        play(&mut self.outbox, Clientbound::Position, |out| {
            out.point(self.pose.position)
                .f32(self.pose.yaw)
                .f32(self.pose.pitch);
            out.u8(0).varint(self.teleports)
        });
    }

    pub fn confirm(&mut self, teleport: i32) {
        self.awaits_confirmation &= teleport != self.teleports;
    }

    pub fn kick(&mut self, reason: &str) {
        if !std::mem::replace(&mut self.is_kicked, true) {
            play(&mut self.outbox, Clientbound::KickDisconnect, |out| {
                packets::text(out, reason)
            });
        }
    }

    /// The pose that a movement packet with these parts claims.
    pub fn claim(
        &self,
        (has_position, has_look): (bool, bool),
        mut fields: Fields<'_>,
    ) -> Result<Pose, Malformed> {
        let mut pose = self.pose;
        if has_position {
            pose.position = fields.point()?;
        }
        if has_look {
            (pose.yaw, pose.pitch) = (fields.f32()?, fields.f32()?);
        }
        pose.on_ground = fields.bool()?;
        Ok(pose)
    }

    /// False if the player is set back.
    pub fn move_to(&mut self, pose: Pose, land: &Land) -> bool {
        let Point { x, y, z } = pose.position;
        if ![x, y, z].iter().all(|part| part.abs() <= WORLD_BORDER) {
            self.kick("Invalid move player packet received");
        } else if !self.awaits_confirmation {
            let verdict = rules::judge(land, self.pose.position, pose.position);
            if verdict == Verdict::SetBack {
                self.teleport();
                return false;
            }
            self.pose = pose;
            self.is_floating = verdict == Verdict::Floating;
        }
        true
    }

    pub fn answer_keep_alive(&mut self, token: i64) {
        let is_right = token == self.last_keep_alive.as_millis().cast_signed();
        if !(std::mem::take(&mut self.awaits_keep_alive) && is_right) {
            self.kick("Timed out");
        }
    }

    /// The checks that the game makes on each tick.
    pub fn check(&mut self, may_fly: bool, now: Moment) {
        self.floating_ticks = if self.is_floating && !may_fly {
            self.floating_ticks + 1
        } else {
            0
        };
        if self.floating_ticks > MOST_FLOATING_TICKS {
            self.kick("Flying is not enabled on this server");
        } else if now - self.last_keep_alive >= KEEP_ALIVE_EVERY {
            if std::mem::replace(&mut self.awaits_keep_alive, true) {
                return self.kick("Timed out");
            }
            self.last_keep_alive = now;
            play(&mut self.outbox, Clientbound::KeepAlive, |out| {
                out.i64(now.as_millis().cast_signed())
            });
        }
    }
}
