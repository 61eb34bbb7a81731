//! Passes over the short frames that a bot has no use for, by their first four bytes.
//!
//! Nearly all of a busy server's packets are such. No more of them is decrypted.

use super::Fields;
use crate::model::Volume;

/// Enough for a short frame's length, its compression mark, its id and the first byte of its fields.
pub type Glimpse = [u8; 4];

/// Which packets of one id a reader wants to be asked about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest {
    None,
    /// Those whose first field is the id of a watched entity.
    Watched,
    All,
}

/// For each packet id that takes one byte.
pub type Interests = [Interest; 0x80];

pub struct Skim<'a, Count> {
    pub interests: &'a Interests,
    pub watched: &'a [i32],
    pub has_compression_mark: bool,
    /// Is told of each run of like frames.
    pub count: Count,
}

impl<Count: FnMut(i32, Volume)> Skim<'_, Count> {
    /// How many bytes the ignored frames take. The last one may reach past what `glimpse` can show.
    ///
    /// It is always inlined, so that it is compiled with the processor features of a cipher's `glimpse`.
    #[inline(always)]
    pub fn run(&mut self, glimpse: impl Fn(usize) -> Option<Glimpse>) -> usize {
        let fields_start = 2 + usize::from(self.has_compression_mark);
        let header_bits = 8 * fields_start as u32;
        let header_of = |bytes: Glimpse| u32::from_le_bytes(bytes) & !(u32::MAX << header_bits);
        // An id's lowest bits come first, and rule out most entities.
        let low_bits_of = |bytes: Glimpse| u32::from_le_bytes(bytes) >> header_bits & 63;
        let watched_low_bits = (self.watched.iter()).fold(0_u64, |set, id| set | 1 << (id & 63));
        let (mut at, mut next) = (0, glimpse(0));
        while let Some(first) = next {
            let ((true, [length @ 3..0x80, 0, id @ ..0x80, _])
            | (false, [length @ 2..0x80, id @ ..0x80, ..])) = (self.has_compression_mark, first)
            else {
                break;
            };
            let low_bits = match self.interests[usize::from(id)] {
                Interest::None => 0,
                Interest::Watched => watched_low_bits,
                Interest::All => break,
            };
            let may_be_watched = |bytes| low_bits >> low_bits_of(bytes) & 1 != 0;
            if may_be_watched(first) && !self.is_unwatched(glimpse(at + fields_start)) {
                break;
            }
            // While frames are of one length, the processor can guess where the next one starts, and
            // need not wait for this one's to be decrypted. The hint keeps the compiler from undoing that.
            let stride = std::hint::black_box(1 + usize::from(length));
            let mut count = 0;
            loop {
                (at, count) = (at + stride, count + 1);
                next = glimpse(at);
                if next.is_none_or(|it| header_of(it) != header_of(first) || may_be_watched(it)) {
                    break;
                }
            }
            let bytes = count * stride as u64;
            (self.count)(id.into(), Volume { count, bytes });
        }
        at
    }

    fn is_unwatched(&self, fields: Option<Glimpse>) -> bool {
        let entity = fields.and_then(|bytes| Fields(&bytes).varint().ok());
        entity.is_some_and(|entity| !self.watched.contains(&entity))
    }
}
