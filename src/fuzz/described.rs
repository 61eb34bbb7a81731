//! What a server sends to a bot on WebSocket, TCP or UDP, in each framing and format. The setting is
//! the kind of game, whether to trace, and the size of a read.

use std::cell::LazyCell;

use super::visit::{FakePeer, FuzzedBot, PartKind, reads, scenario, serve};
use super::{Target, frameworks, repository, seed};
use crate::model::Moment;
use crate::practice::rooms::link::upgrade_reply;
use crate::practice::rooms::{Rooms, Wire};
use crate::practice::web::Response;
use crate::protocol::described::transport::websocket::frame;
use crate::scenario::Scenario;

pub const DESCRIBED: Target = Target { run, seeds };

struct Game {
    protocol: &'static str,
    keys: &'static str,
    /// What takes a bot into the world and through some play. Over WebSocket, each is one frame.
    story: &'static [&'static [u8]],
}

const PLAY: &str = "
    move = { type = 3, fields = { x = '{x * 10}', z = '{z}' } }
    relay = { type = 4, each = 'all', who = 'id', x = 'x', z = 'z' }
    action = { type = 5, reply = 4, match.all.'*'.id = '{rpc}' }
    login = { type = 1, reply = 2, capture = { x = 'x' } }";

const GAMES: [Game; 6] = [
    Game {
        protocol: "websocket",
        keys: "envelope = { type = 'h.t', rpc = 'h.id', body = 'd' }
            commands.4.nested.'all.*.more' = { payload = 'msgpack', base64 = true }",
        story: &[
            br#"{"h":{"t":2,"id":1},"d":{"x":1.5}}"#,
            br#"{"h": {"t": "\u0034"}, "d": {"all": [{"id": 2, "x": 1, "z": -2e3, "more": "gaFhAQ=="}]}}"#,
        ],
    },
    Game {
        protocol: "tcp",
        keys: "envelope.type = 't'",
        story: &[b"{\"t\":2,\"x\":1}\r\n", b"{\"all\":{\"a\":{\"id\":2,\"x\":1,\"z\":2}},\"t\":4}\n"],
    },
    Game {
        protocol: "udp",
        keys: "payload = 'msgpack'\nenvelope = { type = '0', rpc = '1', body = '2' }",
        story: &[b"\x93\x02\x01\x81\xa1x\xca\x3f\xc0\0\0", b"\x93\x04\xc0\x81\xa3all\x91\x83\xa2id\xc4\x01a\xa1x\x01\xa1z\xd0\xfe"],
    },
    Game {
        protocol: "tcp",
        keys: "payload = 'bytes'
            header = { fields = ['length:varint', 'kind:1', 'command:varint'], length_covers = 'rest', control.beat = 9 }
            commands.2.layout = { x = 'f32', name = 'string:u8', rest = 'bytes' }
            commands.3.layout = { x = 'i32', z = 'f64' }
            commands.4.layout.all = ['varint', { id = 'u16', x = 'i8', z = 'bool', tags = ['2', 'string:1'] }]",
        story: &[b"\x08\x02\x02\0\0\xc0\x3f\x01a", b"\x01\x09", b"\x09\x00\x04\x01\x02\0\xff\x01ab"],
    },
    Game {
        protocol: "udp",
        keys: "compress = 'deflate'\nheader.fields = ['command:1']",
        story: &[b"\x02\x01\x07\0\xf8\xff{\"x\":1}", b"\x04\xab\xae\x05\0"],
    },
    Game {
        protocol: "websocket",
        keys: "proto = 'PROTO'
            envelope = { message = 'Envelope', type = 'kind', rpc = 'id', body = 'body' }
            commands = { 2 = 'Player', 3 = 'Player', 4 = 'State' }",
        story: &[b"\x08\x02\x12\x011\x1a\x05\x15\0\0\xc0\x3f", b"\x08\x04\x1a\x09\x0a\x07\x08\x02\x22\x03a\xffb"],
    },
];
/// After the games come the practice server's wires.
const WIRES: [Wire; 2] = [Wire::WebSocket, Wire::Lines];

impl Game {
    fn scenario(&self) -> Scenario {
        let Self { protocol, keys, .. } = self;
        let keys = keys.replace("PROTO", &repository("tests/peers/described/envelope.proto"));
        let load = "load.bots = 1\nload.duration = 1\nprobes.rate = 10";
        scenario(&format!(
            "protocol = '{protocol}'\n{load}\n[{protocol}]\n{keys}\n{PLAY}"
        ))
    }
}

thread_local! {
    static SCENARIOS: LazyCell<Vec<Scenario>> = LazyCell::new(|| GAMES.iter().map(Game::scenario).collect());
}

/// Over WebSocket, `Message` gets a frame around it. Any other part is sent as it is.
struct Peer {
    has_frames: bool,
    is_client: bool,
    /// Whether it answers the upgrade by itself.
    consents: bool,
    read_bytes: u8,
}

impl FakePeer for Peer {
    fn encode(&mut self, _: Moment, part: PartKind, bytes: &[u8]) -> Vec<Vec<u8>> {
        let mut wire = Vec::new();
        match part {
            PartKind::Message if self.has_frames && self.is_client => {
                frame::write(frame::TEXT, bytes, [1, 2, 3, 4], &mut wire)
            }
            PartKind::Message if self.has_frames => {
                wire = [&[0x82, 127][..], &(bytes.len() as u64).to_be_bytes(), bytes].concat()
            }
            _ => wire.extend_from_slice(bytes),
        }
        reads(wire, self.read_bytes)
    }

    fn hear(&mut self, _: Moment, bytes: &mut [u8]) -> Vec<Vec<u8>> {
        Vec::from_iter(upgrade_reply(bytes).filter(|_| self.consents))
    }
}

/// The first byte of an input that is for a framework.
const FRAMEWORK: u8 = 0xf0;

fn run(input: &[u8]) -> bool {
    if let Some(rest) = input.strip_prefix(&[FRAMEWORK]) {
        return frameworks::run(rest);
    }
    let Some((&[setting, switches, read_bytes], parts)) = input.split_first_chunk() else {
        return false;
    };
    let setting = usize::from(setting) % (GAMES.len() + WIRES.len());
    let mut peer = Peer {
        has_frames: false,
        is_client: true,
        consents: switches != 0xff,
        read_bytes,
    };
    let Some(game) = GAMES.get(setting) else {
        let wire = WIRES[setting - GAMES.len()];
        peer.has_frames = wire == Wire::WebSocket;
        return serve(
            &mut Rooms::new(wire),
            |_| Response::new(404, ""),
            &mut peer,
            parts,
        );
    };
    (peer.has_frames, peer.is_client) = (!["tcp", "udp"].contains(&game.protocol), false);
    let mut bot = SCENARIOS.with(|all| FuzzedBot::new(&all[setting], false).unwrap());
    bot.is_traced = switches % 2 == 1;
    bot.play(&mut peer, parts)
}

fn seeds() -> Vec<Vec<u8>> {
    let told = |story: &[&[u8]]| {
        Vec::from_iter(
            story
                .iter()
                .flat_map(|it| [PartKind::Message.with(it), PartKind::Wait.with([4])]),
        )
    };
    let mut seeds = Vec::from_iter(
        (0..)
            .zip(&GAMES)
            .map(|(setting, game)| seed(&[setting, 1, 0], &told(game.story))),
    );
    let frames = PartKind::Raw.with(b"\x01\x01{\x89\x01a\x80\x7e\0\x01}\x88\x04\x03\xe8ok");
    seeds.push(seed(
        &[0, 0, 3],
        &[told(GAMES[0].story), vec![frames]].concat(),
    ));
    let play = told(&[
        b"{\"t\":\"hello\"}\n",
        b"{\"t\":\"skill\",\"id\":2}\n",
        b"{\"t\":\"move\",\"d\":{\"x\":1}}\n",
    ]);
    let upgrade = vec![PartKind::Raw.with("GET / HTTP/1.1\r\nSec-WebSocket-Key: a\r\n\r\n")];
    seeds.push(seed(
        &[GAMES.len() as u8, 0, 0],
        &[upgrade, play.clone()].concat(),
    ));
    seeds.push(seed(&[GAMES.len() as u8 + 1, 0, 0], &play));
    seeds.extend(
        frameworks::seeds()
            .iter()
            .map(|it| [&[FRAMEWORK], &it[..]].concat()),
    );
    seeds
}
