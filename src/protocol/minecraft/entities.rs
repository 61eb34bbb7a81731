//! What kind of thing an entity is, from the generated `entities.txt`, and what it is called.

use super::dialect::Dialect;
use super::ids::{Clientbound, Release};
use super::since::{V1_9, V1_11, V1_13, V1_14, V1_19, V1_19_3, V1_19_4, V1_20_2};
use super::text;
use super::wire::{Fields, Malformed};

const TABLE: &str = include_str!("entities.txt");
const MOST_NAME_BYTES: usize = 128;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Player,
    /// A player that is none, or an invisible box that is there to be clicked.
    Npc,
    Mob,
    /// An armour stand or a floating text.
    Label,
}

/// A letter for each of a release's types of entity, from 1.14.
#[derive(Clone, Copy)]
pub struct EntityTypes(&'static [u8]);

impl EntityTypes {
    pub fn of(release: Release) -> Self {
        Self(release.row_in(TABLE).unwrap_or_default().as_bytes())
    }

    fn kind(self, number: usize) -> Option<Kind> {
        Some(match self.0.get(number)? {
            b'p' => Kind::Player,
            b'n' => Kind::Npc,
            b'm' => Kind::Mob,
            b'l' => Kind::Label,
            _ => return None,
        })
    }
}

/// Reads the type in a packet that shows an entity. `None` for one that no verb is for, such as an arrow.
pub fn read_kind(
    packet: Clientbound,
    fields: &mut Fields<'_>,
    types: EntityTypes,
    protocol: i32,
) -> Result<Option<Kind>, Malformed> {
    const STAND_AS_OBJECT: u8 = 78;
    let stand_as_mob = if protocol < V1_13 { 30 } else { 1 };
    let mob = |number| {
        Some(if number == stand_as_mob {
            Kind::Label
        } else {
            Kind::Mob
        })
    };
    Ok(match (packet, protocol) {
        (Clientbound::NamedEntitySpawn, _) => Some(Kind::Player),
        (_, V1_14..) => types.kind(fields.length()?),
        (Clientbound::SpawnEntity, _) => (fields.u8()? == STAND_AS_OBJECT).then_some(Kind::Label),
        (_, V1_11..) => mob(fields.length()?),
        _ => mob(fields.u8()?.into()),
    })
}

fn kept(name: &str) -> Box<str> {
    name[..name.floor_char_boundary(MOST_NAME_BYTES)]
        .to_lowercase()
        .into()
}

/// The name in an entity's metadata, in lower case. Its entries come in any order and have no
/// lengths, so this looks for the bytes that start a name, in place of knowing every other entry.
pub fn find_name(metadata: Fields<'_>, dialect: &Dialect) -> Option<Box<str>> {
    /// Other entries seldom hold those bytes, and each try may read much.
    const MOST_TRIES: usize = 4;
    // The index and the type of the custom name, and of a floating text's text.
    let starts: &[&[u8]] = match dialect.release.number() {
        ..V1_9 => &[&[0x82]],
        V1_9..V1_13 => &[&[2, 3]],
        V1_13..V1_19_3 => &[&[2, 5, 1]],
        V1_19_3..V1_19_4 => &[&[2, 6, 1]],
        V1_19_4..V1_20_2 => &[&[2, 6, 1], &[22, 5]],
        _ => &[&[2, 6, 1], &[23, 5]],
    };
    let after_start = |offset| {
        starts
            .iter()
            .find_map(|it| metadata.0[offset..].strip_prefix(*it))
    };
    let tries = (0..metadata.0.len())
        .filter_map(after_start)
        .take(MOST_TRIES);
    let mut names =
        tries.filter_map(|rest| text::read(&mut Fields(rest), dialect.text_is_nbt).ok());
    names.find(|name| !name.is_empty()).map(|name| kept(&name))
}

/// Gives each player that a packet adds to the list, with its name in lower case.
pub fn read_listed(
    mut fields: Fields<'_>,
    dialect: &Dialect,
    mut add: impl FnMut(u128, Box<str>),
) -> Result<(), Malformed> {
    const KEY: u8 = 2;
    const MODE: u8 = 4;
    const LISTED: u8 = 8;
    const LATENCY: u8 = 16;
    const DISPLAY_NAME: u8 = 32;
    const ORDER: u8 = 64;
    const HAT: u8 = 128;
    let protocol = dialect.release.number();
    let parts = match (protocol, fields.u8()?) {
        (V1_19_3.., parts) if parts & 1 == 1 => parts,
        (..V1_19_3, 0) => MODE | LATENCY | DISPLAY_NAME,
        _ => return Ok(()),
    };
    for _ in 0..fields.length()? {
        add(fields.u128()?, kept(&text::from_string(fields.string()?)));
        for _ in 0..fields.length()? {
            let _property = (
                fields.bytes()?,
                fields.bytes()?,
                fields.optional(Fields::bytes)?,
            );
        }
        for part in [KEY, MODE, LISTED, LATENCY, DISPLAY_NAME, ORDER, HAT] {
            match parts & part {
                0 => {}
                KEY => _ = fields.optional(|it| it.u128().and_then(|_| skip_key(it)))?,
                DISPLAY_NAME => _ = fields.optional(|it| text::read(it, dialect.text_is_nbt))?,
                _ => _ = fields.varint()?,
            }
        }
        if (V1_19..V1_19_3).contains(&protocol) {
            fields.optional(skip_key)?;
        }
    }
    Ok(())
}

fn skip_key(fields: &mut Fields<'_>) -> Result<(), Malformed> {
    let (_expiry, _key, _signature) = (fields.i64()?, fields.bytes()?, fields.bytes()?);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_release_with_numbered_types_has_its_row() {
        for release in Release::all().filter(|it| it.number() >= V1_14) {
            assert!(
                EntityTypes::of(release).0.contains(&b'p'),
                "{release}: run tools/minecraft_things.py"
            );
        }
    }
}
