//! The protection of payloads, and the exchange that agrees on its keys.

pub mod noise;

use super::codec::Key;
use super::template::Values;
use crate::model::{Computed, Failure, Job, Moment};

/// One connection's key exchange. It begins after the `status` steps.
///
/// `advance` is called with `Start`, and then with whatever its last `Next` asked for, until `Done`.
pub trait Exchange {
    fn advance(&mut self, event: Event<'_>, values: &Values) -> Result<Step, Failure>;

    /// When a wait for `Next::Message` or `Next::Pause` ends with `Event::Resumed`.
    fn deadline(&self) -> Moment {
        Moment::NEVER
    }
}

pub enum Event<'a> {
    Start,
    /// The type and the payload of the server's message of the exchange.
    Message(&'a Key<'a>, &'a [u8]),
    Resumed,
    Computed(Computed),
}

pub struct Step {
    /// A payload to send in the clear, before `next`.
    pub send: Option<Vec<u8>>,
    pub next: Next,
}

pub enum Next {
    Message,
    /// Slow work, which runs off the worker. Messages wait meanwhile, since they may need the keys.
    Compute(Job),
    /// Messages wait as for `Compute`.
    Pause,
    /// Sends a payload of this type in the clear, and goes on at once with `Event::Resumed`.
    Send(Key<'static>, Vec<u8>),
    Done(Option<Box<dyn Cipher>>),
}

/// Protects payloads; their headers stay readable. Each payload passes once, in its order on the wire.
pub trait Cipher {
    /// What `seal` adds to a payload's length, for a header that is sealed with it.
    fn overhead_bytes(&self) -> usize;

    /// Appends the protected payload. `associated` is authenticated with it.
    fn seal(
        &mut self,
        associated: &[u8],
        payload: &[u8],
        sealed: &mut Vec<u8>,
    ) -> Result<(), Failure>;

    /// Appends the readable payload.
    fn open(
        &mut self,
        associated: &[u8],
        sealed: &[u8],
        payload: &mut Vec<u8>,
    ) -> Result<(), Failure>;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Encrypt,
    Decrypt,
}
