//! `relay` and `tick` against a server whose timing is known. The bounds allow for a busy machine.

use crate::support::{Folder, witness};

#[test]
fn relay_shows_the_servers_delay_and_tick_its_pace() {
    let server = witness("--encrypt --compress 256 --relay --delay-ms 200 --tps 10");
    let folder = Folder::new();
    let load = "--bots 20 --ramp 1 --duration 6 --threads 2";
    folder
        .run(&format!("steady --target {} {load}", server.address()))
        .exits(0);
    let relay = folder.latency("all", "relay");
    assert!(relay.number("count") > 500.0 && relay.number("lost") == 0.0);
    assert!(
        (150.0..400.0).contains(&relay.number("p50_ms")),
        "{relay:?}"
    );
    let tick = folder.latency("all", "tick");
    assert!((75.0..150.0).contains(&tick.number("p50_ms")), "{tick:?}");
}
