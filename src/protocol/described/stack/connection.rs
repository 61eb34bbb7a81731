//! One bot's instances of the layers, for one link.

use crate::model::{Failure, Moment, prefetch};
use crate::protocol::described::cipher::Cipher;
use crate::protocol::described::framing::{Below, Framing};
use crate::protocol::described::transport::{Inbox, Io, Transport};

pub struct Connection {
    pub transport: Box<dyn Transport>,
    pub framing: Box<dyn Framing>,
    pub cipher: Option<Box<dyn Cipher>>,
    pub inbox: Inbox,
}

impl Connection {
    /// The framing, and what it works on.
    pub fn layers<'a, 'b>(
        &'a mut self,
        io: &'a mut Io<'b>,
    ) -> (&'a mut dyn Framing, Below<'a, 'b>) {
        let below = Below {
            transport: &mut *self.transport,
            cipher: &mut self.cipher,
            io,
        };
        (&mut *self.framing, below)
    }

    /// Lets the layers load while a template is filled in.
    pub fn prefetch(&self) {
        prefetch(&*self.framing);
        prefetch(&*self.transport);
    }

    pub fn deadline(&self) -> Moment {
        self.transport.deadline().min(self.framing.deadline())
    }

    pub fn wake(&mut self, io: &mut Io<'_>) -> Result<(), Failure> {
        let (framing, mut below) = self.layers(io);
        below.transport.wake(below.io)?;
        if framing.deadline() <= below.io.now {
            framing.wake(&mut below)?;
        }
        Ok(())
    }

    pub fn close(mut self, io: &mut Io<'_>) {
        let (framing, mut below) = self.layers(io);
        if below.transport.is_open() {
            framing.close(&mut below);
        }
        below.transport.close(below.io);
    }
}
