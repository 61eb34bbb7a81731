//! `relay`, `tick` and traffic against a server whose timing is known. The bounds allow for a busy machine.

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

#[test]
fn traffic_by_kind_adds_up_to_the_counters_and_compare_names_what_grew() {
    let folder = Folder::new();
    std::thread::scope(|scope| {
        for (out, options) in [("out", "--crowd 50 --encrypt"), ("more", "--crowd 150")] {
            let folder = &folder;
            scope.spawn(move || {
                let server = witness(&format!("{options} --compress 256 --chunks 4"));
                let load = "--bots 6 --ramp 0.2 --duration 3 --threads 2 --set load.warmup=1 --set load.late_budget=100%";
                let run = format!("run steady --target {} {load} --out {out}", server.address());
                folder.execute(&run).says("Results: ");
            });
        }
    });
    let rows = folder.table("out/traffic.csv");
    for (direction, counted, kind) in [("in", "received", "map_chunk"), ("out", "sent", "position")]
    {
        let is_own = |row: &&crate::support::Row| {
            row.text("stage") == "all" && row.text("direction") == direction
        };
        let kinds = Vec::from_iter(
            rows.iter()
                .filter(is_own)
                .filter(|row| row.text("kind") != "(overhead)"),
        );
        let sum = |column| kinds.iter().map(|row| row.number(column)).sum::<f64>();
        assert_eq!(
            sum("count"),
            folder.total(&format!("packets_{counted}")) as f64
        );
        let share = sum("bytes") / folder.total(&format!("bytes_{counted}")) as f64;
        assert!((share - 1.0).abs() < 0.01, "{share} {kinds:?}");
        assert!(
            kinds.iter().any(|row| row.text("kind").starts_with(kind)),
            "{kinds:?}"
        );
    }
    folder
        .execute("compare out more --out both")
        .says("Finding: `entity_move_look`: ");
    assert!(
        folder
            .read("both/report.html")
            .contains("Received, by kind")
    );
}
