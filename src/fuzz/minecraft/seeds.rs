//! Valid Minecraft sessions in every release. The chunks are written by the tests' peer.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::{BOT, COMPRESS, SERVER, SUCCESS, SURVEY, TRACED_BOT};
use crate::fuzz::visit::PartKind;
use crate::fuzz::{repository, seed};
use crate::model::Point;
use crate::protocol::minecraft::ids::{Clientbound, Ids, Packet, Release, Serverbound, State};
use crate::protocol::minecraft::wire::Put;

/// One release for each layout of chunks. The tests take one, since the peer is slow to start.
const TERRAINS: &str = if cfg!(test) {
    "1.21.1"
} else {
    "1.8.8 1.9.4 1.13.2 1.14.4 1.15.2 1.16.1 1.16.5 1.17.1 1.18.2 1.19.4 1.20.2 1.21.1 26.1"
};
const STATUS: &str = r#"{"version":{"name":"x","protocol":767},"players":{"max":9,"online":1},
    "description":{"text":"§ca","extra":["b",{"translate":"c %s","with":[1]}]},
    "modinfo":{"modList":[]},"enforcesSecureChat":true}"#;
const JSON_TEXT: &str = r#"{"translate":"chat.type.text","with":["a",{"text":"hello"}]}"#;
const NBT_TEXT: &[u8] = b"\x0a\x08\0\x04text\0\x05hello\x09\0\x05extra\x08\0\0\0\x01\0\x01a\0";
/// On top of the peer's chunk.
const SPAWN: Point = Point {
    x: -40.5,
    y: 60.0,
    z: 88.5,
};

struct Transcript {
    release: Release,
    ids: Ids<Clientbound>,
    steps: Vec<Vec<u8>>,
}

impl Transcript {
    fn new(release: Release) -> Self {
        Self {
            release,
            ids: Ids::new(release),
            steps: Vec::new(),
        }
    }

    fn send(&mut self, state: State, packet: Clientbound, fields: &[u8]) {
        let message = |id| PartKind::Message.with([&[id as u8], fields].concat());
        self.steps.extend(self.ids.id(state, packet).map(message));
    }

    fn log_in(&mut self) {
        // 32 digits are a UUID as text, and their first half is one in binary.
        let success = Vec::from([SUCCESS]).string(&"1".repeat(32)).clone();
        self.steps.push(PartKind::Message.with(success));
    }

    fn finish_configuration(&mut self) {
        self.send(State::Configuration, Clientbound::FinishConfiguration, &[]);
    }

    fn spawn(&mut self) {
        let mut fields = Vec::new();
        if self.release >= Release::named("1.21.2").unwrap() {
            fields.u8(1);
        }
        fields.point(SPAWN).raw(&[0; 40]);
        self.send(State::Play, Clientbound::Position, &fields);
        self.steps.push(PartKind::Wait.with([30]));
    }

    fn join(mut self) -> Self {
        self.log_in();
        self.finish_configuration();
        self.send(State::Play, Clientbound::Login, &[0; 40]);
        self.spawn();
        self
    }

    fn told(mut self, role: u8, read_size: u8) -> Vec<u8> {
        self.steps.push(PartKind::Wait.with([4]));
        let place = Release::all().position(|it| it == self.release).unwrap();
        seed(&[role, place as u8, read_size], &self.steps)
    }
}

fn terrain(recording: &Value, is_cut: bool) -> Vec<u8> {
    let mut transcript =
        Transcript::new(Release::named(recording["version"].as_str().unwrap()).unwrap());
    transcript.log_in();
    let packets = ["packets", "respawns"].map(|key| recording[key].as_array().unwrap());
    let mut is_playing = false;
    for packet in packets[0].iter().chain(&packets[1][..1]) {
        let bytes = BASE64_STANDARD.decode(packet["bytes"].as_str().unwrap());
        let bytes = bytes.unwrap();
        let is_login = packet["state"] == "play" && !std::mem::replace(&mut is_playing, true);
        if is_login {
            transcript.finish_configuration();
        }
        let is_chunk = is_playing && !is_login && bytes.len() > 5000;
        match is_cut {
            true if is_chunk => transcript.steps.push(PartKind::Outer.with(&bytes[..1000])),
            _ if is_playing || bytes.windows(14).any(|it| it == b"dimension_type") => {
                transcript.steps.push(PartKind::Message.with(bytes));
            }
            _ => {}
        }
        if is_login || is_chunk {
            transcript.spawn();
        }
    }
    transcript.told(BOT, 0)
}

fn terrains() -> Vec<Vec<u8>> {
    let mut node = Command::new("node");
    node.arg(repository("tests/peers/terrain/chunks.js"));
    let output = node.args(TERRAINS.split(' ')).output().unwrap();
    assert!(
        output.status.success(),
        "run tools/test to install the peers"
    );
    let recordings = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    let both = |recording: Value| [true, false].map(|is_cut| terrain(&recording, is_cut));
    recordings.map(Result::unwrap).flat_map(both).collect()
}

/// A stay for each packet, in which it comes last: as zeros, or as either kind of text.
fn stays(release: Release) -> Vec<Vec<u8>> {
    let json = Vec::new().string(JSON_TEXT).raw(&[0; 8]).clone();
    let mut seeds = Vec::new();
    for &(packet, name, _) in Clientbound::ALL {
        let is_text = name.contains("chat") || name.contains("disconnect");
        let bodies = [&[0; 48][..], &json, NBT_TEXT];
        for fields in &bodies[..if is_text { 3 } else { 1 }] {
            let mut transcript = Transcript::new(release).join();
            let before = transcript.steps.len();
            transcript.send(State::Play, packet, fields);
            seeds.extend((transcript.steps.len() > before).then(|| transcript.told(BOT, 0)));
        }
    }
    seeds
}

fn guest() -> Vec<u8> {
    let release = Release::named("1.21.1").unwrap();
    let ids = Ids::<Serverbound>::new(release);
    let message = |state, packet, fields: &[u8]| {
        Some(PartKind::Message.with([&[ids.id(state, packet)? as u8], fields].concat()))
    };
    let mut handshake = Vec::new();
    handshake.varint(release.number()).string("a").u16(1).u8(2);
    let login = [
        (State::Handshaking, Serverbound::SetProtocol, &handshake[..]),
        (State::Login, Serverbound::LoginStart, b"\x03bot"),
        (State::Login, Serverbound::LoginAcknowledged, &[]),
        (State::Configuration, Serverbound::SelectKnownPacks, &[0]),
        (State::Configuration, Serverbound::FinishConfiguration, &[]),
    ];
    let login = login.map(|(state, packet, fields)| message(state, packet, fields));
    let play = (Serverbound::ALL.iter()).map(|it| message(State::Play, it.0, &[0; 40]));
    let wait = || Some(PartKind::Wait.with([4]));
    let steps = login.into_iter().chain([wait()]).chain(play);
    let web = [
        "POST /session/minecraft/join\n{\"serverId\":\"-7c\",\
         \"selectedProfile\":\"069a79f4-44e9-4726-a5be-fca90e38aaf5\"}",
        "GET /session/minecraft/hasJoined?username=bot&serverId=-7c\n",
    ];
    let web = web.map(|request| Some(PartKind::Web.with(request)));
    let steps = Vec::from_iter(steps.chain([wait()]).chain(web).flatten());
    seed(&[SERVER, 0, 0], &steps)
}

pub fn all() -> Vec<Vec<u8>> {
    let status = PartKind::Message.with(Vec::from([0]).string(STATUS));
    let mut seeds = vec![seed(&[SURVEY, 0, 0], &[status]), guest()];
    for release in Release::all() {
        let mut transcript = Transcript::new(release);
        transcript
            .steps
            .push(PartKind::Message.with([COMPRESS, 30]));
        seeds.push(transcript.join().told(TRACED_BOT, 7));
    }
    for name in ["1.8", "1.16.5", "1.19.2", "1.21.11"] {
        let release = Release::named(name).unwrap();
        let mut transcript = Transcript::new(release);
        transcript.steps = vec![
            PartKind::Inner.with(b"\x04tick\x01"),
            PartKind::Web.with(""),
        ];
        seeds.push(transcript.join().told(BOT, 0));
        seeds.extend(stays(release));
    }
    [seeds, terrains()].concat()
}
