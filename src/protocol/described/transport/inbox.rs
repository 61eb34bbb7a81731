//! What a transport has delivered and the framing has yet to read.

use crate::model::Failure;
use crate::protocol::described::scratch::Scratch;

/// The longest message from a server, at any layer.
pub const MOST_MESSAGE_BYTES: usize = 1 << 20;
const LENGTH_BYTES: usize = size_of::<u32>();

/// It is empty between most inputs, and then holds no memory.
#[derive(Default)]
pub struct Inbox {
    /// A stream as it came, or each message after its length.
    bytes: Option<Scratch>,
    start: usize,
    is_stream: bool,
}

impl Inbox {
    pub fn new(is_stream: bool) -> Self {
        Self {
            is_stream,
            ..Self::default()
        }
    }

    /// Adds a message, or a piece of the stream.
    pub fn push(&mut self, piece: &[u8]) -> Result<(), Failure> {
        if piece.is_empty() {
            return Ok(());
        }
        let bytes = self.bytes.get_or_insert_with(Scratch::take);
        bytes.drain(..std::mem::take(&mut self.start));
        if bytes.len() > 4 * MOST_MESSAGE_BYTES {
            let cause = "the server sent over 4 MiB that cannot be read yet";
            return Err(Failure::new("message_too_long", cause));
        }
        if !self.is_stream {
            bytes.extend_from_slice(&(piece.len() as u32).to_ne_bytes());
        }
        bytes.extend_from_slice(piece);
        Ok(())
    }

    /// What is left of the stream, or of the first message.
    pub fn front(&self) -> Option<&[u8]> {
        let unread = &self.bytes.as_ref()?[self.start..];
        if self.is_stream {
            return Some(unread);
        }
        let (length, rest) = unread.split_first_chunk()?;
        Some(&rest[..u32::from_ne_bytes(*length) as usize])
    }

    /// Drops the first bytes of `front`.
    pub fn discard(&mut self, count: usize) {
        let left = self.front().map_or(0, <[u8]>::len) - count;
        let Some(bytes) = &mut self.bytes else { return };
        self.start += count;
        match left {
            _ if self.is_stream => {}
            0 => self.start += LENGTH_BYTES,
            _ => bytes[self.start..][..LENGTH_BYTES].copy_from_slice(&(left as u32).to_ne_bytes()),
        }
        if self.start == bytes.len() {
            (self.bytes, self.start) = (None, 0);
        }
    }

    pub fn is_stream(&self) -> bool {
        self.is_stream
    }
}
