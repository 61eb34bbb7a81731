//! `connect`, `wrap`, `unwrap` and `disconnect`: what lies between the socket and the transport.

use std::cell::Cell;
use std::sync::Arc;

use super::Hooks;
use crate::model::{Address, Carrier, Computed, Counter, Failure, Moment, Outbox, Output, job};
use crate::protocol::described::lua::bot::{Bot, string};
use crate::protocol::described::lua::routine::{Routine, Wait};
use crate::protocol::described::scratch::Scratch;
use crate::protocol::described::template::Values;
use crate::protocol::described::transport::{
    Delivery, Inbox, Io, Properties, Transport, TransportConfig,
};

thread_local! {
    /// Takes what the inner transport sends, to be wrapped.
    static SPARE: Cell<Outbox> = Cell::default();
}

pub struct Config {
    pub hooks: Hooks,
    pub inner: Box<dyn TransportConfig>,
}

impl Config {
    fn is_stream(&self) -> bool {
        self.inner.properties().carrier == Carrier::Stream
    }

    fn emit(&self, bytes: &[u8], io: &mut Io<'_>) {
        let fill = |wire: &mut Vec<u8>| wire.extend_from_slice(bytes);
        if self.is_stream() {
            io.outbox.write(io.link, fill);
        } else {
            io.outbox.datagram(io.link, fill);
        }
    }

    /// For what `connect` and `disconnect` send.
    fn emit_own(&self, bytes: &[u8], io: &mut Io<'_>) {
        io.outbox
            .trace(|| format!("> {} bytes from Lua", bytes.len()));
        io.outbox.count(Counter::PACKETS_SENT, 1);
        self.emit(bytes, io);
    }

    /// Lets the inner transport work, and wraps each datagram or write that it makes.
    fn wrapping<T>(
        &self,
        io: &mut Io<'_>,
        work: impl FnOnce(&mut Io<'_>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let Some([name, _]) = self.hooks.wrapping else {
            return work(io);
        };
        let mut own = SPARE.take();
        (own.tracing, own.is_timed) = (io.outbox.tracing, false);
        std::mem::swap(io.outbox, &mut own);
        let outcome = work(io);
        std::mem::swap(io.outbox, &mut own);
        io.outbox.is_timed |= own.is_timed;
        let mut wire = &own.wire[..];
        for output in own.outputs.drain(..) {
            let Output::Transmit { length, .. } = output else {
                io.outbox.push(output);
                continue;
            };
            let (bot, mut wrapped) = (Bot::current(), Scratch::take());
            let bytes = wire.split_off(..length).expect("the outbox holds them");
            bot.convert(name, bytes, &mut wrapped)?;
            self.emit(&wrapped, io);
        }
        own.wire.clear();
        SPARE.set(own);
        outcome
    }
}

impl TransportConfig for Arc<Config> {
    fn properties(&self) -> Properties {
        let inner = self.inner.properties();
        Properties {
            has_opening: inner.has_opening || self.hooks.connect.is_some(),
            ..inner
        }
    }

    fn address(&self, values: &Values) -> Result<Option<Address>, Failure> {
        self.inner.address(values)
    }

    fn named_host(&self) -> Option<String> {
        self.inner.named_host()
    }

    fn open(&self, address: &Address, io: &mut Io<'_>) -> Result<Box<dyn Transport>, Failure> {
        let config = Arc::clone(self);
        if let Some(name) = self.hooks.connect {
            let (routine, wait) = Routine::start(name)?;
            let mut opening = Opening {
                routine,
                wait,
                unread: Inbox::new(self.is_stream()),
                address: address.clone(),
            };
            if !opening.advance(self, io)? {
                return Ok(Box::new(Socket {
                    config,
                    stage: Stage::Opening(opening.into()),
                }));
            }
        }
        let inner = self.wrapping(io, |io| self.inner.open(address, io))?;
        Ok(Box::new(Socket {
            config,
            stage: Stage::Open(inner),
        }))
    }
}

/// While `connect` runs.
struct Opening {
    routine: Routine,
    wait: Wait,
    unread: Inbox,
    address: Address,
}

impl Opening {
    /// Does what the function asks for, until that takes waiting. Returns whether it has ended.
    fn advance(&mut self, config: &Config, io: &mut Io<'_>) -> Result<bool, Failure> {
        loop {
            let front = self.unread.front().unwrap_or_default();
            let count = match std::mem::replace(&mut self.wait, Wait::Sleep) {
                Wait::Send(bytes) => {
                    config.emit_own(&bytes, io);
                    self.wait = self.routine.resume_empty()?;
                    continue;
                }
                Wait::Compute(job) => {
                    io.outbox.push(Output::Compute(job));
                    return Ok(false);
                }
                Wait::Receive if !front.is_empty() => front.len(),
                Wait::Read(count) if count <= front.len() => count,
                wait => {
                    self.wait = wait;
                    return Ok(matches!(self.wait, Wait::Done));
                }
            };
            self.wait = self
                .routine
                .resume(|lua| lua.create_string(&front[..count]))?;
            self.unread.discard(count);
        }
    }
}

enum Stage {
    Opening(Box<Opening>),
    Open(Box<dyn Transport>),
}

struct Socket {
    config: Arc<Config>,
    stage: Stage,
}

impl Socket {
    /// Opens the inner transport once `connect` has ended, and gives it what that left unread.
    fn advance(&mut self, inbox: &mut Inbox, io: &mut Io<'_>) -> Result<(), Failure> {
        let (Stage::Opening(opening), config) = (&mut self.stage, &self.config) else {
            return Ok(());
        };
        if !opening.advance(config, io)? {
            return Ok(());
        }
        let mut unread = std::mem::take(&mut opening.unread);
        self.stage =
            Stage::Open(config.wrapping(io, |io| config.inner.open(&opening.address, io))?);
        while let Some(mut bytes) = unread.front().map(<[u8]>::to_vec) {
            unread.discard(bytes.len());
            self.input(&mut bytes, io.now, inbox, io)?;
        }
        Ok(())
    }

    fn inner(
        &mut self,
        io: &mut Io<'_>,
        work: impl FnOnce(&mut dyn Transport, &mut Io<'_>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        match &mut self.stage {
            Stage::Open(inner) => self.config.wrapping(io, |io| work(&mut **inner, io)),
            Stage::Opening(_) => Ok(()),
        }
    }
}

impl Transport for Socket {
    fn input(
        &mut self,
        bytes: &mut [u8],
        arrived: Moment,
        inbox: &mut Inbox,
        io: &mut Io<'_>,
    ) -> Result<(), Failure> {
        if let Stage::Opening(opening) = &mut self.stage {
            io.outbox
                .trace(|| format!("< {} bytes for Lua", bytes.len()));
            io.outbox.count(Counter::PACKETS_RECEIVED, 1);
            opening.unread.push(bytes)?;
            return self.advance(inbox, io);
        }
        let Some([_, name]) = self.config.hooks.wrapping else {
            return self.inner(io, |inner, io| inner.input(bytes, arrived, inbox, io));
        };
        let Some(unwrapped) = Bot::current().transform(name, bytes)? else {
            io.outbox.count(Counter::PACKETS_RECEIVED, 1);
            return Ok(());
        };
        let mut bytes = Scratch::take();
        bytes.extend_from_slice(&unwrapped.as_bytes());
        self.inner(io, |inner, io| inner.input(&mut bytes, arrived, inbox, io))
    }

    fn send(&mut self, message: &[u8], delivery: Delivery, io: &mut Io<'_>) -> Result<(), Failure> {
        self.inner(io, |inner, io| inner.send(message, delivery, io))
    }

    fn is_open(&self) -> bool {
        matches!(&self.stage, Stage::Open(inner) if inner.is_open())
    }

    fn flush(&mut self, io: &mut Io<'_>) -> Result<(), Failure> {
        self.inner(io, |inner, io| inner.flush(io))
    }

    fn deadline(&self) -> Moment {
        match &self.stage {
            Stage::Opening(opening) => opening.routine.deadline,
            Stage::Open(inner) => inner.deadline(),
        }
    }

    fn wake(&mut self, io: &mut Io<'_>) -> Result<(), Failure> {
        if let Stage::Opening(opening) = &mut self.stage
            && opening.routine.deadline <= io.now
        {
            opening.wait = opening.routine.resume_empty()?;
            if opening.advance(&self.config, io)? {
                // Going on takes the inbox, which comes with the result of a job.
                io.outbox.push(Output::Compute(job(|| ())));
            }
        }
        self.inner(io, |inner, io| inner.wake(io))
    }

    fn computed(
        &mut self,
        result: Computed,
        inbox: &mut Inbox,
        io: &mut Io<'_>,
    ) -> Result<(), Failure> {
        let Stage::Opening(opening) = &mut self.stage else {
            return if result.is::<()>() {
                Ok(())
            } else {
                self.inner(io, |inner, io| inner.computed(result, inbox, io))
            };
        };
        if !result.is::<()>() {
            opening.wait = opening.routine.computed(result)?;
        }
        self.advance(inbox, io)
    }

    fn close(&mut self, io: &mut Io<'_>) {
        let _ = self.inner(io, |inner, io| {
            inner.close(io);
            Ok(())
        });
        if let (Some(name), Stage::Open(_)) = (self.config.hooks.disconnect, &self.stage) {
            let bot = Bot::current();
            if let Ok(last) = bot.run(name, |function| string(name, function.call(&bot.table)?)) {
                self.config.emit_own(&last.as_bytes(), io);
            }
        }
    }
}
