//! Puts the segments that arrive back in order, and joins them into messages.

use std::collections::VecDeque;

use super::bytes::ByteQueue;
use super::segment::{Segment, distance};

#[derive(Clone, Copy)]
struct Part {
    fragments_left: u8,
    length: u32,
}

#[derive(Default)]
pub struct Receiver {
    /// The number of the next segment in order.
    pub awaited: u32,
    /// Segments in order that nobody has read yet, and their data.
    ready: VecDeque<Part>,
    bytes: ByteQueue,
    /// Segments that came too soon, by their distance from `awaited`.
    early: VecDeque<Option<(u8, Box<[u8]>)>>,
}

#[derive(PartialEq, Eq)]
pub enum Reception {
    New,
    Duplicate,
    /// Not kept and not acknowledged, so that it is sent again.
    BeyondWindow,
}

impl Receiver {
    pub fn room(&self, window: u16) -> u16 {
        window.saturating_sub(self.ready.len() as u16)
    }

    pub fn accept(&mut self, segment: &Segment, data: &[u8], window: u16) -> Reception {
        let Ok(ahead) = usize::try_from(distance(segment.number, self.awaited)) else {
            return Reception::Duplicate;
        };
        if ahead >= window.into() {
            return Reception::BeyondWindow;
        }
        if matches!(self.early.get(ahead), Some(Some(_))) {
            return Reception::Duplicate;
        }
        if ahead == 0 && self.room(window) > 0 {
            self.early.pop_front();
            self.append(segment.fragments_left, data);
            self.catch_up(window);
        } else {
            self.early.resize(self.early.len().max(ahead + 1), None);
            self.early[ahead] = Some((segment.fragments_left, data.into()));
        }
        Reception::New
    }

    fn append(&mut self, fragments_left: u8, data: &[u8]) {
        self.ready.push_back(Part {
            fragments_left,
            length: data.len() as u32,
        });
        self.bytes.push(data);
        self.awaited = self.awaited.wrapping_add(1);
    }

    fn catch_up(&mut self, window: u16) {
        while self.room(window) > 0
            && let Some(Some((fragments_left, data))) = self.early.pop_front_if(|at| at.is_some())
        {
            self.append(fragments_left, &data);
        }
    }

    /// The number of segments in the message that is next to be read, once it has begun.
    pub fn next_fragments(&self) -> Option<usize> {
        let first = self.ready.front()?;
        Some(usize::from(first.fragments_left) + 1)
    }

    /// Hands the next message to `read`, if all of it is here.
    pub fn take<T>(&mut self, window: u16, read: impl FnOnce(&[u8]) -> T) -> Option<T> {
        let fragments = self.next_fragments()?;
        if fragments > self.ready.len() {
            return None;
        }
        let parts = self.ready.drain(..fragments);
        let length = parts.map(|part| part.length as usize).sum();
        let result = read(&self.bytes.as_slice()[..length]);
        self.bytes.discard(length);
        self.catch_up(window);
        Some(result)
    }
}
