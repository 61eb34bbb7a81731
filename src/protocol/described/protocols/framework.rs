//! What the frameworks' tables share: the server's URL.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::profile::{Node, Problem, Secret};
use crate::protocol::described::template::Variables;
use crate::protocol::described::transport::{TransportConfig, websocket};

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Endpoint {
    /// The server, as the game's client is given it, such as `wss://{target}`. Unless set, the target without TLS.
    #[serde(skip_serializing)]
    url: Option<String>,
    /// More headers for each HTTP request. `env:NAME` takes one from the environment.
    #[serde(default)]
    headers: BTreeMap<String, Secret>,
}

/// A URL that may be a template, which no parser takes.
pub struct UrlParts<'a> {
    /// What follows `ws` or `http`: `s` for TLS.
    pub secure: &'static str,
    /// The host and the path, without a slash at the end.
    pub place: &'a str,
    /// Empty, or it ends with `&`.
    pub query: String,
}

impl Endpoint {
    pub fn url(&self, table: &Node) -> Result<UrlParts<'_>, Problem> {
        let url = self.url.as_deref().unwrap_or("ws://{target}").trim();
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let secure = match scheme.to_lowercase().as_str() {
            "ws" | "http" => "",
            "wss" | "https" => "s",
            _ => {
                return Err(table
                    .at("url")
                    .problem("must start with ws://, wss://, http:// or https://"));
            }
        };
        let (place, query) = rest
            .split_once('?')
            .map_or((rest, String::new()), |(place, query)| {
                (place, format!("{query}&"))
            });
        Ok(UrlParts {
            secure,
            place: place.trim_end_matches('/'),
            query,
        })
    }
}

/// A WebSocket to `url`, with the table's `headers` and `authority`.
pub fn websocket_to(
    url: String,
    table: &Node,
    variables: &Variables,
    is_text: bool,
) -> Result<Box<dyn TransportConfig>, Problem> {
    let mut table = table.clone();
    table.put("url", table.at("url").with_text(url));
    table
        .read::<websocket::Settings>()?
        .config(&table, variables, is_text)
}
