//! A server that is killed in the middle of a run, and started again.

use std::net::{TcpListener, UdpSocket};

use super::*;
use crate::support::{Server, tickswarm};

/// Below the ports that the system hands out, so that no other test is given it during the outage.
pub fn lasting_port(lane: u16) -> u16 {
    let first = 10_000 + lane * 4000 + (std::process::id() % 3000) as u16;
    let is_free = |&port: &u16| {
        TcpListener::bind(("127.0.0.1", port)).is_ok()
            && UdpSocket::bind(("127.0.0.1", port)).is_ok()
    };
    (first..first + 1000).find(is_free).unwrap()
}

#[test]
fn bots_come_back_and_the_outage_is_in_the_timeline() {
    let games = [
        ("minecraft", "smoke", "--set minecraft.view_distance=2"),
        ("kcp", "kcp-smoke", ""),
        ("mms", "mms-smoke", ""),
    ];
    each((0..).zip(games), |(lane, (game, profile, keys))| {
        let (folder, port) = (Folder::new(), lasting_port(lane));
        let serve = format!("serve {game} --port {port} --until-stdin-closes");
        let server = Server::start(&mut tickswarm(&serve));
        let run = format!(
            "run {profile} {keys} --target 127.0.0.1:{port} --bots 3 --ramp 0 --duration 5m --out out"
        );
        let run = Running::start(&mut folder.command(&run));
        await_online(&folder, 3);
        drop(server);
        eventually("a refused rejoin", || {
            (journal(&folder).iter()).any(|second| second["counters"]["join_failures"].is_u64())
        });
        await_online(&folder, 0);
        let _server = Server::start(&mut tickswarm(&serve));
        await_online(&folder, 3);
        run.interrupt().exits(130);

        let timeline = folder.table("out/timeline.csv");
        let online = timeline.iter().map(|row| row.number("bots_online"));
        let mut levels: Vec<_> = online.filter(|&it| it == 0.0 || it == 3.0).collect();
        levels.dedup();
        assert!(levels.ends_with(&[3.0, 0.0, 3.0]), "{game}: {levels:?}");
        assert!(timeline.iter().all(|row| row.number("bots_wanted") == 3.0));
        let counts = ["joins", "disconnects"].map(|name| folder.total(name));
        assert_eq!(counts, [6, 3], "{game}");
        assert_eq!(
            folder.latency("all", "join").number("lost"),
            folder.total("join_failures") as f64
        );
        assert!(folder.read("out/errors.csv").contains("connection_refused"));
    });
}
