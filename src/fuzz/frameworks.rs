//! Frames from Colyseus, Pomelo and Socket.IO to a bot. The setting is the framework, and whether to trace.

use std::cell::LazyCell;

use super::seed;
use super::visit::{FakePeer, FuzzedBot, PartKind, scenario};
use crate::model::Moment;
use crate::practice::rooms::link::upgrade_reply;
use crate::scenario::Scenario;

const SHARED: &str = "
    move = { type = 'move', fields = { x = '{x}', z = '{z}' } }
    action = { type = 'skill', fields.id = 3, reply = true, expect.done = 3 }";
const TABLES: [(&str, &str); 3] = [
    (
        "colyseus",
        "room = 'arena'\nlogin = { reply = '$state', capture.x = 'players.$me.x' }\nrelay = { each = 'players', x = 'x' }",
    ),
    (
        "pomelo",
        "login = { type = 'join', reply = true }\nrelay = { type = 'moved', who = 'name', x = 'x' }",
    ),
    (
        "socketio",
        "login = { type = 'join', reply = true }\non = [{ type = 'ask', answer.type = 'ask' }]",
    ),
];
const POMELO: usize = 1;

thread_local! {
    static SCENARIOS: LazyCell<[Scenario; 3]> = LazyCell::new(|| {
        TABLES.map(|(name, keys)| {
            scenario(&format!("protocol = '{name}'\nload.bots = 1\nload.duration = 1\nprobes.rate = 10\n[{name}]\n{keys}{SHARED}"))
        })
    });
}

/// `Message` is one frame of a WebSocket, or for Pomelo a packet's type and its body.
struct Peer {
    is_pomelo: bool,
}

impl FakePeer for Peer {
    fn encode(&mut self, _: Moment, step: PartKind, bytes: &[u8]) -> Vec<Vec<u8>> {
        vec![match (step, bytes) {
            (PartKind::Raw, _) => bytes.to_vec(),
            (_, [kind, body @ ..]) if self.is_pomelo => {
                [&[*kind], &(body.len() as u32).to_be_bytes()[1..], body].concat()
            }
            _ => [&[0x82, 126], &(bytes.len() as u16).to_be_bytes(), bytes].concat(),
        }]
    }

    fn hear(&mut self, _: Moment, bytes: &mut [u8]) -> Vec<Vec<u8>> {
        Vec::from_iter(upgrade_reply(bytes))
    }
}

pub fn run(input: &[u8]) -> bool {
    let Some((&[framework, is_traced], steps)) = input.split_first_chunk() else {
        return false;
    };
    let framework = usize::from(framework) % TABLES.len();
    let mut bot = SCENARIOS.with(|all| FuzzedBot::new(&all[framework], false).unwrap());
    bot.is_traced = is_traced % 2 == 1;
    bot.play(
        &mut Peer {
            is_pomelo: framework == POMELO,
        },
        steps,
    )
}

/// An empty frame stands for a wait.
fn frames<'a>(all: impl IntoIterator<Item = &'a [u8]>) -> Vec<Vec<u8>> {
    let part = |frame: &[u8]| {
        if frame.is_empty() {
            PartKind::Wait.with([4])
        } else {
            PartKind::Message.with(frame)
        }
    };
    all.into_iter().map(part).collect()
}

fn colyseus() -> Vec<Vec<u8>> {
    // The root has a map and a list of a class, and a set of texts. The class has a float and a quantized byte.
    let description = b"\x80\x01\xff\x01\x80\x00\x02\x80\x01\x03\xff\x02\x80\x00\x82\x04\xff\x03\x80\x01\x82\x05\
        \xff\x04\x80\x00\x06\x80\x01\x09\x80\x02\x0a\xff\x05\x80\x00\x07\x80\x01\x08\
        \xff\x06\x80\xa7players\x81\xa3map\x82\x01\xff\x07\x80\xa1x\x81\xa7float32\xff\x08\x80\xa1z\x84\x0b\xff\x0b\x82\x08\
        \xff\x09\x80\xa1l\x81\xa5array\x82\x01\xff\x0a\x80\xa1s\x81\xa3set\x83\xa6string";
    let join = [
        b"\x0a\x01t\x06schema\xcc",
        &[description.len() as u8][..],
        description,
    ]
    .concat();
    let room = frames([
        &join[..],
        b"\x0e\x80\x01\x81\x04\x82\x05\xff\x01\x80\x00\xa1s\x02\xff\x02\x80\0\0\xc0\x3f\x81\x07",
        b"",
        b"\x8f12345678\xff\x04\x80\x00\x02\x81\x06\x06\xd5\x01\x0f\x60\x00\x02\x21\x02\xff\x05\x80\x00\xa1a\x40\x00\x0a",
        b"\x16\x00\x00\x81\xa4done\x03",
        b"\x12",
        b"\x0d\xa2hi\x90",
        b"\x0b\x01\xa2no",
    ]);
    [
        vec![PartKind::Web.with(r#"{"sessionId":"s","roomId":"r","processId":"p"}"#)],
        room,
    ]
    .concat()
}

fn pomelo() -> Vec<Vec<u8>> {
    let handshake = br#"{"code":200,"sys":{"heartbeat":1,"dict":{"moved":1},"protos":{
        "client":{"skill":{"id":{"option":"required","type":"int32","tag":1},"__tags":{}}},
        "server":{"join":{"m":{"option":"obj","type":"M","tag":1},"n":{"option":"repeated","type":"float","tag":2},"o":{"option":"repeated","type":"M","tag":3},"__tags":{"1":"m","2":"n","3":"o"}},
        "message M":{"key":{"option":"required","type":"string","tag":1},"value":{"option":"required","type":"sInt32","tag":2},"__tags":{"1":"key"}}}}}}"#;
    frames([
        &[b"\x01", &handshake[..]].concat()[..],
        b"\x04\x04\x01\x0a\x01\x01k\x03\x15\x01\0\0\xc0\x3f\x1a\x02\x0a\x00",
        b"",
        b"\x03",
        b"\x04\x07\x00\x01{\"name\":\"a\",\"x\":1}",
        b"\x04\x34\x02\x78\x9c\xab\xae\x05\x00\x01\x75\x00\xf9",
        b"\x05{}",
    ])
}

fn socketio() -> Vec<Vec<u8>> {
    let texts = [
        "0{}",
        "40{}",
        "430[{}]",
        "",
        "2",
        r#"431[{"done":3}]"#,
        r#"451-7["ask",{"num":0},2]"#,
        "bytes",
        r#"42/a,["b"]"#,
        "44{}",
    ];
    frames(texts.map(str::as_bytes))
}

pub fn seeds() -> Vec<Vec<u8>> {
    (0..)
        .zip([colyseus(), pomelo(), socketio()])
        .map(|(framework, parts)| seed(&[framework, 1], &parts))
        .collect()
}
