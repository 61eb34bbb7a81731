//! Minestom, a production server with a real tick loop. `tools/test-servers` runs these.

mod network;

use std::process::Command;
use std::time::Duration;

use super::timed;
use crate::support::{Finished, Folder, Server, repository, tickswarm};

const RAMP_SECONDS: u64 = 10;

pub fn minestom(release: &str, properties: &[&str]) -> Server {
    let mut start = Command::new(repository("tests/peers/minestom/start"));
    Server::start(start.arg(release).args(properties))
}

/// The bots, and the seconds at full load.
pub fn size() -> (u64, u64) {
    match std::env::var_os("TICKSWARM_FULL_SIZE") {
        Some(_) => (200, 120),
        None => (40, 20),
    }
}

/// Runs a load of that size, and calls `meanwhile` when half of its time at full load is over.
pub fn run_while(folder: &Folder, arguments: &str, meanwhile: impl FnOnce()) -> Finished {
    let (bots, seconds) = size();
    let load =
        format!("--bots {bots} --ramp {RAMP_SECONDS} --duration {seconds} --set probes.rate=2");
    // A busy machine makes a young JVM slow, and that is not what these tests are about.
    let slack = "--set thresholds.stalls.max=<30s --set thresholds.action.p50=<10s \
 --set thresholds.online=>=50% --set probes.timeout=30";
    std::thread::scope(|scope| {
        let run = scope.spawn(|| folder.run(&format!("{arguments} {load} {slack}")));
        std::thread::sleep(Duration::from_secs(RAMP_SECONDS + seconds / 2));
        meanwhile();
        let finished = run.join().unwrap();
        println!("{}", finished.stdout);
        finished
    })
}

/// Several times over, since a stall during a freeze of the generator is rightly not counted.
pub fn hold_up_ticks(server: &Server) {
    for _ in 0..4 {
        server.tell("sleep 300");
        std::thread::sleep(Duration::from_secs(2));
    }
}

/// All stayed and walked, and a tick that was held up for 300 ms is among the stalls.
#[track_caller]
pub fn assert_healthy_but_for_sleeps(folder: &Folder, server: &Server) {
    let (bots, seconds) = size();
    assert_eq!(
        (folder.total("joins"), folder.total("disconnects")),
        (bots, 0)
    );
    assert_eq!(folder.read("out/errors.csv").lines().nth(1), None);
    assert!(folder.total("setbacks") * 100 < folder.total("moves_sent"));
    server.tell("report");
    let seen = server.next_line(|line| line["moves"].is_u64());
    assert!(seen["moves"].as_u64() > Some(bots * seconds * 10), "{seen}");
    let relays = bots.min(64) * seconds;
    for (metric, least) in [
        ("action", bots * seconds),
        ("relay", relays),
        ("chunk_wait", bots),
    ] {
        assert_eq!(timed(folder, metric, least as f64), 0.0, "lost {metric}");
    }
    // The run's clock starts a little after the test's.
    let due = (RAMP_SECONDS + seconds / 2) as f64;
    let is_the_sleep = |row: &crate::support::Row| {
        (due - 5.0..due + 7.0).contains(&row.number("start_s"))
            && row.number("duration_ms") >= 200.0
    };
    let stalls = folder.table("out/stalls.csv");
    assert!(stalls.iter().any(is_the_sleep), "{stalls:?}");
    println!("{}", folder.read("out/stalls.csv"));
}

fn bots_stay_and_walk(release: &str, properties: &[&str], settings: &str) -> Folder {
    let (server, folder) = (minestom(release, properties), Folder::new());
    let arguments = format!("steady --target {} {settings}", server.address());
    run_while(&folder, &arguments, || hold_up_ticks(&server)).exits(0);
    assert_healthy_but_for_sleeps(&folder, &server);
    assert_eq!(folder.manifest()["learned"]["client_version"], release);
    folder
}

#[test]
#[ignore = "needs Java; tools/test-servers runs it"]
fn bots_stay_and_walk_on_26_2_in_online_mode() {
    let sessions = Server::start(&mut tickswarm("serve session --port 0"));
    let url = sessions.announcement["set"]["minecraft.session_server"].as_str();
    let url = url.unwrap();
    let property = format!("-Dminestom.auth.url={url}/session/minecraft/hasJoined");
    let setting = format!("--set minecraft.session_server={url}");
    let folder = bots_stay_and_walk("26.2", &[&property], &setting);
    assert_eq!(timed(&folder, "handshake", size().0 as f64), 0.0);
    // It sends no periodic clock.
    assert!(!folder.read("out/latency.csv").contains(",tick,"));

    let server = minestom("26.2", &[&property]);
    let check = folder.execute(&format!("check steady --target {}", server.address()));
    check.exits(3).says("minecraft.session_server");
}

#[test]
#[ignore = "needs Java; tools/test-servers runs it"]
fn bots_stay_and_walk_on_1_21_8() {
    let folder = bots_stay_and_walk("1.21.8", &[], "");
    assert_eq!(timed(&folder, "tick", size().0 as f64), 0.0);
    assert!(folder.latency("steady", "tick").number("p50_ms") > 49.0);
}

#[test]
#[ignore = "needs Java; tools/test-servers runs it"]
fn a_backend_admits_bots_that_forward_as_its_proxy_would() {
    for (property, settings) in [
        (
            "-Dvelocity=sesame",
            "velocity --set minecraft.forwarding_secret=sesame",
        ),
        ("-Dbungee=true", "bungeecord"),
    ] {
        let server = minestom("26.2", &[property]);
        let check = format!("check steady --target {}", server.address());
        let folder = Folder::new();
        folder.execute(&check).exits(3).says("minecraft.forwarding");
        let admitted = folder.execute(&format!("{check} --set minecraft.forwarding={settings}"));
        // Its player limit is always one more than are online, and it claims secure chat.
        let said = admitted.exits(0).stdout;
        assert!(
            !said.contains("free slots") && !said.contains("unsigned"),
            "{said}"
        );
    }
}
