//! Frames: `Base64(id, name, space, data)` and a zero byte. With id 3, the data is encrypted.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use smallvec::SmallVec;

use super::cipher::Encryptor;
use crate::model::{Direction, Outbox, TrafficCounter};

/// The ids, which say how the data is protected.
pub const PLAIN: u8 = 1;
pub const RSA: u8 = 2;
pub const AES: u8 = 3;

/// The real server cuts a read at 512 bytes; this is the most that stays below, once encoded.
pub const MOST_CLIENT_BYTES: usize = 381;
/// A sync list of 10,000 players fits.
pub const MOST_WIRE_BYTES: usize = 1 << 20;

/// Every message but a long list fits on the stack.
pub type Bytes = SmallVec<[u8; 128]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameError {
    Oversized,
    Malformed,
}

/// A frame once it is decoded, and before it is decrypted.
#[derive(Debug, PartialEq, Eq)]
pub struct Frame<'a> {
    pub id: u8,
    pub name: &'a [u8],
    pub data: &'a mut [u8],
}

/// A message's length before Base64, which is what the flood guard counts.
pub const fn decoded_length(name: &str, data_length: usize) -> usize {
    name.len() + data_length + 2
}

/// Counts a frame of so many bytes on the wire under its message's name.
pub fn count(outbox: &mut Outbox, direction: Direction, name: &[u8], bytes: usize) {
    let spelled = || String::from_utf8_lossy(name).into_owned();
    outbox.count_kind(direction, TrafficCounter::number_of(name), bytes, spelled);
}

/// Appends a frame, whose data is encrypted first if there is an encryptor.
pub fn write(wire: &mut Vec<u8>, id: u8, name: &str, data: &[u8], cipher: Option<&mut Encryptor>) {
    let mut message = Bytes::new();
    message.push(id);
    message.extend_from_slice(name.as_bytes());
    message.push(b' ');
    message.extend_from_slice(data);
    if let Some(cipher) = cipher {
        cipher.encrypt(&mut message[decoded_length(name, 0)..]);
    }
    let start = wire.len();
    wire.resize(start + message.len().div_ceil(3) * 4 + 1, 0);
    (BASE64_STANDARD.encode_slice(&message, &mut wire[start..])).expect("room was made above");
}

/// Finds the frames in a stream. It holds memory only while a frame is incomplete.
#[derive(Default)]
pub struct Deframer {
    partial: Vec<u8>,
}

impl Deframer {
    /// The bytes of an incomplete frame that it holds.
    pub fn held(&self) -> usize {
        self.partial.len()
    }

    pub fn is_inside_frame(&self) -> bool {
        !self.partial.is_empty()
    }

    /// Takes the next whole frame off the front of `bytes`, or keeps all of them for later.
    pub fn next<'a>(
        &mut self,
        bytes: &mut &[u8],
        scratch: &'a mut Bytes,
    ) -> Result<Option<Frame<'a>>, FrameError> {
        let end = std::ffi::CStr::from_bytes_until_nul(bytes).map(|text| text.count_bytes());
        if self.partial.len() + *end.as_ref().unwrap_or(&bytes.len()) > MOST_WIRE_BYTES {
            return Err(FrameError::Oversized);
        }
        let Ok(end) = end else {
            self.partial.extend_from_slice(std::mem::take(bytes));
            return Ok(None);
        };
        let text = &bytes[..end];
        *bytes = &bytes[end + 1..];
        let unbroken = text.trim_ascii_end();
        if self.partial.is_empty() && !unbroken.contains(&b'\n') {
            return decode(unbroken, scratch).map(Some);
        }
        let mut whole = std::mem::take(&mut self.partial);
        whole.extend_from_slice(text);
        whole.retain(|byte| !byte.is_ascii_whitespace());
        decode(&whole, scratch).map(Some)
    }
}

fn decode<'a>(text: &[u8], scratch: &'a mut Bytes) -> Result<Frame<'a>, FrameError> {
    let unpadded = (text.strip_suffix(b"==").or(text.strip_suffix(b"="))).unwrap_or(text);
    scratch.resize(unpadded.len().div_ceil(4) * 3, 0);
    let length = BASE64_STANDARD_NO_PAD.decode_slice(unpadded, scratch);
    let message = &mut scratch[..length.map_err(|_| FrameError::Malformed)?];
    let (&mut id, rest) = message.split_first_mut().ok_or(FrameError::Malformed)?;
    let space = rest.iter().position(|&byte| byte == b' ');
    let (name, data) = rest.split_at_mut(space.unwrap_or(rest.len()));
    let data = data.get_mut(1..).unwrap_or_default();
    Ok(Frame { id, name, data })
}

#[cfg(test)]
mod tests {
    use super::super::cipher::SessionKey;
    use super::*;

    const CLIENT: [(&str, &str, &str); 3] = [
        (
            "REGST",
            "bot1@example.test pw1 bot1",
            "A1JFR1NUIGkkokC2FQdo1Uivs+RoD05VNJVI+LCYY7/Q",
        ),
        (
            "POS",
            "10 9 20 0.000 0.000 0.000 1.000 ",
            "A1BPUyAdppGCWgK1dZRbNBhoZTQPzIYXwTop0u4DfsYQmiPN2g==",
        ),
        ("RES", "こんにちは！", "A1JFUyCuKOc/3DHzQAKOkERaP3u0k5A="),
    ];
    const SERVER: [(&str, &str, &str); 4] = [
        ("REGST", "SUCCESS 1", "A1JFR1NUIFgelTKzIywpiQ=="),
        (
            "SETPOS",
            "0 9 0 0 0 0 1 ",
            "A1NFVFBPUyAI4+/qLEoNqPTU1nxP6Q==",
        ),
        ("POS", "OK", "A1BPUyD7Ng=="),
        (
            "RES",
            "1 こんにちは！",
            "A1JFUyC6owIlehoC49m+dPs7Kp+9xZcxfA==",
        ),
    ];

    fn key() -> SessionKey {
        SessionKey::parse(b"0123456789abcdef fedcba9876543210").unwrap()
    }

    #[test]
    fn writes_the_frames_recorded_at_the_real_server() {
        for direction in [&CLIENT[..], &SERVER] {
            let mut cipher = key().encryptor();
            for (name, data, expected) in direction {
                let mut wire = Vec::new();
                write(&mut wire, AES, name, data.as_bytes(), Some(&mut cipher));
                assert_eq!(String::from_utf8(wire).unwrap(), format!("{expected}\0"));
            }
        }
    }

    #[test]
    fn reads_the_recorded_frames_in_pieces_of_any_size() {
        let stream = SERVER.map(|(_, _, wire)| format!("{wire}\n\0")).concat();
        for size in 1..=stream.len() {
            let (mut deframer, mut cipher) = (Deframer::default(), key().decryptor());
            let mut read = Vec::new();
            for mut piece in stream.as_bytes().chunks(size) {
                while let Some(frame) = deframer.next(&mut piece, &mut Bytes::new()).unwrap() {
                    cipher.decrypt(frame.data);
                    read.push((frame.id, frame.name.to_vec(), frame.data.to_vec()));
                }
            }
            assert_eq!(
                read,
                SERVER.map(|(name, data, _)| (AES, name.into(), data.into()))
            );
            assert!(!deframer.is_inside_frame());
        }
    }

    #[test]
    fn the_longest_client_frame_stays_below_the_servers_read() {
        let length = |decoded: usize| {
            let mut wire = Vec::new();
            write(&mut wire, AES, "", &vec![0; decoded - 2], None);
            wire.len()
        };
        assert!(length(MOST_CLIENT_BYTES) <= 512 && length(MOST_CLIENT_BYTES + 1) > 512);
    }
}
