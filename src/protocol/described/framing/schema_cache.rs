//! What a server describes anew to each bot, such as its schema, is parsed and held once.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use crate::model::lock;

/// A group meets one for each build of the server.
const MOST_KEPT: usize = 8;

type Entry<T> = (Box<[u8]>, Arc<T>);

pub struct SchemaCache<T>(Mutex<VecDeque<Entry<T>>>);

impl<T> Default for SchemaCache<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> SchemaCache<T> {
    pub fn get<E>(
        &self,
        description: &[u8],
        parse: impl FnOnce() -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        let mut kept = lock(&self.0);
        if let Some((_, parsed)) = kept.iter().find(|(known, _)| **known == *description) {
            return Ok(Arc::clone(parsed));
        }
        let parsed = Arc::new(parse()?);
        kept.truncate(MOST_KEPT - 1);
        kept.push_front((description.into(), Arc::clone(&parsed)));
        Ok(parsed)
    }
}
