//! `serve minecraft`, as a client that we did not write sees it.

use serde_json::{Value, json};

use crate::support::{Finished, Server, node, tickswarm};

#[test]
fn node_minecraft_protocol_can_use_all_of_it() {
    let server = Server::start(&mut tickswarm("serve minecraft --port 0 --max-players 7"));
    let port = server.port().to_string();
    let visit = Finished::of(node("terrain/visitors.js").arg(port)).exits(0);
    let expected = json!({
        "spawnedBob": true,
        "encrypted": true,
        "status": { "max": 7, "online": 2 },
        "ground": ["grass_block", "air"],
        "ping": 77,
        "statistics": [],
        "completion": 5,
        "chat": "<bob> hé",
        "step": 512,
        "jump": 0,
        "setBack": 2,
        "kick": "Flying is not enabled on this server",
        "gone": 1,
    });
    let seen: Value = serde_json::from_str(&visit.stdout).unwrap();
    assert_eq!(seen, expected);
}

#[test]
fn a_tick_rate_that_cannot_work_is_refused() {
    for rate in ["0", "nan", "1e9", "fast"] {
        let serve = &mut tickswarm(&format!("serve minecraft --port 0 --tps {rate}"));
        Finished::of(serve).exits(2).says("from 0.1 to 1000");
    }
}
