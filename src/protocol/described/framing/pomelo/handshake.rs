//! The server's answer to Pomelo's handshake: its heartbeat, its route dictionary and its schemas.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value as Json;

use super::Config;
use crate::model::Failure;
use crate::protocol::described::codec::packed::Compressor;

const ACCEPTED: u64 = 200;
const HEARTBEAT_SECONDS: (f64, f64) = (0.1, 3600.0);

#[derive(Default)]
pub struct Routes {
    pub numbers: BTreeMap<String, u16>,
    pub names: BTreeMap<u16, String>,
    /// The schemas of what the bot sends, by route.
    pub client: Json,
    pub server: Json,
}

pub struct Handshake {
    pub heartbeat: Option<Duration>,
    pub routes: Arc<Routes>,
}

fn unreadable(cause: impl ToString) -> Failure {
    let message = format!(
        "the answer to the handshake cannot be read: {}",
        cause.to_string()
    );
    Failure::new("bad_frame", message).with_hint("Check the port and <table>.transport.")
}

impl Handshake {
    pub fn read(body: &[u8], config: &Config) -> Result<Self, Failure> {
        // Pitaya compresses it if that makes it shorter, and no flag says so.
        let json = if body.starts_with(b"{") {
            body.to_vec()
        } else {
            Compressor::Zlib.unpack(body).map_err(unreadable)?
        };
        let answer: Json = serde_json::from_slice(&json).map_err(unreadable)?;
        let (code, system) = (&answer["code"], &answer["sys"]);
        if code != ACCEPTED {
            return Err(Failure::new("join_refused", format!("the server refused the handshake with code {code}"))
                .with_hint("Give <table>.handshake what the game's client sends, such as sys.type and sys.version."));
        }
        if system["serializer"] == "protobuf" && config.is_json {
            return Err(
                Failure::new("wrong_payload", "the server's payloads are Protobuf")
                    .with_hint("Give <table>.proto, and each route's types in <table>.commands.")
                    .without_retry(),
            );
        }
        let (dictionary, schemas) = (&system["dict"], &system["protos"]);
        let routes = config
            .routes
            .get(format!("{dictionary}{schemas}").as_bytes(), || {
                let numbers: Option<BTreeMap<String, u16>> =
                    serde_json::from_value(dictionary.clone()).map_err(unreadable)?;
                let numbers = numbers.unwrap_or_default();
                let schemas = if config.is_json { schemas } else { &Json::Null };
                Ok::<_, Failure>(Routes {
                    names: numbers
                        .iter()
                        .map(|(name, &number)| (number, name.clone()))
                        .collect(),
                    numbers,
                    client: schemas["client"].clone(),
                    server: schemas["server"].clone(),
                })
            })?;
        let (least, most) = HEARTBEAT_SECONDS;
        let seconds = system["heartbeat"]
            .as_f64()
            .filter(|&seconds| seconds > 0.0);
        Ok(Self {
            heartbeat: seconds.map(|it| Duration::from_secs_f64(it.clamp(least, most))),
            routes,
        })
    }
}
