//! One end of a connection: messages in and out through header, cipher, KCP and wrapping.

use super::arq::{Arq, ByteQueue, Flushed, Tuning};
use super::channel::Cipher;
use super::header::{Head, Layout, mismatch};
use super::scratch::Scratch;
use super::wrapping::{Lane, Wrapping};
use crate::model::{Failure, Moment};

/// The first byte of each of kcp2k's messages.
mod kcp2k {
    pub const HELLO: u8 = 1;
    pub const PING: u8 = 2;
    pub const DATA: u8 = 3;
    pub const PONG: u8 = 4;
    pub const UNRELIABLE_DATA: u8 = 4;
    pub const DISCONNECT: u8 = 5;
    /// Its own client repeats a goodbye this often, since nothing resends one.
    pub const DISCONNECTS_SENT: usize = 5;
}

/// What both ends must agree on.
pub struct Stack {
    pub tuning: Tuning,
    pub wrapping: Wrapping,
    pub layout: Layout,
}

impl Stack {
    pub fn is_kcp2k(&self) -> bool {
        matches!(self.wrapping, Wrapping::Kcp2k)
    }

    /// Whether a game's message may come in several of KCP's. kcp-go cuts a long write into
    /// messages of one segment each, also when it is not in stream mode.
    fn cuts_messages(&self) -> bool {
        self.tuning.stream || matches!(self.wrapping, Wrapping::KcpGo(_))
    }

    /// A message with room for its header, to which the payload is appended.
    pub fn blank_message(&self) -> Scratch {
        let mut message = Scratch::take();
        message.resize(self.layout.bytes(), 0);
        message
    }
}

/// Takes each datagram to send: its lane, what it carries, and the cookie to wrap it with.
pub trait Emit: FnMut(Lane, u32, &[u8]) {}
impl<T: FnMut(Lane, u32, &[u8])> Emit for T {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    Reliable,
    /// Reliable, and counted in `Flushed::marks` when it first goes out.
    Marked,
    Unreliable,
}

pub struct Connection {
    pub arq: Arq,
    pub cipher: Option<Box<Cipher>>,
    cookie: u32,
    sequence: u32,
    /// What KCP has delivered and has not been cut into messages yet.
    inbox: ByteQueue,
    /// False until kcp2k's server has said hello, before which it takes no data.
    pub is_open: bool,
    was_dismissed: bool,
}

impl Connection {
    pub fn new(now: Moment, conv: u32, stack: &Stack) -> Self {
        let mut arq = Arq::new(now, conv, stack.tuning);
        if stack.is_kcp2k() {
            let sent = arq.send(&[kcp2k::HELLO], false);
            sent.expect("one byte fits an empty queue");
        }
        Self {
            arq,
            cipher: None,
            cookie: 0,
            sequence: 0,
            inbox: ByteQueue::default(),
            is_open: !stack.is_kcp2k(),
            was_dismissed: false,
        }
    }

    /// The `sequence` of the next message; the first has 1.
    pub fn next_sequence(&self) -> u32 {
        self.sequence.wrapping_add(1)
    }

    /// Fills in the header of a `Stack::blank_message` and sends it: a reliable one with the next
    /// `flush`. The payload in `message` stays readable.
    pub fn send(
        &mut self,
        stack: &Stack,
        (mut head, delivery): (Head, Delivery),
        message: &mut [u8],
        mut emit: impl Emit,
    ) -> Result<(), Failure> {
        self.sequence = self.next_sequence();
        head.sequence = self.sequence;
        let (header, payload) = message.split_at_mut(stack.layout.bytes());
        let cipher = self.cipher.as_deref_mut();
        let sealed_bytes = (cipher.as_ref()).map(|cipher| cipher.sealed_bytes(payload.len()));
        let payload_bytes = sealed_bytes.unwrap_or(payload.len());
        stack.layout.write(head, payload_bytes, header)?;
        let mut sent = Scratch::take();
        sent.extend_from_slice(header);
        match cipher {
            Some(cipher) => cipher.seal(
                &header[..stack.layout.authenticated_bytes()],
                payload,
                &mut sent,
            )?,
            None => sent.extend_from_slice(payload),
        }
        stack.layout.sign(&mut sent);
        header.copy_from_slice(&sent[..header.len()]);
        if delivery != Delivery::Unreliable {
            if stack.is_kcp2k() {
                sent.insert(0, kcp2k::DATA);
            }
            return self.arq.send(&sent, delivery == Delivery::Marked);
        }
        sent.insert(0, kcp2k::UNRELIABLE_DATA);
        if sent.len() > stack.tuning.mtu {
            let cause = "an unreliable message does not fit one datagram";
            return Err(Failure::new("message_too_long", cause).without_retry());
        }
        emit(Lane::Unreliable, self.cookie, &sent);
        Ok(())
    }

    pub fn flush(&mut self, now: Moment, mut emit: impl Emit) -> Flushed {
        let cookie = self.cookie;
        (self.arq).flush(now, |segments| emit(Lane::Reliable, cookie, segments))
    }

    /// Queues the wrapping's own heartbeat, which is due each second, if it has one.
    pub fn keep_alive(&mut self, now: Moment, stack: &Stack) -> Result<(), Failure> {
        if !(stack.is_kcp2k() && self.is_open) {
            return Ok(());
        }
        let [a, b, c, d] = (now.as_millis() as u32).to_le_bytes();
        self.arq.send(&[kcp2k::PING, a, b, c, d], false)
    }

    /// Sends the wrapping's own goodbye, if it has one.
    pub fn close(&self, stack: &Stack, mut emit: impl Emit) {
        if stack.is_kcp2k() {
            for _ in 0..kcp2k::DISCONNECTS_SENT {
                emit(Lane::Unreliable, self.cookie, &[kcp2k::DISCONNECT]);
            }
        }
    }

    /// Reads a datagram, shows `seen` what it carries, and returns its number of duplicates.
    pub fn input(
        &mut self,
        arrived: Moment,
        stack: &Stack,
        datagram: &mut [u8],
        seen: impl FnOnce(Lane, &[u8]),
    ) -> Result<u64, &'static str> {
        let Some((lane, content)) = stack.wrapping.unwrap(&mut self.cookie, datagram)? else {
            return Ok(0);
        };
        seen(lane, content);
        match (lane, content) {
            (Lane::Reliable, _) => return self.arq.input(arrived, content),
            (_, [kcp2k::DISCONNECT, ..]) => self.was_dismissed = true,
            // One that comes too soon, or while the last is unread, is as good as lost.
            (_, [kcp2k::UNRELIABLE_DATA, message @ ..]) => {
                if self.is_open && self.inbox.as_slice().is_empty() {
                    self.inbox.push(message);
                }
            }
            _ => return Err("is no message of kcp2k"),
        }
        Ok(0)
    }

    /// Puts the next message into `message`: its header as it came, then its readable payload.
    /// After a failure, `message` holds the bytes that could not be read.
    pub fn receive(
        &mut self,
        now: Moment,
        stack: &Stack,
        message: &mut Vec<u8>,
    ) -> Result<Option<Head>, Failure> {
        message.clear();
        loop {
            let unread = self.inbox.as_slice();
            let failure = match stack.layout.measure(unread) {
                Ok(Some(size)) if size <= unread.len() => {
                    return self.open(stack, size, message).map(Some);
                }
                Ok(_) if stack.cuts_messages() || unread.is_empty() => {
                    match self.pull(now, stack)? {
                        true => continue,
                        false => return Ok(None),
                    }
                }
                Ok(size) => mismatch(format!(
                    "a message has {} bytes, but its header calls for {}",
                    unread.len(),
                    size.unwrap_or(stack.layout.bytes())
                )),
                Err(failure) => failure,
            };
            message.extend_from_slice(unread);
            return Err(failure);
        }
    }

    /// Moves KCP's next message to the inbox; false if there is none.
    fn pull(&mut self, now: Moment, stack: &Stack) -> Result<bool, Failure> {
        let mut pong = None;
        let pulled = self.arq.receive(now, |bytes| match bytes {
            _ if !stack.is_kcp2k() => self.inbox.push(bytes),
            [kcp2k::HELLO, ..] => self.is_open = true,
            &[kcp2k::PING, a, b, c, d] => pong = Some([kcp2k::PONG, a, b, c, d]),
            [kcp2k::DATA, message @ ..] => self.inbox.push(message),
            _ => {}
        })?;
        if let Some(pong) = pong {
            self.arq.send(&pong, false)?;
        }
        if pulled.is_none() && self.was_dismissed {
            return Err(Failure::new("closed", "the server disconnected the bot"));
        }
        Ok(pulled.is_some())
    }

    fn open(&mut self, stack: &Stack, size: usize, message: &mut Vec<u8>) -> Result<Head, Failure> {
        let received = &self.inbox.as_slice()[..size];
        let (header, payload) = received.split_at(stack.layout.bytes());
        message.extend_from_slice(received);
        let mut opened = stack.layout.read(message);
        if let (Ok(head), Some(cipher)) = (&opened, &mut self.cipher) {
            message.truncate(header.len());
            let associated_bytes = stack.layout.authenticated_bytes();
            opened = cipher
                .open(associated_bytes, payload, message)
                .map(|()| *head);
        }
        message[..header.len()].copy_from_slice(header);
        self.inbox.discard(size);
        opened
    }
}
