//! What bots send and learn while all goes well.

use std::time::Duration;

use super::*;
use crate::protocol::Demands;

fn heard(harness: &Harness, bot: usize) -> Vec<String> {
    harness.bots[bot].find(|output| match output {
        Output::Heard(line) => Some(line.clone()),
        _ => None,
    })
}

#[test]
fn chat_reaches_the_others_wherever_the_stream_is_cut() {
    for (kind, echoes) in [(Kind::Source, 36), (Kind::Talk, 0)] {
        let mut harness = Harness::new(REGISTER, options(kind));
        harness.join(2);
        for cut in 1..=36 {
            harness.bots[0].acts.push(chat("こんにちは！"));
            harness.bots[1].unread = Some(Vec::new());
            harness.pass(100);
            let mut bytes = harness.bots[1].unread.take().unwrap();
            let (first, second) = bytes.split_at_mut(cut);
            harness.deliver(1, first);
            harness.deliver(1, second);
        }
        assert_eq!(harness.bots[0].traced("> 3 RES "), ["こんにちは！"; 36]);
        assert_eq!(harness.bots[1].traced("< 3 RES "), ["1 こんにちは！"; 36]);
        assert_eq!(heard(&harness, 1), ["1 こんにちは！"; 36]);
        assert_eq!(heard(&harness, 0).len(), echoes);
    }
}

#[test]
fn moves_keep_the_cadence_that_is_set() {
    for (frames, directions, positions) in [
        ((30, 300), 120, 12),
        ((15, 150), 240, 24),
        ((3, 100), 1200, 36),
    ] {
        let toml = format!(
            "{REGISTER}direction_frames = {}\nposition_frames = {}",
            frames.0, frames.1
        );
        let mut options = options(Kind::Source);
        options.flood_guard = false;
        let mut harness = Harness::new(&toml, options);
        harness.join(1);
        harness.bots[0].pace = 0.3;
        harness.pass(60_020);
        let bot = &harness.bots[0];
        assert_eq!(bot.traced("> 3 DIR ").len(), directions);
        assert!(bot.traced("> 3 DIR 0.")[0].ends_with(" 0.000 0.000 0.00000"));
        assert_eq!(bot.traced("> 3 POS ").len(), positions);
        assert_eq!(
            harness.total(0, "moves_sent") as usize,
            directions + positions
        );
        let writes = bot
            .outputs
            .iter()
            .filter(|(_, output)| matches!(output, Output::Transmit { .. }));
        let times: Vec<_> = writes.map(|(at, _)| at.as_millis()).collect();
        assert!(times.windows(2).all(|pair| pair[1] - pair[0] >= 5));
        assert!(times[2] - times[1] >= 20, "the pause after the key");
    }
}

#[test]
fn a_bot_that_stops_says_so_twice_and_changes_its_animation() {
    let mut harness = playing(REGISTER, 1);
    for (pace, runs) in [
        (0.0, false),
        (0.75, false),
        (0.0, false),
        (0.75, true),
        (0.0, true),
    ] {
        harness.bots[0].pace = pace;
        harness.bots[0]
            .acts
            .push(ENTRY.step(&format!("sprint = {runs}")));
        harness.pass(3000);
    }
    let bot = &harness.bots[0];
    assert_eq!(
        bot.traced("> 3 STATE "),
        ["walk_s", "walk_e", "run_s", "run_e"]
    );
    assert_eq!(bot.traced("> 3 DIR 0.250 0.000 0.000 0.00000").len(), 12);
    assert_eq!(bot.traced("> 3 DIR 0.000 0.000 0.000 0.00000").len(), 4);
}

#[test]
fn lists_tell_who_enters_and_leaves_range() {
    let mut harness = playing(REGISTER, 3);
    let changes =
        |harness: &Harness| ["players_entered", "players_left"].map(|name| harness.total(1, name));
    harness.pass(5000);
    assert_eq!(changes(&harness), [2, 0]);
    harness.bots[0].pace = 5.0;
    harness.probe(10, 1000);
    assert_eq!(changes(&harness), [2, 1]);
    harness.bots[0].pace = -5.0;
    harness.probe(10, 1000);
    harness.leave(2);
    harness.pass(5000);
    assert_eq!(changes(&harness), [3, 2]);
}

#[test]
fn relays_are_timed_from_the_senders_write() {
    let mut harness = playing(&format!("{REGISTER}position_frames = 200000"), 2);
    harness.pass(5000);
    harness.bots[1].unread = Some(Vec::new());
    for pace in [1.0, 0.0, 1.0] {
        harness.bots[0].pose.as_mut().unwrap().position.z += pace;
        harness.probe(1, 100);
    }
    harness.bots[0].acts.push(chat("hello"));
    harness.pass(100);
    let mut bytes = harness.bots[1].unread.take().unwrap();
    harness.deliver(1, &mut bytes);
    let sent: Vec<_> = harness.bots[0]
        .probes()
        .iter()
        .map(|(at, _)| Some((harness.now - *at).as_millis()))
        .collect();
    assert_eq!(harness.samples(1, "relay"), [sent[0], sent[2]]);
    assert_eq!(harness.samples(1, "chat_relay"), [Some(50)]);
}

#[test]
fn a_stall_shows_in_every_probe_that_it_held_up() {
    let mut harness = playing(REGISTER, 1);
    harness.bots[0].unread = Some(Vec::new());
    harness.probe(12, 1000);
    let mut bytes = harness.bots[0].unread.take().unwrap();
    harness.deliver(0, &mut bytes);
    let probes = harness.bots[0].probes();
    assert_eq!(probes.len(), 12);
    assert!(
        probes
            .iter()
            .all(|&(sent, took)| took == Some(harness.now - sent))
    );
}

#[test]
fn chat_waits_for_full_load_and_for_every_handshake() {
    let mut harness = Harness::new("", options(Kind::Source));
    let full_load_at = Moment::from_millis(1000);
    harness.new_run(
        REGISTER,
        &Demands {
            full_load_at,
            ..Demands::USUAL
        },
    );
    harness.join(1);
    harness.bots[0].acts = ["a", "b", "c", "d", "e"].map(chat).into();
    harness.pass(900);
    let slow = harness.add(identity(2, "hunter2"));
    harness.bots[slow].unread = Some(Vec::new());
    harness.pass(2000);
    assert_eq!(harness.total(0, "chats_sent"), 0);
    let mut bytes = harness.bots[slow].unread.take().unwrap();
    harness.deliver(slow, &mut bytes);
    harness.pass(700);
    assert_eq!(heard(&harness, slow), ["1 a", "1 b", "1 c", "1 d"]);
    assert_eq!(harness.total(0, "chats_withheld"), 1);

    harness.new_run(
        "register = true\nhold_chat = false",
        &Demands {
            full_load_at: Moment::NEVER,
            ..Demands::USUAL
        },
    );
    let eager = harness.add(identity(3, "hunter2"));
    harness.bots[eager].acts.push(chat("f"));
    harness.pass(150);
    assert_eq!(harness.total(eager, "chats_sent"), 1);
}

#[test]
fn a_bot_connects_only_once_the_server_has_passed_on_the_lines_in_flight() {
    let mut harness = playing(REGISTER, 1);
    harness.bots[0].unsent = Some(Vec::new());
    harness.bots[0].acts.push(chat("a"));
    harness.pass(100);
    let late = harness.add(identity(2, "hunter2"));
    harness.pass(3000);
    assert!(harness.bots[late].outputs.is_empty());
    let mut line = harness.bots[0].unsent.take().unwrap();
    harness.serve(crate::practice::Event::Received(0, &mut line));
    harness.pass(100);
    assert!(harness.bots[late].pose.is_some());
}

#[test]
fn each_model_is_downloaded_once() {
    let mut harness = playing(WITH_WEB, 5);
    harness.pass(16_000);
    assert_eq!(harness.samples(0, "version_check"), [Some(0)]);
    assert_eq!(
        harness.bots[0].traced("> 3 DL "),
        [r#"{"model_id" :1}"#, r#"{"model_id" :2}"#]
    );
    assert_eq!(harness.samples(0, "download").iter().flatten().count(), 2);
    assert_eq!(harness.total(0, "download_bytes") >> 10, 512);
    let kept = harness.bots[0].find(|output| match output {
        Output::Fetch(_, request) => Some(request.keep_body),
        _ => None,
    });
    assert_eq!(kept, [true, false, false]);
    assert_eq!(harness.bots[0].kinds(), [""; 0]);
}

#[test]
fn a_download_that_fails_is_lost_and_the_bot_goes_on() {
    let mut harness = playing(&format!("{WITH_WEB}download_timeout = '2s'"), 3);
    // A web server that has not heard of the game server's keys.
    harness.site = Default::default();
    harness.bots[1].unsent = Some(Vec::new());
    harness.probe(10, 1000);
    assert_eq!(harness.bots[0].kinds(), ["access_refused"; 2]);
    assert_eq!(harness.bots[1].kinds(), ["no_access_key"]);
    assert_eq!(harness.samples(0, "download"), [None; 2]);
    assert_eq!(harness.samples(1, "download"), [None]);
    assert_eq!(harness.bots[0].probes()[9].1, Some(Duration::ZERO));
}

#[test]
fn an_account_is_registered_once_and_no_trace_holds_its_password() {
    let mut harness = playing(REGISTER, 1);
    harness.leave(0);
    harness.join(1);
    harness.leave(1);
    harness.new_run(REGISTER, &Demands::USUAL);
    harness.join(1);
    let steps = |bot: usize| {
        harness.bots[bot].find(|output| match output {
            Output::Reached(step) => Some(*step),
            Output::Placed(_, Placement::Spawn) => Some("placed"),
            _ => None,
        })
    };
    assert_eq!(
        steps(0),
        ["connect", "handshake", "register", "spawn", "placed"]
    );
    assert_eq!(steps(1)[2..], ["login", "spawn", "placed"]);
    assert_eq!(steps(2)[2..], ["register", "login", "spawn", "placed"]);
    assert!(!harness.bots[2].traced("").concat().contains("hunter2"));
}
