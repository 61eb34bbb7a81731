//! Staging set-ups and long stays, against node-minecraft-protocol.

use serde_json::{Value, json};

use super::{flawless, timed};
use crate::support::{Finished, Folder, Server, node, tickswarm};

fn staging(arguments: &str) -> Server {
    Server::start(node("minecraft/staging.js").args(arguments.split(' ')))
}

fn keys(settings: &[&str]) -> String {
    let flag = |setting| format!(" --set minecraft.{setting}");
    settings.iter().map(flag).collect()
}

/// Three bots join and stay, and no probe of theirs is lost. Gives what the server printed.
#[track_caller]
fn stay(server: Server, settings: &[&str]) -> (Folder, Vec<Value>) {
    let folder = Folder::new();
    let load = "--bots 3 --ramp 0 --duration 4 --set probes.rate=5 --set thresholds.online=>=1%";
    let (target, keys) = (server.address(), keys(settings));
    let run = folder.run(&format!("steady --target {target} {load}{keys}"));
    let lines = flawless(server.stop());
    run.exits(0);
    assert_eq!((folder.total("joins"), folder.total("disconnects")), (3, 0));
    assert_eq!(folder.table("out/errors.csv").len(), 0);
    assert_eq!(timed(&folder, "action", 10.0), 0.0);
    (folder, lines)
}

fn check(server: &Server, settings: &[&str]) -> Finished {
    let (target, keys) = (server.address(), keys(settings));
    Folder::new().execute(&format!("check steady --target {target}{keys}"))
}

#[test]
fn a_required_pack_and_a_code_of_conduct_are_accepted() {
    let (_, lines) = stay(staging("pack 1.21.9"), &[]);
    let core = json!({ "namespace": "minecraft", "id": "core", "version": "1.21.9" });
    assert_eq!(
        lines,
        vec![json!({ "results": [3, 4, 0], "known": [core] }); 3]
    );
}

#[test]
fn a_reconfiguration_with_probes_in_flight_loses_nothing() {
    let (folder, _) = stay(staging("reconfigure"), &[]);
    assert!(folder.total("probes_withdrawn") >= 3);
    assert_eq!(timed(&folder, "ping", 10.0), 0.0);
    // Answers matched to the next question would take 100 ms or so, in place of 300.
    assert!(folder.latency("all", "action").number("p50_ms") > 200.0);
    assert_eq!(folder.total("server_switches"), 3);
    assert_eq!(timed(&folder, "switch", 3.0), 0.0);
}

#[test]
fn a_transfer_is_followed_with_its_cookie() {
    let (folder, lines) = stay(staging("transfer"), &[]);
    assert_eq!(lines, vec![json!({ "intent": 3, "hasCookie": true }); 3]);
    assert_eq!(timed(&folder, "switch", 3.0), 0.0);
}

#[test]
fn a_backend_admits_bots_that_know_its_secret() {
    for (proxy, release) in [("velocity", "1.21.1"), ("bungeecord", "1.8.8")] {
        let server = staging(&format!("{proxy} {release} sesame"));
        let forwarding = format!("forwarding={proxy}");
        for settings in [&[][..], &[&forwarding, "forwarding_secret=wrong"]] {
            check(&server, settings)
                .exits(3)
                .says("minecraft.forwarding_secret");
        }
        let settings = [
            &forwarding,
            "forwarding_secret=sesame",
            "virtual_host=play.test",
        ];
        let (folder, lines) = stay(server, &settings);
        assert_eq!(lines.len(), 3);
        assert!(lines.iter().all(|line| line["host"] == "play.test"));
        assert_ne!(lines[0]["forwarded"], lines[1]["forwarded"]);
        assert!(!folder.read("out/run.json").contains("sesame"));
    }
}

#[test]
fn a_proxy_header_comes_first_where_it_is_asked_for() {
    let server = staging("haproxy");
    check(&server, &[])
        .exits(3)
        .says("minecraft.proxy_protocol");
    let (_, lines) = stay(server, &["proxy_protocol=true"]);
    assert!(
        lines.contains(&json!({ "source": "198.18.0.3" })),
        "{lines:?}"
    );
}

#[test]
fn an_online_mode_login_goes_through_the_session_server() {
    let sessions = Server::start(&mut tickswarm("serve session --port 0"));
    let url = sessions.announcement["set"]["minecraft.session_server"]
        .as_str()
        .unwrap();
    assert!(url.starts_with("http://127.0.0.1:"));
    let server = staging(&format!("online 1.21.1 {url}"));
    check(&server, &[]).exits(3).says("online-mode=false");
    let (folder, _) = stay(server, &[&format!("session_server={url}")]);
    for metric in ["auth", "handshake"] {
        assert_eq!(timed(&folder, metric, 3.0), 0.0);
    }
}

#[test]
fn a_proxy_that_echoes_the_version_is_noticed() {
    let advice = "Pin minecraft.version";
    check(&staging("echo"), &[]).says(advice);
    let honest = staging("plain 26.1");
    let finished = check(&honest, &[]).exits(0);
    assert!(!(finished.stdout + &finished.stderr).contains(advice));
}

#[test]
fn check_meets_a_throttle_that_closes_the_fourth_connection_without_a_word() {
    let checked = check(&staging("throttle"), &[]).exits(1);
    (checked.says("ok     login 3").says("FAILED login 4")).says("connection_throttle: -1");
}
