//! The built-in servers, for trying the tool and for testing it against known faults.

mod service;

pub use service::{Event, Peer, Replies, Reply, Service};
