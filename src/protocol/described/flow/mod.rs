//! What a bot sends and awaits, and when, on any stack.
//!
//! `settings` is the profile's table, `game` is that table compiled, and `session` plays it.

pub mod checks;
mod game;
mod party;
mod session;
mod settings;
mod verbs;

pub use game::{Game, Place, declare_variables};
pub use session::Factory;
pub use settings::Settings;
pub use verbs::VERBS;
