mod helpers;
mod hooks;
mod loading;
mod sandbox;

use std::sync::Arc;

use super::{Bot, File, Functions};
use crate::model::{Failure, Identity};
use crate::profile::{Node, Origin};

const SCHEMA: &str = "syntax = 'proto3'; package game;
    enum Class { NONE = 0; MAGE = 2; }
    message Item { bytes data = 1; }
    message Hero { string name = 1; uint64 id = 2; float x = 3; Class class = 4;
        repeated Item items = 5; map<int32, bool> seen = 6; Item worn = 7; sint32 gold = 8; }";

fn read(source: impl AsRef<[u8]>) -> Result<Arc<File>, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("game.lua"), source).unwrap();
    std::fs::write(folder.path().join("game.proto"), SCHEMA).unwrap();
    let table = Node::parse(
        "lua = 'game.lua'\nproto = 'game.proto'",
        &Origin::new("test.toml", folder.path()),
    )
    .unwrap();
    File::read(&table)
        .map(Option::unwrap)
        .map_err(|problem| problem.to_string())
}

/// Calls a function of the file for a new bot.
fn call(file: &Arc<File>, name: &str, seed: u64) -> Result<String, Failure> {
    let bot = Bot::new(
        file.interpreter()?,
        &Identity {
            seed,
            ..Identity::default()
        },
    )?;
    bot.enter(|| file.call(name, &[]))
        .map(|value| value.to_string())
}

/// Runs `body` as a function whose first line is line 2 of the file.
fn execute(body: &str) -> Result<String, Failure> {
    call(
        &read(format!("function f(bot)\n{body}\nend")).unwrap_or_else(|it| panic!("{it}")),
        "f",
        0,
    )
}

#[track_caller]
fn evaluate(expression: &str) -> String {
    execute(&format!("return {expression}")).unwrap_or_else(|it| panic!("{expression}: {it}"))
}
