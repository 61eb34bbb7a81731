//! Whole runs on a virtual clock: the real worker and a profile against the practice server.

mod faults;
mod flow;
mod frameworks;
mod lossy;
mod payloads;
mod profiles;
mod protobuf;
mod room;
mod web;
mod wire;

use std::collections::HashSet;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::protocols::kcp::DEFAULT_PORT;
use super::transport::kcp::arq::{Mode, Segment};
use crate::model::Moment;
use crate::practice::kcp::{Kcp, Portal, Settings};
use crate::practice::{Event, Faults, Faulty, Replies, Service};
use crate::simulation::{Results, Simulation};

fn settings() -> Settings {
    Settings {
        portal: Portal::new(DEFAULT_PORT),
        mode: Mode::Fast,
        encrypted: true,
        banned: Vec::new(),
        close_at: None,
    }
}

fn profile(bots: u32, seconds: u32, more: &str) -> String {
    format!(
        "protocol = 'kcp'\nload.bots = {bots}\nload.ramp = 1\nload.duration = {seconds}\n{more}"
    )
}

fn run(profile: String, service: &mut impl Service) -> Results {
    Simulation::of(profile).run(service)
}

/// Each kind of error once, as `phase kind: message`, sorted.
fn errors(results: &Results) -> Vec<String> {
    let all = results.errors().into_iter();
    let mut lines: Vec<_> = all
        .map(|error| format!("{} {}: {}", error.phase, error.kind, error.message))
        .collect();
    lines.sort();
    lines.dedup();
    lines
}

fn counts(results: &Results, metric: &str) -> (u64, u64) {
    let distribution = results.totals("all").distribution(metric);
    (distribution.answers(), distribution.lost)
}

/// Lets a test see what the server receives, and change what it sends.
struct Tapped<In, Out> {
    server: Kcp,
    incoming: In,
    outgoing: Out,
}

impl<In: FnMut(&[u8]), Out: FnMut(&mut [u8])> Service for Tapped<In, Out> {
    fn handle(&mut self, now: Moment, event: Event<'_>, replies: &mut Replies) {
        if let Event::Received(_, datagram) = &event {
            (self.incoming)(datagram);
        }
        let before = replies.wire.len();
        self.server.handle(now, event, replies);
        (self.outgoing)(&mut replies.wire[before..]);
    }

    fn deadline(&self) -> Option<Moment> {
        self.server.deadline()
    }
}

/// The run, and the conv, command and `rpc` of each message that the server received.
fn overheard(profile: String, settings: Settings) -> (Results, Vec<(u32, u16, u16)>) {
    let mut heard = Vec::new();
    let incoming = |mut datagram: &[u8]| {
        while let Some((segment, data)) = Segment::read(&mut datagram) {
            let field = |at: usize| u16::from_le_bytes([data[at], data[at + 1]]);
            heard.extend((!data.is_empty()).then(|| (segment.conv, field(10), field(8))));
        }
    };
    let results = run(
        profile,
        &mut Tapped {
            server: Kcp::new(settings),
            incoming,
            outgoing: |_: &mut [u8]| {},
        },
    );
    (results, heard)
}

#[test]
fn the_server_gets_every_move_heartbeat_pong_and_goodbye() {
    let (results, heard) = overheard(profile(4, 11, ""), settings());
    let count = |wanted| {
        heard
            .iter()
            .filter(|(_, command, _)| *command == wanted)
            .count() as u64
    };
    assert_eq!(errors(&results), [""; 0]);
    assert_eq!(results.totals("steady").counter("moves_sent"), 4 * 11 * 20);
    assert_eq!(count(15), results.total("moves_sent"));
    assert_eq!([count(21), count(17), count(22)], [8, 8, 4]);
    assert!(
        heard
            .iter()
            .all(|&(_, command, rpc)| command != 17 || rpc > 0),
        "a pong repeats the server's rpc"
    );
    assert_eq!(heard.len() as u64, results.total("messages_sent"));
    let totals = results.totals("all");
    let sent = totals.traffic_by_kind(crate::model::Direction::Out);
    let moves = sent.iter().find(|(_, volume)| volume.count == count(15));
    assert!(
        moves.is_some_and(|(kind, _)| kind.contains("Move")),
        "{sent:?}"
    );
    assert_eq!(
        sent.iter().map(|it| it.1.bytes).sum::<u64>(),
        results.total("bytes_sent")
    );
    assert_eq!(
        (counts(&results, "action"), counts(&results, "ping")),
        ((count(18), 0), (count(16), 0))
    );
    assert!(results.millis("all", "ping", 99.0) < 1.5);
    assert!((15.0..35.0).contains(&results.millis("all", "action", 50.0)));
    assert_eq!(
        (
            results.total("retransmissions"),
            results.total("duplicates")
        ),
        (0, 0)
    );
}

#[test]
fn a_stall_shows_in_every_bots_probes_and_drops_nobody() {
    let faults = Faults::stalling(3, 4);
    let results = run(
        profile(10, 10, ""),
        &mut Faulty::new(Kcp::new(settings()), faults),
    );
    assert_eq!(errors(&results), [""; 0]);
    assert!((3700.0..4100.0).contains(&results.millis("all", "action", 100.0)));
    assert!(results.millis("all", "action", 80.0) > 1000.0);
    assert_eq!(results.totals("steady").counter("moves_sent"), 10 * 10 * 20);
    assert!(results.total("retransmissions") > 100);
}

#[test]
fn a_server_that_goes_silent_loses_its_probes_and_holds_back_moves() {
    let faults = Faults::stalling(2, 60);
    let results = run(
        profile(2, 25, ""),
        &mut Faulty::new(Kcp::new(settings()), faults),
    );
    let expected = [
        "connect no_answer: the server acknowledged nothing in 10s",
        "play server_silent: the server has sent nothing for 10s",
    ];
    assert_eq!(errors(&results), expected);
    assert!((18..=22).contains(&counts(&results, "action").1));
    assert_eq!(
        counts(&results, "connect"),
        (2, results.total("join_failures"))
    );
    assert!(
        (320..360).contains(&results.total("moves_held")),
        "{}",
        results.total("moves_held")
    );
}

#[test]
fn a_ban_is_final_and_a_closed_server_is_tried_again_under_a_new_conv() {
    let settings = Settings {
        banned: vec!["bot1".to_owned()],
        close_at: Some(Duration::from_secs(3)),
        ..settings()
    };
    let (results, heard) = overheard(profile(2, 12, ""), settings);
    let closed = "server_closed: ServerStatusNotice has status = CLOSED: closed for maintenance";
    let expected = [
        "login banned: GameBanNotice: this account is banned".to_owned(),
        format!("play {closed}"),
        format!("status {closed}"),
    ];
    assert_eq!(errors(&results), expected);
    let attempts = results.total("joins") + results.total("join_failures");
    let convs: HashSet<u32> = heard.iter().map(|(conv, ..)| *conv).collect();
    assert!(
        attempts >= 4 && convs.len() as u64 == attempts,
        "{attempts} {convs:?}"
    );
    assert_eq!(
        heard
            .iter()
            .filter(|(_, command, _)| *command == 13)
            .count(),
        2
    );
}

#[test]
fn a_conv_can_be_fixed_or_follow_from_the_bot() {
    for (conv, expected) in [("7", [7, 7]), ("'10{n}'", [100, 101])] {
        let (_, heard) = overheard(profile(2, 1, &format!("kcp.conv = {conv}")), settings());
        assert_eq!(
            heard.iter().map(|(conv, ..)| *conv).collect::<HashSet<_>>(),
            expected.into()
        );
    }
}

#[test]
fn a_script_sends_waits_for_a_push_and_moves_to_the_server_it_names() {
    let script = "script.join = [
        { send = 'hello', wait_for = 'HelloWorld' },
        { chat = 'hi', wait_for = 'Chat', metric = 'said' },
        { send = 'MatchRequest', wait_for = 'MatchNotice', metric = 'matched' },
        { connect = '{match_address}' },
        { send = 'hello' },
    ]";
    let (results, heard) = overheard(profile(3, 2, script), settings());
    assert_eq!(errors(&results), [""; 0]);
    let rows = ["said", "matched", "request_hello", "handshake", "join"]
        .map(|metric| counts(&results, metric));
    assert_eq!(rows, [(3, 0), (3, 0), (6, 0), (6, 0), (3, 0)]);
    let greeted: HashSet<_> = heard
        .iter()
        .filter(|(_, command, _)| *command == 11)
        .map(|(conv, ..)| conv)
        .collect();
    assert_eq!(
        (
            greeted.len(),
            results.total("chats_sent"),
            results.total("disconnects")
        ),
        (6, 3, 0)
    );
}

#[test]
fn a_wrong_reply_is_an_error_and_no_answer() {
    for (change, message) in [
        (
            "kcp.action.expect.done = false",
            "ActionReply has done = true",
        ),
        (
            "kcp.action.type = 'HelloWorld'\nkcp.action.reply = 'ActionReply'",
            "HelloWorld came in place of ActionReply",
        ),
    ] {
        let results = run(profile(2, 3, change), &mut Kcp::new(settings()));
        assert_eq!(errors(&results), [format!("play bad_reply: {message}")]);
        assert_eq!(
            counts(&results, "action"),
            (0, results.total("error_replies"))
        );
        assert_eq!(results.total("error_replies"), counts(&results, "ping").0);
    }
}

#[test]
fn a_server_whose_bytes_are_damaged_causes_errors_and_no_panic() {
    let mut kinds = HashSet::new();
    for (seed, encrypted) in [(1, true), (2, false)] {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let outgoing = |wire: &mut [u8]| {
            if !wire.is_empty() && random.random_bool(0.1) {
                wire[random.random_range(..wire.len())] = random.random();
            }
        };
        let server = Kcp::new(Settings {
            encrypted,
            ..settings()
        });
        let channel = if encrypted {
            ""
        } else {
            "kcp.channel = 'none'"
        };
        let results = run(
            profile(30, 20, channel),
            &mut Tapped {
                server,
                incoming: |_: &[u8]| {},
                outgoing,
            },
        );
        kinds.extend(results.errors().iter().map(|error| error.kind.to_string()));
    }
    for kind in [
        "bad_datagram",
        "bad_checksum",
        "bad_header",
        "bad_ciphertext",
    ] {
        assert!(kinds.contains(kind), "{kind} in {kinds:?}");
    }
}

#[test]
fn heartbeats_that_await_a_reply_do_not_keep_a_run_from_ending() {
    let keys = "kcp.heartbeat = { type = 'Heartbeat', reply = 'HelloWorld' }";
    let results = run(profile(1, 12, keys), &mut Kcp::new(settings()));
    assert_eq!(counts(&results, "request_heartbeat"), (0, 2));
    assert_eq!(results.total("probes_withdrawn"), 2);
}

#[test]
fn after_a_long_freeze_of_ours_the_server_is_heard_before_it_is_called_silent() {
    for (is_in_send, delay_millis) in [(false, 60), (true, 60), (true, 20)] {
        let mut simulation = Simulation::of(profile(60, 20, ""));
        simulation.freeze = Some(crate::simulation::Freeze {
            at: Moment::from_millis(3000),
            length: Duration::from_secs(11),
            is_in_send,
        });
        simulation.read_time = Duration::from_micros(100);
        let faults = Faults {
            delay: Duration::from_millis(delay_millis),
            ..Faults::default()
        };
        let results = simulation.run(&mut Faulty::new(Kcp::new(settings()), faults));
        assert!(results.total("moves_missed") > 60 * 200);
        assert_eq!(errors(&results), [""; 0]);
    }
}
