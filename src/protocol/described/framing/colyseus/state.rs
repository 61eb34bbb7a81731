//! One bot's copy of its room's state, and the patches that change it.
//!
//! The state is objects with ids: instances of classes, lists and maps. A patch is a run of changes
//! to the root, and after each `SWITCH` and an id, to that object.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use foldhash::fast::RandomState;
use serde_json::{Number, Value as Json};

use super::schema::{Item, Schema, Type, Version};
use super::wire::Reader;

const SWITCH: u8 = 255;
const SUBCLASS: u8 = 213;
// The first two are also bits of the others.
const ADD: u8 = 128;
const DELETE: u8 = 64;
const CLEAR: u8 = 10;
const REVERSE: u8 = 15;
const DELETE_BY_ID: u8 = 33;
const DELETE_AND_MOVE: u8 = 96;
const ADD_BY_ID: u8 = 129;

pub const ROOT: u32 = 0;
const MOST_MEBIBYTES: usize = 16;
const MOST_LIST_ITEMS: usize = 1 << 16;
/// About what an object, and an entry of a map, takes beside its values.
const OBJECT_BYTES: usize = 128;
const ENTRY_BYTES: usize = 96;
const SLOT_BYTES: usize = size_of::<Slot>();

/// It is a third of the size of a JSON value.
#[derive(Clone, Default, PartialEq)]
pub enum Slot {
    #[default]
    Empty,
    Flag(bool),
    Number(Number),
    Text(Box<str>),
    Object(u32),
}

#[derive(Clone)]
pub struct Entries {
    item: Item,
    has_keys: bool,
    /// A change names an entry by its number.
    keys: BTreeMap<u32, Rc<str>>,
    pub slots: BTreeMap<Rc<str>, Slot>,
}

#[derive(Clone)]
pub enum Content {
    Instance(usize, Box<[Slot]>),
    List(Item, Vec<Slot>),
    Map(Box<Entries>),
}

#[derive(Clone)]
struct Object {
    /// The slots that hold it.
    holders: u32,
    content: Content,
}

#[derive(Clone)]
pub struct State {
    pub schema: Arc<Schema>,
    /// The bot's session id.
    pub own_key: Option<String>,
    objects: HashMap<u32, Object, RandomState>,
    /// Objects that have lost a holder in this patch. It may still move them elsewhere.
    released: Vec<u32>,
    /// At least the bytes that have been added since the size was last checked.
    growth: usize,
}

enum Flaw {
    /// The change is to something that this bot does not have.
    Unknown,
    Malformed,
    ListTooLong,
}

use Flaw::Malformed;

impl Slot {
    fn bytes(&self) -> usize {
        match self {
            Self::Text(text) => SLOT_BYTES + text.len(),
            _ => SLOT_BYTES,
        }
    }

    fn id(&self) -> Option<u32> {
        if let Self::Object(id) = *self {
            Some(id)
        } else {
            None
        }
    }
}

impl Content {
    fn slots(&self) -> Box<dyn Iterator<Item = &Slot> + '_> {
        match self {
            Self::Instance(_, slots) => Box::new(slots.iter()),
            Self::List(_, slots) => Box::new(slots.iter()),
            Self::Map(entries) => Box::new(entries.slots.values()),
        }
    }

    fn bytes(&self) -> usize {
        let keys = match self {
            Self::Map(entries) => entries
                .keys
                .values()
                .chain(entries.slots.keys())
                .map(|key| (ENTRY_BYTES + key.len()) / 2)
                .sum(),
            _ => 0,
        };
        OBJECT_BYTES + keys + self.slots().map(Slot::bytes).sum::<usize>()
    }
}

impl State {
    pub fn new(schema: Arc<Schema>, own_key: Option<String>) -> Self {
        let root = Type::One(Item::Class(schema.root));
        let mut state = Self {
            schema,
            own_key,
            objects: HashMap::default(),
            released: Vec::new(),
            growth: 0,
        };
        state.create(ROOT, root);
        state.hold(ROOT);
        state
    }

    pub fn content(&self, id: u32) -> Option<&Content> {
        Some(&self.objects.get(&id)?.content)
    }

    #[cfg(test)]
    pub fn object_count(&self) -> usize {
        self.objects.len()
    }

    /// Returns whether the patch was well formed. Colyseus 0.17 makes some that are not, and its own
    /// client goes on after them.
    pub fn apply(&mut self, patch: &[u8]) -> Result<bool, String> {
        let (mut reader, mut id, mut is_well_formed) = (Reader(patch), ROOT, true);
        while !reader.0.is_empty() {
            let outcome = if reader.skip(SWITCH) {
                self.close_gaps(id);
                reader.id().map(|next| id = next).ok_or(Malformed)
            } else {
                self.change(id, &mut reader)
            };
            match outcome {
                Ok(()) => self.check_size()?,
                Err(Flaw::Unknown) => self.skip_to_known(&mut reader),
                Err(Malformed) => {
                    is_well_formed = false;
                    self.skip_to_known(&mut reader);
                }
                Err(Flaw::ListTooLong) => {
                    return Err(format!("a list has over {MOST_LIST_ITEMS} items"));
                }
            }
        }
        self.close_gaps(id);
        self.drop_unheld();
        Ok(is_well_formed)
    }

    /// As Colyseus's own client does, since a server may send changes to an object that it has removed.
    fn skip_to_known(&self, reader: &mut Reader<'_>) {
        let is_known = |mut ahead: Reader<'_>| {
            ahead.skip(SWITCH) && ahead.id().is_some_and(|id| self.objects.contains_key(&id))
        };
        while !is_known(*reader) && reader.byte().is_some() {}
    }

    fn check_size(&mut self) -> Result<(), String> {
        if self.growth > (MOST_MEBIBYTES << 20) / 16 {
            self.growth = 0;
            if self
                .objects
                .values()
                .map(|it| it.content.bytes())
                .sum::<usize>()
                > MOST_MEBIBYTES << 20
            {
                return Err(format!("it takes over {MOST_MEBIBYTES} MiB"));
            }
        }
        Ok(())
    }

    /// The indexes in one run of changes are those from before its deletions.
    fn close_gaps(&mut self, id: u32) {
        if let Ok(slots) = self.list(id) {
            slots.retain(|slot| *slot != Slot::Empty);
        }
    }

    fn drop_unheld(&mut self) {
        while let Some(id) = self.released.pop() {
            let Some(object) = self.objects.get_mut(&id) else {
                continue;
            };
            object.holders = object.holders.saturating_sub(1);
            if object.holders == 0 {
                self.released
                    .extend(object.content.slots().filter_map(Slot::id));
                self.objects.remove(&id);
            }
        }
    }

    fn create(&mut self, id: u32, of_type: Type) {
        let entries = |item, has_keys| {
            Content::Map(Box::new(Entries {
                item,
                has_keys,
                keys: BTreeMap::new(),
                slots: BTreeMap::new(),
            }))
        };
        self.objects.entry(id).or_insert_with(|| {
            let content = match of_type {
                Type::One(Item::Class(class)) => Content::Instance(
                    class,
                    vec![Slot::Empty; self.schema.classes[class].len()].into(),
                ),
                Type::One(item) | Type::List(item) => Content::List(item, Vec::new()),
                Type::Map(item) => entries(item, true),
                Type::Set(item) => entries(item, false),
            };
            self.growth += content.bytes();
            Object {
                holders: 0,
                content,
            }
        });
    }

    /// The slot must be stored, or given to `release`.
    fn hold(&mut self, id: u32) -> Slot {
        self.objects.get_mut(&id).map_or(Slot::Empty, |object| {
            object.holders += 1;
            Slot::Object(id)
        })
    }

    fn release(&mut self, slot: Slot) {
        self.released.extend(slot.id());
    }

    fn read_value(
        &mut self,
        of_type: Type,
        operation: u8,
        reader: &mut Reader<'_>,
    ) -> Result<Slot, Flaw> {
        if operation == DELETE {
            return Ok(Slot::Empty);
        }
        if let Type::One(Item::Scalar(scalar)) = of_type {
            let slot = match scalar.read(reader).ok_or(Malformed)? {
                Json::Bool(flag) => Slot::Flag(flag),
                Json::String(text) => Slot::Text(text.into()),
                Json::Number(number) => Slot::Number(number),
                // A number that is not finite must keep its place in a list.
                _ => Slot::Text("NaN".into()),
            };
            self.growth += slot.bytes() - SLOT_BYTES;
            return Ok(slot);
        }
        let id = reader.id().ok_or(Malformed)?;
        match of_type {
            Type::One(_) if operation & ADD == 0 => {}
            Type::One(_) if reader.skip(SUBCLASS) => {
                let class = reader
                    .id()
                    .map(|it| it as usize)
                    .filter(|&it| it < self.schema.classes.len());
                self.create(id, Type::One(Item::Class(class.ok_or(Malformed)?)));
            }
            _ => self.create(id, of_type),
        }
        Ok(self.hold(id))
    }

    fn content_mut(&mut self, id: u32) -> Option<&mut Content> {
        Some(&mut self.objects.get_mut(&id)?.content)
    }

    fn list(&mut self, id: u32) -> Result<&mut Vec<Slot>, Flaw> {
        match self.content_mut(id) {
            Some(Content::List(_, slots)) => Ok(slots),
            _ => Err(Flaw::Unknown),
        }
    }

    fn entries(&mut self, id: u32) -> Result<&mut Entries, Flaw> {
        match self.content_mut(id) {
            Some(Content::Map(entries)) => Ok(entries),
            _ => Err(Flaw::Unknown),
        }
    }

    fn change(&mut self, id: u32, reader: &mut Reader<'_>) -> Result<(), Flaw> {
        let operation = reader.byte().ok_or(Malformed)?;
        let old = match &mut self.objects.get_mut(&id).ok_or(Flaw::Unknown)?.content {
            &mut Content::Instance(class, _) => self.change_field(id, class, operation, reader)?,
            Content::List(_, slots) if operation == CLEAR => {
                self.released
                    .extend(slots.drain(..).filter_map(|it| it.id()));
                return Ok(());
            }
            Content::List(_, slots) if operation == REVERSE => {
                slots.reverse();
                return Ok(());
            }
            &mut Content::List(item, _) => self.change_item(id, item, operation, reader)?,
            Content::Map(entries) if operation == CLEAR => {
                entries.keys.clear();
                self.released.extend(
                    std::mem::take(&mut entries.slots)
                        .values()
                        .filter_map(Slot::id),
                );
                return Ok(());
            }
            Content::Map(_) => self.change_entry(id, operation, reader)?,
        };
        self.release(old);
        Ok(())
    }

    /// Each of these three returns what the change has displaced.
    fn change_field(
        &mut self,
        id: u32,
        class: usize,
        byte: u8,
        reader: &mut Reader<'_>,
    ) -> Result<Slot, Flaw> {
        let (operation, index) = (byte & (ADD | DELETE), usize::from(byte & !(ADD | DELETE)));
        let of_type = self.schema.classes[class]
            .get(index)
            .ok_or(Flaw::Unknown)?
            .1;
        let value = self.read_value(of_type, operation, reader)?;
        match self.content_mut(id) {
            Some(Content::Instance(_, slots)) => Ok(std::mem::replace(&mut slots[index], value)),
            _ => Err(Flaw::Unknown),
        }
    }

    fn change_entry(
        &mut self,
        id: u32,
        operation: u8,
        reader: &mut Reader<'_>,
    ) -> Result<Slot, Flaw> {
        let (number, entries) = (reader.id().ok_or(Malformed)?, self.entries(id)?);
        let (item, mut displaced) = (entries.item, None);
        let key = if operation == DELETE {
            entries.keys.remove(&number)
        } else if operation & ADD == 0 {
            entries.keys.get(&number).cloned()
        } else {
            let key: Rc<str> = if entries.has_keys {
                reader.text().ok_or(Malformed)?.into()
            } else {
                number.to_string().into()
            };
            let former = entries.keys.insert(number, Rc::clone(&key));
            displaced = former.and_then(|former| entries.slots.remove(&former));
            self.growth += ENTRY_BYTES + SLOT_BYTES + key.len();
            Some(key)
        };
        self.release(displaced.unwrap_or_default());
        let value = self.read_value(Type::One(item), operation, reader)?;
        let slots = &mut self.entries(id)?.slots;
        let old = match key {
            Some(key) if value == Slot::Empty => slots.remove(&key),
            Some(key) => slots.insert(key, value),
            None => Some(value),
        };
        Ok(old.unwrap_or_default())
    }

    fn change_item(
        &mut self,
        id: u32,
        item: Item,
        operation: u8,
        reader: &mut Reader<'_>,
    ) -> Result<Slot, Flaw> {
        let (number, slots) = (reader.id().ok_or(Malformed)?, self.list(id)?);
        let index = match operation {
            ADD_BY_ID | DELETE_BY_ID => slots
                .iter()
                .position(|it| it.id() == Some(number))
                .unwrap_or(slots.len()),
            _ => number as usize,
        };
        if let DELETE | DELETE_BY_ID = operation {
            return Ok(slots.get_mut(index).map(std::mem::take).unwrap_or_default());
        }
        if index.max(slots.len()) >= MOST_LIST_ITEMS {
            return Err(Flaw::ListTooLong);
        }
        let value = self.read_value(Type::One(item), operation, reader)?;
        let is_insertion = operation == ADD && (index == 0 || self.schema.version == Version::V18);
        self.growth += SLOT_BYTES * (index.saturating_sub(self.list(id)?.len()) + 1);
        let slots = self.list(id)?;
        if slots.get(index) == Some(&value) {
            return Ok(value);
        }
        if is_insertion && slots.get(index).is_some_and(|it| *it != Slot::Empty) {
            slots.insert(index, value);
            return Ok(Slot::Empty);
        }
        let removed =
            (operation == DELETE_AND_MOVE && index < slots.len()).then(|| slots.remove(index));
        slots.resize(slots.len().max(index + 1), Slot::Empty);
        let old = std::mem::replace(&mut slots[index], value);
        self.release(removed.unwrap_or_default());
        Ok(old)
    }
}
