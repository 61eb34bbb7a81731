//! The server's end of a connection: messages through header, cipher and KCP.

use crate::model::{Failure, Moment};
use crate::protocol::described::cipher::Cipher;
use crate::protocol::described::framing::header::layout::{Head, Layout};
use crate::protocol::described::transport::kcp::arq::{Arq, Tuning};

pub struct Connection {
    pub arq: Arq,
    pub cipher: Option<Box<dyn Cipher>>,
    /// That of the last message sent.
    pub sequence: u32,
    /// What KCP has delivered and has not been cut into messages yet.
    unread: Vec<u8>,
}

impl Connection {
    pub fn new(now: Moment, conv: u32, tuning: Tuning) -> Self {
        Self {
            arq: Arq::new(now, conv, tuning),
            cipher: None,
            sequence: 0,
            unread: Vec::new(),
        }
    }

    pub fn frame(
        &mut self,
        layout: &Layout,
        mut head: Head,
        payload: &[u8],
    ) -> Result<Vec<u8>, Failure> {
        self.sequence = self.sequence.wrapping_add(1);
        head.sequence = self.sequence;
        let mut frame = Vec::with_capacity(payload.len() + 32);
        layout.write(head, payload, &mut self.cipher, &mut frame)?;
        Ok(frame)
    }

    pub fn receive(
        &mut self,
        now: Moment,
        layout: &Layout,
    ) -> Result<Option<(Head, Vec<u8>)>, Failure> {
        let unread = &mut self.unread;
        loop {
            if let Some(size) = layout.measure(unread)?.filter(|&size| size <= unread.len()) {
                let mut buffer = Vec::new();
                let (head, payload) =
                    layout.read(&unread[..size], &mut self.cipher, &mut buffer)?;
                let message = (head, payload.to_vec());
                unread.drain(..size);
                return Ok(Some(message));
            }
            if self
                .arq
                .receive(now, |bytes| unread.extend_from_slice(bytes))?
                .is_none()
            {
                return Ok(None);
            }
        }
    }
}
