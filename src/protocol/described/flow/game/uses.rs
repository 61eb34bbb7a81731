//! Which message is sent when.

use std::collections::BTreeMap;

use super::message::{Compiler, MessageId, Purpose};
use crate::model::Metric;
use crate::profile::{Node, Problem, check_name};

/// Their requests already have a row named after them.
pub const TAKEN_NAMES: [&str; 8] = [
    "server_list",
    "auth",
    "status",
    "login",
    "transfer_login",
    "move",
    "chat",
    "heartbeat",
];

/// As in `login`, `login_2`, …
pub fn step_name(key: &str, place: usize) -> String {
    match place {
        0 => key.to_owned(),
        _ => format!("{key}_{}", place + 1),
    }
}

pub struct Uses {
    pub status: Vec<MessageId>,
    pub login: Vec<MessageId>,
    pub transfer_login: Vec<MessageId>,
    pub movement: Option<MessageId>,
    pub ping: Option<MessageId>,
    pub action: Option<MessageId>,
    pub chat: Option<MessageId>,
    pub heartbeat: Option<MessageId>,
    pub goodbye: Option<MessageId>,
    pub named: BTreeMap<String, MessageId>,
}

impl Uses {
    pub fn read(node: &Node, compiler: &mut Compiler<'_>) -> Result<Self, Problem> {
        let mut named = BTreeMap::new();
        for (name, node) in node.at("messages").entries() {
            check_name(node, name, TAKEN_NAMES)?;
            named.insert(name.clone(), compiler.message(name, node, Purpose::Other)?);
        }
        let mut steps = |key: &str| -> Result<Vec<MessageId>, Problem> {
            let listed = node.at(key);
            let steps = listed.items().iter().enumerate();
            steps
                .map(|(place, node)| compiler.message(&step_name(key, place), node, Purpose::Join))
                .collect()
        };
        let (status, login, transfer_login) =
            (steps("status")?, steps("login")?, steps("transfer_login")?);
        let mut one = |key: &str, purpose| {
            node.get(key)
                .map(|node| compiler.message(key, node, purpose))
                .transpose()
        };
        Ok(Self {
            status,
            transfer_login: if node.get("transfer_login").is_some() {
                transfer_login
            } else {
                login.clone()
            },
            login,
            movement: one("move", Purpose::Move)?,
            ping: one("ping", Purpose::Probe(Metric::PING))?,
            action: one("action", Purpose::Probe(Metric::ACTION))?,
            chat: one("chat", Purpose::Other)?,
            heartbeat: one("heartbeat", Purpose::Other)?,
            goodbye: one("goodbye", Purpose::Goodbye)?,
            named,
        })
    }
}
