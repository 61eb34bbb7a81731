//! What goes around KCP in each datagram: nothing, kcp-go's encryption, or kcp2k's prefix.

use aes::cipher::{BlockCipherEncrypt, InnerIvInit, KeyInit, consts::U16};
use aes::{Aes128, Aes192, Aes256};
use rand::RngExt;

use crate::protocol::described::cipher::Operation;

/// kcp-go uses one for every datagram; the random nonce in front does the work of an IV.
const KCP_GO_IV: [u8; 16] = [
    167, 115, 79, 156, 18, 172, 27, 1, 164, 21, 242, 193, 252, 120, 230, 107,
];
const NONCE_BYTES: usize = 16;
const CHECKSUM_BYTES: usize = 4;
const FEC_HEADER_BYTES: usize = 8;
const FEC_DATA: [u8; 2] = [0xf1, 0];
const FEC_PARITY: [u8; 2] = [0xf2, 0];
const KCP2K_PREFIX_BYTES: usize = 5;

pub enum Aes {
    Short(Box<Aes128>),
    Medium(Box<Aes192>),
    Long(Box<Aes256>),
}

impl Aes {
    pub fn new(key: &[u8]) -> Option<Self> {
        Some(match key.len() {
            16 => Self::Short(Aes128::new_from_slice(key).ok()?.into()),
            24 => Self::Medium(Aes192::new_from_slice(key).ok()?.into()),
            _ => Self::Long(Aes256::new_from_slice(key).ok()?.into()),
        })
    }

    fn apply(&self, operation: Operation, bytes: &mut [u8]) {
        fn cfb(
            aes: &impl BlockCipherEncrypt<BlockSize = U16>,
            operation: Operation,
            bytes: &mut [u8],
        ) {
            let iv = KCP_GO_IV.into();
            match operation {
                Operation::Encrypt => cfb_mode::Encryptor::inner_iv_init(aes, &iv).encrypt(bytes),
                Operation::Decrypt => cfb_mode::Decryptor::inner_iv_init(aes, &iv).decrypt(bytes),
            }
        }
        match self {
            Self::Short(aes) => cfb(&**aes, operation, bytes),
            Self::Medium(aes) => cfb(&**aes, operation, bytes),
            Self::Long(aes) => cfb(&**aes, operation, bytes),
        }
    }
}

pub enum Wrapping {
    Plain,
    KcpGo(Option<Aes>),
    Kcp2k,
}

/// Only kcp2k has the second; these are its channel bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Reliable = 1,
    Unreliable = 2,
}

impl Wrapping {
    pub fn overhead_bytes(&self) -> usize {
        match self {
            Self::Plain | Self::KcpGo(None) => 0,
            Self::KcpGo(Some(_)) => NONCE_BYTES + CHECKSUM_BYTES,
            Self::Kcp2k => KCP2K_PREFIX_BYTES,
        }
    }

    /// Appends the datagram that carries `content`.
    pub fn wrap(&self, lane: Lane, cookie: u32, content: &[u8], wire: &mut Vec<u8>) {
        match self {
            Self::Plain | Self::KcpGo(None) => wire.extend_from_slice(content),
            Self::KcpGo(Some(aes)) => {
                let start = wire.len();
                wire.extend_from_slice(&rand::rng().random::<[u8; NONCE_BYTES]>());
                wire.extend_from_slice(&crc32fast::hash(content).to_le_bytes());
                wire.extend_from_slice(content);
                aes.apply(Operation::Encrypt, &mut wire[start..]);
            }
            Self::Kcp2k => {
                wire.push(lane as u8);
                wire.extend_from_slice(&cookie.to_le_bytes());
                wire.extend_from_slice(content);
            }
        }
    }

    /// What a datagram carries, or `None` for one of parity. A `cookie` of 0 is learnt from it.
    pub fn unwrap<'a>(
        &self,
        cookie: &mut u32,
        datagram: &'a mut [u8],
    ) -> Result<Option<(Lane, &'a [u8])>, &'static str> {
        const SHORT: &str = "is too short for its wrapping";
        match self {
            Self::Plain => Ok(Some((Lane::Reliable, datagram))),
            Self::KcpGo(None) => Ok(without_fec(datagram)),
            Self::KcpGo(Some(aes)) => {
                aes.apply(Operation::Decrypt, datagram);
                let checked = datagram.get(NONCE_BYTES..).ok_or(SHORT)?;
                let (checksum, content) = checked.split_first_chunk().ok_or(SHORT)?;
                if u32::from_le_bytes(*checksum) != crc32fast::hash(content) {
                    return Err("fails kcp-go's checksum");
                }
                Ok(without_fec(content))
            }
            Self::Kcp2k => {
                let (&[channel, ref theirs @ ..], content) = datagram
                    .split_first_chunk::<KCP2K_PREFIX_BYTES>()
                    .ok_or(SHORT)?;
                let lane = match channel {
                    1 => Lane::Reliable,
                    2 => Lane::Unreliable,
                    _ => return Err("is on no channel of kcp2k"),
                };
                let theirs = u32::from_le_bytes(*theirs);
                if *cookie != 0 && *cookie != theirs {
                    return Err("has another kcp2k cookie");
                }
                *cookie = theirs;
                Ok(Some((lane, content)))
            }
        }
    }
}

/// Parity is passed over: KCP resends what is lost, and kcp-go reads datagrams that have no FEC.
fn without_fec(content: &[u8]) -> Option<(Lane, &[u8])> {
    let segments = match content.split_first_chunk::<FEC_HEADER_BYTES>() {
        Some((header, _)) if header[4..6] == FEC_PARITY => return None,
        Some((header, segments)) if header[4..6] == FEC_DATA => segments,
        _ => content,
    };
    Some((Lane::Reliable, segments))
}
