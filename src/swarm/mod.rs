//! The engine: a worker a core drives its share of the bots, and their figures meet once a second.

mod blindness;
mod collector;
mod driver;
mod errands;
mod launch;
mod mission;
mod recorder;
pub mod scraper;
#[cfg(test)]
mod tests;
mod timers;
mod vitals;
mod worker;

pub use collector::Collector;
pub use errands::{Done, Errand, Errands, Outcome, Pool, Sender};
pub use launch::{News, Swarm};
pub use mission::{Cast, Halt, Message, Mission, Note, Share};
pub use vitals::Vitals;
pub use worker::Worker;
