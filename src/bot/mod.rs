//! What a player does, in no protocol's terms: when it comes and goes, moves, probes and talks.

mod plan;
mod player;
mod role;
mod schedule;
mod script;
mod steering;
mod tick_output;
pub mod walker;
mod wall_follower;

pub use plan::{Plan, Visit};
pub use player::Player;
pub use role::Role;
pub use script::Script;
pub use tick_output::{LATE, TickOutput};
