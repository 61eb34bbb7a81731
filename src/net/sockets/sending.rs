//! Sends, at once or in a batch, and the backlog of what a stream did not take.

use std::io::{self, ErrorKind};

use mio::{Interest, Token};

use super::open::Endpoint;
use super::{Sockets, State};
use crate::net::EventKind;

/// Unsent bytes kept for one stream beyond the kernel's own buffer: minutes of a bot's traffic.
const MOST_BACKLOG_BYTES: usize = 256 << 10;

impl Sockets {
    pub(super) fn send_now(&mut self, index: u32, bytes: &[u8]) {
        self.keep_order(index);
        let Some(slot) = self.slot(index).filter(|slot| slot.state == State::Open) else {
            return;
        };
        let outcome = match &slot.endpoint {
            Some(endpoint) if slot.backlog.is_empty() => endpoint.send(bytes),
            _ => Ok(0),
        };
        self.after_send(index, bytes, outcome);
    }

    #[inline]
    pub(super) fn send_in_batch(&mut self, index: u32, bytes: &[u8]) {
        self.keep_order(index);
        if let (Some(batch), Some(slot)) = (&mut self.batch, &mut self.slots[index as usize])
            && let Some(endpoint) = &slot.endpoint
            && slot.state == State::Open
            && slot.backlog.is_empty()
        {
            slot.batched = true;
            if batch.add(index, endpoint, bytes) {
                self.send_batch();
            }
        } else {
            self.send_now(index, bytes);
        }
    }

    /// Nothing may overtake a socket's bytes in the batch, and those may yet become a backlog.
    #[inline]
    pub(super) fn keep_order(&mut self, index: u32) {
        if self.slot(index).is_some_and(|slot| slot.batched) {
            self.send_batch();
        }
    }

    pub(super) fn send_batch(&mut self) {
        let Some(mut batch) = self.batch.take_if(|batch| !batch.is_empty()) else {
            return;
        };
        batch.submit(|index, bytes, outcome| {
            if let Some(slot) = self.slot(index) {
                slot.batched = false;
            }
            match outcome {
                Some(outcome) => self.after_send(index, bytes, outcome),
                None => self.send_now(index, bytes),
            }
        });
        self.batch = Some(batch);
    }

    #[inline]
    fn after_send(&mut self, index: u32, bytes: &[u8], outcome: io::Result<usize>) {
        if !outcome.as_ref().is_ok_and(|&sent| sent == bytes.len()) {
            self.after_short_send(index, bytes, outcome);
        }
    }

    #[cold]
    fn after_short_send(&mut self, index: u32, bytes: &[u8], outcome: io::Result<usize>) {
        let Some(slot) = self.slot(index) else { return };
        let is_stream = matches!(slot.endpoint, Some(Endpoint::Stream(_)));
        let sent = match outcome {
            Ok(sent) => sent,
            Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
            // The reason for a kick may still be unread, so let the read find the end.
            Err(_) if is_stream => {
                slot.peer_closed = true;
                return self.enqueue(index);
            }
            Err(error) => return self.fail(index, &error),
        };
        if !is_stream {
            return self.push_event(index, EventKind::Unsent);
        }
        let had_backlog = !slot.backlog.is_empty();
        slot.backlog.extend_from_slice(&bytes[sent..]);
        if slot.backlog.len() > MOST_BACKLOG_BYTES {
            self.fail(index, &ErrorKind::WriteZero.into());
        } else if !had_backlog {
            self.watch(index);
        }
    }

    /// Asks to hear of room to write only while there is a backlog, since each ACK would wake us.
    pub(super) fn watch(&mut self, index: u32) {
        if let Some(slot) = &mut self.slots[index as usize]
            && let Some(Endpoint::Stream(stream)) = &mut slot.endpoint
        {
            let interest = if slot.backlog.is_empty() {
                Interest::READABLE
            } else {
                Interest::READABLE | Interest::WRITABLE
            };
            let token = Token(index as usize);
            if let Err(error) = self.poll.registry().reregister(stream, token, interest) {
                self.fail(index, &error);
            }
        }
    }

    pub(super) fn send_backlog(&mut self, index: u32) {
        let Some(slot) = self.slot(index) else { return };
        let Some(endpoint) = &slot.endpoint else {
            return;
        };
        match endpoint.send(&slot.backlog) {
            Ok(sent) if sent < slot.backlog.len() => drop(slot.backlog.drain(..sent)),
            Ok(_) => {
                slot.backlog = Vec::new();
                if let State::Lingering(_) = slot.state {
                    endpoint.finish();
                }
                self.watch(index);
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(_) => {
                slot.backlog = Vec::new();
                self.enqueue(index);
            }
        }
    }
}
