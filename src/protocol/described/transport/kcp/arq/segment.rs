//! KCP's 24-byte segment header.

use std::fmt;

pub const HEADER_BYTES: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Data = 81,
    Acknowledge = 82,
    AskWindow = 83,
    TellWindow = 84,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    pub conv: u32,
    pub command: Command,
    /// How many more segments belong to this message.
    pub fragments_left: u8,
    /// How many more segments the sender has room for.
    pub window: u16,
    /// The data's send time in milliseconds, which its acknowledgement repeats.
    pub stamp: u32,
    pub number: u32,
    /// The sender has received every segment before this one.
    pub awaited: u32,
    pub length: u32,
}

impl Segment {
    /// Whether this is the first data of a conversation.
    pub fn opens(&self) -> bool {
        self.command == Command::Data && self.number == 0
    }

    pub fn write(&self, datagram: &mut Vec<u8>) {
        let mut header = [0; HEADER_BYTES];
        header[..4].copy_from_slice(&self.conv.to_le_bytes());
        header[4] = self.command as u8;
        header[5] = self.fragments_left;
        header[6..8].copy_from_slice(&self.window.to_le_bytes());
        header[8..12].copy_from_slice(&self.stamp.to_le_bytes());
        header[12..16].copy_from_slice(&self.number.to_le_bytes());
        header[16..20].copy_from_slice(&self.awaited.to_le_bytes());
        header[20..].copy_from_slice(&self.length.to_le_bytes());
        datagram.extend_from_slice(&header);
    }

    /// Takes one segment and its data off the front of a datagram, if a whole one is there.
    pub fn read<'a>(datagram: &mut &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (header, rest) = datagram.split_first_chunk::<HEADER_BYTES>()?;
        let word = |at: usize| u32::from_le_bytes(std::array::from_fn(|byte| header[at + byte]));
        let segment = Self {
            conv: word(0),
            command: match header[4] {
                81 => Command::Data,
                82 => Command::Acknowledge,
                83 => Command::AskWindow,
                84 => Command::TellWindow,
                _ => return None,
            },
            fragments_left: header[5],
            window: u16::from_le_bytes([header[6], header[7]]),
            stamp: word(8),
            number: word(12),
            awaited: word(16),
            length: word(20),
        };
        let (data, rest) = rest.split_at_checked(segment.length as usize)?;
        *datagram = rest;
        Some((segment, data))
    }
}

/// In the names that KCP's own source and other tools use.
impl fmt::Display for Segment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let command = match self.command {
            Command::Data => "PUSH",
            Command::Acknowledge => "ACK",
            Command::AskWindow => "WASK",
            Command::TellWindow => "WINS",
        };
        write!(
            formatter,
            "{command} conv={} sn={} una={} frg={} wnd={} len={}",
            self.conv, self.number, self.awaited, self.fragments_left, self.window, self.length
        )
    }
}

/// How far `later` is past `earlier`, where both wrap at 32 bits.
pub fn distance(later: u32, earlier: u32) -> i32 {
    later.wrapping_sub(earlier).cast_signed()
}
