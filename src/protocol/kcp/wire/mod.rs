//! From datagrams up to whole messages: wrapping, KCP, the game's header and the protected channel.
//!
//! Both ends use it, and none of it knows what a payload means.

pub mod arq;
pub mod channel;
mod connection;
pub mod header;
mod scratch;
mod wrapping;

pub use connection::{Connection, Delivery, Stack};
pub use scratch::Scratch;
pub use wrapping::{Aes, Lane, Wrapping};

#[cfg(test)]
mod tests;
