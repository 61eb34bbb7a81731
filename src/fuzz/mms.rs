//! MikuMikuSpace frames and web replies to a bot, and frames to the practice server. The setting is
//! the role, and the size of a read.

use std::cell::LazyCell;
use std::sync::{Arc, LazyLock};

use super::visit::{FakePeer, FuzzedBot, PartKind, reads, scenario, serve};
use super::{Target, seed};
use crate::model::{Computed, Failure, Job, Moment};
use crate::practice::mms::{Kind, MmsServer, Options, ServerKey, Site};
use crate::protocol::mms::cipher::{Encryptor, Offer, SessionKey};
use crate::protocol::mms::{VERSION, frame};
use crate::scenario::Scenario;

pub const MMS: Target = Target { run, seeds };

const BOT: u8 = 0;
const TRACED_BOT: u8 = 1;
/// Only this one reads the server's RSA key, which is slow.
const CAREFUL_BOT: u8 = 2;
const SERVER: u8 = 3;
const SESSION_KEY: &[u8] = b"0123456789abcdef fedcba9876543210";
const PROFILE: &str = "
    protocol = 'mms'
    load.bots = 1
    load.duration = 1
    accounts.password = 'secret'
    script.repeat = [{ every = 5, steps = [{ chat = 'hello', wait_for = 'hello' }] }]
    mms.register = true
    mms.web_url = 'https://server.test/'";

static KEY: LazyLock<Arc<ServerKey>> = LazyLock::new(|| Arc::new(ServerKey::new(1024)));
static SITE: LazyLock<Arc<Site>> = LazyLock::new(Arc::default);
/// For the practice server, whose key is new in each process.
static OFFER: LazyLock<Offer> = LazyLock::new(|| KEY.credentials.offer(VERSION).unwrap());

thread_local! {
    static SCENARIO: LazyCell<Scenario> = LazyCell::new(|| scenario(PROFILE));
}

/// `Message` is a name, a space and data, under AES. `Outer` is the same after an id, in the clear.
/// `Inner` is a client's part of the handshake.
struct Peer {
    role: u8,
    read_size: u8,
    cipher: Encryptor,
}

fn session_key() -> SessionKey {
    SessionKey::parse(SESSION_KEY).unwrap()
}

fn write(wire: &mut Vec<u8>, id: u8, message: &[u8], cipher: Option<&mut Encryptor>) {
    let mut halves = message.splitn(2, |&byte| byte == b' ');
    let name = String::from_utf8_lossy(halves.next().unwrap_or_default());
    frame::write(wire, id, &name, halves.next().unwrap_or_default(), cipher);
}

impl FakePeer for Peer {
    fn encode(&mut self, _: Moment, step: PartKind, bytes: &[u8]) -> Vec<Vec<u8>> {
        let mut wire = Vec::new();
        match (step, bytes) {
            (PartKind::Message, _) => write(&mut wire, frame::AES, bytes, Some(&mut self.cipher)),
            (PartKind::Outer, [id, message @ ..]) => write(&mut wire, *id, message, None),
            (PartKind::Inner, _) if self.role == SERVER => {
                frame::write(&mut wire, frame::PLAIN, "GET", b"", None);
                frame::write(&mut wire, frame::RSA, "AES", &OFFER.sealed, None);
                self.cipher = OFFER.key.encryptor();
            }
            (PartKind::Inner, _) => self.cipher = session_key().encryptor(),
            _ => wire.extend_from_slice(bytes),
        }
        reads(wire, self.read_size)
    }

    /// Swaps the bot's new key for one that this end knows.
    fn compute(&mut self, job: Job) -> Computed {
        let offer: Result<Offer, Failure> = match self.role {
            CAREFUL_BOT => *job().downcast().unwrap(),
            _ => Ok(Offer {
                key: session_key(),
                sealed: Vec::new(),
            }),
        };
        let key = session_key();
        Box::new(offer.map(|offer| Offer { key, ..offer }))
    }
}

fn run(input: &[u8]) -> bool {
    let Some((&[role, read_size], steps)) = input.split_first_chunk() else {
        return false;
    };
    let mut peer = Peer {
        role,
        read_size,
        cipher: session_key().encryptor(),
    };
    if role == SERVER {
        let options = Options {
            kind: [Kind::Source, Kind::Talk][usize::from(read_size % 2)],
            key: Some(Arc::clone(&KEY)),
            flood_guard: true,
            one_frame_a_read: false,
            room_size: 2,
            models: 2,
        };
        let mut server = MmsServer::new(options, Arc::clone(&SITE));
        return serve(&mut server, |it| SITE.answer(it), &mut peer, steps);
    }
    let mut visit = SCENARIO.with(|scenario| FuzzedBot::new(scenario, false).unwrap());
    visit.is_traced = role == TRACED_BOT;
    visit.play(&mut peer, steps)
}

/// Each message, and then a pause.
fn conversation(messages: &[&str]) -> Vec<Vec<u8>> {
    let both = |message: &&str| [PartKind::Message.with(message), PartKind::Wait.with([8])];
    messages.iter().flat_map(both).collect()
}

fn seeds() -> Vec<Vec<u8>> {
    let told = conversation(&[
        "REGST SUCCESS 1 bot0 2",
        "SETPOS 0 9 0 0 0 0 1 ",
        "POS OK",
        "LIST 2 0 9 0 0 0 0 1 bot 1",
        "LIST 3 b 0 9 0 0 0 0 1 7 ",
        r#"ACCESS {"access_key":"abc","model_id":7}"#,
        "POS 2 10 9 20 0.000 0.000 0.000 1.000 ",
        "DIR 2 0.1 0 0.1 0",
        "STATE 2 1",
        "RES 2 hello",
        "MOV DL x",
    ]);
    let mut seeds = Vec::new();
    for (role, read_size) in [(BOT, 0), (TRACED_BOT, 5), (CAREFUL_BOT, 0)] {
        let credential = |start: &[u8], value: &[u8]| {
            PartKind::Outer.with([start, if role == CAREFUL_BOT { value } else { b"" }].concat())
        };
        let handshake = vec![
            PartKind::Web.with(format!(r#"{{"releases":{{"version":"{VERSION}"}}}}"#)),
            credential(b"\x01KEY ", &KEY.credentials.public_key),
            credential(b"\x02SIGN ", &KEY.credentials.signature),
            PartKind::Wait.with([40]),
        ];
        let rekey = vec![
            PartKind::Web.with("PK"),
            PartKind::Outer.with("\x01HELP "),
            PartKind::Inner.with(""),
            PartKind::Message.with("LIST 0"),
            PartKind::Raw.with("AUhFTFAg\n\0"),
        ];
        let steps = [handshake, told.clone(), rekey].concat();
        seeds.push(seed(&[role, read_size], &steps));
    }
    let mut sent = conversation(&[
        "REGST a@example.test secret bot",
        "LOGIN a@example.test secret",
        "POS 10 9 20 0.000 0.000 0.000 1.000 ",
        "DIR 0.1 0 0.1 0",
        "STATE 1",
        "RES hello",
        "DL 1",
        "MOV REQUEST x",
        "MOV READY",
    ]);
    sent.insert(0, PartKind::Inner.with(""));
    sent.push(PartKind::Web.with("GET /access?accesskey=abc\n"));
    seeds.push(seed(&[SERVER, 0], &sent));
    seeds
}
