//! Minecraft Java Edition, in every release from 1.8 on.

mod client;
mod dialect;
mod dialog;
mod entities;
mod entity_moves;
mod entry;
mod greeting;
pub mod ids;
mod items;
mod proxy;
mod refusal;
mod settings;
mod since;
mod survey;
pub mod terrain;
mod text;
pub mod uuid;
pub mod wire;

pub use entry::ENTRY;
