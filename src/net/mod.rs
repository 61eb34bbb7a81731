//! Everything that touches the network: sockets, bad networks, name look-ups, the web, the guard.

mod guard;

pub use guard::Guard;
