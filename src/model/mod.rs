//! The words that every other part shares: time, metrics, intents and the `Session` trait.
//!
//! Nothing here imports the rest of the crate, touches a socket or reads a clock.

mod address;
mod catalog;
mod distribution;
mod events;
mod failure;
mod ground;
mod identity;
mod intent;
mod interval;
mod key;
mod lock;
mod outbox;
#[cfg(any(target_os = "linux", target_arch = "x86_64"))]
mod portable;
mod prefetch;
mod result_rules;
pub mod secrets;
mod seed;
mod server;
mod session;
mod shared;
mod stall;
mod statistic;
mod template;
mod text;
mod time;
mod traffic;
mod web;

pub use address::Address;
pub use catalog::{Catalog, Counter, Metric};
pub use distribution::{Accumulator, Distribution, MOST_BUCKETS, Samples, rank};
pub use events::{Carrier, Computed, Input, Job, Link, Output, Placement, job};
pub use failure::Failure;
pub use ground::{Block, Column, Ground};
pub use identity::Identity;
pub use intent::{Act, Call, Caller, Intent, Point, Pose, Probe, Progress, Reports, Steer, Ticket};
pub use interval::{ErrorCount, Interval};
pub use key::Key;
pub use lock::lock;
pub use outbox::Outbox;
#[cfg(any(target_os = "linux", target_arch = "x86_64"))]
pub use portable::portable_paths_only;
pub use prefetch::prefetch;
pub use result_rules::{Mishap, ResultRules};
pub use secrets::Secrets;
pub use seed::derive_seed;
pub use server::ServerFacts;
pub use session::{Session, SessionFactory};
pub use shared::Shared;
pub use stall::{ActionTimes, Stall};
pub use statistic::Statistic;
pub use template::{Piece, Template};
pub use text::{decode, printable};
pub use time::Moment;
pub use traffic::{Direction, Traffic, TrafficCounter, Volume};
pub use web::{WebRequest, WebResponse};
