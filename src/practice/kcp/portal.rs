//! The web side: the server list, the login, and the tokens that the game server then checks.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;

use super::messages::LoginResult;
use crate::model::Moment;
use crate::practice::web::{Request, Response};
use crate::protocol::described::protocols::kcp::built_in::{GUEST_TOKEN, PRACTICE_PUBLIC_KEY};

/// A token is its expiry and a signature, so the two servers share no state.
#[derive(Clone)]
pub struct Portal {
    pub game_port: u16,
    /// `None` lets in any password, and guests.
    pub password: Option<String>,
    pub token_lifetime: Duration,
    secret: [u8; 32],
}

impl Portal {
    pub fn new(game_port: u16) -> Self {
        Self {
            game_port,
            password: None,
            token_lifetime: Duration::from_secs(3600),
            secret: rand::random(),
        }
    }

    fn token(&self, name: &str, expiry_ms: u64) -> String {
        let signer = Hmac::<Sha256>::new_from_slice(&self.secret).expect("HMAC takes any key");
        let signature = signer
            .chain_update(format!("{expiry_ms}.{name}"))
            .finalize();
        format!(
            "{expiry_ms}.{}",
            URL_SAFE_NO_PAD.encode(signature.into_bytes())
        )
    }

    pub fn check(&self, now: Moment, name: &str, token: &str) -> LoginResult {
        let expiry_ms = token
            .split('.')
            .next()
            .and_then(|digits| digits.parse().ok());
        match expiry_ms.filter(|&expiry_ms| self.token(name, expiry_ms) == token) {
            Some(expiry_ms) if now.as_millis() < expiry_ms && !self.token_lifetime.is_zero() => {
                LoginResult::Approved
            }
            Some(_) => LoginResult::ExpiredToken,
            None if token == GUEST_TOKEN && self.password.is_none() => LoginResult::Approved,
            None => LoginResult::BadToken,
        }
    }

    pub fn respond(&self, now: Moment, request: &Request) -> Response {
        match (request.method.as_str(), request.path.as_str()) {
            ("GET", "/servers") => {
                let server = json!({
                    "name": "practice",
                    "host": "127.0.0.1",
                    "port": self.game_port,
                    "public_key": PRACTICE_PUBLIC_KEY,
                    "open": true,
                });
                Response::json(200, &json!({ "servers": [server] }))
            }
            ("POST", "/login") => self.log_in(
                now,
                &serde_json::from_slice(&request.body).unwrap_or_default(),
            ),
            _ => Response::json(
                404,
                &json!({ "error": "there are GET /servers and POST /login" }),
            ),
        }
    }

    fn log_in(&self, now: Moment, body: &Value) -> Response {
        let (Some(name), Some(password)) = (body["name"].as_str(), body["password"].as_str())
        else {
            return Response::json(
                400,
                &json!({ "error": "send JSON with a name and a password" }),
            );
        };
        if self
            .password
            .as_ref()
            .is_some_and(|right| right != password)
        {
            return Response::json(401, &json!({ "error": "wrong password" }));
        }
        let token = self.token(name, (now + self.token_lifetime).as_millis());
        Response::json(200, &json!({ "token": token }))
    }
}
