//! A Minecraft server's bytes to a bot of any release or to the survey, and a client's to the
//! practice server. The setting is the role, the release, and the size of a read.

mod seeds;

use std::cell::OnceCell;
use std::sync::LazyLock;

use rsa::PrivateKey;
use rsa::pkcs8::EncodePublicKey;

use super::Target;
use super::visit::{FakePeer, FuzzedBot, PartKind, reads, scenario, serve};
use crate::model::Moment;
use crate::practice::minecraft::{Minecraft, Settings};
use crate::practice::session::Sessions;
use crate::protocol::minecraft::ids::Release;
use crate::protocol::minecraft::wire::{Codec, Fields, Incoming, Put};
use crate::scenario::Scenario;

pub const MINECRAFT: Target = Target {
    run,
    seeds: seeds::all,
};

const BOT: u8 = 0;
const TRACED_BOT: u8 = 1;
const SURVEY: u8 = 2;
const SERVER: u8 = 3;
/// These ids are the same in every release.
const ENCRYPTION: u8 = 1;
const SUCCESS: u8 = 2;
const COMPRESS: u8 = 3;

const PROFILE: &str = "
    load.bots = 1
    load.duration = 1
    movement.terrain = true
    probes.rate = 10
    script.repeat = [{ every = 1, steps = [{ chat = 'hello', wait_for = 'hello' }] },
        { every = 0.2, steps = [{ dig = true }, { place = true }, { click = 'a', timeout = 0.1 }] },
        { every = 0.2, steps = [{ attack = 'a', timeout = 0.1 }, { dialog = {}, timeout = 0.1 }] }]
    minecraft.forwarding_secret = 'secret'
    minecraft.session_server = 'http://server.test'";

static KEY: LazyLock<PrivateKey> =
    LazyLock::new(|| PrivateKey::new_unchecked(&mut rand::rng(), 1024).unwrap());

thread_local! {
    static SCENARIOS: Vec<(Release, OnceCell<Scenario>)> =
        Release::all().map(|release| (release, OnceCell::new())).collect();
}

/// `Message` is a packet's id and fields. `Outer` is that with zeros after it, which lets a short
/// input be a whole chunk. `Inner` asks for encryption.
#[derive(Default)]
struct Peer {
    codec: Codec,
    read_size: u8,
    is_logged_in: bool,
    awaits_secret: bool,
    /// As a client: the server compresses once it has the second packet.
    packets_until_compression: Option<u8>,
}

impl Peer {
    fn write(&mut self, packet: &[u8], zeros: usize, wire: &mut Vec<u8>) {
        let Some((&id, fields)) = packet.split_first() else {
            return;
        };
        let fill = |body: &mut Vec<u8>| _ = body.raw(fields).raw(&vec![0; zeros]);
        self.codec.write(wire, id.into(), fill);
        match (&mut self.packets_until_compression, id) {
            (Some(0), _) => self.codec.compress_from(256),
            (Some(left), _) => *left -= 1,
            (_, SUCCESS) => self.is_logged_in = true,
            (_, COMPRESS) if !self.is_logged_in => {
                let threshold = Fields(fields).varint().unwrap_or(-1);
                self.codec.compress_from(threshold);
            }
            _ => {}
        }
    }

    fn secret(&mut self, bytes: &mut [u8]) -> Option<[u8; 16]> {
        let mut incoming = Incoming::new(bytes);
        let wants = |id, _: Fields<'_>| id == i32::from(ENCRYPTION);
        let (_, mut fields) = self.codec.read(&mut incoming, wants).ok()??;
        let secret = KEY.pkcs1v15_decrypt(fields.bytes().ok()?).ok()?;
        secret.try_into().ok()
    }
}

impl FakePeer for Peer {
    fn encode(&mut self, _: Moment, step: PartKind, bytes: &[u8]) -> Vec<Vec<u8>> {
        let mut wire = Vec::new();
        match step {
            PartKind::Message => self.write(bytes, 0, &mut wire),
            PartKind::Outer => self.write(bytes, 40_000, &mut wire),
            PartKind::Inner if !self.is_logged_in => {
                let key = KEY.to_public_key().to_public_key_der().unwrap();
                let mut packet = vec![ENCRYPTION];
                packet.string("").bytes(key.as_bytes()).raw(bytes);
                self.write(&packet, 0, &mut wire);
                self.awaits_secret = true;
            }
            _ => self.codec.seal(wire.raw(bytes)),
        }
        reads(wire, self.read_size)
    }

    fn hear(&mut self, _: Moment, bytes: &mut [u8]) -> Vec<Vec<u8>> {
        if self.awaits_secret
            && let Some(secret) = self.secret(bytes)
        {
            self.awaits_secret = false;
            self.codec.encrypt_with(&secret);
        }
        Vec::new()
    }

    fn reconnect(&mut self) {
        *self = Self {
            read_size: self.read_size,
            ..Self::default()
        };
    }
}

fn run(input: &[u8]) -> bool {
    let Some((&[role, release, read_size], steps)) = input.split_first_chunk() else {
        return false;
    };
    let mut peer = Peer {
        read_size,
        ..Peer::default()
    };
    if role == SERVER {
        peer.packets_until_compression = Some(1);
        let mut server = Minecraft::new(Settings {
            encrypted: false,
            view_distance: 0,
            flat: release % 2 == 0,
            ..Settings::default()
        });
        let sessions = Sessions::default();
        return serve(&mut server, |it| sessions.answer(it), &mut peer, steps);
    }
    let visit = SCENARIOS.with(|all| {
        let (release, known) = &all[usize::from(release) % all.len()];
        let read = || {
            let is_old = Some(*release) < Release::named("1.13");
            let proxy = if is_old { "bungeecord" } else { "velocity" };
            let own = format!("minecraft.version = '{release}'\nminecraft.forwarding = '{proxy}'");
            scenario(&format!("{PROFILE}\n{own}"))
        };
        FuzzedBot::new(known.get_or_init(read), role == SURVEY)
    });
    let mut visit = visit.unwrap();
    visit.is_traced = role == TRACED_BOT;
    visit.play(&mut peer, steps)
}
