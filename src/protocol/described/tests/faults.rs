//! Servers that send what no server should, or send it in pieces.

use super::{counts, errors, run};
use crate::model::Moment;
use crate::practice::rooms::link::upgrade_reply;
use crate::practice::{Event, Replies, Service};

const WEBSOCKET: &str = "protocol = 'websocket'
    load = { bots = 1, ramp = 0, duration = 3, rejoin = false, join_timeout = 2 }
    [websocket]
    envelope.type = 't'
    login = { reply = 'hi' }";

/// Says its pieces after the bot's first write.
struct Scripted {
    upgrades: bool,
    pieces: Vec<Vec<u8>>,
    heard: Vec<u8>,
}

impl Service for Scripted {
    fn handle(&mut self, _: Moment, event: Event<'_>, replies: &mut Replies) {
        if let Event::Received(peer, bytes) = event {
            let first = std::mem::take(&mut self.upgrades).then(|| upgrade_reply(bytes).unwrap());
            self.heard.extend(bytes.iter().filter(|_| first.is_none()));
            for piece in first.into_iter().chain(self.pieces.drain(..)) {
                piece
                    .chunks(16_000)
                    .for_each(|it| replies.send(peer, |wire| wire.extend(it)));
            }
        }
    }

    fn deadline(&self) -> Option<Moment> {
        None
    }
}

fn scripted(upgrades: bool, pieces: impl IntoIterator<Item = Vec<u8>>) -> Scripted {
    Scripted {
        upgrades,
        pieces: pieces.into_iter().collect(),
        heard: Vec::new(),
    }
}

#[test]
fn a_message_in_fragments_around_a_ping_is_read_a_byte_at_a_time() {
    let bytes = b"\x01\x05{\"t\":\x89\x02ab\x80\x05\"hi\"}";
    let mut server = scripted(true, bytes.map(|byte| vec![byte]));
    let results = run(WEBSOCKET.to_owned(), &mut server);
    assert_eq!(
        (errors(&results).len(), counts(&results, "join")),
        (0, (1, 0))
    );
    let [0x8a, 0x82, mask_a, mask_b, _, _, a, b, 0x88, ..] = server.heard[..] else {
        panic!("{:x?} is no pong and close", server.heard)
    };
    assert_eq!([a ^ mask_a, b ^ mask_b], *b"ab");
}

#[test]
fn each_fault_of_a_websocket_ends_the_bot_with_its_cause() {
    let fragment = |first: u8| [&[first, 126, 0xff, 0xff][..], &[b' '; 0xffff]].concat();
    let endless = [fragment(1), fragment(0).repeat(17)].concat();
    let long_head = [&b"HTTP/1.1 101 OK\r\nx: "[..], &[b'a'; 70_000]].concat();
    for (upgrades, bytes, expected) in [
        (
            false,
            &b"HTTP/1.1 404 No\r\n\r\n"[..],
            "hello upgrade_refused: the server answered the upgrade with HTTP status 404",
        ),
        (false, b"HTTP/1.1 429 No\r\n\r\n", "hello rate_limited"),
        (
            false,
            b"HTTP/1.1 101 OK\r\n\r\n",
            "Sec-WebSocket-Accept is wrong",
        ),
        (false, b"\x15\x03\x01", "is not HTTP"),
        (false, &long_head, "is not HTTP"),
        (
            false,
            b"HTTP/1.1 1",
            "hello timeout: the server did not let the bot in within 2s: it had not finished its opening",
        ),
        (
            true,
            b"\x82\x7f\xff\xff\xff\xff\xff\xff\xff\xff",
            "over the limit of 1 MiB",
        ),
        (true, &endless, "a message of over 1 MiB"),
        (true, b"\xc1\x00", "bad_frame"),
        (true, b"\x80\x00", "out of turn"),
        (true, b"\x89\x7e\x01\x00", "too long for a control frame"),
        (
            true,
            b"\x88\x06\x0f\xa2full",
            "login closed: the server closed the WebSocket with code 4002 full",
        ),
    ] {
        let errors = errors(&run(
            WEBSOCKET.to_owned(),
            &mut scripted(upgrades, [bytes.to_vec()]),
        ));
        assert!(
            matches!(&errors[..], [only] if only.contains(expected)),
            "{expected}: {errors:?}"
        );
    }
}

#[test]
fn each_fault_of_a_stream_ends_the_bot_with_its_cause() {
    let deep = format!("{{\"t\":2,\"d\":{}\n", "[".repeat(100_000));
    let header = "header = { fields = ['length:varint', 'command:1'], length_covers = 'rest' }";
    let pack = [&[0xa1, 0x8d, 0x06, 2][..], &[0x91; 100_000]].concat();
    for (keys, bytes, expected) in [
        (
            "envelope.type = 't'",
            &vec![b' '; 1_100_000][..],
            "a line is over the limit",
        ),
        ("envelope.type = 't'", deep.as_bytes(), "bad_payload"),
        (
            "envelope.type = 't'\ntls = true",
            b"HTTP/1.1 400 No\r\n\r\n",
            "hello tls: TLS failed",
        ),
        (
            header,
            b"\xff\xff\xff\xff\xff\x02",
            "over the limit of 1 MiB",
        ),
        (header, b"\x00\x02", "less than the header"),
        (
            &format!("{header}\npayload = 'msgpack'"),
            &pack,
            "bad_payload",
        ),
        (
            &format!("{header}\ncompress = 'zlib'"),
            b"\x03\x02ab",
            "bad_payload",
        ),
        (
            &format!("{header}\ncommands.2.layout.a = ['u32', 'u8']"),
            b"\x05\x02\xff\xff\xff\xff",
            "ends before its layout",
        ),
    ] {
        let profile = WEBSOCKET
            .replace("websocket", "tcp")
            .replace("envelope.type = 't'", keys)
            .replace("reply = 'hi'", "type = 1, reply = 2");
        let errors = errors(&run(profile, &mut scripted(false, [bytes.to_vec()])));
        assert!(
            matches!(&errors[..], [only] if only.contains(expected)),
            "{expected}: {errors:?}"
        );
    }
}

#[test]
fn a_control_frame_is_shorter_than_the_header_both_ways() {
    let keys = "header = { fields = ['length:4', 'kind:1', 'command:2', 'rpc:2'], byte_order = 'big', length_covers = 'rest', request_kind = 0, reply_kind = 0, control.beat = 0x80 }
        payload = 'none'
        on = [{ type = 'beat', answer.type = 'beat' }]";
    let profile = WEBSOCKET
        .replace("websocket", "tcp")
        .replace("envelope.type = 't'", keys)
        .replace("reply = 'hi'", "type = 7, reply = 7");
    let mut server = scripted(
        false,
        [hex::decode("0000000180000000050000070001").unwrap()],
    );
    let results = run(profile, &mut server);
    assert_eq!(
        (errors(&results).len(), counts(&results, "join")),
        (0, (1, 0))
    );
    assert_eq!(hex::encode(server.heard), "0000000500000700010000000180");
}
