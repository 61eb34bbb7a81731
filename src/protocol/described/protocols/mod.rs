//! Each value of `protocol` for a described game: the keys of its table, and the stack that they make.

mod entry;
pub mod kcp;
mod layers;
mod payloads;
pub(super) mod table;
pub mod tcp;
pub mod udp;
pub mod websocket;

/// What a bot's second connection may be.
const SECOND_PROTOCOLS: [(&str, table::ReadTable); 4] = [
    ("kcp", table::read::<kcp::Kcp>),
    ("tcp", table::read::<tcp::Tcp>),
    ("udp", table::read::<udp::Udp>),
    ("websocket", table::read::<websocket::WebSocket>),
];
