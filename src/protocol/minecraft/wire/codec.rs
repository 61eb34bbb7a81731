//! Turns packets into a stream of frames and back, with compression and the cipher.
//!
//! Most of what a server sends is of no use to a bot. So the reader shows the first bytes of each
//! packet, and neither decrypts, inflates nor keeps the rest of one that is not wanted.

use std::cell::Cell;
use std::mem::take;
use std::ops::Range;

use super::cipher::Cipher;
use super::compression::{HEAD_BYTES, deflate, inflate, inflate_head};
use super::skim::{Interests, Skim};
use super::{Fields, Malformed, Put};
use crate::model::Volume;

/// How much of a frame always yields a packet's head: deflate's code tables take up to 290 bytes.
const FRONT_BYTES: usize = 400;

thread_local! {
    static INFLATED: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Appends one packet, not yet encrypted. It is compressed if it has `threshold` bytes or more.
#[inline]
pub fn frame(wire: &mut Vec<u8>, threshold: Option<u32>, id: i32, fill: impl FnOnce(&mut Vec<u8>)) {
    let start = wire.len();
    // Room for a short packet's length, and for the zero that says that it is not compressed.
    wire.u8(0);
    if threshold.is_some() {
        wire.u8(0);
    }
    let body = wire.len();
    fill(wire.varint(id));
    let compress = threshold.is_some_and(|least| wire.len() - body >= least as usize);
    match wire.len() - start - 1 {
        length @ ..0x80 if !compress => wire[start] = length as u8,
        _ => reframe(wire, start, compress),
    }
}

#[cold]
fn reframe(wire: &mut Vec<u8>, start: usize, compress: bool) {
    let mut content = Vec::new();
    if compress {
        let packet = &wire[start + 2..];
        deflate(packet, content.length(packet.len()));
    } else {
        content.raw(&wire[start + 1..]);
    }
    wire.truncate(start);
    wire.bytes(&content);
}

/// One end of a connection.
#[derive(Default)]
pub struct Codec {
    threshold: Option<u32>,
    /// How much of an unwanted frame is still to come.
    skipping: usize,
    /// The start of a frame that a read ended in, decrypted.
    partial: Vec<u8>,
    partial_is_wanted: bool,
    cipher: Option<Cipher>,
}

/// The bytes of one read, while packets are taken from them.
pub struct Incoming<'a> {
    bytes: &'a mut [u8],
    /// Where the unread bytes start.
    position: usize,
    /// Where the bytes start that the cipher has not seen.
    decrypted: usize,
    assembled: Vec<u8>,
    inflated: Vec<u8>,
}

impl<'a> Incoming<'a> {
    pub fn new(bytes: &'a mut [u8]) -> Self {
        Self {
            bytes,
            position: 0,
            decrypted: 0,
            assembled: Vec::new(),
            inflated: Vec::new(),
        }
    }

    /// The next `count` unread bytes in the clear, or as many as there are.
    #[inline]
    fn peek(&mut self, count: usize, cipher: &mut Option<Cipher>) -> &[u8] {
        let end = self.bytes.len().min(self.position + count);
        if let Some(cipher) = cipher
            && self.decrypted < end
        {
            // What was read before the cipher came into force is not the cipher's.
            let start = self.decrypted.max(self.position);
            self.decrypted = end;
            cipher.decrypt(&mut self.bytes[start..self.decrypted]);
        }
        &self.bytes[self.position..end]
    }

    /// Passes over up to `count` bytes, and returns how many were not there.
    #[inline]
    fn skip(&mut self, count: usize, cipher: &mut Option<Cipher>) -> usize {
        let start = self.position;
        self.position = self.bytes.len().min(start + count);
        if let Some(cipher) = cipher
            && self.decrypted < self.position
        {
            cipher.skip(&self.bytes[self.decrypted.max(start)..self.position]);
            self.decrypted = self.position;
        }
        start + count - self.position
    }
}

impl Drop for Incoming<'_> {
    fn drop(&mut self) {
        if self.inflated.capacity() > 0 {
            INFLATED.set(take(&mut self.inflated));
        }
    }
}

/// Where a frame's content lies, if its length is all there. Three bytes hold at most 2 MiB.
#[inline]
fn content(frame: &[u8]) -> Result<Option<Range<usize>>, Malformed> {
    let low = |byte: u8| usize::from(byte & 0x7f);
    Ok(match *frame {
        [a @ ..0x80, ..] => Some(1..1 + low(a)),
        [a, b @ ..0x80, ..] => Some(2..2 + (low(a) | low(b) << 7)),
        [a, b, c @ ..0x80, ..] => Some(3..3 + (low(a) | low(b) << 7 | low(c) << 14)),
        [_, _, _, ..] => return Err(Malformed("a frame is over 2 MiB")),
        _ => None,
    })
}

impl Codec {
    /// From now on, in both directions. A negative threshold turns compression off.
    pub fn compress_from(&mut self, threshold: i32) {
        self.threshold = u32::try_from(threshold).ok();
    }

    /// From now on, in both directions.
    pub fn encrypt_with(&mut self, secret: &[u8; 16]) {
        self.cipher = Some(Cipher::new(secret));
    }

    /// Appends one packet, ready to send.
    #[inline]
    pub fn write(&mut self, wire: &mut Vec<u8>, id: i32, fill: impl FnOnce(&mut Vec<u8>)) {
        let start = wire.len();
        frame(wire, self.threshold, id, fill);
        self.seal(&mut wire[start..]);
    }

    /// Makes frames from `frame` ready to send.
    #[inline]
    pub fn seal(&mut self, frames: &mut [u8]) {
        if let Some(cipher) = &mut self.cipher {
            cipher.encrypt(frames);
        }
    }

    /// The id and fields of the next wanted packet; call it until it gives `None`.
    ///
    /// `wants` is asked once about every packet, in order. It sees the id, and the fields that lie
    /// within the packet's first 32 bytes.
    #[inline]
    pub fn read<'a>(
        &mut self,
        incoming: &'a mut Incoming<'_>,
        wants: impl FnMut(i32, Fields<'_>) -> bool,
    ) -> Result<Option<(i32, Fields<'a>)>, Malformed> {
        self.skim_and_read(incoming, None, wants, |_, _| {})
    }

    /// Like `read`, but given what is of interest, and the watched entities, `wants` is not asked about
    /// most other packets.
    ///
    /// `count` is told of every frame once, by its id; of a run of like frames, together.
    #[inline]
    pub fn skim_and_read<'a>(
        &mut self,
        incoming: &'a mut Incoming<'_>,
        interests: Option<(&Interests, &[i32])>,
        mut wants: impl FnMut(i32, Fields<'_>) -> bool,
        mut count: impl FnMut(i32, Volume),
    ) -> Result<Option<(i32, Fields<'a>)>, Malformed> {
        let content = loop {
            if self.skipping > 0 {
                self.skipping = incoming.skip(self.skipping, &mut self.cipher);
            }
            if let Some((interests, watched)) = interests
                && self.partial.is_empty()
                && incoming.decrypted <= incoming.position
            {
                let unread = &incoming.bytes[incoming.position..];
                let mut skim = Skim {
                    interests,
                    watched,
                    has_compression_mark: self.threshold.is_some(),
                    count: &mut count,
                };
                let ignored = match &self.cipher {
                    Some(cipher) => cipher.skim(unread, &mut skim),
                    None => skim.run(|at| unread.get(at..)?.first_chunk().copied()),
                };
                self.skipping += incoming.skip(ignored, &mut self.cipher);
            }
            let unread = incoming.bytes.len() - incoming.position;
            if unread == 0 {
                return Ok(None);
            }
            if self.partial.is_empty()
                && let Some(content) = content(incoming.peek(3, &mut self.cipher))?
                && content.end <= unread
            {
                let end = content.end.min(content.start + FRONT_BYTES);
                let front = &incoming.peek(end, &mut self.cipher)[content.start..];
                if self.is_wanted(front, content.end, &mut wants, &mut count)? {
                    incoming.peek(content.end, &mut self.cipher);
                    let start = incoming.position;
                    incoming.position += content.end;
                    break &incoming.bytes[start..][content];
                }
                incoming.skip(content.end, &mut self.cipher);
            } else if let Some(content) = self.gather(incoming, &mut wants, &mut count)? {
                incoming.assembled = take(&mut self.partial);
                break &incoming.assembled[content];
            }
        };
        let mut fields = Fields(content);
        if let size @ 1.. = self.inflated_size(&mut fields)? {
            if incoming.inflated.capacity() == 0 {
                incoming.inflated = INFLATED.take();
            }
            fields = Fields(inflate(fields.0, size, &mut incoming.inflated)?);
        }
        Ok(Some((fields.varint()?, fields)))
    }

    /// Adds to a frame that spans reads, and says where its content lies once it is wanted and whole.
    #[cold]
    fn gather(
        &mut self,
        incoming: &mut Incoming<'_>,
        wants: &mut impl FnMut(i32, Fields<'_>) -> bool,
        count: &mut impl FnMut(i32, Volume),
    ) -> Result<Option<Range<usize>>, Malformed> {
        let content = content(&self.partial)?;
        let goal = match &content {
            None => self.partial.len() + 1,
            Some(content) if self.partial_is_wanted => content.end,
            Some(content) => content.end.min(content.start + FRONT_BYTES),
        };
        let more = incoming.peek(goal - self.partial.len(), &mut self.cipher);
        self.partial.extend_from_slice(more);
        incoming.position += more.len();
        let Some(content) = content.filter(|_| self.partial.len() == goal) else {
            return Ok(None);
        };
        if !self.partial_is_wanted
            && !self.is_wanted(&self.partial[content.start..], content.end, wants, count)?
        {
            self.skipping = content.end - goal;
            self.partial = Vec::new();
            return Ok(None);
        }
        self.partial_is_wanted = goal < content.end;
        Ok((goal == content.end).then_some(content))
    }

    /// Zero for a packet that is not compressed.
    #[inline]
    fn inflated_size(&self, content: &mut Fields<'_>) -> Result<usize, Malformed> {
        self.threshold.map_or(Ok(0), |_| content.length())
    }

    #[inline]
    fn is_wanted(
        &self,
        front: &[u8],
        frame_bytes: usize,
        wants: &mut impl FnMut(i32, Fields<'_>) -> bool,
        count: &mut impl FnMut(i32, Volume),
    ) -> Result<bool, Malformed> {
        let mut fields = Fields(front);
        let head;
        if let size @ 1.. = self.inflated_size(&mut fields)? {
            let length = size.min(HEAD_BYTES);
            head = inflate_head(fields.0, length)?;
            fields = Fields(&head[..length]);
        }
        let id = fields.varint()?;
        count(id, Volume::one(frame_bytes));
        Ok(wants(id, fields))
    }
}

#[cfg(test)]
mod tests;
