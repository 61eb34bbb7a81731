//! Everything that touches the network: sockets, bad networks, name look-ups, the web, the guard.

mod directory;
mod guard;
mod impaired;
mod shortage;
mod sockets;
mod transport;
mod web;

pub use directory::{Candidates, Directory, find_service};
pub use guard::Guard;
pub use impaired::Impaired;
pub use sockets::Sockets;
pub use transport::{
    Event, EventKind, MOST_READ_BYTES, Owner, ReadBuffer, Route, Socket, Transport, read_buffer,
};
pub use web::Web;
