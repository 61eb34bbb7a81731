//! Decrypts what the server sends, also across a change of key.

use crate::protocol::mms::cipher::Decryptor;
use crate::protocol::mms::text;

#[derive(Default)]
pub struct Inbound {
    current: Option<Decryptor>,
    /// A key that was sent, and that the server has not been seen to use yet.
    offered: Option<Box<Decryptor>>,
}

impl Inbound {
    pub fn offer(&mut self, cipher: Decryptor) {
        match self.current {
            None => self.current = Some(cipher),
            Some(_) => self.offered = Some(Box::new(cipher)),
        }
    }

    /// False while there is no key. Nothing marks the server's change of key, and it goes on
    /// relaying under the old one until then. So the first message that makes no sense under the
    /// old key is the first under the new.
    pub fn decrypt(&mut self, name: &[u8], data: &mut [u8]) -> bool {
        let Some(current) = &mut self.current else {
            return false;
        };
        let sealed = self.offered.is_some().then(|| data.to_vec());
        current.decrypt(data);
        if let Some(sealed) = sealed
            && !is_plausible(name, data)
            && let Some(offered) = self.offered.take()
        {
            *current = *offered;
            data.copy_from_slice(&sealed);
            current.decrypt(data);
        }
        true
    }
}

fn is_plausible(name: &[u8], data: &[u8]) -> bool {
    match name {
        b"POS" | b"DIR" | b"STATE" | b"RES" => data == b"OK" || text::sender(data).is_some(),
        b"LIST" => data == b"0" || text::sender(data).is_some(),
        _ => str::from_utf8(data).is_ok_and(|text| !text.contains(char::is_control)),
    }
}
