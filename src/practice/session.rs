//! A Minecraft session server that vouches for any bot, so that a staging server can run its real
//! encrypted login without accounts.

use std::collections::VecDeque;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::web::{Request, Response};
use crate::model::lock;
use crate::protocol::minecraft::uuid;

/// Logins that the game server has not asked about yet. Beyond this many, the oldest is forgotten.
const MOST_OPEN_LOGINS: usize = 1 << 16;
/// A SHA-1 digest in hexadecimal, with a sign.
const MOST_SERVER_ID_BYTES: usize = 41;

#[derive(Default)]
pub struct Sessions {
    /// Each login's server id and player, oldest first, which is also how they are asked for.
    open: Mutex<VecDeque<(String, u128)>>,
}

impl Sessions {
    pub fn answer(&self, request: &Request) -> Response {
        // Launch agents such as authlib-injector put a folder before the game's own paths.
        let is_for = |path| request.path.ends_with(path);
        match request.method.as_str() {
            "POST" if is_for("/session/minecraft/join") => self.join(&request.body),
            "GET" if is_for("/session/minecraft/hasJoined") => self.has_joined(request),
            "GET" if is_for("/publickeys") => Response::json(
                200,
                &json!({ "profilePropertyKeys": [], "playerCertificateKeys": [] }),
            ),
            "GET" if request.path == "/" => {
                Response::json(200, &json!({ "meta": { "serverName": "tickswarm" } }))
            }
            _ => Response::new(404, "this server knows only join and hasJoined"),
        }
    }

    fn join(&self, body: &[u8]) -> Response {
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        let player = body["selectedProfile"].as_str().and_then(uuid::parse);
        let server_id = (body["serverId"].as_str()).filter(|id| id.len() <= MOST_SERVER_ID_BYTES);
        let (Some(server_id), Some(player)) = (server_id, player) else {
            return Response::new(400, "send JSON with selectedProfile and serverId");
        };
        let mut open = lock(&self.open);
        if open.len() == MOST_OPEN_LOGINS {
            open.pop_front();
        }
        open.push_back((server_id.to_owned(), player));
        Response::new(204, "")
    }

    fn has_joined(&self, request: &Request) -> Response {
        let mut open = lock(&self.open);
        let server_id = request.query("serverId");
        let found = open.iter().position(|(id, _)| Some(&**id) == server_id);
        match (
            request.query("username"),
            found.and_then(|at| open.remove(at)),
        ) {
            (Some(name), Some((_, player))) => Response::json(
                200,
                &json!({ "id": format!("{player:032x}"), "name": name, "properties": [] }),
            ),
            _ => Response::new(204, ""),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_login_that_was_announced_is_vouched_for_and_only_once() {
        let sessions = Sessions::default();
        let join = |body: &str| Request {
            method: "POST".into(),
            path: "/session/minecraft/join".into(),
            body: body.into(),
            ..Request::default()
        };
        let ask = |id: &str| Request {
            method: "GET".into(),
            path: "/sessionserver/session/minecraft/hasJoined".into(),
            query: vec![
                ("username".into(), "bot1".into()),
                ("serverId".into(), id.into()),
            ],
            ..Request::default()
        };
        let player = format!("{:032x}", 7);
        let announcement = json!({ "selectedProfile": player, "serverId": "-7c" }).to_string();
        assert_eq!(sessions.answer(&join("[")).status, 400);
        assert_eq!(sessions.answer(&join(&announcement)).status, 204);
        assert_eq!(sessions.answer(&ask("7c")).status, 204);
        let profile: Value = serde_json::from_slice(&sessions.answer(&ask("-7c")).body).unwrap();
        assert_eq!(
            profile,
            json!({ "id": player, "name": "bot1", "properties": [] })
        );
        assert_eq!(sessions.answer(&ask("-7c")).status, 204);
    }
}
