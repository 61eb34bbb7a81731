//! The engine: a worker a core drives its share of the bots, and their figures meet once a second.

mod background;
mod collector;
mod config;
mod driver;
mod generator_gauges;
mod launch;
mod message;
mod poll_gaps;
mod recorder;
mod slot;
#[cfg(test)]
mod tests;
mod timers;
mod worker;

pub use background::{BackgroundTasks, Done, Outcome, Sender, Task, ThreadPools, yield_to_workers};
pub use collector::Collector;
pub use config::{GroupConfig, Halt, Partition, RunConfig};
pub use generator_gauges::{GaugeSource, GeneratorGauges};
pub use launch::{Swarm, SwarmEvent};
pub use message::{Message, Note};
pub use worker::Worker;
