//! Which world a bot enters at a join or a respawn, and how far that world reaches up and down.

use super::{digest, since};
use crate::protocol::minecraft::wire::{Fields, Malformed, Tag};
use crate::world::Extent;

const REGISTRY: &str = "minecraft:dimension_type";
const MOST_TYPES: usize = 4096;
const CLASSIC: Extent = Extent {
    floor: 0,
    sections: 16,
};
const DEEP: Extent = Extent {
    floor: -64,
    sections: 24,
};

pub struct World {
    pub name: u64,
    /// A hash of the world's seed, which tells apart the backends of a proxy. 0 before 1.15.
    pub seed: i64,
    pub extent: Extent,
    /// Whether sections come with sky light. It matters only before 1.14.
    pub has_sky: bool,
}

/// The server's kinds of dimension, by name and in the order of their numbers.
#[derive(Default)]
pub struct DimensionTypes(Vec<(u64, Extent)>);

fn bare(name: &str) -> &str {
    name.strip_prefix("minecraft:").unwrap_or(name)
}

/// Whether a `registry_data` packet that starts so may hold the dimension types.
pub fn holds_types(protocol: i32, mut head: Fields<'_>) -> bool {
    protocol < since::V1_20_5 || head.string().is_ok_and(|name| bare(name) == bare(REGISTRY))
}

/// The extent that a type's data gives. Without data, it is that of the game's type of this name.
fn extent(protocol: i32, name: &str, data: Option<Tag<'_>>) -> Extent {
    let described = data.and_then(|data| {
        Some(Extent {
            floor: data.get("min_y")?.integer()?.try_into().ok()?,
            sections: (data.get("height")?.integer()? / 16).try_into().ok()?,
        })
    });
    let is_deep = protocol >= since::V1_18 && bare(name).starts_with("overworld");
    described.unwrap_or(if is_deep { DEEP } else { CLASSIC })
}

impl DimensionTypes {
    pub fn read_registry(
        &mut self,
        protocol: i32,
        mut fields: Fields<'_>,
    ) -> Result<(), Malformed> {
        if protocol < since::V1_20_5 {
            return self.read_codec(protocol, fields.nbt(false)?);
        }
        if bare(fields.string()?) != bare(REGISTRY) {
            return Ok(());
        }
        self.0.clear();
        (0..fields.length()?).try_for_each(|_| {
            let name = fields.string()?;
            self.add(protocol, name, fields.optional(|fields| fields.nbt(false))?)
        })
    }

    /// Before 1.20.5 all registries come in one tree.
    fn read_codec(&mut self, protocol: i32, codec: Tag<'_>) -> Result<(), Malformed> {
        self.0.clear();
        let list = codec.get(REGISTRY).and_then(|types| types.get("value"));
        list.into_iter().flat_map(Tag::items).try_for_each(|entry| {
            let name = entry.get("name").and_then(Tag::string).unwrap_or_default();
            self.add(protocol, &name, entry.get("element"))
        })
    }

    fn add(&mut self, protocol: i32, name: &str, data: Option<Tag<'_>>) -> Result<(), Malformed> {
        if self.0.len() == MOST_TYPES {
            return Err(Malformed("there are over 4,096 dimension types"));
        }
        self.0
            .push((digest(bare(name)), extent(protocol, name, data)));
        Ok(())
    }

    pub fn read_login(
        &mut self,
        protocol: i32,
        mut fields: Fields<'_>,
    ) -> Result<World, Malformed> {
        // The entity id, then game modes and the hardcore flag.
        fields.take(match protocol {
            since::V1_16..since::V1_16_2 => 6,
            since::V1_16_2..since::V1_20_2 => 7,
            _ => 5,
        })?;
        if protocol < since::V1_9_1 {
            return Ok(numbered(fields.i8()?.into(), 0));
        }
        if protocol >= since::V1_16 {
            (0..fields.length()?).try_for_each(|_| fields.bytes().map(drop))?;
        }
        match protocol {
            ..since::V1_16 => {}
            since::V1_16..since::V1_20_2 => self.read_codec(protocol, fields.nbt(true)?)?,
            _ => {
                // The most players and two distances, then three flags.
                (0..3).try_for_each(|_| fields.varint().map(drop))?;
                fields.take(3)?;
            }
        }
        self.read_respawn(protocol, fields)
    }

    pub fn read_respawn(&self, protocol: i32, mut fields: Fields<'_>) -> Result<World, Malformed> {
        let known = match protocol {
            ..since::V1_15 => return Ok(numbered(fields.i32()?, 0)),
            since::V1_15..since::V1_16 => return Ok(numbered(fields.i32()?, fields.i64()?)),
            since::V1_16_2..since::V1_19 => Some(extent(protocol, "", Some(fields.nbt(true)?))),
            since::V1_20_5.. => self.0.get(fields.length()?).map(|&(_, extent)| extent),
            _ => {
                let kind = digest(bare(fields.string()?));
                let found = self.0.iter().find(|&&(name, _)| name == kind);
                found.map(|&(_, extent)| extent)
            }
        };
        let name = fields.string()?;
        Ok(World {
            name: digest(bare(name)),
            seed: fields.i64()?,
            extent: known.unwrap_or_else(|| extent(protocol, name, None)),
            has_sky: true,
        })
    }
}

/// Before 1.16 a world has only a number: 0 is the overworld.
fn numbered(dimension: i32, seed: i64) -> World {
    World {
        name: digest(dimension),
        seed,
        extent: CLASSIC,
        has_sky: dimension == 0,
    }
}
