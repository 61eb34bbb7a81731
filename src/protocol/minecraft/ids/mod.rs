//! The releases that we speak, and the id of each packet in each. Names are minecraft-data's.

use std::fmt;

/// A packet's ids in one state, each with the protocol from which it holds.
type History = (State, &'static [(i32, i16)]);

macro_rules! packets {
    ($direction:ident: $(
        $variant:ident $name:literal $($state:ident[$($since:literal:$id:literal),*])*;
    )*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $direction { $($variant,)* }

        impl super::Packet for $direction {
            const ALL: &[(Self, &str, &[super::History])] = &[
                $((Self::$variant, $name, &[$((super::State::$state, &[$(($since, $id)),*])),*]),)*
            ];

            fn index(self) -> u8 {
                self as u8
            }
        }
    };
}

mod table;

pub use table::{Clientbound, Serverbound};

/// The part of the protocol that a connection is in. Each numbers its packets from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Handshaking,
    Status,
    Login,
    Configuration,
    Play,
}

const STATES: usize = State::Play as usize + 1;

/// The packets of one direction.
pub trait Packet: Copy + 'static {
    const ALL: &[(Self, &str, &[History])];

    fn index(self) -> u8;

    fn name(self) -> &'static str {
        Self::ALL[usize::from(self.index())].1
    }
}

/// One direction's ids in one release, for look-up either way.
pub struct Ids<P> {
    packets: [[Option<P>; 256]; STATES],
    ids: [[Option<u8>; 256]; STATES],
}

impl<P: Packet> Ids<P> {
    pub fn new(release: Release) -> Self {
        let mut table = Self {
            packets: [[None; 256]; STATES],
            ids: [[None; 256]; STATES],
        };
        for &(packet, _, histories) in P::ALL {
            for &(state, history) in histories {
                let latest = history.iter().rfind(|&&(since, _)| since <= release.0);
                if let Some(id) = latest.and_then(|&(_, id)| u8::try_from(id).ok()) {
                    table.packets[state as usize][usize::from(id)] = Some(packet);
                    table.ids[state as usize][usize::from(packet.index())] = Some(id);
                }
            }
        }
        table
    }

    #[inline]
    pub fn packet(&self, state: State, id: i32) -> Option<P> {
        *self.packets[state as usize].get(usize::try_from(id).ok()?)?
    }

    /// `None` where this release has no such packet in this state.
    #[inline]
    pub fn id(&self, state: State, packet: P) -> Option<i32> {
        self.ids[state as usize][usize::from(packet.index())].map(i32::from)
    }
}

/// A protocol that the table describes. Several releases of the game may share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(i32);

impl Release {
    /// From the oldest to the newest.
    pub fn all() -> impl DoubleEndedIterator<Item = Self> {
        table::RELEASES.iter().map(|&(number, _)| Self(number))
    }

    pub fn numbered(number: i64) -> Option<Self> {
        Self::all().find(|release| i64::from(release.0) == number)
    }

    /// The protocol of a release such as `1.21.1`.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|release| release.names().contains(&name))
    }

    pub const fn number(self) -> i32 {
        self.0
    }

    /// What follows its number in a generated table that has a line for each release.
    pub fn row_in(self, table: &str) -> Option<&str> {
        let start = format!("{} ", self.0);
        table.lines().find_map(|line| line.strip_prefix(&start))
    }

    /// The releases that speak this protocol, oldest first.
    pub fn names(self) -> &'static [&'static str] {
        let row = table::RELEASES.iter().find(|row| row.0 == self.0);
        row.map_or(&[], |row| row.1)
    }
}

/// The newest release that speaks the protocol.
impl fmt::Display for Release {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.names().last().unwrap_or(&"?"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_is_found_by_any_of_its_names() {
        for (name, number) in [("1.8", 47), ("1.8.9", 47), ("1.19.1", 760), ("1.21.7", 772)] {
            assert_eq!(Release::named(name).unwrap().number(), number);
        }
        assert_eq!(Release::named("1.7.10"), None);
    }

    #[test]
    fn ids_follow_the_release_and_the_state() {
        let ids = |name| Ids::<Serverbound>::new(Release::named(name).unwrap());
        assert_eq!(ids("1.8").id(State::Play, Serverbound::Position), Some(4));
        let new = ids("1.21.1");
        assert_eq!(new.packet(State::Play, 0x1a), Some(Serverbound::Position));
        assert_eq!(new.id(State::Play, Serverbound::Chat), None);
        assert_eq!(new.id(State::Login, Serverbound::Position), None);
        assert_eq!(new.packet(State::Play, -1), None);
    }
}
