//! What the flow measures, on the other transports, against a room of known timing.

use serde_json::json;

use super::room::Room;
use super::{counts, errors, run};
use crate::model::WebResponse;
use crate::practice::rooms::{Rooms, Wire};
use crate::simulation::{Simulation, scenario};

const ENVELOPE: &str = "envelope = { type = 't', rpc = 'id', body = 'd' }";
const NO_RPC: &str = "envelope = { type = 't', body = 'd' }";
const LOGIN: &str = "login = { type = 'hello', fields.name = '{name}', reply = 'welcome', capture.player = 'player' }";
const MOVE: &str =
    "move = { type = 'move', fields = { x = '{round(x * 100)}', z = '{round(z * 100)}' } }";
const SKILL: &str = "action = { type = 'skill', reply = 'skill_done', expect.done = true }";
const RELAY: &str =
    "relay = { type = 'state', each = 'players', who = 'id', me = '{player}', x = 'x', z = 'z' }";

fn game(protocol: &str, (bots, seconds): (u32, u32), lines: &[&str]) -> String {
    let load = format!("load.bots = {bots}\nload.ramp = 1\nload.duration = {seconds}");
    format!(
        "protocol = '{protocol}'\n{load}\n[{protocol}]\n{}",
        lines.join("\n")
    )
}

#[test]
fn each_transport_carries_every_move_and_shows_the_servers_lag_in_relay() {
    for (protocol, wire) in [
        ("tcp", Wire::Lines),
        ("udp", Wire::Datagrams),
        ("websocket", Wire::WebSocket),
    ] {
        let mut room = Room {
            lag_ms: 200,
            ..Room::on(wire)
        };
        let results = run(
            game(protocol, (4, 6), &[ENVELOPE, LOGIN, MOVE, SKILL, RELAY]),
            &mut room,
        );
        assert_eq!(errors(&results), [""; 0], "{protocol}");
        assert_eq!(
            room.bodies("move").len() as u64,
            results.total("moves_sent")
        );
        assert_eq!(
            counts(&results, "action"),
            (room.bodies("skill").len() as u64, 0)
        );
        assert!(counts(&results, "relay").0 > 500 && counts(&results, "relay").1 == 0);
        assert!((200.0..255.0).contains(&results.millis("all", "relay", 50.0)));
        assert!((49.0..51.0).contains(&results.millis("all", "update_gap", 100.0)));
        assert_eq!(
            counts(&results, "opening").0,
            if wire == Wire::WebSocket { 4 } else { 0 }
        );
    }
}

#[test]
fn updates_that_pause_show_in_both_figures_and_updates_that_stop_are_lost() {
    let profile = game("tcp", (3, 20), &[ENVELOPE, LOGIN, MOVE, SKILL, RELAY]);
    let paused = run(
        profile.clone(),
        &mut Room {
            pause_ms: (4000, 7000),
            ..Room::default()
        },
    );
    for metric in ["update_gap", "relay"] {
        assert!(
            (2950.0..3110.0).contains(&paused.millis("all", metric, 100.0)),
            "{metric}"
        );
    }
    let stopped = run(
        profile,
        &mut Room {
            pause_ms: (4000, 99_000),
            ..Room::default()
        },
    );
    // For each bot, the timeouts from second 4 and from second 14.
    assert_eq!(counts(&stopped, "update_gap").1, 6);
    assert!(counts(&stopped, "relay").1 > 500 && counts(&stopped, "action").1 == 0);
}

#[test]
fn updates_that_stop_shortly_before_the_end_are_waited_for() {
    let profile = game("tcp", (3, 6), &[ENVELOPE, LOGIN, MOVE, SKILL, RELAY]);
    let mut room = Room {
        pause_ms: (4000, 99_000),
        ..Room::default()
    };
    let results = run(profile, &mut room);
    // Three bots each watch two others, through at least the first two of the last three seconds.
    assert!(counts(&results, "relay").1 >= 3 * 2 * 39);
    assert_eq!(counts(&results, "update_gap").1, 3);
}

#[test]
fn a_refusal_gives_the_servers_reason() {
    let login = "login = { type = 'hello', fields.name = 'ann', reply = 'ok', refusal = 'welcome', reason = 'player' }";
    let results = run(game("tcp", (1, 1), &[NO_RPC, login]), &mut Room::default());
    assert!(
        errors(&results)[0].contains("welcome came in place of ok: "),
        "{:?}",
        errors(&results)
    );
}

#[test]
fn a_game_owes_no_updates_to_bots_that_stand_still_unless_the_profile_says_so() {
    for (updates, lost) in [("", 0), ("updates = 'state'", 2)] {
        let profile = game(
            "tcp",
            (2, 15),
            &[
                ENVELOPE,
                LOGIN,
                MOVE,
                RELAY,
                updates,
                "[movement]\npattern = 'idle'",
            ],
        );
        let results = run(
            profile,
            &mut Room {
                pause_ms: (2000, 99_000),
                ..Room::default()
            },
        );
        assert_eq!(counts(&results, "update_gap").1, lost);
    }
}

#[test]
fn an_input_is_timed_until_the_broadcast_that_holds_it_and_not_by_any_broadcast() {
    let input = "[tcp.action]\ntype = 'input'\nfields.seq = '{rpc}'\nreply = 'state'";
    let content = "match.inputs.'*' = { who = '{player}', seq = '{rpc}' }";
    let room = || Room {
        lag_ms: 200,
        ..Room::default()
    };
    let matched = run(
        game("tcp", (8, 6), &[NO_RPC, LOGIN, input, content]),
        &mut room(),
    );
    assert_eq!(
        (errors(&matched).len(), counts(&matched, "action").1),
        (0, 0)
    );
    assert!(
        matched.millis("all", "action", 0.0) >= 199.0
            && matched.millis("all", "action", 100.0) < 252.0
    );
    let blind = run(game("tcp", (8, 6), &[NO_RPC, LOGIN, input]), &mut room());
    let refusal = "play ambiguous_reply: the server also sends `state` unasked, so `action` cannot be timed by it and counts as lost";
    assert_eq!(errors(&blind), [refusal]);
    assert_eq!(counts(&blind, "action"), (0, counts(&matched, "action").0));
}

#[test]
fn a_reply_of_no_type_is_known_by_its_id() {
    let action = "action = { type = 'sum', fields = [1, 2], reply = true, expect.result = 3 }";
    let mut room = Room::default();
    let results = run(game("tcp", (1, 3), &[ENVELOPE, LOGIN, action]), &mut room);
    assert_eq!(room.heard[1].1, json!({ "t": "sum", "id": 2, "d": [1, 2] }));
    assert_eq!(counts(&results, "action"), (room.heard.len() as u64 - 1, 0));
}

#[test]
fn a_slow_login_is_joined_and_not_lost_and_heartbeats_go_on_meanwhile() {
    let mut room = Room {
        login_ms: 12_000,
        ..Room::default()
    };
    let results = run(
        game(
            "tcp",
            (1, 14),
            &[ENVELOPE, LOGIN, "heartbeat.type = 'beat'"],
        ),
        &mut room,
    );
    assert_eq!(
        [counts(&results, "join"), counts(&results, "request_login")],
        [(1, 0); 2]
    );
    assert_eq!(room.bodies("beat").len(), 2);
}

#[test]
fn a_timeout_names_the_step_and_what_it_waited_for() {
    let steps = "login = [{ type = 'hello', reply = 'welcome' }, { reply = 'match_found' }]";
    let results = run(
        game("tcp", (1, 31), &[ENVELOPE, steps]),
        &mut Room::default(),
    );
    let expected = "login timeout: the server did not let the bot in within 30s: the step `login_2` was still waiting for its reply, `match_found`";
    assert_eq!(errors(&results), [expected]);
    assert_eq!(
        counts(&results, "request_login_2").1,
        results.total("join_failures")
    );
}

#[test]
fn over_udp_a_lost_login_is_sent_again() {
    let profile = game("udp", (20, 15), &[NO_RPC, LOGIN, "[network]\nloss = '20%'"]);
    let mut room = Room::on(Wire::Datagrams);
    let results = run(profile, &mut room);
    assert_eq!(
        (results.total("joins"), results.total("join_failures")),
        (20, 0)
    );
    assert!(room.bodies("hello").len() > 20);
}

#[test]
fn a_leader_makes_a_room_and_its_party_joins_it() {
    let steps = "party = { size = 3, share = ['room'] }
        web = [
            { url = 'http://{target}/lobby?party={party}', only = 'leader', pattern = 'pin=(?<pin>\\d+)', capture.pin = 'pin' },
            { url = 'http://{target}/ping' },
        ]
        login = [
            { type = 'create', only = 'leader', fields.pin = '{pin + 1}', reply = 'created', capture.room = 'room' },
            { type = 'hello', fields = { room = '{room}', seat = '{seat}', party = '{party}' }, reply = 'welcome' },
        ]";
    let web = |_| {
        Ok(WebResponse {
            status: 200,
            body: b"ok pin=41".into(),
            body_bytes: 0,
            cookies: Vec::new(),
        })
    };
    let mut room = Room::default();
    let profile = game("tcp", (7, 2), &[ENVELOPE, steps]).replace("ramp = 1", "ramp = 0");
    let results = Simulation {
        web: Box::new(web),
        ..Simulation::of(profile)
    }
    .run(&mut room);
    assert_eq!(errors(&results), [""; 0]);
    assert_eq!(room.bodies("create"), [&json!({ "pin": 42 }); 3]);
    let mut seats = Vec::from_iter(room.bodies("hello").iter().map(|it| {
        format!(
            "{} {} {}",
            it["party"],
            it["seat"],
            it["room"].as_str().unwrap()
        )
    }));
    seats.sort();
    assert_eq!(
        seats,
        [
            "1 0 room-0",
            "1 1 room-0",
            "1 2 room-0",
            "4 0 room-1",
            "4 1 room-1",
            "4 2 room-1",
            "7 0 room-2"
        ]
    );
    assert_eq!(
        ["request_web", "request_web_2"].map(|it| counts(&results, it)),
        [(3, 0), (7, 0)]
    );
}

#[test]
fn a_second_connection_plays_while_the_first_stays_open() {
    let lobby = "heartbeat.type = 'beat'\nmessages.shop.type = 'shop'\n[tcp.second]\nprotocol = 'tcp'\naddress = '{target_host}:{player}'";
    let login = "login = { type = 'hello', fields.lobby = '{player}', reply = 'welcome' }";
    let script = "[script]\njoin = [{ send = 'shop' }]";
    let mut room = Room::default();
    let results = run(
        game(
            "tcp",
            (1, 6),
            &[ENVELOPE, LOGIN, lobby, ENVELOPE, login, MOVE, SKILL, script],
        ),
        &mut room,
    );
    assert_eq!(errors(&results), [""; 0]);
    let mut sent = Vec::from_iter(
        room.heard
            .iter()
            .map(|(peer, it)| format!("{peer} {}", it["t"].as_str().unwrap())),
    );
    sent.sort();
    sent.dedup();
    assert_eq!(
        sent,
        [
            "0 beat", "0 hello", "0 shop", "1 hello", "1 move", "1 skill"
        ]
    );
    assert_eq!(room.bodies("hello")[1]["lobby"], 100);
    assert_eq!(
        ["join", "request_second_login"].map(|it| counts(&results, it)),
        [(1, 0); 2]
    );
    assert!(results.millis("all", "join", 50.0) > 50.0);
}

#[test]
fn a_mistake_names_its_key_and_its_remedy() {
    for (protocol, lines, words) in [
        ("tcp", &[LOGIN][..], "tcp: needs `header` or `envelope`"),
        (
            "tcp",
            &["header.fields = ['command:2']"],
            "needs a `length`",
        ),
        (
            "tcp",
            &["header.fields = ['length:2']"],
            "needs a `command`",
        ),
        (
            "tcp",
            &[ENVELOPE, "wrapping = 'kcp2k'"],
            "tcp.wrapping: unknown key",
        ),
        (
            "tcp",
            &[ENVELOPE, "payload = 'protobuf'"],
            "needs tcp.proto",
        ),
        (
            "tcp",
            &[ENVELOPE, "move = { type = 'a', fields.x = '{x * }' }"],
            "tcp.move.fields.x: {x * }: expected a number",
        ),
        (
            "tcp",
            &[NO_RPC, "action = { type = 'a', reply = true }"],
            "needs a request with an id",
        ),
        (
            "tcp",
            &[ENVELOPE, LOGIN, RELAY],
            "needs a field of tcp.move that is made of {x}",
        ),
        (
            "tcp",
            &[ENVELOPE, "login = { type = 'a', only = 'leader' }"],
            "needs tcp.party",
        ),
        (
            "tcp",
            &[ENVELOPE, "second.protocol = 'kpc'"],
            "the second connection's protocol",
        ),
        (
            "tcp",
            &[ENVELOPE, "commands.a.nested.b.payload = 'msgpack'"],
            "needs base64 = true",
        ),
        ("udp", &[NO_RPC, LOGIN, SKILL], "cannot skip a lost one"),
        ("udp", &[NO_RPC], "speak first"),
        (
            "websocket",
            &[ENVELOPE, "url = 'http://a/'"],
            "starts with wss:// or ws://",
        ),
    ] {
        let refusal = scenario(&game(protocol, (1, 1), lines), 0)
            .err()
            .map(|it| it.to_string());
        assert!(
            refusal.as_ref().is_some_and(|text| text.contains(words)),
            "{lines:?}: {refusal:?}"
        );
    }
}

#[test]
fn the_shipped_profiles_measure_everything_on_their_practice_servers() {
    for (name, wire) in [
        ("websocket-smoke", Wire::WebSocket),
        ("tcp-smoke", Wire::Lines),
        ("udp-smoke", Wire::Datagrams),
    ] {
        let text = std::fs::read_to_string(format!(
            "{}/profiles/{name}.toml",
            env!("CARGO_MANIFEST_DIR")
        ))
        .unwrap();
        let results = run(
            text.replace("bots = 50", "bots = 12").replace("8s", "2s"),
            &mut Rooms::new(wire),
        );
        assert_eq!(errors(&results), [""; 0]);
        for metric in ["ping", "action", "relay", "update_gap"] {
            assert!(
                matches!(counts(&results, metric), (20.., 0)),
                "{name} {metric}"
            );
        }
    }
}
