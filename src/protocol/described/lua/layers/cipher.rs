//! `handshake`, `seal` and `open`: a key exchange, and a cipher over payloads.

use super::Name;
use crate::model::{Failure, Moment};
use crate::protocol::described::cipher::{Cipher, Event, Exchange, Next, Step};
use crate::protocol::described::lua::bot::Bot;
use crate::protocol::described::lua::convert::from_key;
use crate::protocol::described::lua::routine::{Routine, Wait};
use crate::protocol::described::template::Values;

pub fn exchange(name: Option<Name>, cipher: Option<[Name; 2]>) -> Box<dyn Exchange> {
    Box::new(Handshake {
        name,
        routine: None,
        cipher,
    })
}

struct Handshake {
    name: Option<Name>,
    routine: Option<Routine>,
    cipher: Option<[Name; 2]>,
}

impl Exchange for Handshake {
    fn advance(&mut self, event: Event<'_>, _: &Values) -> Result<Step, Failure> {
        let wait = match (&mut self.routine, event) {
            (None, _) => self.name.map_or(Ok(Wait::Done), |name| {
                let (routine, wait) = Routine::start(name)?;
                self.routine = Some(routine);
                Ok(wait)
            }),
            (Some(it), Event::Message(key, payload)) => {
                it.resume(|lua| Ok((from_key(lua, key)?, lua.create_string(payload)?)))
            }
            (Some(it), Event::Computed(result)) => it.computed(result),
            (Some(it), Event::Start | Event::Resumed) => it.resume_empty(),
        };
        let next = match wait? {
            Wait::SendMessage(key, payload) => Next::Send(key, payload),
            Wait::Receive => Next::Message,
            Wait::Sleep => Next::Pause,
            Wait::Compute(job) => Next::Compute(job),
            Wait::Done => Next::Done(self.cipher.map(|names| Box::new(LuaCipher(names)) as _)),
            Wait::Send(_) | Wait::Read(_) => {
                unreachable!("the routine refuses these in a handshake")
            }
        };
        Ok(Step { send: None, next })
    }

    fn deadline(&self) -> Moment {
        self.routine
            .as_ref()
            .map_or(Moment::NEVER, |it| it.deadline)
    }
}

struct LuaCipher([Name; 2]);

impl Cipher for LuaCipher {
    /// The header is written again where the length turns out to differ.
    fn overhead_bytes(&self) -> usize {
        0
    }

    fn seal(&mut self, _: &[u8], payload: &[u8], sealed: &mut Vec<u8>) -> Result<(), Failure> {
        Bot::current().convert(self.0[0], payload, sealed)
    }

    fn open(&mut self, _: &[u8], sealed: &[u8], payload: &mut Vec<u8>) -> Result<(), Failure> {
        Bot::current().convert(self.0[1], sealed, payload)
    }
}
