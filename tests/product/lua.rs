//! The examples of `docs/lua.md`, against servers in other languages.

use std::process::Stdio;

use serde_json::Value;

use crate::support::{Finished, Folder, Server, python, repository, tickswarm};

const BRIEF: &str = "--bots 4 --ramp 0.2 --set load.warmup=1 --duration 2 --set thresholds.online=>=1% --set load.late_budget=100%";
const SIGNING_KEY: &str = "wombats sign this";

fn example(name: &str) -> String {
    std::fs::read_to_string(repository("examples/lua").join(name)).unwrap()
}

/// A folder with the example's files in it.
fn folder_of(name: &str) -> Folder {
    let folder = Folder::new();
    for file in [
        format!("{name}.toml"),
        format!("{name}.lua"),
        "fantasy.proto".to_owned(),
    ] {
        folder.write(&file, example(&file));
    }
    folder
}

fn execute(folder: &Folder, arguments: &str) -> Finished {
    Finished::of(folder.command(arguments).env("SIGNING_KEY", SIGNING_KEY))
}

fn key_exchange_game() -> Server {
    Server::start(python("lua/key_exchange_game.py").env("SIGNING_KEY", SIGNING_KEY))
}

/// Returns what the server saw.
fn load_test(name: &str, server: Server) -> Value {
    let folder = folder_of(name);
    execute(
        &folder,
        &format!(
            "run {name}.toml --out out --target {} {BRIEF}",
            server.address()
        ),
    )
    .exits(0);
    let seen = server.stop().pop().unwrap();
    assert_eq!(
        folder
            .read("out/errors.csv")
            .lines()
            .skip(1)
            .collect::<String>(),
        ""
    );
    assert_eq!(seen["logins"], 4);
    assert_eq!(seen["moves"], folder.total("moves_sent"));
    assert!(folder.total("moves_sent") > 100);
    assert!(folder.latency("all", "action").number("p50_ms") >= 30.0);
    assert!(!folder.read("out/run.json").contains(SIGNING_KEY));
    seen
}

#[test]
fn a_game_with_its_own_key_exchange_stream_cipher_signature_and_decisions() {
    let seen = load_test("key-exchange", key_exchange_game());
    assert_eq!(
        (&seen["bought apple"], &seen["bought crown"]),
        (&4.into(), &Value::Null)
    );
}

#[test]
fn fantasys_opening_datagrams_and_prefix() {
    let seen = load_test(
        "fantasy",
        Server::start(python("lua/kcp_games.py").arg("fantasy")),
    );
    assert_eq!(seen["goodbyes"], 4);
}

#[test]
fn mirrors_batches_on_kcp2k() {
    let seen = load_test(
        "mirror",
        Server::start(python("lua/kcp_games.py").arg("mirror")),
    );
    assert_eq!(seen["ready"], 4);
}

#[test]
fn mikumikuspace_in_under_150_lines() {
    assert!((example("mms.lua") + &example("mms.toml")).lines().count() < 150);
    let (server, folder) = (
        Server::start(&mut tickswarm("serve mms --port 0")),
        folder_of("mms"),
    );
    let flags = "--bots 2 --ramp 0 --set load.warmup=0 --duration 6 --set thresholds.online=>=1%";
    folder
        .run(&format!("mms.toml --target {} {flags}", server.address()))
        .exits(0);
    assert_eq!(folder.total("joins"), 2);
    let moves = folder.latency("all", "request_move");
    assert!(
        moves.number("count") >= 4.0 && moves.number("lost") == 0.0,
        "{moves:?}"
    );
}

#[test]
fn time_in_lua_is_no_part_of_a_join() {
    let (server, folder) = (key_exchange_game(), folder_of("key-exchange"));
    let slow = "local quick = sign\nfunction sign(bot, text) for _ = 1, 1500000 do end return quick(bot, text) end";
    folder.write("key-exchange.lua", example("key-exchange.lua") + slow);
    let flags = format!("--target {} {BRIEF} --set probes.rate=2", server.address())
        .replace("--bots 4", "--bots 1");
    execute(&folder, &format!("run key-exchange.toml --out out {flags}")).exits(0);
    let in_lua = server.stop().pop().unwrap()["ms_to_login"]
        .as_f64()
        .unwrap();
    // Where the worker was blind for most of a join, that is left untimed.
    let rows = folder.table("out/latency.csv").into_iter();
    for row in rows.filter(|it| {
        ["join", "request_login"].contains(&it.text("metric")) && it.number("count") > 0.0
    }) {
        assert!(row.number("max_ms") < in_lua, "{row:?} {in_lua}");
    }
    assert_eq!(folder.total("joins"), 1);
}

#[test]
fn a_trace_shows_what_lua_prints_and_none_of_its_secrets() {
    let (server, folder) = (key_exchange_game(), folder_of("key-exchange"));
    let source = example("key-exchange.lua").replace(
        "  bot.decrypt =",
        "  print('keys', key, secrets.signing_key, 7)\n  bot.decrypt =",
    );
    folder.write("key-exchange.lua", source);
    execute(
        &folder,
        &format!(
            "check key-exchange.toml --trace --target {}",
            server.address()
        ),
    )
    .exits(0)
    .says("lua: keys (hidden) (hidden) 7")
    .says(r#""item":"apple""#);
}

#[test]
fn compare_tells_two_lua_files_apart_wherever_they_lie() {
    let (server, folder) = (key_exchange_game(), folder_of("key-exchange"));
    let source = example("key-exchange.lua");
    folder.write(
        "moved.lua",
        format!("\u{feff}{}", source.replace('\n', "\r\n")),
    );
    folder.write("changed.lua", source.replace("<= 10", "<= 1000"));
    let runs = ["key-exchange", "moved", "changed"].map(|name| {
        let flags = format!(
            "--out {name} --set tcp.lua={name}.lua --target {} {BRIEF}",
            server.address()
        );
        folder
            .command(&format!("run key-exchange.toml {flags}"))
            .env("SIGNING_KEY", SIGNING_KEY)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    });
    assert!(runs.map(|mut run| run.wait().unwrap().success()) == [true; 3]);
    let same = folder.execute("compare key-exchange moved");
    assert!(same.code != Some(2) && !(same.stdout + &same.stderr).contains("lua"));
    folder
        .execute("compare key-exchange changed")
        .says("lua_digest");
}

#[test]
fn the_guide_shows_the_example_as_it_is() {
    let guide = std::fs::read_to_string(repository("docs/lua.md")).unwrap();
    let lua = example("key-exchange.lua");
    let without_types =
        Vec::from_iter(lua.lines().filter(|line| !line.starts_with("---@"))).join("\n");
    assert!(guide.contains(&example("key-exchange.toml")) && guide.contains(&without_types));
}
