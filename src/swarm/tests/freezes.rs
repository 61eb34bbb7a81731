//! Every metric shows a server that freezes, or that is late with moves or chunks.

use super::*;
use crate::practice::{Peer, Reply};
use crate::protocol::minecraft::ids::{Clientbound, Ids, Release, State};
use crate::protocol::minecraft::wire::{Codec, Incoming, frame};

const LOAD: &str = "load.bots = 6\nload.ramp = '1s'\nload.warmup = '1s'\nload.duration = '30s'";

/// Holds each packet back for as long as `delay` says; `None` drops it.
struct Filtered<F> {
    server: Minecraft,
    delay: F,
    ids: Ids<Clientbound>,
    codecs: std::collections::HashMap<Peer, (Codec, State)>,
    held: Vec<(Moment, Peer, Vec<u8>)>,
}

impl<F: FnMut(Moment, Clientbound) -> Option<Duration>> Service for Filtered<F> {
    fn handle(&mut self, now: Moment, event: Event<'_>, replies: &mut Replies) {
        let mut fresh = Replies::default();
        self.server.handle(now, event, &mut fresh);
        for reply in fresh.replies {
            let Reply::Send(peer, length) = reply else {
                replies.push(reply);
                continue;
            };
            let mut bytes: Vec<u8> = fresh.wire.drain(..length).collect();
            let (codec, state) =
                (self.codecs.entry(peer)).or_insert((Codec::default(), State::Login));
            let mut incoming = Incoming::new(&mut bytes);
            while let Some((id, mut fields)) = codec.read(&mut incoming, |_, _| true).unwrap() {
                let packet = self.ids.packet(*state, id).unwrap();
                let mut framed = Vec::new();
                frame(
                    &mut framed,
                    (packet != Clientbound::Compress).then_some(256),
                    id,
                    |body| body.extend(fields.0),
                );
                if packet == Clientbound::Compress {
                    codec.compress_from(fields.varint().unwrap());
                }
                let delay = (self.delay)(now, packet);
                (self.held).extend(delay.map(|delay| (now + delay, peer, framed)));
                *state = match packet {
                    Clientbound::Success => State::Configuration,
                    Clientbound::FinishConfiguration => State::Play,
                    _ => *state,
                };
            }
        }
        for (_, peer, framed) in self.held.extract_if(.., |(due, ..)| *due <= now) {
            replies.wire.extend(&framed);
            replies.push(Reply::Send(peer, framed.len()));
        }
    }

    fn deadline(&self) -> Option<Moment> {
        self.server.deadline()
    }
}

fn filtered(keys: &str, delay: impl FnMut(Moment, Clientbound) -> Option<Duration>) -> Results {
    simulation(&format!("{LOAD}\n{keys}")).run(&mut Filtered {
        server: Minecraft::new(settings()),
        delay,
        ids: Ids::new(Release::named("1.21.1").unwrap()),
        codecs: Default::default(),
        held: Vec::new(),
    })
}

/// The answers and the losses.
fn outcomes(results: &Results, metric: &str) -> (u64, u64) {
    let distribution = results.totals("all").distribution(metric);
    (distribution.answers(), distribution.lost)
}

#[test]
fn a_healthy_server_loses_no_move_chunk_or_tick() {
    let hills = Settings {
        flat: false,
        ..settings()
    };
    for keys in ["", "load.churn.session = '4s'"] {
        let results = simulation(&format!("{LOAD}\n{keys}")).run(&mut Minecraft::new(hills));
        for metric in ["relay", "tick"] {
            let (answers, lost) = outcomes(&results, metric);
            assert!(answers > 50 && lost == 0, "{metric}: {answers}, {lost}");
        }
        within(results.millis("all", "relay", 100.0), 50.0..=160.0);
        assert_eq!(
            outcomes(&results, "chunk_wait"),
            (results.total("joins"), 0)
        );
        assert_eq!(results.millis("all", "chunk_wait", 100.0), 0.0);
    }
}

#[test]
fn a_freeze_shows_in_relay_and_tick_as_its_length_or_as_lost() {
    let short = simulation(LOAD).run(&mut server(Faults::stalling(5, 6)));
    within(short.millis("steady", "relay", 100.0), 5900.0..=6200.0);
    within(short.millis("steady", "relay", 90.0), 2700.0..=3400.0);
    within(short.millis("steady", "tick", 90.0), 300.0..=400.0);
    let long = simulation(LOAD).run(&mut server(Faults::stalling(5, 15)));
    let (answers, lost) = outcomes(&long, "relay");
    within(lost as f64 / (answers + lost) as f64, 0.13..=0.19);
    assert_eq!(long.millis("steady", "tick", 95.0), f64::INFINITY);
}

#[test]
fn moves_that_are_no_longer_relayed_are_lost() {
    let results = filtered("", |now, packet| {
        let is_move = matches!(
            packet,
            Clientbound::EntityMoveLook | Clientbound::EntityTeleport
        );
        (!is_move || now.as_millis() < 5000).then_some(Duration::ZERO)
    });
    assert_eq!(results.millis("steady", "relay", 50.0), f64::INFINITY);
    assert_eq!(outcomes(&results, "action").1, 0);
}

#[test]
fn bots_wait_for_late_chunks_at_the_spawn_and_at_the_edge() {
    let keys = "movement = { pattern = 'explore', speed = 8 }";
    let results = filtered(keys, |_, packet| {
        Some(seconds(5 * u64::from(packet == Clientbound::MapChunk)))
    });
    within(results.millis("ramp", "chunk_wait", 0.0), 4990.0..=5060.0);
    within(results.millis("steady", "chunk_wait", 50.0), 500.0..=5000.0);
    assert_eq!(
        (
            outcomes(&results, "chunk_wait").1,
            results.total("setbacks")
        ),
        (0, 0)
    );
}

#[test]
fn chunks_that_stop_coming_are_lost_and_no_bot_walks_past_them() {
    let results = filtered("movement.pattern = 'explore'", |now, packet| {
        (packet != Clientbound::MapChunk || now.as_millis() < 3000).then_some(Duration::ZERO)
    });
    assert!(outcomes(&results, "chunk_wait").1 >= 6);
    // At most 4 chunks each way, at 93 moves a chunk, and then one move a second.
    assert!(results.total("moves_sent") < 6 * 450);
}

#[test]
fn on_a_server_without_terrain_bots_walk_and_wait_for_nothing() {
    use Clientbound::*;
    let terrain = [
        MapChunk,
        GameStateChange,
        UpdateViewPosition,
        ChunkBatchStart,
    ];
    // One that only says that chunks follow is given one timeout.
    for (dropped, seconds_walked) in [(&terrain[..], 30), (&terrain[..1], 21)] {
        let results = filtered("", |_, packet| {
            (!dropped.contains(&packet)).then_some(Duration::ZERO)
        });
        assert_eq!(outcomes(&results, "chunk_wait"), (0, 0));
        let moves = results.totals("steady").counter("moves_sent") as f64;
        within(
            moves / (6.0 * 20.0),
            f64::from(seconds_walked)..=f64::from(seconds_walked) + 1.6,
        );
    }
}
