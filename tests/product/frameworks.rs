//! The frameworks' own servers, each tested through its shipped profile.

use std::process::Command;

use crate::support::{Finished, Folder, Server, node, repository};

const BRIEF_RUN: &str = "run --out out --set load.late_budget=100% --bots 4 --ramp 0.2 --set load.warmup=0.5 --duration 2 --set probes.rate=10 --set thresholds.online=>=1%";
/// As in the servers.
const DELAY_MS: f64 = 30.0;

/// Runs a command on a shipped profile. Each line of `keys` sets a key of its protocol's table.
fn execute(
    folder: &Folder,
    arguments: &str,
    server: &Server,
    profile: &str,
    keys: &str,
) -> Finished {
    let mut command = folder.command(&format!(
        "{arguments} {profile} --target {}",
        server.address()
    ));
    command.args(
        keys.lines()
            .map(|line| format!("--set={profile}.{}", line.trim())),
    );
    Finished::of(&mut command)
}

/// Returns the moves that the bots sent.
#[track_caller]
fn load_test(server: &Server, profile: &str, keys: &str) -> u64 {
    let folder = Folder::new();
    execute(&folder, BRIEF_RUN, server, profile, keys).exits(0);
    assert_eq!(
        folder
            .read("out/errors.csv")
            .lines()
            .skip(1)
            .collect::<String>(),
        ""
    );

    let (action, relay) = (
        folder.latency("all", "action"),
        folder.latency("all", "relay"),
    );
    // What else this machine does delays many answers, but not all.
    assert!(
        action.number("p50_ms") >= DELAY_MS && action.number("min_ms") < DELAY_MS + 2.0,
        "{action:?}"
    );
    assert!(
        relay.number("count") > 50.0 && relay.number("lost") == 0.0,
        "{relay:?}"
    );
    assert!(folder.total("moves_sent") > 100);
    folder.total("moves_sent")
}

fn check(server: &Server, profile: &str, keys: &str) -> Finished {
    execute(&Folder::new(), "check --trace", server, profile, keys)
}

/// The server's counts of these.
fn seen<const N: usize>(server: Server, names: [&str; N]) -> [u64; N] {
    let counts = server.stop().pop().unwrap();
    names.map(|name| counts[name].as_u64().unwrap())
}

fn colyseus(version: &str) -> Command {
    let mut command = node("frameworks/colyseus.js");
    command.arg(version).env("PING_MS", "700");
    command
}

#[test]
fn a_shipped_profile_is_short_and_needs_a_server() {
    for name in ["colyseus", "pomelo", "socketio"] {
        let text = Folder::new()
            .execute(&format!("profiles {name}"))
            .exits(0)
            .stdout;
        assert!(text.lines().count() <= 25, "{name}");
        Folder::new()
            .run(&format!("{name} --target practice"))
            .exits(2)
            .says("has no practice server");
    }
}

#[test]
fn colyseus_0_18_is_load_tested() {
    let server = Server::start(&mut colyseus("0.18"));
    let moves = load_test(&server, "colyseus", "");
    assert_eq!(seen(server, ["joins", "moves", "leaves"]), [4, moves, 4]);
}

#[test]
fn colyseus_0_17_is_load_tested_in_parties_with_a_token_at_its_public_address() {
    let server = Server::start(colyseus("0.17").env("SECOND_PORT", "1"));
    let keys = "room = 'vip'
        token = 'sesame'
        options = { name = '{name}', level = '{1 + 2}' }
        party.size = 2
        action = { type = 'cast', fields.id = 3, reply = 'cast_done', expect.done = 3 }";
    let moves = load_test(&server, "colyseus", keys);
    assert_eq!(
        seen(server, ["on_second_port", "rooms", "moves", "leaves"]),
        [4, 2, moves, 4]
    );
}

#[test]
fn check_shows_the_state_of_colyseus_and_its_refusals() {
    let server = Server::start(&mut colyseus("0.18"));
    let login = "login = { reply = '$state', expect.'players.$me.x' = 100 }";
    check(&server, "colyseus", login)
        .exits(0)
        .says(r#""x":100.0,"z":-100.0}"#)
        .says(r#"> skill {"id":3}; id"#);
    for (keys, words) in [
        ("room = 'attic'", "\"attic\" not defined"),
        (
            "options.name = 'intruder'",
            "the room sent the error 403: not on the list",
        ),
        (
            "login = { type = 'cheat', reply = true }",
            "cheat was answered with an error: \"not allowed\"",
        ),
    ] {
        check(&server, "colyseus", keys).exits(3).says(words);
    }
}

fn pinus(mode: &str) -> Server {
    Server::start(node("frameworks/pinus/app.js").arg(mode))
}

fn load_test_pinus(mode: &str) {
    let server = pinus(mode);
    let moves =
        load_test(&server, "pomelo", "") + load_test(&server, "pomelo", "transport = 'websocket'");
    assert_eq!(seen(server, ["joins", "moves", "leaves"]), [8, moves, 8]);
}

#[test]
fn pinus_is_load_tested_on_tcp_and_websocket() {
    load_test_pinus("plain");
}

#[test]
fn pinus_is_load_tested_with_a_dictionary_and_packed_payloads() {
    load_test_pinus("packed");
}

#[test]
fn check_shows_every_kind_of_packed_field_and_the_refusals_of_pinus() {
    let server = pinus("packed");
    let all = "{ debt = -300, gold = 5000000000, alive = true, steps = [1, -2], tags = ['a', 'é'], path = [{ x = 0.1 }, { x = 2.5 }], stock.nails = -1 }";
    let join = "{ type = 'connector.room.join', fields.name = '{name}', reply = true }";
    let echo = format!(
        "login = [{join}, {{ type = 'connector.room.echo', fields.all = {all}, reply = true }}]"
    );
    let echoed = check(&server, "pomelo", &echo).exits(0).stdout;
    let json = |arrow: &str| {
        let line = echoed
            .split_once(&format!("{arrow} connector.room.echo "))
            .expect(&echoed)
            .1;
        serde_json::from_str::<serde_json::Value>(line.split_once(';').unwrap().0).unwrap()
    };
    assert_eq!(
        (json("<"), json("<")["all"]["steps"][1].as_i64()),
        (json(">"), Some(-2))
    );
    for (keys, words) in [
        (
            "handshake.sys.type = 'ancient'",
            "refused the handshake with code 501",
        ),
        (
            "login = { type = 'connector.room.jion', reply = true }",
            r#"with an error: {"code":500}"#,
        ),
        (
            &format!("login = [{join}, {{ type = 'connector.room.insult', reply = true }}]"),
            "mind your words",
        ),
    ] {
        check(&server, "pomelo", keys).exits(3).says(words);
    }
}

#[test]
fn socketio_is_load_tested() {
    let server = Server::start(&mut node("frameworks/socketio.js"));
    let more = "namespace = '/vip'
        handshake.token = 'sesame'
        on = [{ type = 'ready?', capture.number = '1', answer = { type = 'ready?', fields.number = '{number}' } }]";
    let moves = load_test(&server, "socketio", "") + load_test(&server, "socketio", more);
    let refused = check(
        &server,
        "socketio",
        "namespace = 'vip'\nhandshake.token = 'barley-corn'",
    )
    .exits(3);
    assert!(!refused.stdout.contains("barley"));
    refused.says("members only");
    assert_eq!(
        seen(server, ["joins", "moves", "leaves", "acknowledged"]),
        [8, moves, 8, 4]
    );
}

mod pitaya {
    use super::*;

    #[test]
    #[ignore = "needs Go; tools/test-servers runs it"]
    fn is_load_tested_on_tcp_and_websocket() {
        for transport in ["tcp", "websocket"] {
            let server = Server::start(Command::new(repository("target/pitaya")).arg(transport));
            let keys = format!("transport = '{transport}'");
            let moves = load_test(&server, "pomelo", &keys);
            let cheat = "login = [{ type = 'room.skill', reply = true }, { type = 'room.cheat', reply = true }]";
            check(&server, "pomelo", &format!("{keys}\n{cheat}"))
                .exits(3)
                .says(", compressed")
                .says("GAME-403");
            assert_eq!(seen(server, ["joins", "moves"]), [4, moves]);
        }
    }
}
