//! Packets and bytes by direction and kind: as a worker counts them, and as they are stored.

use std::collections::{BTreeMap, HashMap};
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::{FixedState, RandomState};
use serde::{Deserialize, Serialize};

use super::{printable, secrets};

/// In each direction. A server may choose the names, so their number and length are bounded.
const MOST_KINDS: usize = 500;
const MOST_NAME_CHARACTERS: usize = 60;
const OTHER_KINDS: &str = "(other kinds)";

/// As the bots see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    In,
    Out,
}

impl Direction {
    pub const ALL: [Self; 2] = [Self::In, Self::Out];

    pub fn name(self) -> &'static str {
        match self {
            Self::In => "in",
            Self::Out => "out",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "[u64; 2]", into = "[u64; 2]")]
pub struct Volume {
    pub count: u64,
    pub bytes: u64,
}

impl From<[u64; 2]> for Volume {
    fn from([count, bytes]: [u64; 2]) -> Self {
        Self { count, bytes }
    }
}

impl From<Volume> for [u64; 2] {
    fn from(volume: Volume) -> Self {
        [volume.count, volume.bytes]
    }
}

impl Volume {
    pub fn one(bytes: usize) -> Self {
        Self {
            count: 1,
            bytes: bytes as u64,
        }
    }

    #[inline]
    fn add(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Traffic(BTreeMap<Direction, BTreeMap<Arc<str>, Volume>>);

impl Traffic {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn kinds(&self, direction: Direction) -> impl Iterator<Item = (&str, Volume)> {
        let kinds = self.0.get(&direction).into_iter().flatten();
        kinds.map(|(kind, &volume)| (&**kind, volume))
    }

    pub fn add_kind(&mut self, direction: Direction, kind: &Arc<str>, volume: Volume) {
        let kinds = self.0.entry(direction).or_default();
        let has_room = kinds.len() < MOST_KINDS || kinds.contains_key(kind);
        let kind = if has_room {
            Arc::clone(kind)
        } else {
            OTHER_KINDS.into()
        };
        kinds.entry(kind).or_default().add(volume);
    }

    pub fn add(&mut self, other: &Self) {
        for (&direction, kinds) in &other.0 {
            kinds
                .iter()
                .for_each(|(kind, &volume)| self.add_kind(direction, kind, volume));
        }
    }
}

type Entry = (Arc<str>, Volume);

/// One worker's counts. A kind is known by a number, so that counting a packet touches no text.
pub struct TrafficCounter {
    /// By direction, for the numbers that fit in a byte.
    small: [[Option<Entry>; 256]; 2],
    large: [HashMap<u64, Entry, RandomState>; 2],
}

impl Default for TrafficCounter {
    fn default() -> Self {
        Self {
            small: [const { [const { None }; 256] }; 2],
            large: Default::default(),
        }
    }
}

impl TrafficCounter {
    /// The number of a kind that has only a name.
    pub fn number_of(name: &[u8]) -> u64 {
        FixedState::default().hash_one(name) | 1 << 63
    }

    /// `name` is asked only when the number is new.
    #[inline]
    pub fn add(
        &mut self,
        direction: Direction,
        number: u64,
        volume: Volume,
        name: impl FnOnce() -> String,
    ) {
        let known = match u8::try_from(number) {
            Ok(small) => self.small[direction as usize][usize::from(small)].as_mut(),
            Err(_) => self.large[direction as usize].get_mut(&number),
        };
        match known {
            Some((_, sum)) => sum.add(volume),
            None => self.add_new(direction, number, volume, name),
        }
    }

    #[cold]
    fn add_new(
        &mut self,
        direction: Direction,
        number: u64,
        volume: Volume,
        name: impl FnOnce() -> String,
    ) {
        let entry = || {
            let name = printable(&secrets::hide(&name()));
            (
                String::from_iter(name.chars().take(MOST_NAME_CHARACTERS)).into(),
                volume,
            )
        };
        let large = &mut self.large[direction as usize];
        match u8::try_from(number) {
            Ok(small) => self.small[direction as usize][usize::from(small)] = Some(entry()),
            Err(_) if large.len() < MOST_KINDS => drop(large.insert(number, entry())),
            Err(_) => {
                let others = large.entry(Self::number_of(OTHER_KINDS.as_bytes()));
                others
                    .or_insert_with(|| (OTHER_KINDS.into(), Volume::default()))
                    .1
                    .add(volume);
            }
        }
    }

    /// What was counted since the last call.
    pub fn take(&mut self) -> Traffic {
        let mut traffic = Traffic::default();
        for direction in Direction::ALL {
            let small = self.small[direction as usize].iter_mut().flatten();
            let entries = small.chain(self.large[direction as usize].values_mut());
            for (kind, volume) in entries.filter(|(_, volume)| volume.count > 0) {
                traffic.add_kind(direction, kind, std::mem::take(volume));
            }
        }
        traffic
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_that_invents_kinds_costs_bounded_memory_and_no_byte() {
        let mut counter = TrafficCounter::default();
        for number in 0..10_000 {
            counter.add(Direction::In, number, Volume::one(3), || {
                format!("{number}\n{}", "x".repeat(99))
            });
        }
        let traffic = counter.take();
        let kinds = Vec::from_iter(traffic.kinds(Direction::In));
        assert!(
            kinds.len() <= MOST_KINDS + 1
                && kinds
                    .iter()
                    .all(|it| it.0.len() <= 60 && !it.0.contains('\n'))
        );
        assert_eq!(kinds.iter().map(|it| it.1.bytes).sum::<u64>(), 30_000);
        assert!(counter.take().is_empty());
    }
}
