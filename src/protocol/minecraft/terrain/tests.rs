//! Decodes what prismarine-chunk and node-minecraft-protocol write, in every format.

use std::process::Command;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde::Deserialize;

use super::*;
use crate::protocol::minecraft::ids::{Ids, Packet, State};
use crate::protocol::minecraft::wire::Put;

/// Both sides of every change in a layout that we read.
const RELEASES: &str = "1.8.8 1.9 1.9.4 1.12.2 1.13 1.13.2 1.14.4 1.15.2 1.16.1 1.16.2 1.16.5 1.17.1 \
    1.18.2 1.19 1.19.4 1.20.1 1.20.2 1.20.4 1.20.6 1.21.1 1.21.4 1.21.5 1.21.11 26.1";

#[derive(Deserialize)]
struct Recording {
    version: String,
    x: i32,
    z: i32,
    floor: i32,
    packets: Vec<Written>,
    /// Into the same world, and into another.
    respawns: [Written; 2],
    blocks: String,
}

#[derive(Deserialize)]
struct Written {
    state: String,
    bytes: String,
}

static RECORDINGS: LazyLock<Vec<Recording>> = LazyLock::new(|| {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/peers/terrain/chunks.js");
    let mut node = Command::new("node");
    let output = node.arg(script).args(RELEASES.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", output.stderr.escape_ascii());
    let lines = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    let recordings: Vec<_> = lines.map(Result::unwrap).collect();
    assert_eq!(recordings.len(), RELEASES.split(' ').count());
    recordings
});

impl Recording {
    fn release(&self) -> Release {
        Release::named(&self.version).unwrap()
    }

    fn view(&self, cache: &Arc<ChunkCache>, server: &str) -> View {
        let terrain = Terrain::new(self.release(), Arc::clone(cache));
        View::new(Arc::new(terrain), &Address::new(server, 25565))
    }

    fn open(&self, written: &Written) -> (Clientbound, Vec<u8>) {
        let bytes = BASE64_STANDARD.decode(&written.bytes).unwrap();
        let state = match &*written.state {
            "play" => State::Play,
            _ => State::Configuration,
        };
        let mut fields = Fields(&bytes);
        let packet = Ids::new(self.release()).packet(state, fields.varint().unwrap());
        (packet.unwrap(), fields.0.to_vec())
    }

    /// Feeds packets as a session does, and returns those that were wanted.
    fn play(&self, view: &mut View, packets: &[Written]) -> Vec<Clientbound> {
        let wanted = packets.iter().filter_map(|written| {
            let (packet, body) = self.open(written);
            let head = Fields(&body[..body.len().min(31)]);
            view.wants(packet, head, Moment::START).then(|| {
                let outcome = view.receive(packet, Fields(&body), Moment::START);
                assert_eq!(outcome, Ok(()), "{packet:?} in {}", self.version);
                packet
            })
        });
        wanted.collect()
    }

    fn block(&self, view: &View, index: usize) -> Option<Block> {
        let index = index as i32;
        let (x, z) = (self.x * 16 + (index & 15), self.z * 16 + (index >> 4 & 15));
        view.block(x, self.floor + (index >> 8), z)
    }
}

#[test]
fn every_format_decodes_to_the_blocks_that_prismarine_holds() {
    for recording in RECORDINGS.iter() {
        let mut view = recording.view(&Arc::default(), "a");
        recording.play(&mut view, &recording.packets);
        for (index, letter) in recording.blocks.chars().enumerate() {
            let block = recording.block(&view, index).unwrap();
            let agrees = matches!(
                (letter, block),
                ('s', Block::Solid)
                    | ('w', Block::Water)
                    | ('h', Block::Hazard)
                    | ('f', Block::Free)
            );
            assert!(
                agrees,
                "{}: {block:?} for {letter} at {index}",
                recording.version
            );
        }
    }
}

#[test]
fn a_known_chunk_is_not_wanted_but_one_of_another_server_is() {
    for recording in RECORDINGS.iter() {
        let cache = Arc::default();
        let chunks = ["a", "a", "b"].map(|server| {
            let wanted = recording.play(&mut recording.view(&cache, server), &recording.packets);
            let chunks = [Clientbound::MapChunk, Clientbound::MapChunkBulk];
            wanted
                .iter()
                .filter(|packet| chunks.contains(packet))
                .count()
        });
        let number = recording.release().number();
        let (changed_sections, unloads) = (number < since::V1_17, number < since::V1_9);
        let expected =
            [1, 0, 1].map(|whole| whole + usize::from(changed_sections) + usize::from(unloads));
        assert_eq!(chunks, expected, "{}", recording.version);
    }
}

#[test]
fn a_respawn_keeps_the_ground_only_within_one_world() {
    for recording in RECORDINGS.iter() {
        let mut view = recording.view(&Arc::default(), "a");
        recording.play(&mut view, &recording.packets);
        let known = [0, 1, 0].map(|world| {
            recording.play(&mut view, &recording.respawns[world..=world]);
            recording.block(&view, 0).is_some()
        });
        assert_eq!(known, [true, false, true], "{}", recording.version);
    }
}

#[test]
fn cut_and_garbled_packets_cause_no_panic() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(7);
    let mut refused = 0;
    for recording in RECORDINGS.iter() {
        let mut view = recording.view(&Arc::default(), "a");
        // Each packet is late enough for a known chunk to be decoded again.
        let mut times = (0..).map(|turn| Moment::from_millis(turn * 100_000));
        for (packet, body) in recording
            .packets
            .iter()
            .map(|written| recording.open(written))
        {
            for now in times.by_ref().take(12) {
                let mut garbled = body.clone();
                for reach in [40, 5000] {
                    garbled[random.random_range(..body.len().min(reach))] = random.random();
                }
                garbled.truncate(random.random_range(..2 * body.len()));
                view.wants(packet, Fields(&garbled), now);
                refused += u32::from(view.receive(packet, Fields(&garbled), now).is_err());
            }
            view.receive(packet, Fields(&body), Moment::START).unwrap();
        }
    }
    assert!(refused > 1000, "{refused}");
}

#[test]
fn more_changes_than_a_chunk_has_blocks_are_refused() {
    let recording = RECORDINGS.last().unwrap();
    let mut view = recording.view(&Arc::default(), "a");
    recording.play(&mut view, &recording.packets);
    let is_taken = [65_536, 65_537].map(|count| {
        let mut body = Vec::new();
        body.i64(0).length(count).raw(&vec![0; count]);
        let packet = Clientbound::MultiBlockChange;
        view.receive(packet, Fields(&body), Moment::START).is_ok()
    });
    assert_eq!(is_taken, [true, false]);
}

#[test]
fn a_chunk_is_ready_for_the_bots_that_were_sent_it_until_it_is_unloaded_or_evicted() {
    for recording in RECORDINGS.iter() {
        let request = |view: &View| view.request(recording.x * 16, recording.z * 16);
        let cache = Arc::default();
        let [mut first, mut second] = [0, 1].map(|_| recording.view(&cache, "a"));
        let is_chunk = |it| recording.open(it).0.name().starts_with("map_chunk");
        let packets = &recording.packets[..=recording.packets.iter().position(is_chunk).unwrap()];
        recording.play(&mut first, packets);
        recording.play(&mut second, packets);
        let (x, z) = (recording.x, recording.z);
        let (packet, body) = match recording.release().number() {
            ..since::V1_9 => (
                Clientbound::MapChunk,
                Vec::new().i32(x).i32(z).u8(1).u16(0).clone(),
            ),
            since::V1_9..since::V1_20_2 => {
                (Clientbound::UnloadChunk, Vec::new().i32(x).i32(z).clone())
            }
            _ => (Clientbound::UnloadChunk, Vec::new().i32(z).i32(x).clone()),
        };
        assert!(first.wants(packet, Fields(&body), Moment::START));
        first.receive(packet, Fields(&body), Moment::START).unwrap();
        let mut starved = recording.view(&Arc::new(ChunkCache::bounded(0)), "a");
        recording.play(&mut starved, packets);
        let expected = [Column::Awaited, Column::Ready, Column::Evicted];
        assert_eq!(
            [&first, &second, &starved].map(request),
            expected,
            "{}",
            recording.version
        );
    }
}

#[test]
fn a_release_without_a_block_table_has_ground_up_to_the_heightmap() {
    let terrain = Terrain::new(Release::named("26.3").unwrap(), Arc::default());
    let mut view = View::new(Arc::new(terrain), &Address::new("a", 1));
    let mut respawn = Vec::new();
    respawn.varint(0).string("overworld").i64(0);
    view.receive(Clientbound::Respawn, Fields(&respawn), Moment::START)
        .unwrap();
    // Section 7 is a cave, and section 8 is full of some block, of which column x has 1 + x of ground.
    let mut chunk = Vec::new();
    chunk.i32(0).i32(0).length(1).varint(4).length(37);
    for columns in Vec::from_iter(0..256).chunks(7) {
        chunk.i64(
            columns
                .iter()
                .rfold(0, |long, column| long << 9 | (129 + column % 16)),
        );
    }
    let mut sections = Vec::new();
    for section in 0..24 {
        let state = if section == 7 || section > 8 {
            0
        } else {
            31_000
        };
        sections.i32(0).u8(0).varint(state).u8(0).varint(0);
    }
    view.receive(
        Clientbound::MapChunk,
        Fields(chunk.bytes(&sections)),
        Moment::START,
    )
    .unwrap();
    let (solid, free) = (Some(Block::Solid), Some(Block::Free));
    assert_eq!(
        [47, 63, 67, 68].map(|y| view.block(3, y, 9)),
        [solid, free, solid, free]
    );
}
