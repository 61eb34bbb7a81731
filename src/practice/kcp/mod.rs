//! The practice server for KCP: a game with a 50 ms tick that speaks the built-in schema.

mod connection;
mod messages;
mod player;
mod portal;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::time::Duration;

#[cfg(any(test, fuzzing))]
pub use connection::Connection;
use messages::{ServerStatusNotice, command};
use player::Player;
pub use portal::Portal;
use prost::Message;
use snow::params::NoiseParams;

use super::{Event, Peer, Replies, Reply, Service};
use crate::model::{Failure, Moment};
use crate::protocol::described::cipher::noise;
use crate::protocol::described::framing::header::layout::{Layout, NOTICE};
use crate::protocol::described::transport::kcp::arq::{Mode, Segment, Tuning};

const TICK_MS: u64 = 50;

pub struct Settings {
    pub portal: Portal,
    pub mode: Mode,
    pub encrypted: bool,
    pub banned: Vec<String>,
    /// How long after the first join the server closes.
    pub close_at: Option<Duration>,
}

/// What all players share.
struct World {
    settings: Settings,
    tuning: Tuning,
    layout: Layout,
    noise: NoiseParams,
    players_in: u32,
    closes: Moment,
    is_closed: bool,
}

impl World {
    fn tick(now: Moment) -> u64 {
        now.as_millis() / TICK_MS
    }

    fn tick_after(now: Moment) -> Moment {
        Moment::from_millis((Self::tick(now) + 1) * TICK_MS)
    }

    fn admit(&mut self, now: Moment) {
        self.players_in += 1;
        if let Some(after) = self.settings.close_at.take() {
            self.closes = now + after;
        }
    }

    fn status(&self) -> Vec<u8> {
        let reason = if self.is_closed {
            "closed for maintenance"
        } else {
            ""
        };
        let notice = ServerStatusNotice {
            is_closed: self.is_closed,
            players: self.players_in,
            reason: reason.to_owned(),
        };
        notice.encode_to_vec()
    }
}

pub struct Kcp {
    world: World,
    players: BTreeMap<Peer, Player>,
    /// An entry counts only while it is its player's `timer`.
    timers: BinaryHeap<Reverse<(Moment, Peer)>>,
}

impl Kcp {
    pub fn new(settings: Settings) -> Self {
        let world = World {
            tuning: settings.mode.into(),
            layout: Layout::default(),
            noise: noise::protocol(noise::DEFAULT_PROTOCOL).expect("the default is valid"),
            settings,
            players_in: 0,
            closes: Moment::NEVER,
            is_closed: false,
        };
        Self {
            world,
            players: BTreeMap::new(),
            timers: BinaryHeap::new(),
        }
    }

    /// Sends in stream mode, with one byte in each segment.
    #[cfg(test)]
    pub fn trickling(mut self) -> Self {
        let tuning = &mut self.world.tuning;
        (tuning.stream, tuning.mtu) = (
            true,
            crate::protocol::described::transport::kcp::arq::HEADER_BYTES + 1,
        );
        self
    }

    fn forget(&mut self, peer: Peer) {
        let player = self.players.remove(&peer);
        self.world.players_in -= u32::from(player.is_some_and(|player| player.is_in));
    }

    /// Lets a player do something, then sets its timer or, after an error, drops it.
    fn visit(
        &mut self,
        peer: Peer,
        replies: &mut Replies,
        action: impl FnOnce(&mut Player, &mut World, &mut Replies) -> Result<(), Failure>,
    ) {
        let outcome = (self.players.get_mut(&peer))
            .map(|player| action(player, &mut self.world, replies).map(|()| player));
        match outcome {
            Some(Ok(player)) if player.deadline() < player.timer => {
                player.timer = player.deadline();
                self.timers.push(Reverse((player.timer, peer)));
            }
            Some(Ok(_)) => {}
            Some(Err(_)) | None => {
                self.forget(peer);
                replies.push(Reply::Close(peer));
            }
        }
    }

    fn receive(&mut self, now: Moment, peer: Peer, datagram: &mut [u8], replies: &mut Replies) {
        // A new client may be given the port of one that left without a word.
        if let Some((first, _)) = Segment::read(&mut &*datagram).filter(|(first, _)| first.opens())
            && self
                .players
                .get(&peer)
                .is_none_or(|player| player.conv != first.conv)
        {
            self.forget(peer);
            self.players
                .insert(peer, Player::new(now, peer, first.conv, &self.world));
        }
        self.visit(peer, replies, |player, world, replies| {
            player.receive(now, datagram, world, replies)
        });
    }

    fn wake(&mut self, now: Moment, replies: &mut Replies) {
        if self.world.closes <= now {
            (self.world.closes, self.world.is_closed) = (Moment::NEVER, true);
            for peer in self.players.keys().copied().collect::<Vec<_>>() {
                self.visit(peer, replies, |player, world, replies| {
                    player.send(
                        world,
                        (NOTICE, 0),
                        command::SERVER_STATUS_NOTICE,
                        &world.status(),
                    )?;
                    player.flush(now, replies)
                });
            }
        }
        while let Some(&Reverse((due, peer))) = self.timers.peek().filter(|entry| entry.0.0 <= now)
        {
            self.timers.pop();
            if self
                .players
                .get(&peer)
                .is_some_and(|player| player.timer == due)
            {
                self.visit(peer, replies, |player, world, replies| {
                    player.timer = Moment::NEVER;
                    if player.deadline() <= now {
                        player.wake(now, world, replies)
                    } else {
                        Ok(())
                    }
                });
            }
        }
    }
}

impl Service for Kcp {
    fn handle(&mut self, now: Moment, event: Event<'_>, replies: &mut Replies) {
        match event {
            Event::Opened(_) => {}
            Event::Received(peer, datagram) => self.receive(now, peer, datagram, replies),
            Event::Closed(peer) => self.forget(peer),
            Event::Timeout => self.wake(now, replies),
        }
    }

    fn deadline(&self) -> Option<Moment> {
        let first = self.timers.peek().map_or(Moment::NEVER, |entry| entry.0.0);
        Some(first.min(self.world.closes)).filter(|&due| due < Moment::NEVER)
    }
}
