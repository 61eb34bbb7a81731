//! Each layer that a file's functions can stand in for.

mod cipher;
mod codec;
mod framing;
mod socket;

use std::sync::Arc;

use super::File;
use crate::protocol::described::framing::FramingConfig;
use crate::protocol::described::stack::{Protection, Stack};

/// A function's name in the file, such as `wrap` or `second.wrap`.
type Name = &'static str;

/// The functions that a file has for one connection. Each pair is for sending and for receiving.
#[derive(Clone, Copy, Default)]
pub struct Hooks {
    connect: Option<Name>,
    disconnect: Option<Name>,
    wrapping: Option<[Name; 2]>,
    framing: Option<[Name; 2]>,
    most_rpc: u32,
    handshake: Option<Name>,
    cipher: Option<[Name; 2]>,
    codec: Option<[Name; 2]>,
}

impl Hooks {
    pub fn new(file: Option<&File>, is_second: bool) -> Self {
        let Some(file) = file else {
            return Self::default();
        };
        let find = |hook: &str| {
            let name = format!("{}{hook}", if is_second { "second." } else { "" });
            file.functions.contains(&name).then(|| &*name.leak())
        };
        let pair = |sending, receiving| Some([find(sending)?, find(receiving)?]);
        Self {
            connect: find("connect"),
            disconnect: find("disconnect"),
            wrapping: pair("wrap", "unwrap"),
            framing: pair("frame", "unframe"),
            most_rpc: file.most_rpc[usize::from(is_second)],
            handshake: find("handshake"),
            cipher: pair("seal", "open"),
            codec: pair("encode", "decode"),
        }
    }

    /// Each key of the profile that a function takes the place of, with that function.
    pub fn replaced_keys(&self) -> impl Iterator<Item = (&'static str, Name)> {
        let [framing, cipher, codec] =
            [self.framing, self.cipher, self.codec].map(|it| it.map(|[name, _]| name));
        let all = [
            ("header", framing),
            ("channel", self.handshake.or(cipher)),
            ("envelope", codec),
            ("compress", codec),
        ];
        all.into_iter().filter_map(|(key, name)| Some((key, name?)))
    }

    /// Whether messages are no longer as the profile's payload format writes them.
    pub fn changes_messages(&self) -> bool {
        self.framing.or(self.cipher).or(self.codec).is_some()
    }

    pub fn describes_messages(&self) -> bool {
        self.framing.or(self.codec).is_some()
    }

    pub fn framing(&self) -> Option<Box<dyn FramingConfig>> {
        Some(Box::new(framing::Config {
            names: self.framing?,
            most_rpc: self.most_rpc,
        }))
    }

    /// Puts in all but the framing, on which the stack's types were already built.
    pub fn apply(self, mut stack: Stack) -> Stack {
        if self.connect.or(self.disconnect).is_some() || self.wrapping.is_some() {
            stack.transport = Box::new(Arc::new(socket::Config {
                hooks: self,
                inner: stack.transport,
            }));
        }
        if self.handshake.is_some() || self.cipher.is_some() {
            let exchange = Box::new(move || cipher::exchange(self.handshake, self.cipher));
            stack.protection = Some(Protection {
                key: None,
                exchange,
            });
        }
        if let Some(names) = self.codec {
            for known in stack.types.listed.values_mut().flatten() {
                known.codec = codec::of(names, Some(known.key.clone()));
            }
            stack.types.other = Some(codec::of(names, None));
        }
        stack
    }
}
