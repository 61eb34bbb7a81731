//! Games on TCP, WebSocket and UDP, against servers in other languages.

use crate::support::{Folder, Server, python};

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
