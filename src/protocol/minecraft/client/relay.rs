//! `relay`: follows a few other bots through the server's updates, and finds the move behind each.

use std::sync::Arc;

use super::factory::Shared;
use super::packet_writer::PacketWriter;
use crate::model::{Beacon, Metric, Moment, Output, Point};
use crate::protocol::minecraft::ids::Clientbound;
use crate::protocol::minecraft::wire::{Fields, Malformed};

/// So that a crowd costs a bot no more than a pair does.
const MOST_WATCHED: usize = 2;
/// How far a relayed position may be from the one sent, in blocks. The first fits steps of 1/4096.
/// The second fits 1.8, and servers that round to its 1/32 in later releases too.
const TOLERANCES: [f64; 2] = [0.001, 0.04];

struct Watched {
    entity: i32,
    beacon: Arc<Beacon>,
    position: Point,
    last_match: Moment,
}

#[derive(Default)]
pub struct Relay {
    is_on: bool,
    own: Option<Arc<Beacon>>,
    watched: Vec<Watched>,
}

fn read_position(fields: &mut Fields<'_>, line: &PacketWriter<'_>) -> Result<Point, Malformed> {
    if !line.dialect.entities_are_coarse {
        return fields.point();
    }
    let [x, y, z] =
        [fields.i32()?, fields.i32()?, fields.i32()?].map(|part| f64::from(part) / 32.0);
    Ok(Point { x, y, z })
}

impl Relay {
    pub fn enrol(&mut self, uuid: u128, shared: &Shared) {
        self.is_on = shared.needs.relay;
        self.own = self.is_on.then(|| shared.relay.claim(uuid)).flatten();
    }

    #[inline]
    pub fn publish(&self, position: Point, line: &mut PacketWriter<'_>) {
        if let Some(beacon) = &self.own {
            beacon.publish(line.now, position, line.outbox);
        }
    }

    pub fn retract(&self) {
        self.own.iter().for_each(|beacon| beacon.retract());
    }

    pub fn has_room(&self) -> bool {
        self.is_on && self.watched.len() < MOST_WATCHED
    }

    #[inline]
    pub fn is_watching(&self) -> bool {
        !self.watched.is_empty()
    }

    /// Whether a packet that starts with an entity's id is about a watched one.
    #[inline]
    pub fn watches(&self, mut head: Fields<'_>) -> bool {
        let is_watched = |entity| self.watched.iter().any(|other| other.entity == entity);
        self.is_watching() && head.varint().is_ok_and(is_watched)
    }

    /// Whether a packet that starts with an entity's id may be about a watched one, by three bytes.
    /// `None` while none is watched.
    #[inline]
    pub fn may_watch(&self) -> Option<impl Fn([u8; 3]) -> bool + use<>> {
        const LOW_BITS: u32 = (1 << 21) - 1;
        let low = |place: usize| Some(self.watched.get(place)?.entity.cast_unsigned() & LOW_BITS);
        let watched: [_; MOST_WATCHED] = std::array::from_fn(low);
        self.is_watching().then_some(move |start: [u8; 3]| {
            watched.contains(&Some(match start.map(u32::from) {
                [a @ ..0x80, ..] => a,
                [a, b @ ..0x80, _] => a & 0x7f | b << 7,
                [a, b, c] => a & 0x7f | (b & 0x7f) << 7 | (c & 0x7f) << 14,
            }))
        })
    }

    pub fn look_away(&mut self) {
        self.watched.clear();
    }

    pub fn appeared(
        &mut self,
        packet: Clientbound,
        mut fields: Fields<'_>,
        line: &PacketWriter<'_>,
    ) -> Result<(), Malformed> {
        let (entity, uuid) = (fields.varint()?, fields.u128()?);
        self.watched.retain(|other| other.entity != entity);
        let Some(beacon) = line.shared.relay.find(uuid) else {
            return Ok(());
        };
        if packet == Clientbound::SpawnEntity {
            let _kind = fields.varint()?;
        }
        let position = read_position(&mut fields, line)?;
        // Moves up to this one are past, though the player may come by their places again.
        let next_visit = |&after: &Moment| beacon.sent(after, position, TOLERANCES[1]);
        let last_match = std::iter::successors(Some(Moment::START), next_visit).last();
        self.watched.reserve_exact(1);
        self.watched.push(Watched {
            entity,
            beacon,
            position,
            last_match: last_match.unwrap_or_default(),
        });
        Ok(())
    }

    pub fn vanished(
        &mut self,
        packet: Clientbound,
        mut fields: Fields<'_>,
    ) -> Result<(), Malformed> {
        let count = match packet {
            Clientbound::DestroyEntity => 1,
            _ => fields.length()?,
        };
        for _ in 0..count {
            let entity = fields.varint()?;
            self.watched.retain(|other| other.entity != entity);
        }
        Ok(())
    }

    fn find(&mut self, entity: i32) -> Option<&mut Watched> {
        self.watched.iter_mut().find(|other| other.entity == entity)
    }

    pub fn stepped(
        &mut self,
        mut fields: Fields<'_>,
        line: &mut PacketWriter<'_>,
    ) -> Result<(), Malformed> {
        let Some(watched) = self.find(fields.varint()?) else {
            return Ok(());
        };
        let mut position = watched.position;
        for axis in [&mut position.x, &mut position.y, &mut position.z] {
            *axis += match line.dialect.entities_are_coarse {
                true => f64::from(fields.i8()?) / 32.0,
                false => f64::from(fields.i16()?) / 4096.0,
            };
        }
        watched.moved_to(position, line);
        Ok(())
    }

    pub fn jumped(
        &mut self,
        mut fields: Fields<'_>,
        line: &mut PacketWriter<'_>,
    ) -> Result<(), Malformed> {
        if let Some(watched) = self.find(fields.varint()?) {
            watched.moved_to(read_position(&mut fields, line)?, line);
        }
        Ok(())
    }
}

impl Watched {
    fn moved_to(&mut self, position: Point, line: &mut PacketWriter<'_>) {
        let old = std::mem::replace(&mut self.position, position);
        let gaps = [old.x - position.x, old.y - position.y, old.z - position.z];
        // Servers repeat a position now and then. That is no news of a move.
        if gaps.iter().all(|gap| gap.abs() <= TOLERANCES[0]) {
            return;
        }
        let sent = |tolerance| self.beacon.sent(self.last_match, position, tolerance);
        if let Some(sent) = TOLERANCES.into_iter().find_map(sent) {
            self.last_match = sent;
            line.outbox.push(Output::Measured(Metric::RELAY, sent));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::minecraft::wire::Put;

    #[test]
    fn three_bytes_never_rule_out_a_watched_entity() {
        let entities = [0, 5, 127, 128, 16_383, 16_384, 3_000_000, -7];
        for entity in entities {
            let watched = Watched {
                entity,
                beacon: Arc::default(),
                position: Point::default(),
                last_match: Moment::START,
            };
            let relay = Relay {
                watched: vec![watched],
                ..Relay::default()
            };
            for other in entities {
                let start = *Vec::new().varint(other).i32(-1).first_chunk().unwrap();
                assert_eq!(
                    relay.may_watch().unwrap()(start),
                    other == entity,
                    "{entity} {other}"
                );
            }
        }
    }
}
