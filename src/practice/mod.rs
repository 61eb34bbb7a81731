//! The practice servers, for trying the tool and for testing it against known faults.

mod faults;
mod host;
pub mod kcp;
pub mod minecraft;
pub mod mms;
pub mod rooms;
mod service;
pub mod session;
pub mod web;

pub use faults::{Faults, Faulty};
pub use host::Host;
pub use service::{Event, Peer, Replies, Reply, Service};
