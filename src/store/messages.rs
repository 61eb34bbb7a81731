//! Bounds the different error messages of a run, since a server may word each kick anew.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::ErrorCount;
use crate::model::secrets::{hide, scrub};

/// A kick reason may hold a name or a time, and so differ for every bot.
const MOST_OF_A_KIND: usize = 50;

/// The messages that are kept in their own words, by phase and kind: the first to come.
#[derive(Clone, Default)]
pub struct Messages(BTreeMap<(String, String), BTreeSet<String>>);

impl Messages {
    /// The same counts, without secrets, and with the messages that find no room counted together.
    pub fn fold(&mut self, errors: impl IntoIterator<Item = ErrorCount>) -> Vec<ErrorCount> {
        let mut folded: Vec<ErrorCount> = Vec::new();
        let mut places = BTreeMap::new();
        for mut error in errors {
            (error.message, error.hint) = (hide(&error.message), scrub(&error.hint));
            let kind = (error.phase.clone(), error.kind.clone());
            let kept = self.0.entry(kind.clone()).or_default();
            if kept.len() < MOST_OF_A_KIND && error.message != ErrorCount::OTHER_MESSAGES {
                kept.insert(error.message.clone());
            }
            if !kept.contains(&error.message) {
                error.message = ErrorCount::OTHER_MESSAGES.to_owned();
            }
            let place = places.entry((kind, error.message.clone()));
            let place = *place.or_insert(folded.len());
            match folded.get_mut(place) {
                Some(same) => same.count = same.count.saturating_add(error.count),
                None => folded.push(error),
            }
        }
        folded
    }
}
