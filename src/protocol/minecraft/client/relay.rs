//! Reads the packets that show other players and their moves, for `relay`.

use super::packet_writer::PacketWriter;
use crate::model::{Moment, Point};
use crate::protocol::common::relay::{Relay, Tolerance};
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
