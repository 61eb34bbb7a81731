//! A payload that is compressed, or written as Base64.

use std::cell::RefCell;
use std::io::Read;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::read::{DeflateDecoder, GzDecoder, ZlibDecoder};
use flate2::{Compress, Compression, FlushCompress};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Codec, Document, Encoder, Path, Scope};
use crate::profile::{Node, Problem};
use crate::protocol::described::template::Value;

const MOST_UNPACKED_MEBIBYTES: usize = 4;
/// So that the many small payloads in one message cannot each unpack to the most.
const MOST_RATIO: usize = 256;
const WINDOW_BITS: u8 = 15;

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Compressor {
    Zlib,
    Gzip,
    Deflate,
}

thread_local! {
    /// One takes a third of a megabyte, so the bots of a thread share them.
    static COMPRESSORS: RefCell<[Option<Compress>; 3]> = RefCell::default();
}

impl Compressor {
    pub fn pack(self, bytes: &[u8], wire: &mut Vec<u8>) {
        COMPRESSORS.with_borrow_mut(|all| {
            let compress = all[self as usize].get_or_insert_with(|| match self {
                Self::Gzip => Compress::new_gzip(Compression::fast(), WINDOW_BITS),
                _ => Compress::new(Compression::fast(), self == Self::Zlib),
            });
            // No input grows by more than this.
            wire.reserve(bytes.len() + bytes.len() / 4 + 64);
            compress
                .compress_vec(bytes, wire, FlushCompress::Finish)
                .expect("it has been reset");
            compress.reset();
        });
    }

    pub fn unpack(self, packed: &[u8]) -> Result<Vec<u8>, String> {
        let reader: Box<dyn Read> = match self {
            Self::Zlib => Box::new(ZlibDecoder::new(packed)),
            Self::Gzip => Box::new(GzDecoder::new(packed)),
            Self::Deflate => Box::new(DeflateDecoder::new(packed)),
        };
        let (mut bytes, most) = (
            Vec::new(),
            (MOST_UNPACKED_MEBIBYTES << 20).min(packed.len() * MOST_RATIO),
        );
        reader
            .take(most as u64 + 1)
            .read_to_end(&mut bytes)
            .map_err(|error| error.to_string())?;
        if bytes.len() > most {
            return Err(format!(
                "it unpacks to over {MOST_UNPACKED_MEBIBYTES} MiB, or {MOST_RATIO} times its size"
            ));
        }
        Ok(bytes)
    }
}

pub enum Packing {
    Compressed(Compressor),
    Base64,
}

pub struct Packed(pub Packing, pub Arc<dyn Codec>);

impl Codec for Packed {
    fn compile(&self, fields: &Node, scope: &Scope<'_>) -> Result<Encoder, Problem> {
        let (mut encoder, content) = (Encoder::default(), self.1.compile(fields, scope)?);
        match self.0 {
            Packing::Compressed(it) => {
                encoder.add_converted(content, move |bytes, wire| it.pack(bytes, wire))
            }
            Packing::Base64 => encoder.add_converted(content, |bytes, wire| {
                let start = wire.len();
                wire.resize(start + bytes.len().div_ceil(3) * 4, 0);
                STANDARD
                    .encode_slice(bytes, &mut wire[start..])
                    .expect("there is room");
            }),
        }
        Ok(encoder)
    }

    fn check(&self, path: &Path, wanted: Option<Value>) -> Result<Option<Value>, String> {
        self.1.check(path, wanted)
    }

    fn decode(&self, payload: &[u8]) -> Result<Box<dyn Document>, String> {
        self.1.decode(&match self.0 {
            _ if payload.is_empty() => Vec::new(),
            Packing::Compressed(compressor) => compressor.unpack(payload)?,
            Packing::Base64 => STANDARD
                .decode(payload)
                .map_err(|error| error.to_string())?,
        })
    }
}
