//! Datagrams and web replies to a KCP bot, and datagrams to the practice server. The setting is the
//! kind of game, and whether to trace.

use std::cell::LazyCell;

use super::visit::{FakePeer, FuzzedBot, PartKind, scenario, serve};
use super::{Target, repository, seed};
use crate::model::{Failure, Moment};
use crate::practice::kcp::{Connection, Kcp, Portal, Settings};
use crate::protocol::described::cipher::noise::{self, Handshake, Progress};
use crate::protocol::described::codec::numbers::ByteOrder;
use crate::protocol::described::framing::header::layout::{Coverage, Head, Layout, NOTICE, REPLY};
use crate::protocol::described::protocols::kcp::built_in::{
    PRACTICE_PRIVATE_KEY, PRACTICE_PUBLIC_KEY,
};
use crate::protocol::described::transport::kcp::arq::{Mode, Tuning};
use crate::protocol::described::transport::kcp::wrapping::{Aes, Lane, Wrapping};
use crate::scenario::Scenario;

pub const KCP: Target = Target { run, seeds };

const CONV: u32 = 7;
const KCP2K_HELLO: u8 = 1;
const KCP2K_DATA: u8 = 3;
const COOKIE: u32 = 9;
const AES_KEY: &[u8] = b"0123456789abcdef";
const SHARED: &str = "
    protocol = 'kcp'
    load.bots = 1
    load.duration = 1
    probes.rate = 10
    accounts.password = 'secret'
    script.join = [
        { send = 'hello' },
        { send = 'MatchRequest', wait_for = 'MatchNotice' },
        { connect = '{match_address}' },
    ]
    [kcp]
    conv = 7";
const WEB: &str = "channel = 'none'
    server_list.url = 'https://{target}/servers'
    auth.url = 'https://{target}/login'";
const OWN_HEADER: &str = "channel = 'none'
    arq.stream = true
    header.fields = ['0xA7:1', 'length:8', 'command:2', 'crc32:4']
    header.byte_order = 'big'
    header.length_covers = 'rest'";

#[derive(Clone, Copy, PartialEq)]
enum Game {
    Plain,
    Noise,
    Web,
    KcpGo,
    Kcp2k,
    OwnHeader,
    /// A schema with `oneof`, imports and bytes.
    Arena,
    PracticeServer,
}

use Game::*;
const GAMES: [Game; 8] = [
    Plain,
    Noise,
    Web,
    KcpGo,
    Kcp2k,
    OwnHeader,
    Arena,
    PracticeServer,
];

impl Game {
    fn scenario(self) -> Scenario {
        let table = match self {
            Plain | PracticeServer => "channel = 'none'",
            Noise => "",
            Web => WEB,
            KcpGo => "channel = 'none'\nwrapping = 'kcp-go'\naes_key = '0123456789abcdef'",
            Kcp2k => "channel = 'none'\nwrapping = 'kcp2k'",
            OwnHeader => OWN_HEADER,
            Arena => {
                let folder = repository("tests/peers/kcp");
                let text = std::fs::read_to_string(format!("{folder}/arena.toml")).unwrap();
                let text = (text.replace("\"proto/", &format!("\"{folder}/proto/")))
                    .replace("Noise_NK_25519_AESGCM_SHA256", "none")
                    .replace(", server_key = \"key\"", "");
                return scenario(&format!("load.bots = 1\nload.duration = 1\n{text}"));
            }
        };
        scenario(&format!("{SHARED}\n{table}"))
    }

    fn stack(self) -> Stack {
        let mut layout = match self {
            OwnHeader => Layout::parse(&["0xA7:1", "length:8", "command:2", "crc32:4"]).unwrap(),
            Arena => Layout::parse(&["0xA7:1", "length:4", "command:2", "crc32:4"]).unwrap(),
            _ => Layout::default(),
        };
        if let OwnHeader | Arena = self {
            (layout.order, layout.length_covers) = (ByteOrder::Big, Coverage::Rest);
        }
        if self == Arena {
            layout.checksum_covers = Coverage::All;
        }
        let wrapping = match self {
            KcpGo => Wrapping::KcpGo(Aes::new(AES_KEY)),
            Kcp2k => Wrapping::Kcp2k,
            _ => Wrapping::Plain,
        };
        // This end reads no acknowledgements but Noise's, so its window must hold a whole input.
        let tuning = Tuning {
            send_window: 128,
            ..Mode::Fast.into()
        };
        Stack {
            tuning,
            wrapping,
            layout,
        }
    }
}

struct Stack {
    tuning: Tuning,
    wrapping: Wrapping,
    layout: Layout,
}

impl Stack {
    fn connect(&self) -> Connection {
        let mut connection = Connection::new(Moment::START, CONV, self.tuning);
        if let Wrapping::Kcp2k = self.wrapping {
            connection.arq.send(&[KCP2K_HELLO], false).unwrap();
        }
        connection
    }
}

thread_local! {
    static SCENARIOS: LazyCell<[Scenario; 8]> = LazyCell::new(|| GAMES.map(Game::scenario));
}

/// `Message` is a kind, an `rpc`, a command and a payload. `Inner` is one of KCP's messages, header
/// and all. `Outer` is segments, which only get their wrapping.
struct Peer {
    stack: Stack,
    connection: Connection,
    has_noise: bool,
}

impl Peer {
    fn send(&mut self, head: Head, payload: &[u8]) -> Result<(), Failure> {
        let mut frame = self.connection.frame(&self.stack.layout, head, payload)?;
        if let Wrapping::Kcp2k = self.stack.wrapping {
            frame.insert(0, KCP2K_DATA);
        }
        self.connection.arq.send(&frame, false)
    }

    fn wrapped(&self, content: &[u8]) -> Vec<u8> {
        let mut datagram = Vec::new();
        (self.stack.wrapping).wrap(Lane::Reliable, COOKIE, content, &mut datagram);
        datagram
    }

    fn flush(&mut self, now: Moment) -> Vec<Vec<u8>> {
        let mut contents = Vec::new();
        (self.connection.arq).flush(now, |content| contents.push(content.to_vec()));
        contents.iter().map(|it| self.wrapped(it)).collect()
    }

    fn exchange_keys(&mut self, now: Moment, datagram: &mut [u8]) -> Option<()> {
        self.connection.arq.input(now, datagram).ok()?;
        let (head, payload) = self.connection.receive(now, &self.stack.layout).ok()??;
        (head.command == noise::DEFAULT_COMMAND).then_some(())?;
        let noise = noise::protocol(noise::DEFAULT_PROTOCOL).ok()?;
        let exchange = Handshake::await_client(&noise, PRACTICE_PRIVATE_KEY).ok()?;
        let step = exchange.advance(&payload).ok()?;
        let kind = REPLY;
        self.send(Head { kind, ..head }, &step.answer?).ok()?;
        if let Progress::Done(cipher) = step.progress {
            self.connection.cipher = Some(cipher);
        }
        Some(())
    }
}

impl FakePeer for Peer {
    fn encode(&mut self, now: Moment, step: PartKind, bytes: &[u8]) -> Vec<Vec<u8>> {
        // A message that is too long to send is left out.
        let _ = match (step, bytes) {
            (PartKind::Message, &[kind, rpc, high, low, ref payload @ ..]) => {
                let head = Head {
                    kind: kind.into(),
                    sequence: 0,
                    rpc: rpc.into(),
                    command: u16::from_be_bytes([high, low]).into(),
                };
                self.send(head, payload)
            }
            (PartKind::Inner, [_, ..]) => self.connection.arq.send(bytes, false),
            (PartKind::Outer, _) => return vec![self.wrapped(bytes)],
            _ => return vec![bytes.to_vec()],
        };
        self.flush(now)
    }

    fn hear(&mut self, now: Moment, datagram: &mut [u8]) -> Vec<Vec<u8>> {
        let listens = self.has_noise && self.connection.cipher.is_none();
        let answered = listens.then(|| self.exchange_keys(now, datagram)).flatten();
        answered.map_or(Vec::new(), |()| self.flush(now))
    }

    fn reconnect(&mut self) {
        self.connection = self.stack.connect();
    }
}

fn peer(game: Game) -> Peer {
    let stack = game.stack();
    Peer {
        connection: stack.connect(),
        stack,
        has_noise: game == Noise,
    }
}

fn run(input: &[u8]) -> bool {
    let Some((&[game, is_traced], steps)) = input.split_first_chunk() else {
        return false;
    };
    let game = GAMES[usize::from(game) % GAMES.len()];
    if game == PracticeServer {
        let portal = Portal::new(1);
        let mut server = Kcp::new(Settings {
            portal: portal.clone(),
            mode: Mode::Fast,
            encrypted: false,
            banned: vec!["banned".to_owned()],
            close_at: None,
        });
        let site = |request: &_| portal.respond(Moment::START, request);
        return serve(&mut server, site, &mut peer(game), steps);
    }
    let mut visit = SCENARIOS.with(|all| FuzzedBot::new(&all[game as usize], false).unwrap());
    visit.is_traced = is_traced % 2 == 1;
    visit.play(&mut peer(game), steps)
}

fn message(kind: u32, rpc: u8, command: u16, payload: &[u8]) -> Vec<u8> {
    PartKind::Message.with([&[kind as u8, rpc], &command.to_be_bytes(), payload].concat())
}

fn transcript(game: Game) -> Vec<Vec<u8>> {
    let wait = || PartKind::Wait.with([4]);
    let list = format!(
        r#"{{"servers":[{{"host":"a.test","port":1,"public_key":"{PRACTICE_PUBLIC_KEY}","open":true}}]}}"#
    );
    let mut steps = match game {
        Web => vec![
            PartKind::Web.with(list),
            PartKind::Web.with(r#"{"token":"t"}"#),
        ],
        Kcp2k => vec![PartKind::Inner.with([2, 0, 0, 0, 0])],
        Arena => {
            return vec![
                PartKind::Web.with(r#"{"code":0,"data":{"ticket":"t","conv":7}}"#),
                PartKind::Web.with(r#"{"data":{"zones":[{"state":"up","gate":"a.test:1"}]}}"#),
                message(0, 0, 0x101, b"\x0a\x0d\x09avatar..\x12\x02\x08\x01"),
                wait(),
                message(0, 0, 0x202, b"\x08\x07\x12\x02no"),
                message(0, 0, 0x301, b"\x0a\x02ab"),
                message(0, 0, 0x401, b"\x0a\x01b\x10\x02\x18\x07\x22\x01t"),
            ];
        }
        PracticeServer => {
            let login = message(1, 1, 13, b"\x0a\x03bot\x12\x05guest");
            let others = (9..25).map(|command| message(1, 2, command, b""));
            let web = PartKind::Web.with("POST /login\n{\"name\":\"bot\",\"password\":\"a\"}");
            return Vec::from_iter(
                [web, login, wait()]
                    .into_iter()
                    .chain(others)
                    .chain([wait()]),
            );
        }
        _ => Vec::new(),
    };
    steps.extend([
        message(REPLY, 1, 10, b"\x10\x01"),
        message(REPLY, 2, 14, b"\x08\x01\x10\x01\x1a\x05\x15\0\0\x80\x42"),
        wait(),
        message(REPLY, 3, 11, b"\x0a\x02hi\x12\x04bot0"),
        message(1, 9, 16, b"\x08\x05"),
        message(REPLY, 4, 17, b"\x08\x05"),
        message(REPLY, 5, 19, b"\x08\x01"),
        message(NOTICE, 0, 20, b"\x0a\x02hi"),
        wait(),
        message(NOTICE, 0, 24, b"\x0a\x08b.test:2"),
        wait(),
        message(NOTICE, 0, 12, b"\x0a\x02no"),
    ]);
    steps
}

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::from(GAMES.map(|game| seed(&[game as u8, 1], &transcript(game))));
    // The same once more as they are on the wire, so that mutations reach segments and headers.
    for (game, layer) in [
        (Plain, PartKind::Outer),
        (OwnHeader, PartKind::Outer),
        (Kcp2k, PartKind::Raw),
    ] {
        let mut peer = peer(game);
        let on_wire = |step: Vec<u8>| {
            if step[0] == PartKind::Message as u8 {
                layer.with(
                    peer.encode(Moment::START, PartKind::Message, &step[1..])
                        .concat(),
                )
            } else {
                PartKind::Wait.with([4])
            }
        };
        let steps = Vec::from_iter(transcript(game).into_iter().map(on_wire));
        seeds.push(seed(&[game as u8, 0], &steps));
    }
    seeds
}
