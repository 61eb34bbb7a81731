//! One engine that plays any game from its description in a profile.
//!
//! Each layer imports only those above it in this table, and a new kind is one file in its folder.
//!
//! | Folder | Job |
//! |---|---|
//! | `template` | A bot's variables, and the texts that they fill |
//! | `codec` | Fields to a payload, and back |
//! | `cipher` | A key exchange, and the protection of payloads |
//! | `transport` | Carries whole messages, or a stream |
//! | `framing` | A stream to messages, and a message to its type, request id and payload |
//! | `stack` | One of each, joined |
//! | `lua` | A user's functions in place of any of those |
//! | `flow` | Steps, rules, captures and the session, on any stack |
//! | `protocols` | Each value of `protocol`: its table, and the stack that it makes |
//!
//! A layer does not know under which table it runs, so its messages name keys as `<table>.header`.

pub mod cipher;
pub mod codec;
mod flow;
pub mod framing;
mod lua;
pub mod protocols;
mod scratch;
mod stack;
mod template;
pub mod transport;

#[cfg(test)]
mod tests;
