//! Gives each socket that has news its turn, and dates what it brings.

use std::io::ErrorKind;

use super::open::Endpoint;
use super::{MILLISECOND, Reading, Sockets, State};
use crate::net::{Event, EventKind, ReadBuffer, Socket, Transport};

impl Sockets {
    #[inline]
    pub(super) fn read_socket(&mut self, index: u32, buffer: &mut ReadBuffer) -> Option<Event> {
        let slot = self.slots[index as usize].as_mut()?;
        slot.queued = false;
        let endpoint = slot.endpoint.as_ref()?;
        let reading = match (slot.state, endpoint) {
            (State::Failed, _) => {
                self.receiver.forget(index);
                return None;
            }
            (State::Connecting, _) => {
                match endpoint.is_connected() {
                    Ok(false) => {}
                    Ok(true) => {
                        self.change_state(index, State::Open);
                        self.push_event(index, EventKind::Connected);
                        self.watch(index);
                    }
                    Err(error) => self.fail(index, &error),
                }
                return None;
            }
            _ if slot.allowance == 0 => return None,
            (_, Endpoint::Stream(stream)) => {
                let room = buffer.len().min(slot.allowance);
                match self.receiver.read(stream, &mut buffer[..room]) {
                    Ok(Reading { length: 0, .. }) => Err(ErrorKind::UnexpectedEof.into()),
                    other => other,
                }
            }
            (_, Endpoint::Datagrams(socket)) => {
                self.receiver.receive(socket, index, &mut buffer[..])
            }
        };
        match reading {
            Ok(reading) => self.received_event(index, &reading),
            Err(error) if error.kind() == ErrorKind::WouldBlock => None,
            Err(error) => {
                self.fail(index, &error);
                self.receiver.forget(index);
                None
            }
        }
    }

    #[inline]
    pub(super) fn received_event(&mut self, index: u32, reading: &Reading) -> Option<Event> {
        let (now, (polled, polled_by_kernel)) = (self.now(), self.clocks);
        let slot = self.slot(index)?;
        if slot.allowance != usize::MAX {
            slot.allowance = slot.allowance.saturating_sub(reading.length);
        }
        let (owner, state, more) = (slot.owner, slot.state, !reading.drained || slot.peer_closed);
        let earliest = slot.quiet_at - MILLISECOND;
        let drops = reading.drops.unwrap_or(slot.drops);
        let dropped = drops.wrapping_sub(std::mem::replace(&mut slot.drops, drops));
        if dropped > 0 {
            self.push_event(index, EventKind::Overflowed(dropped));
        }
        if self.receiver.holds_more() {
            self.ready.push_front(index);
            self.turns += 1;
        } else if more {
            self.enqueue(index);
        }
        // Only an age is taken from the wall clock. An impossible one comes from a jump of that
        // clock, or from a segment that TCP held back behind a lost one.
        let arrived = match reading.stamp.map(|it| polled_by_kernel.duration_since(it)) {
            Some(Ok(age)) if age <= polled - earliest => polled - age,
            Some(Ok(_)) => polled,
            Some(Err(since)) => now.min(polled + since.duration()),
            None => now,
        };
        (state == State::Open).then_some(Event {
            socket: Socket(index),
            owner,
            arrived,
            kind: EventKind::Received(reading.length),
        })
    }
}
