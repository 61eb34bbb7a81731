//! zlib for packets, with one inflater and one deflater a thread rather than one a bot.

use std::cell::RefCell;
use std::hash::BuildHasher;

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};
use foldhash::quality::FixedState;

use super::Malformed;

/// The game's own limit on a packet once inflated.
const MOST_INFLATED_BYTES: usize = 8 << 20;

const CORRUPT: Malformed = Malformed("a compressed packet is corrupt");

/// How much of a packet, its id included, is shown before it is taken or skipped.
pub const HEAD_BYTES: usize = 32;
type Head = [u8; HEAD_BYTES];
/// Several players' views of 441 chunks.
const HEADS_KEPT: usize = 4096;

thread_local! {
    static HEADS: RefCell<Vec<Option<(u64, Head)>>> = RefCell::new(vec![None; HEADS_KEPT]);
    static INFLATER: RefCell<Decompress> = RefCell::new(Decompress::new(true));
    static DEFLATER: RefCell<Compress> = RefCell::new(Compress::new(Compression::default(), true));
}

/// The first `length` bytes of a packet, from the first bytes of its compressed form.
///
/// Building deflate's code tables costs as much as a system call, and bots near each other get the
/// same chunks. So recent heads are kept, by a 64-bit digest of all that decides them.
pub fn inflate_head(compressed: &[u8], length: usize) -> Result<Head, Malformed> {
    let digest = FixedState::default().hash_one((compressed, length));
    let slot = digest as usize % HEADS_KEPT;
    if let Some((_, head)) = HEADS
        .with_borrow(|heads| heads[slot])
        .filter(|kept| kept.0 == digest)
    {
        return Ok(head);
    }
    let mut head = Head::default();
    INFLATER.with_borrow_mut(|inflater| {
        inflater.reset(true);
        let outcome = inflater.decompress(compressed, &mut head[..length], FlushDecompress::None);
        let is_full = outcome.is_ok() && inflater.total_out() == length as u64;
        is_full.then_some(()).ok_or(CORRUPT)
    })?;
    HEADS.with_borrow_mut(|heads| heads[slot] = Some((digest, head)));
    Ok(head)
}

/// Inflates a whole packet of `size` bytes into the start of `buffer`, which only ever grows.
pub fn inflate<'a>(
    compressed: &[u8],
    size: usize,
    buffer: &'a mut Vec<u8>,
) -> Result<&'a [u8], Malformed> {
    if size > MOST_INFLATED_BYTES {
        return Err(Malformed("a packet is over 8 MiB when inflated"));
    }
    if buffer.len() < size {
        buffer.resize(size, 0);
    }
    let packet = &mut buffer[..size];
    INFLATER.with_borrow_mut(|inflater| {
        inflater.reset(true);
        match inflater.decompress(compressed, packet, FlushDecompress::Finish) {
            Ok(Status::StreamEnd) if inflater.total_out() == size as u64 => Ok(&*packet),
            _ => Err(CORRUPT),
        }
    })
}

pub fn deflate(packet: &[u8], compressed: &mut Vec<u8>) {
    // More than zlib needs for bytes that do not shrink.
    compressed.reserve(packet.len() + packet.len() / 8 + 64);
    DEFLATER.with_borrow_mut(|deflater| {
        deflater.reset();
        let status = deflater.compress_vec(packet, compressed, FlushCompress::Finish);
        debug_assert!(matches!(status, Ok(Status::StreamEnd)));
    });
}
