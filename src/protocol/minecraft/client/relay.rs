//! Reads the packets that show other players and their moves, for `relay`.

use super::packet_writer::PacketWriter;
use crate::model::{Moment, Point};
use crate::protocol::common::relay::{MOST_WATCHED, Relay, Tolerance};
use crate::protocol::minecraft::dialect::EntityMoves;
use crate::protocol::minecraft::ids::Clientbound;
use crate::protocol::minecraft::wire::{Fields, Malformed};

/// In blocks. Steps are in 4,096ths; 1.8 has 32nds, and some servers round to those in any release.
pub const TOLERANCE: Tolerance = Tolerance {
    fine: 0.001,
    coarse: 0.04,
};

fn read_id(fields: &mut Fields<'_>) -> Result<u64, Malformed> {
    Ok(fields.varint()?.cast_unsigned().into())
}

fn read_position(fields: &mut Fields<'_>, writer: &PacketWriter<'_>) -> Result<Point, Malformed> {
    if writer.dialect.entity_moves != EntityMoves::Coarse {
        return fields.point();
    }
    let [x, y, z] =
        [fields.i32()?, fields.i32()?, fields.i32()?].map(|part| f64::from(part) / 32.0);
    Ok(Point { x, y, z })
}

/// Whether a packet that starts with an entity's id is about a watched one.
#[inline]
pub fn watches(relay: &Relay<Point>, mut head: Fields<'_>) -> bool {
    read_id(&mut head).is_ok_and(|entity| relay.watched().any(|id| id == entity))
}

/// Whether a packet that starts with an entity's id may be about a watched one, by three bytes.
/// `None` while none is watched.
#[inline]
pub fn may_watch(ids: &mut dyn Iterator<Item = u64>) -> Option<impl Fn([u8; 3]) -> bool + use<>> {
    const LOW_BITS: u32 = (1 << 21) - 1;
    let watched: [_; MOST_WATCHED] = std::array::from_fn(|_| Some(ids.next()? as u32 & LOW_BITS));
    watched[0].map(|_| {
        move |start: [u8; 3]| {
            watched.contains(&Some(match start.map(u32::from) {
                [a @ ..0x80, ..] => a,
                [a, b @ ..0x80, _] => a & 0x7f | b << 7,
                [a, b, c] => a & 0x7f | (b & 0x7f) << 7 | (c & 0x7f) << 14,
            }))
        }
    })
}

pub fn appeared(
    relay: &mut Relay<Point>,
    packet: Clientbound,
    mut fields: Fields<'_>,
    arrived: Moment,
    writer: &PacketWriter<'_>,
) -> Result<(), Malformed> {
    let (entity, uuid) = (read_id(&mut fields)?, fields.u128()?);
    if packet == Clientbound::SpawnEntity {
        let _kind = fields.varint()?;
    }
    let position = read_position(&mut fields, writer)?;
    relay.watch(&writer.shared.relay, arrived, entity, uuid, Some(position));
    Ok(())
}

pub fn vanished(
    relay: &mut Relay<Point>,
    packet: Clientbound,
    mut fields: Fields<'_>,
) -> Result<(), Malformed> {
    let count = match packet {
        Clientbound::DestroyEntity => 1,
        _ => fields.length()?,
    };
    for _ in 0..count {
        let entity = read_id(&mut fields)?;
        relay.retain(|id| id != entity);
    }
    Ok(())
}

pub fn stepped(
    relay: &mut Relay<Point>,
    mut fields: Fields<'_>,
    writer: &mut PacketWriter<'_>,
) -> Result<(), Malformed> {
    let entity = read_id(&mut fields)?;
    let layout = writer.dialect.entity_moves;
    // The lowest bit is the ground flag. With a count of 0 there is one step, which has no tick.
    let count = if layout == EntityMoves::Paths {
        fields.length()? >> 1
    } else {
        0
    };
    for _ in 0..count.max(1) {
        if count > 0 {
            let _ticks = fields.varint()?;
        }
        let mut step = Point::default();
        for axis in [&mut step.x, &mut step.y, &mut step.z] {
            *axis = match layout {
                EntityMoves::Coarse => f64::from(fields.i8()?) / 32.0,
                _ => f64::from(fields.i16()?) / 4096.0,
            };
        }
        relay.told_step(&writer.shared.relay, entity, step, writer.outbox);
    }
    Ok(())
}

pub fn jumped(
    relay: &mut Relay<Point>,
    packet: Clientbound,
    mut fields: Fields<'_>,
    writer: &mut PacketWriter<'_>,
) -> Result<(), Malformed> {
    let entity = read_id(&mut fields)?;
    let has_path_type = writer.dialect.entity_moves == EntityMoves::Paths
        && packet == Clientbound::SyncEntityPosition;
    let is_stepped = has_path_type && fields.varint()? != 0;
    for _ in 0..if is_stepped { fields.length()? } else { 1 } {
        let position = read_position(&mut fields, writer)?;
        if is_stepped {
            let _ticks = fields.varint()?;
        }
        relay.told(
            &writer.shared.relay,
            entity,
            || Some(position),
            writer.outbox,
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::minecraft::wire::Put;

    #[test]
    fn three_bytes_never_rule_out_a_watched_entity() {
        let entities = [0_i32, 5, 127, 128, 16_383, 16_384, 3_000_000, -7];
        for entity in entities {
            let may_watch = may_watch(&mut [entity.cast_unsigned().into()].into_iter()).unwrap();
            for other in entities {
                let start = *Vec::new().varint(other).i32(-1).first_chunk().unwrap();
                assert_eq!(may_watch(start), other == entity, "{entity} {other}");
            }
        }
    }
}
