//! AES-128 in CFB8 mode, which costs a whole AES block for each byte.
//!
//! A byte is decrypted by the 16 bytes of ciphertext before it, and by nothing else. So many bytes
//! can be decrypted at once, and bytes that nobody reads need not be decrypted at all.

mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

use super::skim::{Glimpse, Skim};
use crate::model::Volume;

/// The last 16 bytes of ciphertext in one direction.
type Window = [u8; 16];
/// A glimpse's ciphertext, after the window that decrypts its first byte.
type Stretch = [u8; size_of::<Window>() + size_of::<Glimpse>()];

enum Key {
    #[cfg(target_arch = "x86_64")]
    X86(x86::Key),
    Portable(Box<portable::Key>),
}

/// Both directions of one connection.
pub struct Cipher {
    key: Key,
    sent: Window,
    received: Window,
}

impl Cipher {
    pub fn new(secret: &[u8; 16]) -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(key) = x86::Key::new(secret).filter(|_| !crate::model::portable_paths_only()) {
            return Self::with(Key::X86(key), secret);
        }
        Self::portable(secret)
    }

    /// The cipher that any processor can run.
    pub fn portable(secret: &[u8; 16]) -> Self {
        Self::with(Key::Portable(Box::new(portable::Key::new(secret))), secret)
    }

    /// The game uses the secret as the initialisation vector too.
    fn with(key: Key, secret: &[u8; 16]) -> Self {
        let (sent, received) = (*secret, *secret);
        Self {
            key,
            sent,
            received,
        }
    }

    #[inline]
    pub fn encrypt(&mut self, bytes: &mut [u8]) {
        match &self.key {
            #[cfg(target_arch = "x86_64")]
            Key::X86(key) => key.encrypt(&mut self.sent, bytes),
            Key::Portable(key) => key.encrypt(&mut self.sent, bytes),
        }
    }

    pub fn decrypt(&mut self, bytes: &mut [u8]) {
        let window = self.received;
        self.skip(bytes);
        match &self.key {
            #[cfg(target_arch = "x86_64")]
            Key::X86(key) => key.decrypt(window, bytes),
            Key::Portable(key) => key.decrypt(window, bytes),
        }
    }

    /// Runs `skim` over ciphertext that has yet to be passed over.
    #[inline]
    pub fn skim(&self, ciphertext: &[u8], skim: &mut Skim<impl FnMut(i32, Volume)>) -> usize {
        let mut front = [0; 16 + size_of::<Stretch>()];
        let known = ciphertext.len().min(size_of::<Stretch>());
        front[..16].copy_from_slice(&self.received);
        front[16..][..known].copy_from_slice(&ciphertext[..known]);
        let stretch_at = |start: usize| match start.checked_sub(16) {
            Some(from) => ciphertext.get(from..)?.first_chunk(),
            None => front[..16 + known].get(start..)?.first_chunk(),
        };
        match &self.key {
            #[cfg(target_arch = "x86_64")]
            Key::X86(key) => key.skim(stretch_at, skim),
            Key::Portable(key) => skim.run(|at| Some(key.glimpse(stretch_at(at)?))),
        }
    }

    /// Passes over received bytes without decrypting them.
    #[inline]
    pub fn skip(&mut self, ciphertext: &[u8]) {
        self.received = window_after(self.received, ciphertext);
    }
}

#[inline]
fn window_after(window: Window, ciphertext: &[u8]) -> Window {
    let shift_in = |window: u128, &byte: &u8| window << 8 | u128::from(byte);
    let shifted = || {
        ciphertext
            .iter()
            .fold(u128::from_be_bytes(window), shift_in)
    };
    (ciphertext.last_chunk().copied()).unwrap_or_else(|| shifted().to_be_bytes())
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};

    pub fn every_kind(secret: &[u8; 16]) -> Vec<Cipher> {
        #[cfg(target_arch = "x86_64")]
        let narrow = x86::Key::new(secret).map(|key| Cipher::with(Key::X86(key.narrow()), secret));
        #[cfg(not(target_arch = "x86_64"))]
        let narrow = None;
        let others = [Cipher::new(secret), Cipher::portable(secret)];
        others.into_iter().chain(narrow).collect()
    }

    /// NIST SP 800-38A, F.3.7.
    #[test]
    fn matches_the_published_vector() {
        let plain = *b"\x6b\xc1\xbe\xe2\x2e\x40\x9f\x96\xe9\x3d\x7e\x11\x73\x93\x17\x2a\xae\x2d";
        let sealed = *b"\x3b\x79\x42\x4c\x9c\x0d\xd4\x36\xba\xce\x9e\x0e\xd4\x58\x6a\x4f\x32\xb9";
        for mut cipher in every_kind(&0x2b7e_1516_28ae_d2a6_abf7_1588_09cf_4f3c_u128.to_be_bytes())
        {
            cipher.sent = std::array::from_fn(|index| index as u8);
            cipher.received = cipher.sent;
            let mut bytes = plain;
            cipher.encrypt(&mut bytes);
            assert_eq!(bytes, sealed);
            cipher.decrypt(&mut bytes);
            assert_eq!(bytes, plain);
        }
    }

    #[test]
    fn any_mix_of_reading_and_skipping_gives_the_plain_text() {
        let mut random = rand::rngs::Xoshiro256PlusPlus::seed_from_u64(1);
        let secret = random.random();
        for mut cipher in every_kind(&secret) {
            let mut sender = Cipher::portable(&secret);
            for _ in 0..300 {
                let length = random.random_range(0..150);
                let plain: Vec<u8> = (0..length).map(|_| random.random()).collect();
                let mut bytes = plain.clone();
                sender.encrypt(&mut bytes);
                if random.random_bool(0.3) {
                    cipher.skip(&bytes);
                } else {
                    cipher.decrypt(&mut bytes);
                    assert_eq!(bytes, plain);
                }
            }
        }
    }
}
