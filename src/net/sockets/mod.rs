//! The real network: one poller for all sockets of a worker.

#[cfg_attr(target_os = "linux", path = "batch_linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "batch_portable.rs")]
mod batch;
mod failure;
mod open;
mod reading;
#[cfg_attr(target_os = "linux", path = "receive_linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "receive_portable.rs")]
mod receive;
#[cfg(all(test, target_os = "linux"))]
mod receive_portable;
mod sending;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant, SystemTime};

use mio::{Events, Poll, Token};

use super::{Event, EventKind, Owner, ReadBuffer, Route, Socket, Transport};
use crate::model::{Moment, prefetch};
use batch::Batch;
use open::Endpoint;
use receive::Receiver;

/// How long a closed stream waits for the server to close its side.
const LINGER: Duration = Duration::from_secs(2);
const MILLISECOND: Duration = Duration::from_millis(1);

/// One read's outcome.
pub struct Reading {
    length: usize,
    /// When the kernel got it, where the system tells.
    stamp: Option<SystemTime>,
    /// How many datagrams the kernel has dropped for this socket so far.
    drops: Option<u32>,
    /// Whether the socket is known to hold nothing more.
    drained: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Connecting,
    Open,
    Failed,
    /// Closing a socket with unread bytes resets it, and the server may then lose our last ones.
    Lingering(Moment),
}

struct Slot {
    endpoint: Option<Endpoint>,
    owner: Owner,
    to: SocketAddr,
    state: State,
    queued: bool,
    /// Its last send is still in the batch.
    batched: bool,
    peer_closed: bool,
    /// The last poll that found nothing to read.
    quiet_at: Moment,
    drops: u32,
    allowance: usize,
    backlog: Vec<u8>,
}

pub struct Sockets {
    poll: Poll,
    events: Events,
    origin: Instant,
    /// The same instant on our clock and on the kernel's, taken at each poll.
    clocks: (Moment, SystemTime),
    /// The start of the last poll that told of every socket with news.
    surveyed: Moment,
    slots: Vec<Option<Slot>>,
    free: Vec<u32>,
    /// Sockets that may have news, and how many of them have a turn before the next `wait`.
    ready: VecDeque<u32>,
    turns: usize,
    /// Events that need no system call.
    known: VecDeque<Event>,
    lingering: VecDeque<(Moment, u32)>,
    connecting: usize,
    receiver: Receiver,
    batch: Option<Batch>,
}

impl Sockets {
    /// `origin` is the start of the run.
    pub fn new(origin: Instant) -> io::Result<Self> {
        Ok(Self {
            poll: Poll::new()?,
            events: Events::with_capacity(1),
            origin,
            clocks: (Moment::START, SystemTime::now()),
            surveyed: Moment::START,
            slots: Vec::new(),
            free: Vec::new(),
            ready: VecDeque::new(),
            turns: 0,
            known: VecDeque::new(),
            lingering: VecDeque::new(),
            connecting: 0,
            receiver: Receiver::default(),
            batch: Batch::new(),
        })
    }

    fn slot(&mut self, index: u32) -> Option<&mut Slot> {
        self.slots[index as usize].as_mut()
    }

    fn enqueue(&mut self, index: u32) {
        if (self.slot(index)).is_some_and(|slot| !std::mem::replace(&mut slot.queued, true)) {
            self.ready.push_back(index);
        }
    }

    fn push_event(&mut self, index: u32, kind: EventKind) {
        let arrived = self.now();
        if let Some(owner) = self.slot(index).map(|slot| slot.owner) {
            self.known.push_back(Event {
                socket: Socket(index),
                owner,
                arrived,
                kind,
            });
        }
    }

    fn change_state(&mut self, index: u32, state: State) {
        let before = (self.slot(index)).map(|slot| std::mem::replace(&mut slot.state, state));
        self.connecting -= usize::from(before == Some(State::Connecting));
    }

    fn fail(&mut self, index: u32, error: &io::Error) {
        match self.slot(index).map(|slot| (slot.state, slot.to)) {
            Some((State::Lingering(_), _)) => self.release(index),
            Some((State::Open | State::Connecting, to)) => {
                self.change_state(index, State::Failed);
                self.push_event(index, EventKind::Failed(failure::explain(error, to).into()));
            }
            _ => {}
        }
    }

    fn release(&mut self, index: u32) {
        self.change_state(index, State::Failed);
        self.receiver.forget(index);
        self.slots[index as usize] = None;
        self.free.push(index);
    }

    fn end_lingering(&mut self, now: Moment) {
        while let Some(&(until, index)) = self.lingering.front() {
            let is_current =
                self.slot(index).map(|slot| slot.state) == Some(State::Lingering(until));
            match (is_current, until <= now) {
                (true, false) => break,
                (true, true) => self.release(index),
                (false, _) => {}
            }
            self.lingering.pop_front();
        }
    }
}

impl Transport for Sockets {
    fn now(&self) -> Moment {
        Moment::START + self.origin.elapsed()
    }

    fn open(&mut self, route: Route) -> Socket {
        let index = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() as u32 - 1
        });
        // With room for each socket's news, one poll tells all that there is.
        if self.events.capacity() < 2 * self.slots.len() {
            self.events = Events::with_capacity(4 * self.slots.len());
        }
        let (endpoint, error) =
            match Endpoint::open(&route, self.poll.registry(), Token(index as usize)) {
                Ok(endpoint) => (Some(endpoint), None),
                Err(error) => (None, Some(error)),
            };
        let is_datagrams = matches!(endpoint, Some(Endpoint::Datagrams(_)));
        self.connecting += 1;
        self.slots[index as usize] = Some(Slot {
            endpoint,
            owner: route.owner,
            to: route.to,
            state: State::Connecting,
            queued: false,
            batched: false,
            peer_closed: false,
            quiet_at: self.now(),
            drops: 0,
            allowance: usize::MAX,
            backlog: Vec::new(),
        });
        if let Some(error) = error {
            self.fail(index, &error);
        } else if is_datagrams {
            self.enqueue(index);
        }
        Socket(index)
    }

    fn send(&mut self, Socket(index): Socket, bytes: &[u8]) {
        self.send_now(index, bytes);
    }

    fn send_soon(&mut self, Socket(index): Socket, bytes: &[u8]) {
        self.send_in_batch(index, bytes);
    }

    fn flush(&mut self) {
        self.send_batch();
    }

    fn prefetch(&self, Socket(index): Socket) {
        prefetch(&self.slots[index as usize]);
    }

    fn close(&mut self, Socket(index): Socket) {
        self.keep_order(index);
        self.known.retain(|event| event.socket.0 != index);
        let until = self.now() + LINGER;
        let Some(slot) = self.slot(index) else { return };
        match &slot.endpoint {
            Some(endpoint @ Endpoint::Stream(_)) if slot.state == State::Open => {
                if slot.backlog.is_empty() {
                    endpoint.finish();
                }
                (slot.state, slot.allowance) = (State::Lingering(until), usize::MAX);
                self.lingering.push_back((until, index));
                self.enqueue(index);
            }
            _ => self.release(index),
        }
    }

    fn allow(&mut self, Socket(index): Socket, bytes: usize) {
        let before = (self.slot(index)).map(|slot| std::mem::replace(&mut slot.allowance, bytes));
        if before == Some(0) && bytes > 0 {
            self.enqueue(index);
        }
    }

    fn wait(&mut self, until: Moment) {
        self.send_batch();
        let has_news = !self.ready.is_empty() || !self.known.is_empty();
        let mut timeout = if has_news {
            Duration::ZERO
        } else {
            until - self.now()
        };
        if timeout > MILLISECOND {
            // The poller rounds up to whole milliseconds; the rest is slept off on the next call.
            timeout = Duration::from_millis(timeout.as_millis() as u64);
        } else if receive::STAMPS && self.connecting == 0 && !timeout.is_zero() {
            // The kernel dates what arrives meanwhile, so there is no need to wake for each packet.
            std::thread::sleep(std::mem::take(&mut timeout));
        }
        // An interrupted poll has no events, which is as good as a timeout.
        let (last_poll, began) = (self.surveyed, self.now());
        if self.poll.poll(&mut self.events, Some(timeout)).is_ok() {
            self.surveyed = began;
        }
        self.clocks = (self.now(), SystemTime::now());
        let events = std::mem::replace(&mut self.events, Events::with_capacity(0));
        for event in &events {
            let index = event.token().0 as u32;
            let Some(slot) = self.slot(index) else {
                continue;
            };
            if !slot.queued && slot.allowance > 0 {
                slot.quiet_at = last_poll;
            }
            slot.peer_closed |= event.is_read_closed() || event.is_error();
            if !slot.backlog.is_empty() && event.is_writable() {
                self.send_backlog(index);
            }
            self.enqueue(index);
        }
        self.events = events;
        self.end_lingering(self.clocks.0);
        self.turns = self.ready.len();
    }

    fn upcoming(&self, slots: &mut Vec<u32>) {
        let ready = self
            .ready
            .iter()
            .flat_map(|&index| &self.slots[index as usize]);
        slots.extend(ready.map(|slot| slot.owner.slot));
    }

    fn next(&mut self, buffer: &mut ReadBuffer) -> Option<Event> {
        loop {
            if let Some(event) = self.known.pop_front() {
                return Some(event);
            }
            self.turns = self.turns.checked_sub(1)?;
            let index = self.ready.pop_front()?;
            if let Some(event) = self.read_socket(index, buffer) {
                return Some(event);
            }
        }
    }

    fn is_drained(&self) -> bool {
        self.lingering.is_empty()
    }
}
