//! Puts the bots of a process into parties, in the order in which they begin to join.
//!
//! So a party is whole on any number of threads, shards and groups, and needs no coordinator.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use super::settings::{PartySettings, Role};
use crate::model::lock;
use crate::profile::{Node, Problem, check_range};
use crate::protocol::described::template::{Value, Values, Variable, Variables};

/// Sets a leader's later parties apart from those of other bots.
const ID_STRIDE: u64 = 1_000_000;

pub struct PartyRule {
    size: u32,
    shared: Vec<Variable>,
    id: Variable,
    seat: Variable,
}

impl PartyRule {
    pub const VARIABLES: [&str; 2] = ["party", "seat"];

    pub fn read(
        settings: &PartySettings,
        node: &Node,
        variables: &Variables,
    ) -> Result<Self, Problem> {
        check_range(node, "size", settings.size, 1..=100_000)?;
        let require = |name: &str| {
            variables
                .require(name)
                .map_err(|cause| node.at("share").problem(cause))
        };
        let [id, seat] = Self::VARIABLES.map(require);
        Ok(Self {
            size: settings.size,
            shared: settings
                .share
                .iter()
                .map(|name| require(name))
                .collect::<Result<_, _>>()?,
            id: id?,
            seat: seat?,
        })
    }
}

struct Party {
    id: u64,
    /// What the leader captured; `None` if it ended without.
    shared: OnceLock<Option<Vec<Value>>>,
}

#[derive(Default)]
struct Forming {
    /// With the number of its seats that are taken.
    open: Option<(Arc<Party>, u32)>,
    times_led: HashMap<u64, u64>,
}

/// Those of one group of bots.
#[derive(Clone, Default)]
pub struct Parties(Arc<Mutex<Forming>>);

impl Parties {
    /// Gives the bot its `{party}` and `{seat}` too.
    pub fn take_seat(&self, rule: &PartyRule, bot: u64, values: &mut Values) -> Seat {
        let mut forming = lock(&self.0);
        let (party, seat) = forming.open.take().unwrap_or_else(|| {
            let times = forming
                .times_led
                .entry(bot)
                .and_modify(|times| *times += 1)
                .or_default();
            (
                Arc::new(Party {
                    id: bot + 1 + *times * ID_STRIDE,
                    shared: OnceLock::new(),
                }),
                0,
            )
        });
        forming.open = (seat + 1 < rule.size).then(|| (Arc::clone(&party), seat + 1));
        values.set(rule.id, Value::Whole(party.id.into()));
        values.set(rule.seat, Value::Whole(seat.into()));
        Seat {
            party,
            role: if seat == 0 {
                Role::Leader
            } else {
                Role::Members
            },
            parties: self.clone(),
        }
    }
}

pub struct Seat {
    party: Arc<Party>,
    pub role: Role,
    parties: Parties,
}

pub enum Readiness {
    Ready,
    Waiting,
    LeaderGone,
}

impl Seat {
    /// A leader passes on what is to be shared, once it has all of that.
    pub fn share(&self, rule: &PartyRule, values: &Values) {
        if self.role == Role::Leader
            && self.party.shared.get().is_none()
            && rule.shared.iter().all(|&it| values.has(it))
        {
            let all = rule
                .shared
                .iter()
                .map(|&it| Some(values.get(it).ok()?.into_owned()));
            let _ = self.party.shared.set(all.collect());
        }
    }

    /// A member takes it.
    pub fn receive(&self, rule: &PartyRule, values: &mut Values) -> Readiness {
        match self.party.shared.get() {
            _ if self.role == Role::Leader || rule.shared.is_empty() => Readiness::Ready,
            None => Readiness::Waiting,
            Some(None) => Readiness::LeaderGone,
            Some(Some(shared)) => {
                for (&variable, value) in rule.shared.iter().zip(shared) {
                    values.set(variable, value.clone());
                }
                Readiness::Ready
            }
        }
    }
}

/// Nobody joins a party whose leader has left, since its room may be gone.
impl Drop for Seat {
    fn drop(&mut self) {
        if self.role == Role::Leader {
            let _ = self.party.shared.set(None);
            lock(&self.parties.0)
                .open
                .take_if(|(open, _)| Arc::ptr_eq(open, &self.party));
        }
    }
}
