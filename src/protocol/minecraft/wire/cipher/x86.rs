//! CFB8 on x86 processors with AES-NI, and with AVX-512 where there is that too. Every block is kept
//! in registers. `docs/performance.md` says what this gains over the portable way.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Glimpse, Skim, Stretch, Window};
use crate::model::Volume;

/// The round keys. One exists only on a processor that has the instructions used here.
pub struct Key {
    rounds: [__m128i; 11],
    /// Whether one instruction can do a round of four blocks.
    is_wide: bool,
}

impl Key {
    pub fn new(secret: &[u8; 16]) -> Option<Self> {
        let is_supported = is_x86_feature_detected!("aes") && is_x86_feature_detected!("avx2");
        is_supported.then(|| Self {
            // SAFETY: the processor has the features, as checked above.
            rounds: unsafe { expand(*secret) },
            is_wide: is_x86_feature_detected!("vaes")
                && is_x86_feature_detected!("avx512bw")
                && is_x86_feature_detected!("avx512vl")
                && is_x86_feature_detected!("avx512vbmi")
                && is_x86_feature_detected!("bmi2"),
        })
    }

    /// The same key on a processor without AVX-512.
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
        let mut block = _mm_xor_si128(before, keys[0]);
        for &key in &keys[1..10] {
            block = _mm_aesenc_si128(block, key);
        }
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
            let mut blocks = [keys[0]; size_of::<Glimpse>()];
            for (at, block) in blocks.iter_mut().enumerate() {
                *block = _mm_xor_si128(*block, vector(*stretch[at..].first_chunk()?));
            }
            let stream = _mm_extract_epi32::<3>(first_bytes(keys, blocks));
            Some((i32::from_le_bytes(*stretch.last_chunk()?) ^ stream).to_le_bytes())
        },
    )
}

#[target_feature(enable = "vaes,avx512bw,avx512vl,avx512vbmi,bmi2")]
fn skim_wide<'a>(
    keys: &[__m128i; 11],
    stretch_at: impl Fn(usize) -> Option<&'a Stretch>,
    skim: &mut Skim<impl FnMut(i32, Volume)>,
) -> usize {
    // Each quarter of a register holds the window of one byte, and then gives that byte's key.
    let windows: [u8; 64] = std::array::from_fn(|at| (at / 16 + at % 16) as u8);
    // SAFETY: both types are 64 bytes for which any value is valid.
    let windows = unsafe { transmute::<[u8; 64], __m512i>(windows) };
    let first_bytes = _mm512_set1_epi32(i32::from_le_bytes([0, 16, 32, 48]));
    let mut wide_keys = [_mm512_setzero_si512(); 11];
    for (wide, &key) in wide_keys.iter_mut().zip(keys) {
        *wide = _mm512_broadcast_i32x4(key);
    }
    skim.run(
        #[inline(always)]
        |start| {
            let stretch = stretch_at(start)?;
            let mask = (1 << size_of::<Stretch>()) - 1;
            // SAFETY: the mask covers just the bytes of the stretch.
            let bytes = unsafe { _mm256_maskz_loadu_epi8(mask, stretch.as_ptr().cast()) };
            let mut blocks = _mm512_permutexvar_epi8(windows, _mm512_castsi256_si512(bytes));
            blocks = _mm512_xor_si512(blocks, wide_keys[0]);
            for &key in &wide_keys[1..10] {
                blocks = _mm512_aesenc_epi128(blocks, key);
            }
            blocks = _mm512_aesenclast_epi128(blocks, wide_keys[10]);
            let stream = _mm512_cvtsi512_si32(_mm512_permutexvar_epi8(first_bytes, blocks));
            Some((i32::from_le_bytes(*stretch.last_chunk()?) ^ stream).to_le_bytes())
        },
    )
}

/// Encrypts blocks that have had the first key, and gives the first byte of each, at the end of a register.
#[inline]
#[target_feature(enable = "aes,avx2")]
fn first_bytes<const N: usize>(keys: &[__m128i; 11], mut blocks: [__m128i; N]) -> __m128i {
    for &key in &keys[1..10] {
        for block in &mut blocks {
            *block = _mm_aesenc_si128(*block, key);
        }
    }
    let mut stream = _mm_setzero_si128();
    for block in blocks {
        stream = _mm_alignr_epi8::<1>(_mm_aesenclast_si128(block, keys[10]), stream);
    }
    stream
}

#[target_feature(enable = "aes,avx2")]
fn decrypt(keys: &[__m128i; 11], window: Window, bytes: &mut [u8]) {
    let mut before = vector(window);
    // Eight blocks at a time keep the AES unit busy and still fit in the registers.
    let mut decrypt_group = |group: &mut [u8; 8]| {
        let ciphertext = _mm_cvtsi64_si128(i64::from_le_bytes(*group));
        macro_rules! blocks_at {
            ($($offset:literal)*) => {
                [$(_mm_xor_si128(_mm_alignr_epi8::<$offset>(ciphertext, before), keys[0])),*]
            };
        }
        let stream = first_bytes(keys, blocks_at!(0 1 2 3 4 5 6 7));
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
