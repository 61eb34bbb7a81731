//! MikuMikuSpace, against the practice server and against a server on another crypto library.

use crate::support::{Folder, Server, python};

const PROFILE: &str = r#"
protocol = "mms"
load = { ramp = "0s", duration = "5s", rejoin = false }
probes.rate = 4
accounts.password = "secret"
thresholds.online = ">= 0%"
"#;

/// Runs `PROFILE` and `more` against the independent server, and returns what that decrypted.
fn run_against_peer(folder: &Folder, peer: &str, bots: u32, more: &str) -> Vec<serde_json::Value> {
    let server = Server::start(python("mms/server.py").args(peer.split(' ')));
    let web = format!(
        "mms.web_url = 'http://127.0.0.1:{}'",
        server.announcement["web_port"]
    );
    folder.write("profile.toml", format!("{PROFILE}{web}\n{more}"));
    let target = server.address();
    (folder.run(&format!("profile.toml --target {target} --bots {bots}"))).exits(0);
    server.stop()
}

fn error_kinds(folder: &Folder) -> Vec<String> {
    let rows = folder.table("out/errors.csv");
    let mut kinds: Vec<_> = rows.iter().map(|row| row.text("kind").to_owned()).collect();
    kinds.sort();
    kinds
}

#[test]
fn the_smoke_profile_measures_everything() {
    let folder = Folder::new();
    folder
        .run("mms-smoke --bots 5 --set thresholds.online=>=50%")
        .exits(0);
    assert_eq!(error_kinds(&folder), [""; 0]);
    for metric in [
        "version_check",
        "handshake",
        "join",
        "action",
        "relay",
        "chat_relay",
        "download",
    ] {
        let row = folder.latency("all", metric);
        assert!(
            row.number("count") > 0.0 && row.number("lost") == 0.0,
            "{row:?}"
        );
    }
    assert_eq!(folder.total("players_entered"), 5 * 4);
}

#[test]
fn check_walks_through_each_step() {
    let mut finished = Folder::new().execute("check mms-smoke --trace").exits(0);
    for step in [
        "version_check",
        "handshake",
        "register",
        "3 SETPOS 0 9 0",
        "3 POS OK",
    ] {
        finished = finished.says(step);
    }
    assert!(!format!("{finished:?}").contains("pw0"));
}

#[test]
fn another_crypto_library_reads_the_bots_at_both_key_sizes() {
    // This server has no echo, so the first bot waits for its own line in vain.
    let script = r#"
        thresholds.steps_failed = "100%"
        [[script.repeat]]
        every = "1s"
        steps = [{ chat = "こんにちは！" }]
        [[script.repeat]]
        every = "1s"
        steps = [{ wait_for = "1 こんにちは！", timeout = "1500ms" }, { chat = "heard" }]
    "#;
    for bits in ["3072", "4096"] {
        let folder = Folder::new();
        let seen = run_against_peer(&folder, bits, 2, script);
        let count = |name: &str| seen.iter().filter(|line| line["name"] == name).count() as u64;
        assert!(
            seen.iter()
                .any(|line| line["data"] == "bot1@example.test secret")
        );
        assert!(seen.iter().any(|line| line["data"] == "こんにちは！"));
        assert_eq!(count("DIR") + count("POS"), folder.total("moves_sent"));
        assert_eq!(count("RES"), folder.total("chats_sent"));
        assert!(seen.iter().any(|line| line["data"] == "heard"));
        assert_eq!(folder.total("download_bytes"), 2 * 100_000);
    }
}

#[test]
fn each_fault_has_its_own_error_and_the_other_bots_go_on() {
    let folder = Folder::new();
    run_against_peer(
        &folder,
        "3072 signature password oversized unterminated access",
        7,
        "thresholds.download.lost = '100%'\nthresholds.disconnects = 2",
    );
    assert_eq!(
        error_kinds(&folder),
        [
            "access_refused",
            "bad_signature",
            "oversized_frame",
            "unterminated_frame",
            "wrong_password"
        ]
    );
    assert_eq!(
        (folder.total("join_failures"), folder.total("disconnects")),
        (2, 2)
    );
    let download = folder.latency("all", "download");
    assert_eq!(download.number("count"), 2.0);
    assert!(folder.latency("all", "action").number("count") >= 6.0);
}

#[test]
fn a_flood_is_warned_of_and_then_named() {
    let folder = Folder::new();
    let flood = "--set mms.position_frames=1 --set movement.tick_rate=60";
    let finished = folder.run(&format!(
        "mms-smoke --bots 2 --ramp 0s --duration 4s {flood}"
    ));
    finished
        .says("flood guard allows 3000")
        .says("mms.position_frames");
    assert_eq!(error_kinds(&folder), ["flood_guard"]);
}
