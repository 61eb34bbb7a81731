//! The types of message: what each is called, what it is on the wire, and what its payload holds.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::model::Direction;
use crate::profile::suggestion;
use crate::protocol::described::codec::Codec;
use crate::protocol::described::codec::protobuf::schema::is_named;
use crate::protocol::described::framing::{FramingConfig, Key};

#[derive(Clone)]
pub struct MessageType {
    pub key: Key<'static>,
    pub name: Arc<str>,
    pub full_name: Arc<str>,
    pub codec: Arc<dyn Codec>,
}

#[derive(Default)]
pub struct Types {
    /// Those that the profile lists, in each `Direction`.
    pub listed: BTreeMap<Key<'static>, [MessageType; 2]>,
    /// The fields of any other type, if there may be others.
    pub other: Option<Arc<dyn Codec>>,
}

impl Types {
    /// What a message on the wire is called.
    pub fn name(&self, key: &Key<'_>, direction: Direction) -> String {
        match self.listed.get(key) {
            Some(types) => types[direction as usize].name.to_string(),
            None => key.to_string(),
        }
    }

    pub fn get(
        &self,
        key: &Key<'_>,
        direction: Direction,
        framing: &dyn FramingConfig,
    ) -> Option<MessageType> {
        if let Some(types) = self.listed.get(key) {
            return Some(types[direction as usize].clone());
        }
        let (name, other) = (Arc::<str>::from(key.to_string()), self.other.clone()?);
        Some(MessageType {
            key: key.to_owned(),
            codec: framing.codec(key, other.for_type(key).unwrap_or(other)),
            full_name: Arc::clone(&name),
            name,
        })
    }

    pub fn find(
        &self,
        written: &str,
        direction: Direction,
        framing: &dyn FramingConfig,
    ) -> Result<MessageType, String> {
        let all = self.listed.values().map(|types| &types[direction as usize]);
        let key = framing.key(written);
        let is_it =
            |it: &&MessageType| key.as_ref() == Ok(&it.key) || is_named(&it.full_name, written);
        match Vec::from_iter(all.clone().filter(is_it))[..] {
            [only] => return Ok(only.clone()),
            [first, second, ..] => {
                let (first, second) = (&first.key, &second.key);
                return Err(format!(
                    "`{written}` could be the command {first} or {second}; write the number"
                ));
            }
            [] => {}
        }
        match key.map(|key| self.get(&key, direction, framing)) {
            Ok(Some(other)) => Ok(other),
            Err(cause) if self.listed.is_empty() => Err(format!("`{written}` {cause}")),
            _ => {
                let advice = suggestion(written, &Vec::from_iter(all.map(|it| &*it.name)));
                Err(format!("`{written}` is not in <table>.commands; {advice}"))
            }
        }
    }
}
