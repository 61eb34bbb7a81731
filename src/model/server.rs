//! What a server says of itself before any bot joins.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ServerFacts {
    /// The server's own name for its version, such as `Paper 1.21.1`.
    pub version: String,
    pub protocol_number: Option<i64>,
    pub description: String,
    pub players_online: Option<u64>,
    pub players_max: Option<u64>,
    /// `players_max` is only for show, as a proxy's is.
    #[serde(skip)]
    pub is_limit_cosmetic: bool,
    /// What the user should know before testing this server, each with its remedy.
    pub warnings: Vec<String>,
}
