//! CFB8 on the `aes` crate, which uses whatever AES instructions the processor has.

use aes::cipher::{BlockCipherEncrypt, KeyInit};
use aes::{Aes128Enc, Block};

use super::{Glimpse, Stretch, Window};

/// As many blocks as the crate's widest back end takes at once.
const BATCH: usize = 64;

pub struct Key(Aes128Enc);

impl Key {
    pub fn new(secret: &[u8; 16]) -> Self {
        Self(Aes128Enc::new(secret.into()))
    }

    pub fn encrypt(&self, window: &mut Window, bytes: &mut [u8]) {
        for byte in bytes {
            let mut block = Block::from(*window);
            self.0.encrypt_block(&mut block);
            *byte ^= block[0];
            *window = (u128::from_be_bytes(*window) << 8 | u128::from(*byte)).to_be_bytes();
        }
    }

    pub fn glimpse(&self, stretch: &Stretch) -> Glimpse {
        let window_at = |at: usize| *stretch[at..].first_chunk().expect("one for each byte");
        let mut blocks: [Block; size_of::<Glimpse>()] =
            std::array::from_fn(|at| Block::from(window_at(at)));
        self.0.encrypt_blocks(&mut blocks);
        std::array::from_fn(|at| stretch[16 + at] ^ blocks[at][0])
    }

    pub fn decrypt(&self, window: Window, bytes: &mut [u8]) {
        let mut ciphertext = [0; 16 + BATCH];
        ciphertext[BATCH..].copy_from_slice(&window);
        let mut blocks = [Block::default(); BATCH];
        for batch in bytes.chunks_mut(BATCH) {
            ciphertext.copy_within(BATCH.., 0);
            ciphertext[16..16 + batch.len()].copy_from_slice(batch);
            let blocks = &mut blocks[..batch.len()];
            for (block, before) in blocks.iter_mut().zip(ciphertext.windows(16)) {
                block.copy_from_slice(before);
            }
            self.0.encrypt_blocks(blocks);
            for (byte, block) in batch.iter_mut().zip(blocks) {
                *byte ^= block[0];
            }
        }
    }
}
