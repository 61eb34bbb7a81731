//! Bots go from a login dialog through a menu and an NPC to a world where they fight, build and buy.

use super::minestom;
use crate::support::{Folder, repository};

#[test]
#[ignore = "needs Java; tools/test-servers runs it"]
fn the_server_counts_the_same_clicks_hits_and_blocks() {
    for release in ["26.2", "1.21.8"] {
        let (server, folder) = (minestom(release, &["-Dnetwork=true"]), Folder::new());
        let profile = std::fs::read(repository("tests/peers/minestom/network.toml"));
        folder.write("network.toml", profile.unwrap());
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
