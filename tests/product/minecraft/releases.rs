//! Every protocol, against node-minecraft-protocol with its parser made strict.

use std::cell::RefCell;
use std::io::Write;
use std::net::TcpStream;

use serde_json::{Value, json};

use super::{flawless, timed};
use crate::support::{Folder, Server, node};

/// Each step waits for the one before it, so a slow machine changes no outcome.
const EVERYTHING: &str = r#"
[load]
bots = 1
ramp = 0
duration = 5
rejoin = false

[movement]
pattern = "circle"
terrain = false

[probes]
rate = 4

[minecraft]
view_distance = 7
dialogs = [{ title = "log in", fields = { word = "é{n}", keep = true } }]

[thresholds]
online = ">= 0%"
disconnects = "100%"
action.lost_percent = 100   # the kick may overtake a probe

[script]
join = [
    { chat = "héllo", wait_for = "echo héllo" },
    { dig = true, timeout = 5 }, { place = true, timeout = 5 }, { use_item = true }, { swing = true },
    { slot = 8, wait_for = "menu: games" }, { click = "survival" }, { close = true, wait_for = "closed" },
    { interact = "smith", wait_for = "well met" }, { attack = "mob" },
    { sneak = true }, { sneak = false }, { sprint = true }, { sprint = false },
    { command = "tp", wait_for_teleport = true },
    { wait = 1.8 },
    { command = "kick" },
]
"#;

/// Waits for a bot to leave, and checks the lines before that for flaws.
fn departure(server: &Server) -> Value {
    let seen = RefCell::new(Vec::new());
    let left = server.next_line(|line| {
        seen.borrow_mut().push(line.clone());
        line["left"].is_string()
    });
    flawless(seen.into_inner());
    left
}

fn check_release(server: &Server, release: &str, port: &Value) {
    println!("{release}");
    let folder = Folder::new();
    folder.write("all.toml", EVERYTHING);
    folder
        .run(&format!("all.toml --target 127.0.0.1:{port}"))
        .exits(0);
    let seen = departure(server);
    if release.starts_with("26.") {
        let learned = folder.manifest()["learned"]["client_version"].take();
        assert!(learned.as_str().unwrap().starts_with(release), "{learned}");
    }
    let protocol = seen["protocol"].as_u64().unwrap();
    assert_eq!(folder.manifest()["server"]["protocol_number"], protocol);
    assert_eq!(
        (&seen["encrypted"], &seen["threshold"]),
        (&json!(true), &json!(256))
    );
    assert_eq!(seen["viewDistance"], 7);
    assert_eq!(seen["keptAlive"], json!([123456]));
    assert_eq!(seen["said"], json!(["héllo", "/tp", "/kick"]));
    assert_eq!(seen["dug"]["y"], 63);
    assert_eq!(
        seen["digSteps"],
        json!([0, if protocol < 777 { 2 } else { 3 }])
    );
    let confirmed = if protocol == 47 {
        json!([])
    } else {
        json!([1, 2])
    };
    assert_eq!(seen["confirmed"], confirmed);
    let away = (seen["lastX"].as_f64().unwrap() - 1000.5).abs();
    assert!(away < 20.0, "{seen}");
    let rate = seen["moves"].as_f64().unwrap() / seen["seconds"].as_f64().unwrap();
    assert!((10.0..23.0).contains(&rate), "{rate} moves a second");
    let names = seen["names"].as_array().unwrap();
    let pong = if protocol < 755 {
        "transaction"
    } else {
        "pong"
    };
    for name in [
        "resource_pack_receive",
        "block_place",
        "held_item_slot",
        "entity_action",
        pong,
    ] {
        assert!(names.contains(&json!(name)), "no {name} in {names:?}");
    }
    assert_eq!(
        names.contains(&json!("chunk_batch_received")),
        protocol >= 764
    );
    let pings = if protocol >= 764 { "ping" } else { "action" };
    for metric in ["handshake", "action", "tick", pings] {
        timed(&folder, metric, 1.0);
    }
    for counter in ["blocks_dug", "blocks_placed", "clicks_sent", "hits_landed"] {
        assert_eq!(folder.total(counter), 1, "{counter}");
    }
    let answer = json!({ "id": "gate:go", "from": "gate", "word": "é0", "keep": 1 });
    assert_eq!(
        seen["dialog"],
        if protocol >= 771 { answer } else { Value::Null }
    );
    let errors = folder.table("out/errors.csv");
    let errors: Vec<_> = (errors.iter())
        .map(|row| (row.text("kind"), row.text("message")))
        .collect();
    assert_eq!(errors, [("kicked", "Goodbye, é")]);
}

/// The list is split four ways, since each run is mostly waiting.
#[test]
fn every_release_logs_in_moves_chats_and_is_kicked() {
    let listed = Server::start(&mut node("minecraft/releases.js")).announcement["releases"].take();
    let releases: Vec<String> = serde_json::from_value(listed).unwrap();
    assert!(releases.len() >= 46);
    std::thread::scope(|scope| {
        for share in releases.chunks(releases.len().div_ceil(4)) {
            scope.spawn(move || {
                let server = Server::start(node("minecraft/releases.js").args(share));
                for release in share {
                    check_release(&server, release, &server.announcement["ports"][release]);
                }
            });
        }
    });
}

/// Each needs a process of its own, in which the library's description of 26.1 is changed.
#[test]
fn so_do_the_releases_that_the_library_does_not_have_yet() {
    for release in ["26.2", "26.3"] {
        let server = Server::start(node("minecraft/releases.js").arg(release));
        check_release(&server, release, &server.announcement["ports"][release]);
    }
}

#[test]
fn the_strict_parser_notices_short_long_and_unknown_packets() {
    let server = Server::start(node("minecraft/releases.js").arg("1.21.1"));
    let port = &server.announcement["ports"]["1.21.1"];
    for (frame, flaw) in [
        (&b"\x02\x00\x2f"[..], "unreadable"),
        (b"\x08\x00\x2f\x00\x00\x01\x01\x09\x09", "long"),
        (b"\x01\x55", "unknown"),
    ] {
        let mut stream = TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
        stream.write_all(frame).unwrap();
        let line = server.next_line(|line| line["flaw"].is_string());
        assert!(line["flaw"].as_str().unwrap().starts_with(flaw), "{line}");
    }
}
