//! Reads where an entity is and how it moves, from the fields after its id.

use super::dialect::{Dialect, EntityMoves};
use super::ids::Clientbound;
use super::wire::{Fields, Malformed};
use crate::model::Point;

pub fn read_position(fields: &mut Fields<'_>, dialect: &Dialect) -> Result<Point, Malformed> {
    if dialect.entity_moves != EntityMoves::Coarse {
        return fields.point();
    }
    let [x, y, z] =
        [fields.i32()?, fields.i32()?, fields.i32()?].map(|part| f64::from(part) / 32.0);
    Ok(Point { x, y, z })
}

#[inline]
pub fn read_steps(
    mut fields: Fields<'_>,
    dialect: &Dialect,
    mut take: impl FnMut(Point),
) -> Result<(), Malformed> {
    let layout = dialect.entity_moves;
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
        take(step);
    }
    Ok(())
}

/// Gives each whole position in the packet.
pub fn read_jumps(
    packet: Clientbound,
    mut fields: Fields<'_>,
    dialect: &Dialect,
    mut take: impl FnMut(Point),
) -> Result<(), Malformed> {
    let has_path_type =
        dialect.entity_moves == EntityMoves::Paths && packet == Clientbound::SyncEntityPosition;
    let is_stepped = has_path_type && fields.varint()? != 0;
    for _ in 0..if is_stepped { fields.length()? } else { 1 } {
        take(read_position(&mut fields, dialect)?);
        if is_stepped {
            let _ticks = fields.varint()?;
        }
    }
    Ok(())
}
