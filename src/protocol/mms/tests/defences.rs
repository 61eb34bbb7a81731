//! The server's defences, its recovery, and bytes that no server should send.

use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::super::cipher::{Encryptor, SessionKey};
use super::super::frame::{self, Bytes, Deframer};
use super::*;
use crate::practice::mms::MmsServer;
use crate::practice::{Event, Replies, Reply, Service};
use crate::protocol::Demands;

const FLOODING: &str = "register = true\nposition_frames = 3";

#[test]
fn a_refused_password_is_tried_once() {
    let mut harness = playing(REGISTER, 1);
    harness.leave(0);
    harness.new_run("", &Demands::USUAL);
    let bot = harness.add(identity(1, "wrong"));
    harness.pass(1000);
    assert_eq!(harness.bots[bot].kinds(), ["wrong_password"]);
    assert!(harness.bots[bot].failures()[0].is_final);
    assert_eq!(harness.bots[bot].traced("> 3 ").len(), 1);
}

#[test]
fn a_rejoin_that_the_server_takes_for_a_second_login_gets_one_more_try() {
    let mut harness = playing(REGISTER, 1);
    harness.join(1);
    harness.join(1);
    let outcome = |bot: usize| {
        harness.bots[bot]
            .failures()
            .pop()
            .map(|f| (f.kind, f.is_final))
    };
    assert_eq!(outcome(1), Some(("still_online", false)));
    assert_eq!(outcome(2), Some(("wrong_password", true)));
}

#[test]
fn another_version_fails_the_signature_or_the_web_check() {
    for (toml, kind) in [(REGISTER, "bad_signature"), (WITH_WEB, "wrong_version")] {
        let mut harness = Harness::new(&format!("{toml}version = 'Beta2'"), options(Kind::Source));
        harness.join(1);
        assert_eq!(harness.bots[0].kinds(), [kind]);
    }
}

#[test]
fn an_illegal_move_is_a_setback_that_answers_its_probe() {
    let mut harness = playing(REGISTER, 1);
    harness.bots[0].pose.as_mut().unwrap().position.z = 700.0;
    harness.probe(2, 100);
    let bot = &harness.bots[0];
    let setbacks =
        bot.find(|output| matches!(output, Output::Placed(_, Placement::Teleport)).then_some(()));
    assert_eq!(setbacks.len(), 1);
    assert!(bot.traced("> 3 POS ").last().unwrap().starts_with("0 9 0 "));
    assert!(
        bot.probes()
            .iter()
            .all(|(_, took)| *took == Some(Duration::ZERO))
    );
}

#[test]
fn a_guard_that_disconnects_is_named() {
    let mut harness = playing(FLOODING, 1);
    harness.pass(5000);
    assert_eq!(harness.bots[0].kinds(), ["flood_guard"]);
    assert!(
        harness.bots[0].failures()[0]
            .hint
            .contains("mms.position_frames")
    );
}

#[test]
fn a_guard_that_ignores_costs_probes_and_does_not_slow_the_later_ones() {
    let mut harness = Harness::new(FLOODING, options(Kind::Talk));
    harness.join(1);
    harness.probe(64, 250);
    assert_eq!(harness.bots[0].kinds(), ["flood_guard"; 3]);
    let probes = harness.bots[0].probes();
    let answered: Vec<_> = probes.iter().filter_map(|(_, took)| *took).collect();
    assert!((40..56).contains(&answered.len()), "{probes:?}");
    assert!(answered.iter().all(Duration::is_zero), "{probes:?}");
}

#[test]
fn merged_frames_cost_one_new_key_while_others_are_relayed_under_the_old() {
    let mut harness = playing("register = true\ndirection_frames = 3\nflood_limit = 0", 2);
    harness.pass(5000);
    harness.bots[1].pace = 0.3;
    harness.bots[0].unsent = Some(Vec::new());
    harness.bots[0].acts.push(chat("one"));
    harness.bots[0].acts.push(chat("and two"));
    harness.pass(100);
    let mut merged = harness.bots[0].unsent.replace(Vec::new()).unwrap();
    harness.serve(Event::Received(0, &mut merged));
    harness.probe(1, 100);
    let mut garbled = harness.bots[0].unsent.replace(Vec::new()).unwrap();
    harness.serve(Event::Received(0, &mut garbled));
    // The new key is slow to arrive.
    harness.pass(500);
    let mut key = harness.bots[0].unsent.take().unwrap();
    harness.serve(Event::Received(0, &mut key));
    harness.probe(3, 500);
    let bot = &harness.bots[0];
    assert_eq!(
        (bot.kinds(), harness.total(0, "rekeys")),
        (vec!["rekey"], 1)
    );
    let took: Vec<_> = bot
        .probes()
        .iter()
        .map(|(_, took)| took.map(|time| time.as_millis()))
        .collect();
    assert_eq!(took, [None, Some(0), Some(0), Some(0)]);
    assert_eq!(
        bot.traced("< 3 DIR ").len(),
        bot.traced("< 3 DIR 2 0.").len()
    );
    assert!(bot.traced("< 3 DIR ").len() > 40);
}

#[test]
fn each_kind_of_broken_frame_has_its_own_error() {
    let mut harness = playing(REGISTER, 5);
    (0..17).for_each(|_| harness.deliver(0, &mut [b'A'; 1 << 16]));
    harness.deliver(1, &mut b"HTTP/1.1 400 Bad Request\r\n\0".to_owned());
    for bot in [2, 3] {
        harness.deliver(bot, &mut b"A1BPUy".to_owned());
        harness.bots[bot].unread = Some(Vec::new());
    }
    harness.give(3, Input::Closed(Link(0), Failure::new("closed", "")));
    harness.pass(9999);
    assert!(harness.bots[2].kinds().is_empty());
    harness.pass(1);
    let kinds: Vec<_> = harness
        .bots
        .iter()
        .map(|bot| bot.kinds().concat())
        .collect();
    assert_eq!(
        kinds,
        [
            "oversized_frame",
            "bad_frame",
            "unterminated_frame",
            "unterminated_frame",
            ""
        ]
    );
}

/// One connection whose cipher the test holds, at either end.
fn sealed_key(table_key: &crate::practice::mms::ServerKey) -> (SessionKey, Vec<u8>) {
    let offer = table_key.credentials.offer(super::super::VERSION).unwrap();
    let mut wire = Vec::new();
    frame::write(&mut wire, frame::PLAIN, "GET", b"", None);
    frame::write(&mut wire, frame::RSA, "AES", &offer.sealed, None);
    (offer.key, wire)
}

/// What a server says to these messages, with a full stop where it hangs up.
fn converse(kind: Kind, messages: &[(&str, &str)]) -> Vec<String> {
    let mut options = options(kind);
    options.one_frame_a_read = false;
    let (key, mut wire) = sealed_key(options.key.as_ref().unwrap());
    let (mut encryptor, mut decryptor) = (key.encryptor(), key.decryptor());
    for (name, data) in messages {
        frame::write(
            &mut wire,
            frame::AES,
            name,
            data.as_bytes(),
            Some(&mut encryptor),
        );
    }
    let (mut server, mut replies) = (
        MmsServer::new(options, Default::default()),
        Replies::default(),
    );
    server.handle(Moment::START, Event::Opened(0), &mut replies);
    server.handle(Moment::START, Event::Received(0, &mut wire), &mut replies);
    let (mut bytes, mut said) = (&replies.wire[..], Vec::new());
    while let Some(frame) = Deframer::default()
        .next(&mut bytes, &mut Bytes::new())
        .unwrap()
    {
        if frame.id == frame::AES {
            decryptor.decrypt(frame.data);
            said.push(String::from_utf8(frame.data.to_vec()).unwrap());
        }
    }
    said.extend(
        replies
            .replies
            .contains(&Reply::Close(0))
            .then(|| ".".to_owned()),
    );
    said
}

#[test]
fn the_practice_server_locks_or_hangs_up_after_three_wrong_passwords() {
    for (kind, last) in [(Kind::Source, "MISTAKE_TOO_MUCH "), (Kind::Talk, ".")] {
        let said = converse(kind, &[("LOGIN", "a@b wrong"); 4]);
        assert_eq!(said, ["FAILURE ", "FAILURE ", "FAILURE ", last]);
    }
}

#[test]
fn the_practice_server_plays_a_video_once_all_are_ready() {
    let messages = [("REGST", "a@b c d"), ("MOV", "REQUEST x"), ("MOV", "READY")];
    assert_eq!(converse(Kind::Source, &messages)[2..], ["DL x", "PLAY "]);
}

fn tell(harness: &mut Harness, cipher: &mut Encryptor, name: &str, data: &str) {
    let mut wire = Vec::new();
    frame::write(&mut wire, frame::AES, name, data.as_bytes(), Some(cipher));
    harness.deliver(0, &mut wire);
}

/// A bot in the world, and the server's cipher towards it.
fn impersonated() -> (Harness, Encryptor) {
    let options = options(Kind::Source);
    let server_key = options.key.clone().unwrap();
    let mut harness = Harness::new(WITH_WEB, options);
    harness.add(identity(1, "hunter2"));
    harness.bots[0].unsent = Some(Vec::new());
    harness.pass(1);
    let mut greeting = harness.bots[0].unsent.replace(Vec::new()).unwrap();
    harness.serve(Event::Received(0, &mut greeting));
    harness.pass(50);
    let (sent, mut scratch) = (harness.bots[0].unsent.clone().unwrap(), Bytes::new());
    let sealed = Deframer::default()
        .next(&mut &sent[..], &mut scratch)
        .unwrap()
        .unwrap();
    let key = SessionKey::parse(&server_key.open(sealed.data).unwrap()).unwrap();
    let mut cipher = key.encryptor();
    tell(&mut harness, &mut cipher, "REGST", "SUCCESS 1");
    tell(&mut harness, &mut cipher, "SETPOS", "0 9 0 0 0 0 1 ");
    assert!(harness.bots[0].pose.is_some());
    (harness, cipher)
}

#[test]
fn a_bot_is_ready_for_a_video_that_it_never_fetches_and_puts_no_odd_key_in_a_url() {
    let (mut harness, mut cipher) = impersonated();
    for (name, data) in [
        ("MOV", "DL https://localhost/video"),
        ("LIST", "2 b 0 9 0 0 0 0 1 7 "),
        ("ACCESS", r#"{"access_key":"a&b=../c","model_id":7}"#),
    ] {
        tell(&mut harness, &mut cipher, name, data);
        harness.pass(50);
    }
    let bot = &harness.bots[0];
    assert_eq!(bot.traced("> 3 MOV "), ["READY"]);
    assert_eq!(bot.kinds(), ["no_access_key"]);
    assert_eq!(
        bot.find(|output| matches!(output, Output::Fetch(..)).then_some(()))
            .len(),
        1
    );
}

#[test]
fn an_access_key_that_is_nested_too_deep_fails_only_its_download() {
    let (mut harness, mut cipher) = impersonated();
    tell(&mut harness, &mut cipher, "LIST", "2 b 0 9 0 0 0 0 1 7 ");
    harness.pass(50);
    tell(&mut harness, &mut cipher, "ACCESS", &"[".repeat(60_000));
    assert_eq!(harness.bots[0].kinds(), ["no_access_key"]);
}

#[test]
fn keys_that_are_asked_for_faster_than_they_can_leave_do_not_pile_up() {
    let (mut harness, _) = impersonated();
    for _ in 0..30 {
        let mut wire = Vec::new();
        frame::write(&mut wire, frame::PLAIN, "HELP", b"", None);
        harness.deliver(0, &mut wire);
        harness.pass(1);
    }
    harness.pass(2000);
    assert_eq!(harness.total(0, "rekeys"), 30);
    let keys = harness.bots[0].traced("> 2 AES").len();
    assert!((2..=4).contains(&keys), "{keys}");
}

#[test]
fn random_and_cut_messages_never_panic() {
    let names = [
        "KEY", "SIGN", "HELP", "LOGIN", "REGST", "SETPOS", "POS", "DIR", "STATE", "LIST", "RES",
        "ACCESS", "MOV", "",
    ];
    let words = [
        "0",
        "1",
        "2",
        "7",
        "OK",
        "SUCCESS",
        "DL",
        "-1",
        "1e999",
        "NaN",
        "4294967296",
        "こ",
        "",
        "{}",
        "[1]",
    ];
    let mut random = Xoshiro256PlusPlus::seed_from_u64(6);
    let mut taken = 0;
    for _ in 0..150 {
        let (mut harness, mut cipher) = impersonated();
        for _ in 0..40 {
            let count = *[0, 1, 2, 7, 10, 20].choose(&mut random).unwrap();
            let vocabulary = &words[..random.random_range(2..=words.len())];
            let fields: Vec<_> = vocabulary
                .choose_iter(&mut random)
                .unwrap()
                .take(count)
                .copied()
                .collect();
            let (id, name) = (
                random.random_range(0..12).min(3),
                names.choose(&mut random).unwrap(),
            );
            let (cipher, mut wire) = ((id == frame::AES).then_some(&mut cipher), Vec::new());
            frame::write(&mut wire, id, name, fields.join(" ").as_bytes(), cipher);
            let at = random.random_range(0..wire.len());
            match random.random_range(0..40) {
                0 => wire.truncate(at),
                1 => wire[at] = random.random(),
                _ => {}
            }
            harness.deliver(0, &mut wire);
            harness.pass(2);
        }
        taken += harness.total(0, "packets_received") - 4;
    }
    assert!(taken > 500, "only {taken} messages got as far as a parser");
}
