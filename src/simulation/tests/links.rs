//! Honest bytes on a link that breaks, stands still, trickles or floods.

use super::*;
use crate::model::Moment;
use crate::practice::{Faults, Faulty};
use crate::protocol::minecraft::wire::frame as minecraft_frame;
use crate::protocol::mms::frame as mms_frame;
use crate::simulation::peak_mebibytes;

fn second(number: u64) -> Moment {
    Moment::from_millis(number * 1000)
}

#[test]
fn a_reset_at_any_step_of_the_login_is_one_failed_join_in_its_phase() {
    let phases = [
        "login encryption configuration spawn",
        "connect status handshake login",
        "handshake register spawn",
    ];
    for (game, expected) in GAMES.into_iter().zip(phases) {
        let mut seen = BTreeSet::new();
        for steps in 0.. {
            let results = game.run(6, LinkFault::ResetAfter(steps));
            if results.total("join_failures") == 0 {
                break;
            }
            came_back(&results, &format!("{game:?} after {steps} steps"));
            seen.extend(results.errors().iter().map(|error| error.phase.clone()));
        }
        assert_eq!(seen, expected.split(' ').map(String::from).collect());
    }
}

#[test]
fn a_server_that_stops_reading_loses_every_probe_until_one_side_gives_up() {
    let endings = [Some("kicked"), Some("server_silent"), None];
    for (game, ending) in GAMES.into_iter().zip(endings) {
        let results = game.run(60, LinkFault::DeafFrom(second(3)));
        assert_eq!(kinds(&results), ending.into_iter().collect(), "{game:?}");
        assert_eq!(results.total("joins"), 1 + results.total("disconnects"));
        // A probe a second for as long as the bot was online, and none of them goes uncounted.
        let whole = results.totals("all");
        let action = whole.distribution("action");
        let uncounted = whole.time_online.as_secs_f64() - action.asked() as f64;
        assert!(uncounted.abs() < 3.0, "{game:?}: {uncounted}");
        assert!(action.lost >= 5, "{game:?}: {}", action.lost);
    }
}

#[test]
fn a_kcp_bot_gives_up_on_a_segment_that_is_never_acknowledged() {
    let simulation = Game::Kcp.simulation(9, "kcp.arq.dead_link = 4");
    let mut server = FaultyLink::new(Game::Kcp.server(), LinkFault::DeafFrom(second(3)));
    let results = simulation.run(&mut server);
    assert_eq!(kinds(&results), ["dead_link"].into());
    assert_eq!(results.total("joins"), 2);
}

#[test]
fn a_server_that_hangs_has_nobody_online_until_it_is_back() {
    for game in GAMES {
        let faults = Faults::stalling(2, 40);
        let results = (game.simulation(65, "")).run(&mut Faulty::new(game.server(), faults));
        let online = [1, 9, 35, 64].map(|second| {
            let mut seconds = results.intervals.iter();
            seconds
                .find(|it| it.start.as_secs() == second)
                .unwrap()
                .bots_online
        });
        assert_eq!(online, [1, 1, 0, 1], "{game:?}: {:?}", results.errors());
        assert_eq!(results.total("disconnects"), 1, "{game:?}");
    }
}

#[test]
fn one_byte_at_a_time_changes_nothing() {
    for game in GAMES {
        let results = match game {
            // Half a datagram is noise, so here it is the stream inside them that trickles.
            Game::Kcp => {
                (game.simulation(8, "kcp.arq.stream = true")).run(&mut kcp_server().trickling())
            }
            _ => game.run(8, LinkFault::Trickle),
        };
        let action = results.totals("all").distribution("action");
        assert_eq!(kinds(&results), [].into(), "{game:?}");
        assert_eq!((results.total("joins"), action.lost), (1, 0), "{game:?}");
        assert!(action.answers() >= 7, "{game:?}: {}", action.answers());
    }
}

#[test]
fn an_endless_stream_is_counted_and_not_kept_and_the_load_goes_on() {
    for game in [Game::MinecraftInTheClear, Game::Kcp, Game::Mms] {
        let mut noise = Vec::new();
        while noise.len() < 32 << 10 {
            match game {
                Game::Kcp => noise.extend(segment(100, 0, 1000, &[7; 1000])),
                Game::Mms => mms_frame::write(&mut noise, 1, "NOISE", &[7; 1000], None),
                _ => minecraft_frame(&mut noise, Some(u32::MAX), 0x7f, |it| it.extend([7; 1000])),
            }
        }
        let flood = |until| game.run(6, LinkFault::Flood(second(1)..second(until), noise.clone()));
        let (calm, calm_peak) = peak_mebibytes(|| flood(1));
        let (flooded, peak) = peak_mebibytes(|| flood(4));
        assert!(flooded.total("bytes_received") > 9 << 20, "{game:?}");
        assert!(peak < calm_peak + 1.0, "{game:?}: {calm_peak} to {peak}");
        assert_eq!(kinds(&flooded), [].into(), "{game:?}");
        assert_eq!(flooded.total("moves_sent"), calm.total("moves_sent"));
        assert!(flooded.millis("all", "action", 100.0) < 100.0, "{game:?}");
    }
}

/// Minecraft packets that fill one read exactly, and that no bot wants.
fn full_read() -> Vec<u8> {
    let mut noise = Vec::new();
    minecraft_frame(&mut noise, Some(u32::MAX), 0x7f, |it| it.extend([7; 1020]));
    assert_eq!(noise.len(), 1024);
    noise.repeat(crate::net::MOST_READ_BYTES / 1024)
}

#[test]
fn a_probe_behind_our_own_backlog_is_overrun_and_one_before_it_is_lost() {
    let game = Game::MinecraftInTheClear;
    let deaf = Box::new(FaultyLink::new(
        game.server(),
        LinkFault::DeafFrom(second(2)),
    ));
    let mut server = FaultyLink::new(deaf, LinkFault::Flood(second(5)..second(8), full_read()));
    let results = (game.simulation(7, "probes = { rate = 10, timeout = 1 }")).run(&mut server);
    let lost = results.totals("all").distribution("action").lost;
    let overrun = results.total("probes_overrun");
    // Each of the server's own small packets ends a backlog, so some probes in the flood are lost too.
    assert!((25..=40).contains(&lost), "{lost}");
    assert!((20..=50).contains(&overrun), "{overrun}");
    assert_eq!(results.total("probes_undated"), overrun);
    assert_eq!(results.total("sends_late"), 0);
}

#[test]
fn the_queue_of_a_narrow_network_is_latency_and_no_backlog_of_ours() {
    let game = Game::MinecraftInTheClear;
    let burst = LinkFault::Flood(second(2)..Moment::from_millis(2010), full_read().repeat(22));
    let simulation = game.simulation(4, "probes.rate = 10\nnetwork.bandwidth = '50Mbit/s'");
    let results = simulation.run(&mut FaultyLink::new(game.server(), burst));
    assert_eq!(results.total("probes_undated"), 0);
    assert!(results.millis("all", "ping", 100.0) > 100.0);
}

#[test]
fn only_an_answer_to_a_lost_probe_is_late() {
    for game in GAMES {
        let faults = Faults::stalling(3, 3);
        let simulation = game.simulation(40, "probes = { rate = 0.5, timeout = '500ms' }");
        let results = simulation.run(&mut Faulty::new(game.server(), faults));
        let lost = results.totals("all").distribution("action").lost;
        assert!(lost > 0, "{game:?}");
        assert_eq!(results.total("actions_late"), lost, "{game:?}");
    }
}

#[test]
fn a_join_that_times_out_names_its_step_and_blames_the_port_only_for_silence() {
    for (writes, blames_port) in [(Vec::new(), true), (vec![b"AU".to_vec()], false)] {
        let results = Game::Mms.run(3, LinkFault::Replace(writes));
        let error = results.errors()[0];
        assert!(error.message.ends_with("`handshake` was waiting for KEY"));
        assert_eq!(error.hint.contains("the game's port"), blames_port);
    }
}
