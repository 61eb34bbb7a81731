//! The web side: the current version, and a model's zip for an access key from the game server.

use std::collections::VecDeque;
use std::sync::Mutex;

use hyper::body::Bytes;
use rand::distr::{Alphanumeric, SampleString};
use serde_json::json;

use crate::model::lock;
use crate::practice::web::{Request, Response};
use crate::protocol::mms::VERSION;

const MODEL_BYTES: usize = 256 << 10;
/// Beyond this many unused keys, the oldest lapse.
const MOST_KEYS: usize = 100_000;

pub struct Site {
    keys: Mutex<VecDeque<String>>,
    model: Bytes,
}

impl Default for Site {
    fn default() -> Self {
        Self {
            keys: Mutex::default(),
            model: zip("model.mv1", &vec![0; MODEL_BYTES]).into(),
        }
    }
}

impl Site {
    /// A key that is good for one download.
    pub fn grant(&self) -> String {
        let (key, mut keys) = (
            Alphanumeric.sample_string(&mut rand::rng(), 10),
            lock(&self.keys),
        );
        if keys.len() == MOST_KEYS {
            keys.pop_front();
        }
        keys.push_back(key.clone());
        key
    }

    fn redeem(&self, key: &str) -> bool {
        let mut keys = lock(&self.keys);
        let index = keys.iter().position(|known| known == key);
        index.and_then(|index| keys.remove(index)).is_some()
    }

    pub fn answer(&self, request: &Request) -> Response {
        match request.path.as_str() {
            "/releases" => Response::json(200, &json!({ "releases": { "version": VERSION } })),
            "/access"
                if request
                    .query("accesskey")
                    .is_some_and(|key| self.redeem(key)) =>
            {
                Response::new(200, self.model.clone())
                    .with_header("content-type", "application/zip")
            }
            "/access" => Response::new(403, "the access key is not known"),
            _ => Response::new(404, "there are only /releases and /access"),
        }
    }
}

/// An archive of one stored file, dated 1 January 1980.
fn zip(name: &str, content: &[u8]) -> Vec<u8> {
    let length = |bytes: &[u8]| (bytes.len() as u32).to_le_bytes();
    let (name, size) = (name.as_bytes(), length(content));
    let checksum = crc32fast::hash(content).to_le_bytes();
    let version_to_date = [10, 0, 0, 0, 0, 0, 0, 0, 0x21, 0];
    let facts = [&version_to_date[..], &checksum, &size, &size, &length(name)].concat();
    let file = [b"PK\x03\x04", &facts[..], name, content].concat();
    let directory = [b"PK\x01\x02\x0a\0", &facts[..], &[0; 14], name].concat();
    let end = [
        &b"PK\x05\x06\0\0\0\0\x01\0\x01\0"[..],
        &length(&directory),
        &length(&file),
        &[0; 2],
    ];
    [file.clone(), directory.clone(), end.concat()].concat()
}
