//! A protocol as a pure state machine: inputs and the time go in, outputs come out.

use super::{Ground, Identity, Input, Moment, Outbox, Secrets};

/// One bot's life on a server, from its first step to its end. A rejoin is a new session.
pub trait Session {
    fn handle(&mut self, now: Moment, input: Input<'_>, outbox: &mut Outbox);

    /// When the session next wants `Input::Timeout`. It is read again after every input.
    fn deadline(&self) -> Option<Moment> {
        None
    }

    /// Whether a bot that stopped sending at `stopped` should stay for an outcome that no question waits
    /// for. Each must end by itself, in an answer or on `Input::Timeout`.
    fn is_owed_outcome(&self, _stopped: Moment) -> bool {
        false
    }

    /// The terrain around the bot, where the protocol knows it.
    fn ground(&self) -> Option<&dyn Ground> {
        None
    }

    /// What a join that times out now was still waiting for, such as "the server's key".
    fn awaited(&self) -> Option<String> {
        None
    }

    /// Adds the secrets that this bot has learned, such as a token. The driver takes them out of
    /// each failure and trace, with the account's and the profile's.
    fn add_secrets(&self, _: &mut Secrets) {}
}

/// Makes the sessions of one group of bots; all workers share it.
pub trait SessionFactory: Send + Sync {
    fn session(&self, identity: Identity) -> Box<dyn Session>;

    /// What the sessions found out about the server, for the results.
    fn learned(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// What the user should know of this server, by what the sessions met, each with its remedy.
    fn notices(&self) -> Vec<String> {
        Vec::new()
    }
}
