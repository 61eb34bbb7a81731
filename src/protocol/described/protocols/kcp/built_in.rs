//! Completes a `[kcp]` table that names no schema, so that it fits the practice server.

use std::path::Path;

use crate::profile::{Node, Origin, Problem, Value};

/// The practice server listens on loopback only, so its key need be no secret. A fixed one lets a
/// bot join without the server list, whose certificate is new at each start.
pub const PRACTICE_PRIVATE_KEY: &[u8; 32] = b"tickswarm's practice server key!";
pub const PRACTICE_PUBLIC_KEY: &str =
    "b30605b51ea0c0cebe0470067713296b0bea7632029f77363bf1c507eb3e7505";
/// What a bot shows in place of a token when it has skipped the web login.
pub const GUEST_TOKEN: &str = "guest";

pub const SCHEMA: &str = include_str!("built_in.proto");
const TABLE: &str = include_str!("built_in.toml");
const WEB_STEPS: [&str; 2] = ["server_list", "auth"];
const GAME_STEPS: [&str; 10] = [
    "status",
    "login",
    "transfer_login",
    "move",
    "ping",
    "action",
    "chat",
    "heartbeat",
    "goodbye",
    "on",
];

/// The user's table, over the built-in one if it names no payloads, less the steps set to `false`.
pub fn complete(written: &Node, has_column: impl Fn(&str) -> bool) -> Result<Node, Problem> {
    let mut table = match written.get("proto").or(written.get("payload")) {
        Some(_) => written.clone(),
        None => over_built_in(written, has_column)?,
    };
    for step in WEB_STEPS
        .into_iter()
        .chain(GAME_STEPS)
        .filter(|step| is_off(written, step))
    {
        table.take(step);
    }
    Ok(table)
}

fn is_off(table: &Node, step: &str) -> bool {
    table.get(step).is_some_and(|node| node.read() == Ok(false))
}

fn over_built_in(written: &Node, has_column: impl Fn(&str) -> bool) -> Result<Node, Problem> {
    let origin = Origin::new("the built-in [kcp] table", Path::new(""));
    let mut table = Node::parse(TABLE, &origin)?.at("kcp");
    let lacks = |step: &str| written.get(step).is_none() || is_off(written, step);
    if !has_column("password") {
        table.set(
            "auth.body",
            r#"'{"name": "{name}", "password": ""}'"#,
            &origin,
        )?;
    }
    if lacks("auth") && !has_column("token") {
        table.set("login.fields.token", GUEST_TOKEN, &origin)?;
    }
    if lacks("server_list") {
        table.set("server_key", PRACTICE_PUBLIC_KEY, &origin)?;
    }
    for step in WEB_STEPS.into_iter().filter(|step| lacks(step)) {
        table.take(step);
    }
    // Fields and checks that were written for one type do not fit another.
    for step in GAME_STEPS
        .into_iter()
        .filter(|step| written.at(step).get("type").is_some() && *step != "on")
    {
        table.take(step);
    }
    let mut rules = table.at("on");
    rules.value = Value::List([written.at("on").items(), rules.items()].concat());
    table.overlay(written.clone());
    table.put("on", rules);
    Ok(table)
}
