//! Whatever a server sends, a session goes on or ends with a reason; it never panics.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::protocol::minecraft::ids::Packet;

/// Small numbers are frequent, so that lengths and counts often make sense.
fn noise(random: &mut Xoshiro256PlusPlus) -> Vec<u8> {
    let length = random.random_range(0..80);
    let most = [3, 20, 255][random.random_range(0..3)];
    (0..length).map(|_| random.random_range(0..=most)).collect()
}

#[test]
fn random_and_cut_packets_never_cause_a_panic() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(4);
    let mut endings = 0;
    for release in Release::all() {
        let steps = ["click = 'a'", "attack = 'a'", "dig = true"].map(step);
        let swarm = Swarm::scripted(&release.to_string(), "dialogs = [{}]", &steps);
        for state in [State::Login, State::Configuration, State::Play] {
            let fresh = || {
                let mut bot = swarm.connected(1);
                match state {
                    State::Login => {}
                    State::Configuration => bot.receive(Clientbound::Success, &[0; 16]),
                    _ => bot = swarm.standing(1),
                }
                bot
            };
            let mut bot = fresh();
            for &(packet, ..) in Clientbound::ALL
                .iter()
                .cycle()
                .take(4 * Clientbound::ALL.len())
            {
                // The test's own reader knows no compression.
                let compresses =
                    matches!(packet, Clientbound::Compress | Clientbound::SetCompression);
                if compresses || bot.dialect.received.id(bot.state, packet).is_none() {
                    continue;
                }
                if bot.state == State::Play {
                    bot.act(steps[random.random_range(0..3)].clone());
                }
                bot.receive(packet, &noise(&mut random));
                let has_ended = matches!(bot.events().last(), Some(Event::Ended(_)));
                endings += u32::from(has_ended);
                if has_ended || bot.state != state {
                    bot = fresh();
                }
            }
        }
    }
    assert!(endings > 100, "the noise reaches no parser");
}

fn survey_of(mut bytes: Vec<u8>) -> Vec<Output> {
    let protocol = read_table("version = '1.21.1'", &mut Catalog::default()).unwrap();
    let mut survey = protocol.survey(&Address::new("staging", 25565)).unwrap();
    let mut outbox = Outbox::default();
    let (link, arrived) = (Link(0), Moment::START);
    survey.handle(arrived, Input::Connected(link), &mut outbox);
    outbox.outputs.clear();
    survey.handle(
        arrived,
        Input::Received {
            link,
            bytes: &mut bytes,
            arrived,
        },
        &mut outbox,
    );
    if outbox.outputs.is_empty() {
        survey.handle(
            arrived,
            Input::Closed(link, Failure::new("closed", "")),
            &mut outbox,
        );
    }
    (outbox.outputs).retain(|output| !matches!(output, Output::Transmit { .. }));
    outbox.outputs
}

#[test]
fn a_survey_of_noise_or_of_another_service_says_that_it_is_not_minecraft() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(5);
    let mut nested = Vec::new();
    frame(&mut nested, None, 0, |body| {
        _ = body.string(&"[".repeat(60_000))
    });
    let others = [
        nested,
        b"HTTP/1.1 400 Bad Request\r\n".to_vec(),
        b"SSH-2.0-x\r\n".to_vec(),
    ];
    for bytes in others
        .into_iter()
        .chain((0..2000).map(|_| noise(&mut random)))
    {
        let outputs = survey_of(bytes);
        assert!(matches!(&outputs[..], [Output::Ended(why)] if why.kind == "not_minecraft"));
    }
}

#[test]
fn a_status_that_the_games_client_takes_is_read() {
    for (written, read) in [
        (&b"one\ntwo\x01"[..], "two"),
        (b"caf\xe9 \xff!", "caf\u{fffd}"),
        (br"half \ud83d of it", "half \u{fffd} of it"),
        (br"\ude00 and \ud83d", "\u{fffd} and \u{fffd}"),
    ] {
        let status = [
            br#"{"version":{"protocol":767},"description":""#,
            written,
            b"\"}",
        ]
        .concat();
        let mut bytes = Vec::new();
        frame(&mut bytes, None, 0, |body| _ = body.bytes(&status));
        let [Output::Described(facts)] = &survey_of(bytes)[..] else {
            panic!("no description from {}", status.escape_ascii());
        };
        assert!(facts.description.contains(read), "{}", facts.description);
    }
}

#[test]
fn a_survey_warns_of_mods_and_of_a_release_that_is_not_the_pinned_one() {
    for (status, expected) in [
        (
            r#"{"version":{"protocol":767},"modinfo":{"modList":[]}}"#,
            None,
        ),
        (
            r#"{"version":{"protocol":4,"name":"Gate 1.7.2-1.7.5-1.21.1"}}"#,
            None,
        ),
        (
            r#"{"version":{"protocol":767},"forgeData":{}}"#,
            Some("Mod loaders"),
        ),
        (
            r#"{"version":{"protocol":47,"name":"Spigot 1.8"}}"#,
            Some("Spigot 1.8"),
        ),
    ] {
        let mut bytes = Vec::new();
        frame(&mut bytes, None, 0, |body| _ = body.string(status));
        let [Output::Described(facts)] = &survey_of(bytes)[..] else {
            panic!("no description from {status}");
        };
        assert_eq!(facts.warnings.len(), usize::from(expected.is_some()));
        assert!(facts.warnings.concat().contains(expected.unwrap_or("")));
    }
}
