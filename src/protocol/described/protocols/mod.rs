//! Each value of `protocol` for a described game: the keys of its table, and the stack that they make.

mod entry;
pub mod kcp;
mod layers;
mod payloads;
pub mod tcp;
pub mod udp;
pub mod websocket;
