//! No header: a payload is one of the transport's messages, or a line of a stream.

use super::{Below, Framing, FramingConfig, Key, Kind, Message, Properties};
use crate::model::Failure;
use crate::protocol::described::transport::MOST_MESSAGE_BYTES;

/// It has no types of its own, so it goes under an envelope.
#[derive(Clone, Copy)]
pub struct Plain {
    pub has_lines: bool,
}

impl FramingConfig for Plain {
    fn key(&self, _: &str) -> Result<Key<'static>, String> {
        Err("needs a header or an envelope".to_owned())
    }

    fn properties(&self) -> Properties {
        Properties {
            has_lengths: self.has_lines,
            ..Properties::PLAIN
        }
    }

    fn connect(&self) -> Box<dyn Framing> {
        Box::new(*self)
    }
}

impl Framing for Plain {
    fn write(
        &mut self,
        message: &Message<'_>,
        frame: &mut Vec<u8>,
        below: &mut Below<'_, '_>,
    ) -> Result<(), Failure> {
        match below.cipher {
            Some(cipher) => cipher.seal(&[], message.payload, frame)?,
            None => frame.extend_from_slice(message.payload),
        }
        frame.extend(self.has_lines.then_some(b'\n'));
        Ok(())
    }

    fn measure(&self, bytes: &[u8]) -> Result<Option<usize>, Failure> {
        if !self.has_lines {
            return Ok(Some(bytes.len()));
        }
        match bytes.iter().position(|&byte| byte == b'\n') {
            None if bytes.len() > MOST_MESSAGE_BYTES => Err(Failure::new(
                "message_too_long",
                "a line is over the limit of 1 MiB",
            )
            .with_hint("If messages have a length in front, describe it in <table>.header.")),
            end => Ok(end.map(|end| end + 1)),
        }
    }

    fn read<'a>(
        &mut self,
        frame: &'a [u8],
        buffer: &'a mut Vec<u8>,
        below: &mut Below<'_, '_>,
    ) -> Result<Option<Message<'a>>, Failure> {
        let mut payload = if self.has_lines {
            frame.trim_ascii()
        } else {
            frame
        };
        if let Some(cipher) = below.cipher {
            cipher.open(&[], payload, buffer)?;
            payload = buffer;
        }
        let message = Message {
            key: Key::Name("".into()),
            kind: Kind::Unknown,
            rpc: 0,
            payload,
        };
        Ok((!payload.is_empty()).then_some(message))
    }
}
