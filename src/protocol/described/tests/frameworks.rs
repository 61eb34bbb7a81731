//! The frameworks against servers that misbehave. `tests/product` has the real ones.

use super::{counts, errors};
use crate::model::{Moment, WebResponse};
use crate::practice::rooms::link::upgrade_reply;
use crate::practice::{Event, Replies, Service};
use crate::simulation::{Results, Simulation, scenario};

const SEAT: &str = r#"{"sessionId":"s","roomId":"r","processId":"p"}"#;
const COLYSEUS_JOIN: &[u8] = b"\x0a\x01t\x04none\x00";
const SOCKETIO_OPENING: [&[u8]; 2] = [b"0{}", b"40{}"];

/// Says all its frames after the bot's first write, on a WebSocket if the bot asks for one.
#[derive(Default)]
struct Scripted {
    frames: Vec<Vec<u8>>,
    heard: Vec<u8>,
}

impl Service for Scripted {
    fn handle(&mut self, _: Moment, event: Event<'_>, replies: &mut Replies) {
        let Event::Received(peer, bytes) = event else {
            return;
        };
        let is_upgrade = bytes.starts_with(b"GET ");
        if is_upgrade {
            replies.send(peer, |wire| wire.extend(upgrade_reply(bytes).unwrap()));
        }
        self.heard.extend(&*bytes);
        for frame in self.frames.drain(..) {
            let head = is_upgrade.then_some([0x82, frame.len() as u8]);
            for byte in head.into_iter().flatten().chain(frame) {
                replies.send(peer, |wire| wire.push(byte));
            }
        }
    }

    fn deadline(&self) -> Option<Moment> {
        None
    }
}

fn profile(protocol: &str, keys: &str) -> String {
    let room = if protocol == "colyseus" {
        "room = 'arena'"
    } else {
        ""
    };
    format!(
        "protocol = '{protocol}'
        load = {{ bots = 1, ramp = 0, duration = 3, rejoin = false, join_timeout = 2 }}
        [{protocol}]
        {room}
        {keys}"
    )
}

fn play(protocol: &str, keys: &str, frames: &[&[u8]]) -> (Results, Vec<u8>) {
    let mut server = Scripted {
        frames: frames.iter().map(|it| it.to_vec()).collect(),
        ..Scripted::default()
    };
    let web = Box::new(|_| {
        Ok(WebResponse {
            status: 200,
            body: SEAT.into(),
            body_bytes: SEAT.len() as u64,
            cookies: Vec::new(),
        })
    });
    let results = Simulation {
        web,
        ..Simulation::of(profile(protocol, keys))
    }
    .run(&mut server);
    (results, server.heard)
}

#[track_caller]
fn fails(protocol: &str, keys: &str, frames: &[&[u8]], expected: &str) {
    let errors = errors(&play(protocol, keys, frames).0);
    assert!(
        matches!(&errors[..], [only] if only.contains(expected)),
        "{expected}: {errors:?}"
    );
}

fn packet(kind: u8, body: impl AsRef<[u8]>) -> Vec<u8> {
    [
        &[kind],
        &(body.as_ref().len() as u32).to_be_bytes()[1..],
        body.as_ref(),
    ]
    .concat()
}

#[test]
fn each_fault_of_colyseus_is_named() {
    let (request, state) = (
        "login = { type = 'a', reply = true }",
        "login.reply = '$state'",
    );
    let custom = b"\x0a\x01t\x06schema\x80\x01\xff\x01\x80\x00\x02\xff\x02\x82\x03\xff\x03\x80\x00\x04\xff\x04\x81\xa3vec";
    for (keys, frames, expected) in [
        ("", &[][..], "hello timeout"),
        ("", &[&b"\x0a\x09t"[..]], "bad_frame"),
        (
            "",
            &[b"\x0b\xcd\x0c\x02\xa4late"],
            "join_refused: the room sent the error 524: late",
        ),
        ("", &[COLYSEUS_JOIN, b"\x0b\x01\xa2no"], "room_error"),
        ("", &[COLYSEUS_JOIN, b"\x0c"], "kicked"),
        (
            "",
            &[COLYSEUS_JOIN, b"\x0d\xdb\xff\xff\xff\xff"],
            "bad_frame",
        ),
        ("", &[COLYSEUS_JOIN, b"\x8f\x00"], "bad_frame"),
        (request, &[b"\x0a\x01t\x04none"], "no_requests"),
        (
            request,
            &[COLYSEUS_JOIN, b"\x16\x00\x01\xa4full"],
            "error_reply: a was answered with an error: \"full\"",
        ),
        (
            state,
            &[COLYSEUS_JOIN],
            "bad_state: the room's state cannot be read: the room has none",
        ),
        (state, &[custom], "it has the custom type `vec`"),
    ] {
        fails("colyseus", keys, frames, expected);
    }
}

#[test]
fn a_state_that_nothing_reads_is_not_decoded() {
    let frames = [
        &b"\x0a\x01t\x06schema\x01\x80"[..],
        b"\x8f12345678\xff",
        b"\x0d\xa2hi",
    ];
    let (results, _) = play("colyseus", "login.reply = 'hi'", &frames);
    assert_eq!(
        (counts(&results, "join"), errors(&results).len()),
        ((1, 0), 0)
    );
}

#[test]
fn each_fault_of_pomelo_is_named() {
    let plain = packet(1, r#"{"code":200,"sys":{}}"#);
    let schema = r#"{"r":{"n":{"option":"repeated","type":"uInt32","tag":1},"m":{"option":"optional","type":"M","tag":2},"__tags":{"1":"n","2":"m"}},
        "message M":{"m":{"option":"optional","type":"M","tag":2},"__tags":{"2":"m"}}}"#;
    let packed = packet(
        1,
        format!(r#"{{"code":200,"sys":{{"protos":{{"server":{schema},"client":{schema}}}}}}}"#),
    );
    let deep = (0..70).fold(Vec::new(), |inner: Vec<u8>, _| {
        [
            &[0x12, inner.len() as u8 | 0x80, (inner.len() >> 7) as u8],
            &inner[..],
        ]
        .concat()
    });
    let login = "login = { type = 'r', reply = true }";
    for (frames, expected) in [
        (vec![], "hello timeout"),
        (vec![b"HTTP/1.1 400".to_vec()], "which Pomelo does not have"),
        (vec![b"\x04\xff\xff\xff".to_vec()], "the limit is 1 MiB"),
        (
            vec![packet(1, "x")],
            "the answer to the handshake cannot be read",
        ),
        (
            vec![packet(1, r#"{"code":501}"#)],
            "join_refused: the server refused the handshake with code 501",
        ),
        (
            vec![packet(1, r#"{"code":200,"sys":{"serializer":"protobuf"}}"#)],
            "wrong_payload",
        ),
        (vec![packet(4, b"\x04\x01{}")], "no response and no push"),
        (vec![plain.clone(), plain.clone()], "out of turn"),
        (
            vec![plain.clone(), packet(4, b"\x07\x00\x09{}")],
            "the route 9 is not in the server's dictionary",
        ),
        (
            vec![plain.clone(), packet(4, b"\x14\x01{}")],
            "a compressed payload cannot be read",
        ),
        (
            vec![plain.clone(), packet(4, b"\x24\x01\"no\"")],
            "error_reply: r was answered with an error: \"no\"",
        ),
        (
            vec![plain.clone(), packet(4, b"\x04\x01{\"code\":500}")],
            "error_reply",
        ),
        (
            vec![plain, packet(5, r#"{"reason":"bye"}"#)],
            "kicked: the server kicked the bot: \"bye\"",
        ),
        (
            vec![
                packed.clone(),
                packet(4, b"\x04\x01\x08\xff\xff\xff\xff\x0f\x01"),
            ],
            "cut short",
        ),
        (
            vec![packed.clone(), packet(4, [b"\x04\x01", &deep[..]].concat())],
            "nested over 64 deep",
        ),
    ] {
        fails(
            "pomelo",
            login,
            &Vec::from_iter(frames.iter().map(Vec::as_slice)),
            expected,
        );
    }
    fails(
        "pomelo",
        "login = { type = 'r', fields.q = 1 }",
        &[&packed],
        "the server's schema has no field `q`",
    );
}

#[test]
fn pomelo_numbers_its_routes_and_keeps_its_heartbeat_through_silence() {
    let agreed = packet(
        1,
        r#"{"code":200,"sys":{"heartbeat":0.9,"dict":{"a.b":258}}}"#,
    );
    let (_, heard) = play(
        "pomelo",
        "login = [{ type = 'a.b' }, { type = 'c' }]",
        &[&agreed],
    );
    let expected = [
        packet(2, ""),
        packet(4, b"\x03\x01\x02{}"),
        packet(4, b"\x02\x01c{}"),
        packet(3, "").repeat(3),
    ];
    assert!(heard.ends_with(&expected.concat()), "{heard:x?}");
}

#[test]
fn each_fault_of_socketio_is_named() {
    let [open, connect] = SOCKETIO_OPENING;
    for (frames, expected) in [
        (&[open][..], "hello timeout"),
        (
            &[open, br#"44{"message":"no"}"#],
            "join_refused: the server refused the handshake: \"no\"",
        ),
        (&[open, connect, b"41"], "kicked"),
        (&[open, connect, b"1"], "closed"),
        (&[open, connect, b"42{}"], "bad_frame"),
        (&[open, connect, b"4599999999999-[]"], "bad_frame"),
        (&[open, b"\x83\xa4type"], "bad_frame"),
    ] {
        fails("socketio", "", frames, expected);
    }
}

#[test]
fn several_arguments_are_a_list_and_other_namespaces_are_not_heard() {
    let keys = "login = [{ reply = 'a', expect = { 0 = 'x', '1.n' = 2 } }, { type = 'b', reply = true, expect.1 = 5 }]";
    let more = [
        &br#"42/other,["a",1]"#[..],
        br#"42[ "a" , "x", {"n":2}]"#,
        b"431[null,5]",
    ];
    let (results, _) = play("socketio", keys, &[&SOCKETIO_OPENING[..], &more].concat());
    assert_eq!(
        (counts(&results, "join"), errors(&results)),
        ((1, 0), vec![])
    );
}

#[test]
fn a_mistake_in_a_frameworks_table_names_its_key() {
    for (protocol, keys, expected) in [
        (
            "colyseus",
            "url = 'game.test'",
            "test.toml:5: colyseus.url: must start with ws://",
        ),
        (
            "colyseus",
            "options.a = '{nmae}'",
            "test.toml:5: colyseus.options.a: {nmae} is no column",
        ),
        ("colyseus", "method = 'joinOrCraete'", "joinOrCreate"),
        (
            "colyseus",
            "move.type = -1",
            "colyseus.move.type: `-1` must be a name",
        ),
        (
            "pomelo",
            "arq.mtu = 500",
            "pomelo.arq: needs pomelo.transport = \"kcp\"",
        ),
        (
            "pomelo",
            "url = 'ws://a.test'\ntls = true",
            "pomelo.tls: needs pomelo.transport = \"tcp\"",
        ),
        (
            "socketio",
            "namespace = 'a,b'",
            "socketio.namespace: can hold no comma",
        ),
        ("socketio", "handshake = 3", "socketio.handshake"),
    ] {
        let problem = scenario(&profile(protocol, keys), 0)
            .err()
            .expect(keys)
            .to_string();
        assert!(problem.contains(expected), "{expected}: {problem}");
    }
}
