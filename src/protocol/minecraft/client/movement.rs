//! Which movement packets a vanilla client of each release sends, and when.

use super::packet_writer::PacketWriter;
use crate::model::{Counter, Output, Point, Pose};
use crate::protocol::minecraft::dialect::{Teleport, TeleportReply};
use crate::protocol::minecraft::ids::Serverbound;
use crate::protocol::minecraft::wire::{Fields, Malformed, Put};

/// The keys of `player_input`.
const FORWARD: u8 = 0x01;
const JUMP: u8 = 0x10;
pub const SNEAK: u8 = 0x20;
pub const SPRINT: u8 = 0x40;

/// The flags of `abilities`.
const FLYING: u8 = 0x02;
const MAY_FLY: u8 = 0x04;

#[derive(Default)]
pub struct Movement {
    /// Where the bot is, by its last tick or the last teleport.
    pub pose: Pose,
    /// The sneak and sprint keys that the script holds down.
    pub held_keys: u8,
    /// What the ticks have told the server. As in the game, a teleport's reply does not count.
    told: Pose,
    told_keys: u8,
    ticks_since_position: u8,
    abilities: u8,
}

fn squared_distance(a: Point, b: Point) -> f64 {
    (a.x - b.x).powi(2) + (a.y - b.y).powi(2) + (a.z - b.z).powi(2)
}

/// The byte that ends every movement packet.
fn flags(pose: &Pose, writer: &PacketWriter<'_>) -> u8 {
    u8::from(pose.on_ground) | u8::from(pose.against_wall && writer.dialect.reports_walls) << 1
}

#[inline]
fn send(pose: &Pose, position: bool, look: bool, writer: &mut PacketWriter<'_>) {
    let packet = match (position, look) {
        (true, true) => Serverbound::PositionLook,
        (true, false) => Serverbound::Position,
        (false, true) => Serverbound::Look,
        (false, false) => Serverbound::Flying,
    };
    let flags = flags(pose, writer);
    writer.send(packet, |body| {
        if position {
            body.point(pose.position);
        }
        if look {
            body.f32(pose.yaw).f32(pose.pitch);
        }
        body.u8(flags);
    });
    writer.count(Counter::MOVES_SENT, 1);
}

impl Movement {
    /// In a new world the game makes a new player, who has told the server nothing.
    pub fn reset(&mut self) {
        *self = Self {
            abilities: self.abilities,
            ..Self::default()
        };
    }

    /// Takes the server's ability flags, and says whether the bot may fly.
    pub fn set_abilities(&mut self, abilities: u8) -> bool {
        self.abilities = abilities;
        abilities & MAY_FLY != 0
    }

    /// Sends what one tick sends, and says whether the server was told of a new position.
    #[inline]
    pub fn tick(&mut self, pose: &Pose, writer: &mut PacketWriter<'_>) -> bool {
        let dialect = writer.dialect;
        self.report_flight(pose, writer);
        self.report_keys(pose, writer);
        self.ticks_since_position += 1;
        let squared = squared_distance(pose.position, self.told.position);
        let has_moved = squared > dialect.least_move.powi(2);
        let position = has_moved || self.ticks_since_position >= dialect.reminder_ticks;
        let look = (pose.yaw, pose.pitch) != (self.told.yaw, self.told.pitch);
        let has_new_flags = flags(pose, writer) != flags(&self.told, writer);
        if position || look || has_new_flags || dialect.reports_every_tick {
            send(pose, position, look, writer);
        }
        writer.send_raw(Serverbound::TickEnd, &[]);
        let held_back = self.told.position;
        (self.told, self.pose) = (*pose, *pose);
        if position {
            self.ticks_since_position = 0;
        } else {
            self.told.position = held_back;
        }
        has_moved
    }

    fn report_keys(&mut self, pose: &Pose, writer: &mut PacketWriter<'_>) {
        let (from, to) = (self.pose.position, pose.position);
        let walks = (from.x, from.z) != (to.x, to.z) || pose.against_wall;
        let jumps = to.y > from.y && self.pose.on_ground && !pose.on_ground;
        let keys = self.held_keys | (FORWARD * u8::from(walks)) | (JUMP * u8::from(jumps));
        if keys != self.told_keys {
            self.told_keys = keys;
            writer.send_raw(Serverbound::PlayerInput, &[keys]);
        }
    }

    fn report_flight(&mut self, pose: &Pose, writer: &mut PacketWriter<'_>) {
        if self.abilities & MAY_FLY == 0 || pose.flying == (self.abilities & FLYING != 0) {
            return;
        }
        self.abilities ^= FLYING;
        let has_speeds = writer.dialect.abilities_have_speeds;
        writer.send(Serverbound::Abilities, |body| {
            if has_speeds {
                body.u8(self.abilities).f32(0.05).f32(0.1)
            } else {
                body.u8(self.abilities & FLYING)
            };
        });
    }

    /// Says again where the bot is, outside the tick's one packet.
    pub fn repeat_position(&self, writer: &mut PacketWriter<'_>) {
        send(&self.pose, true, true, writer);
    }

    /// Follows a teleport, and gives the new pose.
    pub fn teleport(
        &mut self,
        mut fields: Fields<'_>,
        writer: &mut PacketWriter<'_>,
    ) -> Result<Pose, Malformed> {
        let layout = writer.dialect.teleport;
        let has_velocity = layout == Teleport::IdFirstWithVelocity;
        let mut id = if has_velocity { fields.varint()? } else { 0 };
        let given = fields.point()?;
        if has_velocity {
            fields.point()?;
        }
        let (yaw, pitch) = (fields.f32()?, fields.f32()?);
        let relative = if has_velocity {
            fields.i32()?
        } else {
            fields.u8()?.into()
        };
        if layout == Teleport::IdLast {
            id = fields.varint()?;
        }
        let old = self.pose;
        let base = |bit: u8, old: f64| if relative >> bit & 1 == 1 { old } else { 0.0 };
        let position = Point {
            x: base(0, old.position.x) + given.x,
            y: base(1, old.position.y) + given.y,
            z: base(2, old.position.z) + given.z,
        };
        let yaw = base(3, old.yaw.into()) as f32 + yaw;
        let pitch = base(4, old.pitch.into()) as f32 + pitch;
        if !(position.x + position.y + position.z + f64::from(yaw + pitch)).is_finite() {
            return Err(Malformed("a teleport leads to no finite place"));
        }
        self.pose = Pose {
            position,
            yaw,
            pitch: pitch.clamp(-90.0, 90.0),
            ..Pose::default()
        };
        let reply = writer.dialect.teleport_reply;
        if reply == TeleportReply::MoveThenConfirm {
            self.repeat_position(writer);
        }
        writer.send(Serverbound::TeleportConfirm, |body| {
            body.varint(id);
            if reply == TeleportReply::ConfirmWithPose {
                body.point(position).f32(yaw).f32(self.pose.pitch);
            }
        });
        if reply == TeleportReply::ConfirmThenMove {
            self.repeat_position(writer);
        }
        Ok(self.pose)
    }
}

pub fn knock_back(fields: Fields<'_>, writer: &mut PacketWriter<'_>) -> Result<(), Malformed> {
    let velocity = read_velocity(fields, writer.dialect.velocity_is_packed)?;
    writer.outbox.push(Output::Pushed(velocity));
    Ok(())
}

/// In blocks a tick.
fn read_velocity(mut fields: Fields<'_>, is_packed: bool) -> Result<Point, Malformed> {
    fields.varint()?;
    let [x, y, z] = if is_packed {
        // Three 15-bit fractions of a scale, whose low bits and "more follow" flag come first.
        let first = fields.u8()?;
        if first == 0 {
            return Ok(Point::default());
        }
        let second = u64::from(fields.u8()?);
        let bits = u64::from(fields.i32()?.cast_unsigned()) << 16 | second << 8;
        let bits = bits | u64::from(first);
        let high = if first & 4 == 0 { 0 } else { fields.varint()? };
        let scale = f64::from(high.cast_unsigned()) * 4.0 + f64::from(first & 3);
        [3, 18, 33]
            .map(|shift| ((bits >> shift & 0x7fff).min(32766) as f64 / 16383.0 - 1.0) * scale)
    } else {
        [fields.i16()?, fields.i16()?, fields.i16()?].map(|part| f64::from(part) / 8000.0)
    };
    Ok(Point { x, y, z })
}
