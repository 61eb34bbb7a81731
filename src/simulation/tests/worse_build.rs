//! A practice server that is broken in a chosen way, and the stored runs against it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use crate::control::manifest;
use crate::model::Moment;
use crate::practice::{Event, Peer, Replies, Reply, Service};
use crate::protocol::minecraft::ids::{Clientbound, Ids, Release, State};
use crate::protocol::minecraft::wire::{Fields, frame};
use crate::report::{RunReport, report};
use crate::simulation::{Simulation, scenario};
use crate::store::Manifest;
use crate::store::tests::write;

/// One write of the server, or for Minecraft one packet.
pub struct Sent {
    pub second: f64,
    pub peer: Peer,
    /// Counts the packets of this kind.
    pub number: u64,
    /// For a Minecraft player who is in the world.
    pub packet: Option<Clientbound>,
}

pub enum Fate {
    Sent,
    Dropped,
    DelayedMs(u64),
    /// The connection is closed.
    Closed,
    /// A Minecraft packet with this body follows.
    FollowedBy(Clientbound, Vec<u8>),
}

pub struct WorseBuild {
    pub service: Box<dyn Service>,
    pub fate: fn(&Sent) -> Fate,
    /// The start and length of each pause that is still to come, in milliseconds, the last first.
    pub pauses_ms: Vec<(u64, u64)>,
    /// Set for Minecraft, whose writes are cut into packets.
    ids: Option<Ids<Clientbound>>,
    playing: BTreeSet<Peer>,
    closed: BTreeSet<Peer>,
    counts: BTreeMap<Option<u8>, u64>,
    held: BTreeMap<(Moment, u64), (Peer, Vec<u8>)>,
    writes: u64,
}

impl WorseBuild {
    pub fn new(service: Box<dyn Service>, is_minecraft: bool) -> Self {
        Self {
            service,
            fate: |_| Fate::Sent,
            pauses_ms: Vec::new(),
            ids: is_minecraft.then(|| Ids::new(Release::named("1.21.1").unwrap())),
            playing: BTreeSet::new(),
            closed: BTreeSet::new(),
            counts: BTreeMap::new(),
            held: BTreeMap::new(),
            writes: 0,
        }
    }

    fn next_packet<'a>(
        &mut self,
        peer: Peer,
        bytes: &mut &'a [u8],
    ) -> (Option<Clientbound>, &'a [u8]) {
        let Some(ids) = &self.ids else {
            return (None, std::mem::take(bytes));
        };
        let length_bytes = 1 + bytes.iter().take_while(|&&byte| byte >= 0x80).count();
        let length = Fields(bytes).varint().unwrap() as usize;
        let whole = bytes.split_off(..length_bytes + length).unwrap();
        // In play, only chunks are long enough to be compressed.
        let packet = match whole[length_bytes..] {
            [0, id, ..] => ids.packet(State::Play, id.into()),
            _ => self
                .playing
                .contains(&peer)
                .then_some(Clientbound::MapChunk),
        };
        self.playing
            .extend((packet == Some(Clientbound::Login)).then_some(peer));
        (packet.filter(|_| self.playing.contains(&peer)), whole)
    }

    fn pass_on(&mut self, now: Moment, peer: Peer, mut bytes: &[u8], replies: &mut Replies) {
        while !bytes.is_empty() && !self.closed.contains(&peer) {
            let (packet, whole) = self.next_packet(peer, &mut bytes);
            let count = self.counts.entry(packet.map(|it| it as u8)).or_default();
            *count += 1;
            let sent = Sent {
                second: now.since_start().as_secs_f64(),
                peer,
                number: *count,
                packet,
            };
            let (mut whole, mut due) = (whole.to_vec(), now);
            match (self.fate)(&sent) {
                Fate::Sent => {}
                Fate::Dropped => continue,
                Fate::DelayedMs(millis) => due += Duration::from_millis(millis),
                Fate::FollowedBy(packet, body) => {
                    let id = self
                        .ids
                        .as_ref()
                        .and_then(|ids| ids.id(State::Play, packet));
                    frame(&mut whole, Some(256), id.unwrap(), |out| out.extend(body));
                }
                Fate::Closed => {
                    self.closed.insert(peer);
                    replies.push(Reply::Close(peer));
                    return self
                        .service
                        .handle(now, Event::Closed(peer), &mut Replies::default());
                }
            }
            self.writes += 1;
            self.held.insert((due, self.writes), (peer, whole));
        }
    }
}

impl Service for WorseBuild {
    fn handle(&mut self, mut now: Moment, event: Event<'_>, replies: &mut Replies) {
        if let Some((_, length)) = self.pauses_ms.pop_if(|(at, _)| *at <= now.as_millis()) {
            replies.push(Reply::Work(Duration::from_millis(length)));
            now += Duration::from_millis(length);
        }
        let mut own = Replies::default();
        if !matches!(event, Event::Timeout) || self.service.deadline().is_some_and(|it| it <= now) {
            self.service.handle(now, event, &mut own);
        }
        let (mut wire, mut others) = (&own.wire[..], Vec::new());
        for reply in own.replies {
            match reply {
                Reply::Send(peer, length) => {
                    self.pass_on(now, peer, wire.split_off(..length).unwrap(), replies)
                }
                other => others.push(other),
            }
        }
        while let Some(first) = self.held.first_entry().filter(|it| it.key().0 <= now) {
            let (peer, bytes) = first.remove();
            replies.send(peer, |wire| wire.extend(bytes));
        }
        replies.replies.extend(others);
    }

    fn deadline(&self) -> Option<Moment> {
        let held = self.held.keys().next().map(|&(due, _)| due);
        held.into_iter().chain(self.service.deadline()).min()
    }
}

/// Stores a run as `run` does, and judges it.
pub fn stored_run(
    simulation: Simulation<'_>,
    build: &mut WorseBuild,
    folder: &Path,
    pair: Option<String>,
) -> RunReport {
    let scenario = scenario(&simulation.profile, simulation.seed).unwrap();
    let manifest = Manifest {
        looks: pair.is_some().then_some(6),
        pair,
        ..manifest(&scenario, simulation.share)
    };
    write(folder, manifest, simulation.run(build).intervals);
    report(folder).unwrap()
}
