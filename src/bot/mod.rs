//! What a player does, in no protocol's terms: when it comes and goes, moves, probes and talks.

mod deeds;
mod detour;
mod metronome;
mod plan;
mod player;
mod script;
mod steering;
pub mod walker;

pub use deeds::{Cue, Deeds, LATE};
pub use plan::{Plan, Visit};
pub use player::{Player, Role};
pub use script::Script;
