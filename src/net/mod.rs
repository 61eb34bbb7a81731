//! Everything that touches the network: sockets, bad networks, name look-ups, the web, the guard.

mod guard;
mod web;

pub use guard::Guard;
pub use web::{Web, tls_ciphers};
