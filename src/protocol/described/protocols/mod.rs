//! Each value of `protocol` for a described game: the keys of its table, and the stack that they make.

pub mod colyseus;
mod entry;
mod framework;
pub mod kcp;
mod layers;
mod payloads;
pub mod pomelo;
pub mod socketio;
pub(super) mod table;
pub mod tcp;
pub mod udp;
pub mod websocket;

/// What a bot's second connection may be.
const SECOND_PROTOCOLS: [(&str, table::ReadTable); 7] = [
    ("colyseus", table::read::<colyseus::Colyseus>),
    ("kcp", table::read::<kcp::Kcp>),
    ("pomelo", table::read::<pomelo::Pomelo>),
    ("socketio", table::read::<socketio::SocketIo>),
    ("tcp", table::read::<tcp::Tcp>),
    ("udp", table::read::<udp::Udp>),
    ("websocket", table::read::<websocket::WebSocket>),
];
