//! The frames of RFC 6455, as a client writes and reads them.
//!
//! No library is used, since those for Rust own their stream and allocate for each message.

use crate::model::Failure;
use crate::protocol::described::transport::MOST_MESSAGE_BYTES;

pub const CONTINUATION: u8 = 0;
pub const TEXT: u8 = 1;
pub const BINARY: u8 = 2;
pub const CLOSE: u8 = 8;
pub const PING: u8 = 9;
pub const PONG: u8 = 10;
const FINAL: u8 = 0x80;
const MASKED: u8 = 0x80;
const MOST_CONTROL_BYTES: usize = 125;

pub struct Frame<'a> {
    pub opcode: u8,
    pub is_final: bool,
    pub payload: &'a [u8],
    /// With its header.
    pub size: usize,
}

pub fn bad_frame(flaw: &str) -> Failure {
    Failure::new(
        "bad_frame",
        format!("a WebSocket frame from the server {flaw}"),
    )
}

pub fn write(opcode: u8, payload: &[u8], mask: [u8; 4], wire: &mut Vec<u8>) {
    wire.push(FINAL | opcode);
    match payload.len() {
        length @ 0..=125 => wire.push(MASKED | length as u8),
        length @ 126..=0xffff => {
            wire.push(MASKED | 126);
            wire.extend_from_slice(&(length as u16).to_be_bytes());
        }
        length => {
            wire.push(MASKED | 127);
            wire.extend_from_slice(&(length as u64).to_be_bytes());
        }
    }
    wire.extend_from_slice(&mask);
    wire.extend(
        payload
            .iter()
            .enumerate()
            .map(|(place, byte)| byte ^ mask[place % 4]),
    );
}

/// The frame that `bytes` start with, once it is whole.
pub fn read(bytes: &[u8]) -> Result<Option<Frame<'_>>, Failure> {
    let Some((&[first, second], rest)) = bytes.split_first_chunk() else {
        return Ok(None);
    };
    if first & 0x70 != 0 || second & MASKED != 0 {
        return Err(bad_frame(
            "is masked, or uses an extension that was not offered",
        ));
    }
    let sized = match second {
        126 => rest
            .split_first_chunk()
            .map(|(it, rest)| (u16::from_be_bytes(*it).into(), rest)),
        127 => rest
            .split_first_chunk()
            .map(|(it, rest)| (u64::from_be_bytes(*it), rest)),
        short => Some((short.into(), rest)),
    };
    let Some((length, rest)) = sized else {
        return Ok(None);
    };
    let opcode = first & 0x0f;
    if length > MOST_MESSAGE_BYTES as u64 {
        return Err(bad_frame(&format!(
            "has {length} bytes, which is over the limit of 1 MiB"
        )));
    }
    if opcode >= CLOSE && length > MOST_CONTROL_BYTES as u64 {
        return Err(bad_frame("is too long for a control frame"));
    }
    Ok(rest.get(..length as usize).map(|payload| Frame {
        opcode,
        is_final: first & FINAL != 0,
        payload,
        size: bytes.len() - rest.len() + payload.len(),
    }))
}
