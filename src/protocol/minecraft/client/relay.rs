//! Reads the packets that show other players and their moves, for `relay`.

use super::packet_writer::PacketWriter;
use crate::model::{Moment, Point};
use crate::protocol::common::relay::{MOST_WATCHED, Relay, Tolerance};
use crate::protocol::minecraft::entity_moves::{read_jumps, read_position, read_steps};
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
    let position = read_position(&mut fields, writer.dialect)?;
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
    read_steps(fields, writer.dialect, |step| {
        relay.told_step(&writer.shared.relay, entity, step, writer.outbox);
    })?;
    Ok(())
}

pub fn jumped(
    relay: &mut Relay<Point>,
    packet: Clientbound,
    mut fields: Fields<'_>,
    writer: &mut PacketWriter<'_>,
) -> Result<(), Malformed> {
    let entity = read_id(&mut fields)?;
    read_jumps(packet, fields, writer.dialect, |position| {
        relay.told(
            &writer.shared.relay,
            entity,
            || Some(position),
            writer.outbox,
        );
    })?;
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
