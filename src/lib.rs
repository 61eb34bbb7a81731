//! A headless load-testing swarm for game servers.
//!
//! The product is the `tickswarm` command, so its entry point is the only public item.

mod bot;
mod cli;
mod control;
#[cfg(fuzzing)]
pub mod fuzz;
#[cfg(all(test, not(fuzzing)))]
mod fuzz;
mod model;
mod monitor;
mod net;
mod practice;
mod profile;
mod protocol;
mod report;
mod scenario;
#[cfg(test)]
mod simulation;
mod store;
mod swarm;
mod world;

pub use cli::main;
