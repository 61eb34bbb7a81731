//! The players, mobs and name tags that a bot has in view.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use super::Handler;
use crate::model::{Moment, Point};
use crate::protocol::minecraft::entities::{self, Kind};
use crate::protocol::minecraft::entity_moves::{read_jumps, read_position, read_steps};
use crate::protocol::minecraft::ids::Clientbound;
use crate::protocol::minecraft::since::{V1_9, V1_15, V1_19_4};
use crate::protocol::minecraft::wire::{Fields, Malformed};

/// Further ones are not seen.
const MOST_ENTITIES: usize = 4096;
const MOST_LISTED_PLAYERS: usize = 1024;
/// The game ignores hits for this long after one, and on a player for this long after it spawns.
const IMMUNE_AFTER_HIT: Duration = Duration::from_millis(500);
const IMMUNE_AFTER_SPAWN: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
pub struct Entity {
    pub id: i32,
    kind: Kind,
    pub position: Point,
    pub immune_until: Moment,
}

#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    Any(Kind),
    Named(&'a str),
}

impl fmt::Display for Wanted<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any(Kind::Player) => formatter.write_str("player"),
            Self::Any(_) => formatter.write_str("mob"),
            Self::Named(name) => write!(formatter, "entity named {name:?}"),
        }
    }
}

#[derive(Default)]
pub struct Tracker {
    /// In order of id.
    entities: Vec<Entity>,
    /// Custom names and floating texts, in lower case.
    names: Vec<(i32, Box<str>)>,
    /// Newest last.
    listed: VecDeque<Listed>,
}

/// A player in the server's list. It is small, since a crowd has one for each bot in each bot.
struct Listed {
    uuid_end: u32,
    entity: Option<i32>,
    /// In lower case, padded with zeros. The game allows no longer name.
    name: [u8; 16],
}

impl Tracker {
    pub fn clear(&mut self, is_new_server: bool) {
        (self.entities, self.names) = (Vec::new(), Vec::new());
        if is_new_server {
            self.listed.clear();
        }
    }

    fn index(&self, id: i32) -> Result<usize, usize> {
        self.entities.binary_search_by_key(&id, |entity| entity.id)
    }

    fn get(&mut self, id: i32) -> Option<&mut Entity> {
        self.index(id).ok().map(|index| &mut self.entities[index])
    }

    fn remove(&mut self, id: i32) {
        if let Ok(index) = self.index(id) {
            self.entities.remove(index);
            self.names.retain(|(known, _)| *known != id);
        }
    }

    fn add(&mut self, entity: Entity, uuid: u128) {
        self.remove(entity.id);
        if let (Err(index), ..MOST_ENTITIES) = (self.index(entity.id), self.entities.len()) {
            self.entities.insert(index, entity);
            if let Some(listed) = self
                .listed
                .iter_mut()
                .rfind(|it| it.uuid_end == uuid as u32)
            {
                listed.entity = Some(entity.id);
            }
        }
    }

    fn list(&mut self, uuid: u128, name: &str) {
        if self.listed.len() == MOST_LISTED_PLAYERS {
            self.listed.pop_front();
        }
        self.listed.push_back(Listed {
            uuid_end: uuid as u32,
            entity: None,
            name: std::array::from_fn(|index| name.as_bytes().get(index).copied().unwrap_or(0)),
        });
    }

    fn rename(&mut self, id: i32, name: Box<str>) {
        self.names.retain(|(known, _)| *known != id);
        self.names.push((id, name));
    }

    pub fn nearest(
        &self,
        here: Point,
        wanted: Wanted<'_>,
        is_fit: impl Fn(&Entity) -> bool,
    ) -> Option<Entity> {
        let candidates = match wanted {
            Wanted::Any(kind) => Vec::from_iter(self.entities.iter().filter(|it| it.kind == kind)),
            Wanted::Named(name) => {
                let name = name.to_lowercase();
                let custom = self.names.iter().filter(|(_, known)| known.contains(&name));
                let listed = (self.listed.iter())
                    .filter(|it| String::from_utf8_lossy(&it.name).contains(&name));
                let ids = custom
                    .map(|it| it.0)
                    .chain(listed.filter_map(|it| it.entity));
                let named = ids.filter_map(|id| self.index(id).ok());
                named
                    .map(|index| self.owner_of(&self.entities[index]))
                    .collect()
            }
        };
        let distance = |entity: &Entity| entity.position.squared_distance(here);
        let fit = candidates.into_iter().filter(|entity| is_fit(entity));
        fit.min_by(|a, b| distance(a).total_cmp(&distance(b)))
            .copied()
    }

    /// A floating text stands for what is right under it, since that is how most NPCs are named.
    fn owner_of<'a>(&'a self, named: &'a Entity) -> &'a Entity {
        let Point { x, y, z } = named.position;
        let is_under = |other: &&Entity| {
            let at = other.position;
            matches!(other.kind, Kind::Npc | Kind::Mob | Kind::Player)
                && (at.x - x).hypot(at.z - z) < 0.25
                && (-1.0..4.0).contains(&(y - at.y))
        };
        let under = self
            .entities
            .iter()
            .filter(|_| named.kind == Kind::Label)
            .filter(is_under);
        under
            .min_by_key(|it| it.kind == Kind::Player)
            .unwrap_or(named)
    }
}

impl Handler<'_> {
    pub(super) fn observe_entities(
        &mut self,
        packet: Clientbound,
        mut fields: Fields<'_>,
    ) -> Result<(), Malformed> {
        use Clientbound::*;
        const HURT: u8 = 2;
        const DIED: u8 = 3;
        const HURT_ANIMATION: u8 = 1;
        let (dialect, now) = (self.writer.dialect, self.writer.now);
        let verbs = self.player.verbs.get_or_insert_default();
        let (tracker, hits) = (&mut verbs.entities, &mut verbs.hits);
        let names_attacker = dialect.release.number() >= V1_19_4;
        match packet {
            RelEntityMove | EntityMoveLook | EntityTeleport | SyncEntityPosition => {
                let Some(self::Entity {
                    id, position: at, ..
                }) = tracker.get(fields.varint()?)
                else {
                    return Ok(());
                };
                if matches!(packet, RelEntityMove | EntityMoveLook) {
                    read_steps(fields, dialect, |step| {
                        (at.x, at.y, at.z) = (at.x + step.x, at.y + step.y, at.z + step.z)
                    })?;
                } else {
                    read_jumps(packet, fields, dialect, |position| *at = position)?;
                }
                hits.note_move(*id, *at, now);
            }
            SpawnEntity | SpawnEntityLiving | NamedEntitySpawn => {
                self.entity_appeared(packet, fields)?
            }
            EntityDestroy | DestroyEntity => {
                for _ in 0..if packet == EntityDestroy {
                    fields.length()?
                } else {
                    1
                } {
                    self.entity_gone(fields.varint()?);
                }
            }
            EntityMetadata => {
                let id = fields.varint()?;
                if tracker.index(id).is_ok()
                    && let Some(name) = entities::find_name(fields, dialect)
                {
                    tracker.rename(id, name);
                }
            }
            PlayerInfo => {
                entities::read_listed(fields, dialect, |uuid, name| tracker.list(uuid, &name))?
            }
            EntityStatus => match (fields.i32()?, fields.u8()?) {
                (id, DIED) => self.entity_gone(id),
                (id, HURT) if !names_attacker => self.entity_hurt(id, None),
                _ => {}
            },
            Animation if !names_attacker => {
                if let (id, HURT_ANIMATION) = (fields.varint()?, fields.u8()?) {
                    self.entity_hurt(id, None);
                }
            }
            DamageEvent => {
                let (id, _kind, cause) = (fields.varint()?, fields.varint()?, fields.varint()?);
                // No cause at all is 0. A plugin that deals the damage itself often names none.
                self.entity_hurt(id, (cause != 0).then(|| cause.wrapping_sub(1)));
            }
            _ => {}
        }
        Ok(())
    }

    fn entity_appeared(
        &mut self,
        packet: Clientbound,
        mut fields: Fields<'_>,
    ) -> Result<(), Malformed> {
        let (dialect, now) = (self.writer.dialect, self.writer.now);
        let protocol = dialect.release.number();
        let id = fields.varint()?;
        let has_uuid = protocol >= V1_9 || packet == Clientbound::NamedEntitySpawn;
        let uuid = if has_uuid { fields.u128()? } else { 0 };
        let kind = match entities::read_kind(
            packet,
            &mut fields,
            self.writer.shared.entity_types,
            protocol,
        )? {
            // NPC plugins mark their players with a UUID of version 2.
            Some(Kind::Player) if uuid >> 76 & 0xf == 2 => Kind::Npc,
            Some(kind) => kind,
            None => return Ok(()),
        };
        let entity = Entity {
            id,
            kind,
            position: read_position(&mut fields, dialect)?,
            immune_until: if kind == Kind::Player {
                now + IMMUNE_AFTER_SPAWN
            } else {
                now
            },
        };
        let has_names = self.writer.shared.needs.features.entity_names;
        let tracker = &mut self.verbs().entities;
        tracker.add(entity, uuid);
        // Before 1.15 the metadata ends this packet.
        if has_names && protocol < V1_15 && packet == Clientbound::SpawnEntityLiving {
            let _look_and_velocity = fields.take(9)?;
            if let Some(name) =
                entities::find_name(fields, dialect).filter(|_| tracker.index(id).is_ok())
            {
                tracker.rename(id, name);
            }
        }
        Ok(())
    }

    fn entity_gone(&mut self, id: i32) {
        let now = self.writer.now;
        self.verbs().entities.remove(id);
        self.verbs().hits.excuse(id, now);
    }

    fn entity_hurt(&mut self, id: i32, attacker: Option<i32>) {
        let now = self.writer.now;
        if let Some(entity) = self.verbs().entities.get(id) {
            entity.immune_until = now + IMMUNE_AFTER_HIT;
        }
        self.hurt(id, attacker);
    }
}
