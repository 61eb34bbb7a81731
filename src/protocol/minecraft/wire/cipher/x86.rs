//! CFB8 on x86 processors with AES-NI, and with VAES where there is that too. Every block is kept
//! in registers. `docs/performance.md` says what this gains over the portable way.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Skim, Stretch, Window};
use crate::model::Volume;

/// Rounds 1 to 9, written out so that no optimisation level leaves them a loop.
macro_rules! middle_rounds {
    ($round:path, $block:expr, $keys:expr) => {
        middle_rounds!($round, $block, $keys; 1 2 3 4 5 6 7 8 9)
    };
    ($round:path, $block:expr, $keys:expr; $($number:literal)*) => {{
        let block = $block;
        $(let block = $round(block, $keys[$number]);)*
        block
    }};
}

/// The key byte that follows each window, at the end of a register. The processor overlaps their rounds.
macro_rules! key_stream {
    ($keys:expr; $($window:expr),*) => {{
        let stream = _mm_setzero_si128();
        $(
            let block = middle_rounds!(_mm_aesenc_si128, _mm_xor_si128($window, $keys[0]), $keys);
            let stream = _mm_alignr_epi8::<1>(_mm_aesenclast_si128(block, $keys[10]), stream);
        )*
        stream
    }};
}

/// The round keys. One exists only on a processor that has the instructions used here.
pub struct Key {
    rounds: [__m128i; 11],
    /// Whether one instruction can do a round of two blocks.
    is_wide: bool,
}

impl Key {
    pub fn new(secret: &[u8; 16]) -> Option<Self> {
        let is_supported = is_x86_feature_detected!("aes") && is_x86_feature_detected!("avx2");
        is_supported.then(|| Self {
            // SAFETY: the processor has the features, as checked above.
            rounds: unsafe { expand(*secret) },
            is_wide: is_x86_feature_detected!("vaes"),
        })
    }

    /// The same key on a processor without VAES.
    #[cfg(test)]
    pub fn narrow(mut self) -> Self {
        self.is_wide = false;
        self
    }

    pub fn encrypt(&self, window: &mut Window, bytes: &mut [u8]) {
        // SAFETY: `new` checked the processor's features.
        unsafe { encrypt(&self.rounds, window, bytes) }
    }

    #[inline]
    pub fn skim<'a>(
        &self,
        stretch_at: impl Fn(usize) -> Option<&'a Stretch>,
        skim: &mut Skim<impl FnMut(i32, Volume)>,
    ) -> usize {
        // SAFETY: `new` checked the processor's features.
        unsafe {
            if self.is_wide {
                skim_wide(&self.rounds, stretch_at, skim)
            } else {
                skim_narrow(&self.rounds, stretch_at, skim)
            }
        }
    }

    pub fn decrypt(&self, window: Window, bytes: &mut [u8]) {
        // SAFETY: `new` checked the processor's features.
        unsafe { decrypt(&self.rounds, window, bytes) }
    }
}

fn vector(bytes: [u8; 16]) -> __m128i {
    // SAFETY: both types are 16 bytes for which any value is valid.
    unsafe { transmute(bytes) }
}

#[target_feature(enable = "aes,avx2")]
fn expand(secret: [u8; 16]) -> [__m128i; 11] {
    let mut keys = [vector(secret); 11];
    let constants = [1, 2, 4, 8, 16, 32, 64, 128, 0x1b, 0x36];
    for (round, constant) in constants.into_iter().enumerate() {
        let mut key = keys[round];
        // With the rotated last word in all four columns, a last round is just the S-box.
        let rotated = _mm_shuffle_epi8(key, _mm_set1_epi32(0x0c0f_0e0d));
        let substituted = _mm_aesenclast_si128(rotated, _mm_set1_epi32(constant));
        key = _mm_xor_si128(key, _mm_slli_si128::<4>(key));
        key = _mm_xor_si128(key, _mm_slli_si128::<8>(key));
        keys[round + 1] = _mm_xor_si128(key, substituted);
    }
    keys
}

#[target_feature(enable = "aes,avx2")]
fn encrypt(keys: &[__m128i; 11], window: &mut Window, bytes: &mut [u8]) {
    let mut before = vector(*window);
    for byte in bytes {
        let mut block = middle_rounds!(_mm_aesenc_si128, _mm_xor_si128(before, keys[0]), keys);
        // Each byte waits for the one before; folded into the last key, the XOR adds no wait.
        let last_key = _mm_xor_si128(keys[10], _mm_cvtsi32_si128(i32::from(*byte)));
        block = _mm_aesenclast_si128(block, last_key);
        before = _mm_alignr_epi8::<1>(block, before);
        *byte = _mm_cvtsi128_si32(block) as u8;
    }
    // SAFETY: both types are 16 bytes for which any value is valid.
    *window = unsafe { transmute::<__m128i, Window>(before) };
}

#[target_feature(enable = "aes,avx2")]
fn skim_narrow<'a>(
    keys: &[__m128i; 11],
    stretch_at: impl Fn(usize) -> Option<&'a Stretch>,
    skim: &mut Skim<impl FnMut(i32, Volume)>,
) -> usize {
    skim.run(
        #[inline(always)]
        |start| {
            let stretch = stretch_at(start)?;
            let window = |at: usize| stretch[at..].first_chunk().map(|bytes| vector(*bytes));
            let stream = key_stream!(keys; window(0)?, window(1)?, window(2)?, window(3)?);
            let stream = _mm_extract_epi32::<3>(stream);
            Some((i32::from_le_bytes(*stretch.last_chunk()?) ^ stream).to_le_bytes())
        },
    )
}

#[target_feature(enable = "vaes,avx2")]
fn skim_wide<'a>(
    keys: &[__m128i; 11],
    stretch_at: impl Fn(usize) -> Option<&'a Stretch>,
    skim: &mut Skim<impl FnMut(i32, Volume)>,
) -> usize {
    let mut wide_keys = [_mm256_setzero_si256(); 11];
    for (wide, &key) in wide_keys.iter_mut().zip(keys) {
        *wide = _mm256_broadcastsi128_si256(key);
    }
    skim.run(
        #[inline(always)]
        |start| {
            let stretch = stretch_at(start)?;
            // Each half of a register holds the window of one byte, and then gives that byte's key.
            macro_rules! keys_of {
                ($low:literal, $high:literal) => {{
                    let (low, high) = (
                        stretch[$low..].first_chunk()?,
                        stretch[$high..].first_chunk()?,
                    );
                    let windows = _mm256_set_m128i(vector(*high), vector(*low));
                    let blocks = _mm256_xor_si256(windows, wide_keys[0]);
                    let blocks = middle_rounds!(_mm256_aesenc_epi128, blocks, wide_keys);
                    _mm256_aesenclast_epi128(blocks, wide_keys[10])
                }};
            }
            let pairs = _mm256_unpacklo_epi8(keys_of!(0, 2), keys_of!(1, 3));
            let high = _mm256_extracti128_si256::<1>(pairs);
            let stream = _mm_cvtsi128_si32(_mm_unpacklo_epi16(_mm256_castsi256_si128(pairs), high));
            Some((i32::from_le_bytes(*stretch.last_chunk()?) ^ stream).to_le_bytes())
        },
    )
}

#[target_feature(enable = "aes,avx2")]
fn decrypt(keys: &[__m128i; 11], window: Window, bytes: &mut [u8]) {
    let mut before = vector(window);
    // Eight blocks at a time keep the AES unit busy.
    let mut decrypt_group = |group: &mut [u8; 8]| {
        let ciphertext = _mm_cvtsi64_si128(i64::from_le_bytes(*group));
        macro_rules! key_stream_at {
            ($($offset:literal)*) => { key_stream!(keys; $(_mm_alignr_epi8::<$offset>(ciphertext, before)),*) };
        }
        let stream = key_stream_at!(0 1 2 3 4 5 6 7);
        before = _mm_alignr_epi8::<8>(ciphertext, before);
        *group = (i64::from_le_bytes(*group) ^ _mm_extract_epi64::<1>(stream)).to_le_bytes();
    };
    let (groups, tail) = bytes.as_chunks_mut();
    groups.iter_mut().for_each(&mut decrypt_group);
    if !tail.is_empty() {
        let mut group = [0; 8];
        group[..tail.len()].copy_from_slice(tail);
        decrypt_group(&mut group);
        tail.copy_from_slice(&group[..tail.len()]);
    }
}
