//! flying-squid, a whole game server that ignores statistics and pings.

use crate::support::{Folder, Server, node};

fn ten_bots_stay_and_travel(release: &str) {
    let server = Server::start(node("minecraft/squid.js").arg(release));
    let folder = Folder::new();
    let load = "--bots 10 --ramp 3 --duration 12 --set probes.timeout=8";
    let target = server.address();
    let run = folder.run(&format!(
        "steady --target {target} {load} --set thresholds.online=>=50%"
    ));
    let lines = server.stop();
    run.exits(0);
    assert_eq!(
        (folder.total("joins"), folder.total("disconnects")),
        (10, 0)
    );
    let travelled = lines.last().unwrap()["travelled"].as_object().unwrap();
    assert_eq!(travelled.len(), 10);
    assert!(
        travelled
            .values()
            .all(|blocks| blocks.as_f64() > Some(10.0)),
        "{travelled:?}"
    );
    for (metric, least) in [("action", 10.0), ("relay", 100.0)] {
        let row = folder.latency("all", metric);
        assert!(
            row.number("count") >= least && row.number("lost") == 0.0,
            "{row:?}"
        );
    }
    assert_eq!(folder.manifest()["learned"]["action_probe"], "command");
}

#[test]
fn ten_bots_stay_and_travel_on_1_12_2() {
    ten_bots_stay_and_travel("1.12.2");
}

#[test]
fn ten_bots_stay_and_travel_on_1_21_1() {
    ten_bots_stay_and_travel("1.21.1");
}
