//! The server's end of each wire: whole messages from what a player sends, and back.

use crate::protocol::described::transport::websocket::frame::{BINARY, TEXT};
use crate::protocol::described::transport::websocket::upgrade::accept_for;

const MOST_UNREAD_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Wire {
    /// A line of a TCP stream for each message.
    #[default]
    Lines,
    Datagrams,
    WebSocket,
}

impl Wire {
    pub fn write(self, text: &str, wire: &mut Vec<u8>) {
        match (self, text.len()) {
            (Self::WebSocket, length @ 0..=125) => wire.extend([0x80 | TEXT, length as u8]),
            (Self::WebSocket, length) => {
                wire.extend([0x80 | TEXT, 126, (length >> 8) as u8, length as u8])
            }
            _ => {}
        }
        wire.extend(text.as_bytes());
        wire.extend((self == Self::Lines).then_some(b'\n'));
    }
}

#[derive(Default)]
pub struct Link {
    unread: Vec<u8>,
    is_upgraded: bool,
}

/// The reply to a request for a WebSocket.
pub fn upgrade_reply(request: &[u8]) -> Option<Vec<u8>> {
    let mut headers = str::from_utf8(request)
        .ok()?
        .lines()
        .filter_map(|line| line.split_once(':'));
    let (_, key) = headers.find(|(name, _)| name.eq_ignore_ascii_case("sec-websocket-key"))?;
    let start = "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade";
    Some(
        format!(
            "{start}\r\nSec-WebSocket-Accept: {}\r\n\r\n",
            accept_for(key.trim())
        )
        .into(),
    )
}

impl Link {
    /// The messages that are now whole; `None` if the bytes make no sense.
    pub fn read(
        &mut self,
        wire: Wire,
        bytes: &[u8],
        answer: impl FnOnce(Vec<u8>),
    ) -> Option<Vec<Vec<u8>>> {
        if wire == Wire::Datagrams {
            return Some(vec![bytes.to_vec()]);
        }
        self.unread.extend_from_slice(bytes);
        if wire == Wire::WebSocket && !self.is_upgraded && self.unread.ends_with(b"\r\n\r\n") {
            answer(upgrade_reply(&std::mem::take(&mut self.unread))?);
            self.is_upgraded = true;
        }
        let messages = std::iter::from_fn(|| {
            if wire == Wire::Lines {
                self.line()
            } else {
                self.frame()
            }
        })
        .collect();
        (self.unread.len() <= MOST_UNREAD_BYTES).then_some(messages)
    }

    fn line(&mut self) -> Option<Vec<u8>> {
        let end = self.unread.iter().position(|&byte| byte == b'\n')?;
        Some(self.unread.drain(..=end).collect())
    }

    /// Any frame but a whole message of under 64 KiB gives an empty one.
    fn frame(&mut self) -> Option<Vec<u8>> {
        let (length, start) = match self.unread.get(1).filter(|_| self.is_upgraded)? & 0x7f {
            126 => (
                u16::from_be_bytes(*self.unread[2..].first_chunk()?).into(),
                8,
            ),
            short => (usize::from(short), 6),
        };
        let (header, payload) = self.unread.get(..start + length)?.split_at(start);
        let is_message = [0x80 | TEXT, 0x80 | BINARY].contains(&header[0]);
        let unmasked = payload
            .iter()
            .zip(header[start - 4..].iter().cycle())
            .map(|(byte, mask)| byte ^ mask);
        let message = unmasked.filter(|_| is_message).collect();
        self.unread.drain(..start + length);
        Some(message)
    }
}
