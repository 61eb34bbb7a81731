//! Death, other worlds and other servers.

use super::*;
use Event::{Placed, Suspended, Withdrawn};
use Serverbound::*;

const SECOND: Duration = Duration::from_secs(1);

impl Bot {
    /// The start and the end of a timed switch.
    fn switch(&mut self) -> (Event, Event) {
        let metric = self.catalog.metric("switch");
        (Event::Asked(metric, 0), Event::Answered(metric, 0))
    }

    fn failure(&mut self) -> Failure {
        match self.events.pop() {
            Some(Event::Ended(failure)) => failure,
            other => panic!("the session goes on after {other:?}"),
        }
    }
}

#[test]
fn a_dead_bot_asks_once_to_respawn_and_holds_its_script_until_then() {
    let mut bot = standing("1.12.2");
    (0..2).for_each(|_| bot.receive(Clientbound::UpdateHealth, &[0; 4]));
    assert_eq!(bot.sent, [(ClientCommand, vec![0])]);
    assert_eq!(bot.tick(&[Act::Chat("hi".into())]), [ClientCommand]);
    bot.receive(Clientbound::Respawn, &[]);
    bot.teleport(SPAWN, 0, 2);
    assert_eq!(bot.events(), [Suspended, Placed(SPAWN, Placement::Spawn)]);
    assert!(bot.tick(&[]).contains(&Chat));
    assert_eq!((bot.total("deaths"), bot.total("world_changes")), (1, 0));
}

#[test]
fn another_dimension_is_counted_and_is_no_setback() {
    let mut bot = standing("1.21.1");
    bot.receive(Clientbound::Respawn, &[]);
    bot.teleport(SPAWN, 0, 2);
    assert_eq!(bot.events(), [Suspended, Placed(SPAWN, Placement::Spawn)]);
    assert_eq!(
        (bot.total("world_changes"), bot.total("server_switches")),
        (1, 0)
    );
}

#[test]
fn a_second_join_packet_is_a_timed_switch() {
    let mut bot = standing("1.16.5");
    bot.receive(Clientbound::Login, &[0; 4]);
    bot.receive(Clientbound::Respawn, &[]);
    bot.teleport(SPAWN, 0, 2);
    let (start, end) = bot.switch();
    let expected = [Suspended, start, end, Placed(SPAWN, Placement::Spawn)];
    assert_eq!(bot.events(), expected);
    assert_eq!(
        (bot.total("world_changes"), bot.total("server_switches")),
        (0, 1)
    );
}

#[test]
fn a_reconfiguration_withdraws_the_probes_in_flight_and_sends_no_play_packet() {
    let mut bot = standing("1.21.9");
    bot.probe();
    bot.forget();
    bot.receive(Clientbound::StartConfiguration, &[]);
    let withdrawn = [Metric::PING, Metric::ACTION].map(|metric| Withdrawn(metric, 0));
    assert_eq!(bot.events()[1..3], withdrawn);
    bot.probe();
    assert_eq!(bot.tick(&[]), [ConfigurationAcknowledged]);
    bot.receive(Clientbound::CodeOfConduct, &[0]);
    bot.receive(Clientbound::FinishConfiguration, &[]);
    assert_eq!(bot.packets(), [AcceptCodeOfConduct, FinishConfiguration]);
    bot.spawn();
    assert_eq!(
        bot.events(),
        [bot.switch().1, Placed(SPAWN, Placement::Spawn)]
    );
    assert_eq!(bot.total("server_switches"), 1);
    bot.now += SECOND;
    bot.probe();
    bot.receive(Clientbound::Statistics, &[0]);
    assert_eq!(
        bot.events().last(),
        Some(&Event::Answered(Metric::ACTION, 1))
    );
}

#[test]
fn a_transfer_carries_cookies_but_takes_the_secret_to_no_other_host() {
    let table = "forwarding = 'BungeeCord'\nforwarding_secret = 'sesame'";
    for (host, shows_secret) in [("staging", true), ("stranger", false)] {
        let mut bot = Swarm::new("1.21.1", table).standing(1);
        bot.receive(Clientbound::StoreCookie, b"\x01k\x02ok");
        bot.receive(Clientbound::Transfer, Vec::new().string(host).varint(7));
        assert_eq!(
            bot.events(),
            [
                Suspended,
                bot.switch().0,
                Event::Connect(format!("{host}:7"))
            ]
        );
        bot.input(Input::Connected(bot.link));
        let handshake = &bot.sent[0].1;
        assert_eq!(
            String::from_utf8_lossy(handshake).contains("sesame"),
            shows_secret
        );
        assert_eq!(handshake.last(), Some(&3));
        bot.receive(Clientbound::CookieRequest, b"\x01k");
        assert_eq!(bot.sent[2], (CookieResponse, b"\x01k\x01\x02ok".to_vec()));
    }
}

#[test]
fn only_the_games_own_data_packs_are_known() {
    let mut bot = Swarm::new("1.21.1", "").connected(1);
    bot.receive(Clientbound::Success, &[0; 16]);
    let core = b"\x09minecraft\x04core\x011";
    bot.receive(
        Clientbound::SelectKnownPacks,
        vec![2].raw(b"\x01a\x01b\x01c").raw(core),
    );
    assert_eq!(
        bot.sent.pop(),
        Some((SelectKnownPacks, vec![1].raw(core).clone()))
    );
}

#[test]
fn thirty_seconds_of_silence_end_the_stay() {
    let mut bot = standing("1.21.1");
    bot.receive(Clientbound::KeepAlive, &[0; 8]);
    (0..600).for_each(|_| _ = bot.tick(&[]));
    assert_eq!(bot.events(), []);
    bot.tick(&[]);
    assert_eq!(bot.failure().kind, "timeout");
}

#[test]
fn each_batch_of_chunks_is_acknowledged_and_never_more_than_two_wait() {
    let mut bot = standing("1.21.1");
    let acknowledged = |bot: &mut Bot| {
        bot.packets()
            .iter()
            .filter(|&&it| it == ChunkBatchReceived)
            .count()
    };
    let mut counts = Vec::new();
    for _ in 0..5 {
        bot.receive(Clientbound::ChunkBatchFinished, &[1]);
        counts.push(acknowledged(&mut bot));
    }
    assert_eq!(counts, [1, 0, 0, 3, 0]);
    assert!(bot.tick(&[]).contains(&ChunkBatchReceived));
    bot.receive(Clientbound::ChunkBatchFinished, &[1]);
    bot.receive(Clientbound::StartConfiguration, &[]);
    assert_eq!(
        bot.packets(),
        [ChunkBatchReceived, ConfigurationAcknowledged]
    );
}

#[test]
fn a_fail_over_from_a_silent_server_loses_the_open_actions() {
    let mut bot = Swarm::new("1.21.1", "action_probe = 'statistics'").standing(1);
    bot.probe();
    bot.now += SECOND * 5;
    bot.receive(Clientbound::StartConfiguration, &[]);
    assert!(!bot.events().contains(&Withdrawn(Metric::ACTION, 0)));
}

#[test]
fn before_1_16_a_new_brand_in_a_new_world_is_a_switch() {
    let brand = |bot: &mut Bot| bot.receive(Clientbound::CustomPayload, b"\x08MC|Brand\x01a");
    for comes_before_the_teleport in [true, false] {
        let mut bot = standing("1.12.2");
        brand(&mut bot);
        (0..2).for_each(|_| bot.receive(Clientbound::Respawn, &[]));
        if comes_before_the_teleport {
            brand(&mut bot);
        }
        bot.teleport(SPAWN, 0, 2);
        brand(&mut bot);
        assert_eq!(bot.total("server_switches"), 1);
        let timed = bot.switch().1;
        assert_eq!(bot.events().contains(&timed), comes_before_the_teleport);
    }
}

#[test]
fn what_a_figure_means_on_this_server_is_said_after_the_run() {
    let notices = |release: &str, brand: &str, logins: u64| {
        let swarm = Swarm::new(release, "");
        (2..=logins).for_each(|number| _ = swarm.connected(number));
        let mut bot = swarm.standing(1);
        bot.receive(
            Clientbound::CustomPayload,
            Vec::new().string("minecraft:brand").string(brand),
        );
        bot.receive(bot.dialect.secure_chat_flag_in.unwrap(), &[0, 0, 0, 0, 1]);
        let notices = swarm.factory.notices().concat();
        [
            "unsigned chat",
            "chunks_per_tick",
            "5 players a tick",
            "main thread",
        ]
        .map(|it| notices.contains(it))
    };
    assert_eq!(notices("1.21.1", "Paper (Velocity)", 100), [true; 4]);
    assert_eq!(notices("26.2", "Purpur", 50), [true, true, false, false]);
    assert_eq!(
        notices("1.20.1", "vanilla", 100),
        [true, false, false, false]
    );
    assert_eq!(notices("26.2", "Minestom", 1), [false; 4]);
}
