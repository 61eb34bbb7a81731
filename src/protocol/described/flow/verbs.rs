//! The steps that a described game adds to scripts.

use crate::model::Call;
use crate::profile::Verb;

pub enum Effect {
    /// Sends the message of this name from the protocol's table of the profile.
    Send(String),
    /// Moves on to the server in the call's text, after filling in what was captured from replies.
    Connect,
}

pub const VERBS: &[Verb] = &[
    Verb::new::<String>(
        "send",
        "Described games: sends the message of this name from the protocol's table.",
        |node| Ok(Some(Call::new(Effect::Send(node.read()?)).request())),
    ),
    Verb::new::<String>(
        "connect",
        "Described games: moves on to this `HOST:PORT`, which may hold values captured from replies.",
        |node| {
            let call = Call::new(Effect::Connect).with_texts([node.read()?]);
            Ok(Some(call.with_own_variables().request()))
        },
    ),
];
