//! Games on TCP, WebSocket and UDP, against servers in other languages.

use crate::support::{Folder, Server, node, python, repository};

const BRIEF: &str = "--bots 4 --ramp 0.2 --set load.warmup=1 --duration 2 --set thresholds.online=>=1% --set load.late_budget=100%";

#[test]
fn a_profile_alone_load_tests_a_game_on_tcp_with_a_header_and_json() {
    let (server, folder) = (
        Server::start(&mut python("described/header_game.py")),
        Folder::new(),
    );
    let profile = r#"
        protocol = "tcp"
        [tcp]
        payload = "json"
        header = { fields = ["length:2", "command:2"], byte_order = "big", length_covers = "rest" }
        move = { type = 3, fields = { player = "{player}", x = "{x}", z = "{z}" } }
        action = { type = 4, reply = 5, expect = { done = true } }
        [tcp.login]
        type = 1
        fields = { name = "{name}", number = "{n}", fast = true }
        reply = 2
        capture = { player = "player", x = "at.0", z = "at.1" }"#;
    folder.write("game.toml", profile);
    folder
        .run(&format!("game.toml --target {} {BRIEF}", server.address()))
        .exits(0);
    let seen = server.stop().pop().unwrap();
    assert_eq!(seen["logins"], 4);
    assert_eq!(seen["moves"], folder.total("moves_sent"));
    assert!(folder.total("moves_sent") > 100);
    assert!(folder.latency("all", "action").number("p50_ms") >= 30.0);
    assert!(folder.table("out/errors.csv").is_empty());
}

const SOCKET_GAME: &str = r#"
    protocol = "websocket"
    [websocket]
    url = "ws://{target}/play?name={name}"
    headers.Sec-WebSocket-Protocol = "game"
    envelope = { type = "t", rpc = "id", body = "d" }
    login = { type = "hello", fields.padding = "{random:200}", reply = "welcome", capture.player = "player" }
    move = { type = "move", fields = { x = "{x}", z = "{z}" } }
    action = { type = "skill", reply = "skill_done", expect.done = true }
    relay = { type = "state", each = "players", who = "id", me = "{player}", x = "x", z = "z" }"#;

fn load_test_socket_game(server: Server, folder: &Folder, flags: &str) {
    folder
        .run(&format!(
            "game.toml --target {} {BRIEF} {flags}",
            server.address()
        ))
        .exits(0);
    let seen = server.stop().pop().unwrap();
    assert_eq!(
        ["logins", "pongs", "goodbyes", "flaws"].map(|it| &seen[it]),
        [4, 4, 4, 0]
    );
    assert_eq!(seen["moves"], folder.total("moves_sent"));
    assert!(folder.latency("all", "action").number("p50_ms") >= 28.0);
    for metric in ["relay", "update_gap"] {
        assert!(
            folder.latency("all", metric).number("count") > 20.0,
            "{metric}"
        );
    }
    assert!(folder.table("out/errors.csv").is_empty());
}

#[test]
fn a_game_on_the_ws_library_is_load_tested_in_json() {
    let folder = Folder::new();
    folder.write("game.toml", SOCKET_GAME);
    load_test_socket_game(
        Server::start(node("described/socket_game.js").arg("json")),
        &folder,
        "",
    );
}

#[test]
fn the_same_in_messagepack_over_tls_if_the_certificate_is_trusted() {
    let (folder, made) = (
        Folder::new(),
        rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap(),
    );
    folder.write(
        "game.toml",
        SOCKET_GAME.replace("ws:", "wss:") + "\npayload = 'msgpack'",
    );
    folder.write("cert.pem", made.cert.pem());
    folder.write("key.pem", made.signing_key.serialize_pem());
    let files = ["cert.pem", "key.pem"].map(|name| folder.path(name));
    let server = Server::start(node("described/socket_game.js").arg("msgpack").args(files));
    let refused = folder.execute(&format!("check game.toml --target {}", server.address()));
    refused.exits(3).says("websocket.authority");
    load_test_socket_game(server, &folder, "--set websocket.authority=cert.pem");
}

#[test]
fn a_relay_that_never_has_a_sample_is_a_warning() {
    let finished = Folder::new().run(&format!("udp-smoke {BRIEF} --set udp.relay.who=nobody"));
    finished.exits(0).says("`relay` has no samples");
}

#[test]
fn the_guide_works_as_written() {
    let guide = std::fs::read_to_string(repository("docs/described-guide.md")).unwrap();
    let folder = Folder::new();
    folder.write(
        "game.toml",
        String::from_iter(
            guide
                .split("```")
                .filter_map(|it| it.strip_prefix("toml\n")),
        ),
    );
    let traced = folder.execute("check game.toml --trace").exits(0);
    traced
        .says("< HTTP 101")
        .says(r#"> hello {"name":"bot0"}; rpc=1"#);
    folder
        .run(&format!(
            "game.toml {BRIEF} --set thresholds.action.p99=9s --set thresholds.relay.p99=9s"
        ))
        .exits(0);
    assert!(folder.latency("all", "relay").number("count") > 20.0);
}
