//! A room's state, read by paths.

use std::rc::Rc;

use serde_json::Value as Json;

use super::state::{Content, ROOT, Slot, State};
use crate::protocol::described::codec::{Document, Found, Path};
use crate::protocol::described::template::Value;

/// In a path, it stands for the bot's session id.
const OWN_KEY: &str = "$me";
/// Objects may hold each other, so a walk through all of them needs an end.
const MOST_DEPTH: usize = 32;
const MOST_JSON_BYTES: usize = 4 << 20;
const VALUE_BYTES: usize = 32;

impl State {
    fn content_of(&self, slot: &Slot) -> Option<&Content> {
        if let Slot::Object(id) = slot {
            self.content(*id)
        } else {
            None
        }
    }

    fn at(&self, path: &Path) -> Option<&Slot> {
        path.0.iter().try_fold(&Slot::Object(ROOT), |slot, name| {
            match self.content_of(slot)? {
                Content::Instance(class, slots) => slots.get(
                    self.schema.classes[*class]
                        .iter()
                        .position(|(known, _)| **known == **name)?,
                ),
                Content::List(_, slots) => slots.get(name.parse::<usize>().ok()?),
                Content::Map(entries) if name == OWN_KEY => {
                    entries.slots.get(self.own_key.as_deref()?)
                }
                Content::Map(entries) => entries.slots.get(name.as_str()),
            }
        })
    }

    fn children<'a>(&'a self, content: &'a Content) -> impl Iterator<Item = (String, &'a Slot)> {
        let all: Box<dyn Iterator<Item = (String, &'a Slot)> + 'a> = match content {
            Content::Instance(class, slots) => Box::new(
                self.schema.classes[*class]
                    .iter()
                    .map(|(name, _)| name.to_string())
                    .zip(slots),
            ),
            Content::List(_, slots) => {
                Box::new((0_usize..).map(|index| index.to_string()).zip(slots))
            }
            Content::Map(entries) => Box::new(
                entries
                    .slots
                    .iter()
                    .map(|(key, slot)| (key.to_string(), slot)),
            ),
        };
        all.filter(|(_, slot)| **slot != Slot::Empty)
    }

    /// It leaves out what is deeper than the limit, and what comes after `room` bytes.
    fn json(&self, slot: &Slot, depth: usize, room: &mut usize) -> Json {
        match slot {
            Slot::Flag(flag) => return (*flag).into(),
            Slot::Number(number) => return number.clone().into(),
            Slot::Text(text) => {
                *room = room.saturating_sub(text.len());
                return (**text).into();
            }
            Slot::Empty | Slot::Object(_) => {}
        }
        let Some(content) = self.content_of(slot).filter(|_| depth < MOST_DEPTH) else {
            return Json::Null;
        };
        let children = self.children(content).map_while(|(name, slot)| {
            *room = room.saturating_sub(VALUE_BYTES + name.len());
            (*room > 0).then(|| (name, self.json(slot, depth + 1, room)))
        });
        match content {
            Content::List(..) => children.map(|(_, value)| value).collect(),
            _ => children.collect(),
        }
    }

    pub fn whole(&self) -> Json {
        self.json(&Slot::Object(ROOT), 0, &mut { MOST_JSON_BYTES })
    }
}

impl Document for Rc<State> {
    fn find(&self, path: &Path) -> Option<Found> {
        Value::of_json(&self.json(self.at(path)?, 0, &mut { MOST_JSON_BYTES })).map(Found::from)
    }

    fn keys(&self, path: &Path) -> Vec<String> {
        let content = self.at(path).and_then(|slot| self.content_of(slot));
        content.map_or(Vec::new(), |it| {
            self.children(it).map(|(name, _)| name).collect()
        })
    }

    fn to_json(&self) -> Json {
        self.whole()
    }
}
