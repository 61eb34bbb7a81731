//! CFB8 on x86 processors with AES-NI, and with VAES where there is that too. Every block is kept
//! in registers. `docs/performance.md` says what this gains over the portable way.

use std::arch::x86_64::{
    __m128i, __m256i, _mm_aesenc_si128, _mm_aesenclast_si128, _mm_alignr_epi8, _mm_cvtsi32_si128,
    _mm_cvtsi64_si128, _mm_cvtsi128_si32, _mm_extract_epi64, _mm_set1_epi32, _mm_shuffle_epi8,
    _mm_slli_si128, _mm_xor_si128, _mm256_aesenc_epi128, _mm256_aesenclast_epi128,
    _mm256_alignr_epi8, _mm256_broadcastsi128_si256, _mm256_permute2x128_si256,
    _mm256_setzero_si256, _mm256_xor_si256,
};
use std::mem::transmute;

use super::{GLIMPSE_BYTES, Glimpse, Window};

/// A glimpse's ciphertext, after the window that decrypts its first byte.
type Stretch = [u8; 16 + GLIMPSE_BYTES];

/// The round keys. One exists only on a processor that has the instructions used here.
pub struct Key {
    rounds: [__m128i; 11],
    has_vaes: bool,
}

impl Key {
    pub fn new(secret: &[u8; 16]) -> Option<Self> {
        let is_supported = is_x86_feature_detected!("aes") && is_x86_feature_detected!("avx2");
        is_supported.then(|| Self {
            // SAFETY: the processor has the features, as checked above.
            rounds: unsafe { expand(*secret) },
            has_vaes: is_x86_feature_detected!("vaes"),
        })
    }

    /// The same key on a processor without VAES.
    #[cfg(test)]
    pub fn narrow(mut self) -> Self {
        self.has_vaes = false;
        self
    }

    pub fn encrypt(&self, window: &mut Window, bytes: &mut [u8]) {
        // SAFETY: `new` checked the processor's features.
        unsafe { encrypt(&self.rounds, window, bytes) }
    }

    #[inline]
    pub fn glimpse(&self, stretch: &Stretch) -> Glimpse {
        // SAFETY: `new` checked the processor's features.
        unsafe { glimpse(&self.rounds, stretch) }
    }

    pub fn decrypt(&self, window: Window, bytes: &mut [u8]) {
        // SAFETY: `new` checked the processor's features.
        unsafe {
            if self.has_vaes {
                decrypt_wide(&self.rounds, window, bytes)
            } else {
                decrypt_narrow(&self.rounds, window, bytes)
            }
        }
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
fn glimpse(keys: &[__m128i; 11], stretch: &Stretch) -> Glimpse {
    let block_at =
        |at: usize| vector(*stretch[at..].first_chunk().expect("a window for each byte"));
    let mut blocks = [keys[0]; GLIMPSE_BYTES];
    for (at, block) in blocks.iter_mut().enumerate() {
        *block = _mm_xor_si128(*block, block_at(at));
    }
    for &key in &keys[1..10] {
        for block in &mut blocks {
            *block = _mm_aesenc_si128(*block, key);
        }
    }
    let mut plain = [0; GLIMPSE_BYTES];
    for (at, block) in blocks.into_iter().enumerate() {
        plain[at] =
            stretch[16 + at] ^ _mm_cvtsi128_si32(_mm_aesenclast_si128(block, keys[10])) as u8;
    }
    plain
}

#[target_feature(enable = "aes,avx2")]
fn decrypt_narrow(keys: &[__m128i; 11], window: Window, bytes: &mut [u8]) {
    let mut before = vector(window);
    // Eight blocks at a time keep the AES unit busy and still fit in the registers.
    let mut decrypt_group = |group: &mut [u8; 8]| {
        let ciphertext = _mm_cvtsi64_si128(i64::from_le_bytes(*group));
        macro_rules! blocks_at {
            ($($offset:literal)*) => {
                [$(_mm_xor_si128(_mm_alignr_epi8::<$offset>(ciphertext, before), keys[0])),*]
            };
        }
        let mut blocks = blocks_at!(0 1 2 3 4 5 6 7);
        for &key in &keys[1..10] {
            for block in &mut blocks {
                *block = _mm_aesenc_si128(*block, key);
            }
        }
        let mut stream = before;
        for block in blocks {
            stream = _mm_alignr_epi8::<1>(_mm_aesenclast_si128(block, keys[10]), stream);
        }
        before = _mm_alignr_epi8::<8>(ciphertext, before);
        *group = (i64::from_le_bytes(*group) ^ _mm_extract_epi64::<1>(stream)).to_le_bytes();
    };
    in_groups(bytes, &mut decrypt_group);
}

/// Calls `each` for every `N` bytes, the last time padded with zeros.
#[inline(always)]
fn in_groups<const N: usize>(bytes: &mut [u8], each: &mut impl FnMut(&mut [u8; N])) {
    let (groups, tail) = bytes.as_chunks_mut();
    for group in groups {
        each(group);
    }
    if !tail.is_empty() {
        let mut group = [0; N];
        group[..tail.len()].copy_from_slice(tail);
        each(&mut group);
        tail.copy_from_slice(&group[..tail.len()]);
    }
}

#[target_feature(enable = "avx2,vaes")]
fn decrypt_wide(keys: &[__m128i; 11], window: Window, bytes: &mut [u8]) {
    let mut previous = _mm256_broadcastsi128_si256(vector(window));
    in_groups(bytes, &mut |group| {
        previous = decrypt_group(keys, previous, group)
    });
}

/// Decrypts 32 bytes, 16 in each half of a register, and returns their ciphertext.
#[inline]
#[target_feature(enable = "avx2,vaes")]
fn decrypt_group(keys: &[__m128i; 11], previous: __m256i, group: &mut [u8; 32]) -> __m256i {
    // SAFETY: both types are 32 bytes for which any value is valid.
    let ciphertext = unsafe { transmute::<[u8; 32], __m256i>(*group) };
    let before = _mm256_permute2x128_si256::<0x21>(previous, ciphertext);
    let mut stream = _mm256_setzero_si256();
    // Eight blocks at a time keep the AES units busy and still fit in the registers.
    macro_rules! bytes_at {
        ($($offset:literal)*) => {
            let mut blocks = [$(_mm256_alignr_epi8::<$offset>(ciphertext, before)),*];
            encrypt_blocks(keys, &mut blocks);
            for block in blocks {
                stream = _mm256_alignr_epi8::<1>(block, stream);
            }
        };
    }
    bytes_at!(0 1 2 3 4 5 6 7);
    bytes_at!(8 9 10 11 12 13 14 15);
    // SAFETY: both types are 32 bytes for which any value is valid.
    *group = unsafe { transmute::<__m256i, [u8; 32]>(_mm256_xor_si256(ciphertext, stream)) };
    ciphertext
}

#[inline]
#[target_feature(enable = "avx2,vaes")]
fn encrypt_blocks(keys: &[__m128i; 11], blocks: &mut [__m256i; 8]) {
    let key = |round: usize| _mm256_broadcastsi128_si256(keys[round]);
    for block in blocks.iter_mut() {
        *block = _mm256_xor_si256(*block, key(0));
    }
    for round in 1..10 {
        for block in blocks.iter_mut() {
            *block = _mm256_aesenc_epi128(*block, key(round));
        }
    }
    for block in blocks {
        *block = _mm256_aesenclast_epi128(*block, key(10));
    }
}
