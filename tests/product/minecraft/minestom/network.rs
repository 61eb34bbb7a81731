//! Bots go from a login dialog through a menu and an NPC to a world where they fight, build and buy.

use super::minestom;
use crate::support::{Folder, repository};

fn folder() -> Folder {
    let (folder, profile) = (
        Folder::new(),
        repository("tests/peers/minestom/network.toml"),
    );
    folder.write("network.toml", std::fs::read(profile).unwrap());
    folder
}

#[test]
#[ignore = "needs Java; tools/test-servers runs it"]
fn the_server_counts_the_same_clicks_hits_and_blocks() {
    for release in ["26.2", "1.21.8"] {
        let (server, folder) = (minestom(release, &["-Dnetwork=true"]), folder());
        let run = folder.run(&format!("network.toml --target {}", server.address()));
        println!("{}", run.exits(0).stdout);
        server.tell("counts");
        let counts = server.next_line(|line| line["game_joins"].is_u64());
        println!("{counts}");
        assert_eq!(counts["game_joins"], 50);
        for counter in ["clicks_sent", "hits_landed", "blocks_placed", "blocks_dug"] {
            assert!(folder.total(counter) > 100, "{counter}");
            assert_eq!(counts[counter], folder.total(counter), "{counter}");
        }
    }
}

#[test]
#[ignore = "needs Java; tools/test-servers runs it"]
fn versus_finds_20_ms_in_the_click_handler() {
    let [base, new] =
        ["-Dclick_ms=0", "-Dclick_ms=20"].map(|it| minestom("26.2", &["-Dnetwork=true", it]));
    let (folder, base, new) = (folder(), base.address(), new.address());
    let load = "--ramp 3s --duration 10s --set load.warmup=5s --set load.late_budget=100%";
    let versus =
        format!("versus network.toml --base {base} --new {new} {load} --repeat 5 --out out");
    println!("{}", folder.execute(&versus).exits(1).stdout);
    let rows = folder.table("out/comparison.csv");
    let click = rows
        .iter()
        .find(|row| (row.text("metric"), row.text("statistic")) == ("menu_click", "p50"));
    assert_eq!(click.unwrap().text("verdict"), "worse");
}
