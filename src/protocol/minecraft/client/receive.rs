//! Sorts what the server sends: most is only counted, from its first bytes, and never read.

use super::packet_writer::describe;
use super::{Handler, Outcome, screen};
use crate::model::{Counter, Direction, Failure, Moment, Volume};
use crate::protocol::common::relay::MOST_WATCHED;
use crate::protocol::minecraft::dialect::Dialect;
use crate::protocol::minecraft::ids::{Clientbound, Packet, State};
use crate::protocol::minecraft::refusal;
use crate::protocol::minecraft::wire::{Fields, Incoming, Malformed};

/// Why a packet ends the session.
pub enum Fault {
    Malformed(Malformed),
    Failed(Box<Failure>),
}

impl From<Malformed> for Fault {
    fn from(flaw: Malformed) -> Self {
        Self::Malformed(flaw)
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure.into())
    }
}

#[derive(Default)]
struct Counts {
    packets: u64,
    chunks: u64,
}

impl Handler<'_> {
    #[inline]
    pub fn receive(&mut self, bytes: &mut [u8], arrived: Moment) -> Outcome {
        self.player.silent_ticks = 0;
        let mut counts = Counts::default();
        let outcome = self.read_packets(&mut Incoming::new(bytes), arrived, &mut counts);
        self.check_chunk_waits();
        let chunks_received = self.writer.shared.figures.chunks_received;
        self.writer.count(Counter::PACKETS_RECEIVED, counts.packets);
        self.writer.count(chunks_received, counts.chunks);
        outcome.map_err(|fault| match fault {
            Fault::Failed(failure) => failure,
            Fault::Malformed(flaw) if !self.player.login.progress.has_heard => {
                refusal::not_minecraft(flaw).into()
            }
            Fault::Malformed(flaw) => {
                // Some servers refuse an online-mode login in the clear, which we cannot read.
                let failure = refusal::malformed(flaw, self.writer.dialect.release);
                self.evidence().broke_off(failure, true).into()
            }
        })
    }

    fn read_packets(
        &mut self,
        incoming: &mut Incoming<'_>,
        arrived: Moment,
        counts: &mut Counts,
    ) -> Result<(), Fault> {
        let (dialect, shared) = (self.writer.dialect, self.writer.shared);
        let features = &shared.needs.features;
        loop {
            let state = self.writer.connection.state;
            if state == State::Handshaking {
                // A transfer has begun, and the rest is from the server that the bot has left.
                return Ok(());
            }
            let (player, outbox) = (&mut *self.player, &mut *self.writer.outbox);
            let (mut watched, mut watched_count) = ([0; MOST_WATCHED], 0);
            for id in player.relay.watched() {
                watched[watched_count] = id as i32;
                watched_count += 1;
            }
            let may_skim = state == State::Play && !outbox.tracing;
            let (mut traffic, packets) = (outbox.traffic.take(), &mut counts.packets);
            let count = |id, volume: Volume| {
                *packets += volume.count;
                if let Some(traffic) = &mut traffic {
                    let packet = dialect.received.packet(state, id);
                    let name = || packet.map_or("unknown", Packet::name).to_owned();
                    traffic.add(
                        Direction::In,
                        packet.map_or(u8::MAX, Packet::index).into(),
                        volume,
                        name,
                    );
                }
            };
            let wanted = self.writer.connection.codec.skim_and_read(
                incoming,
                may_skim.then_some((&shared.interests, &watched[..watched_count])),
                |id, head| {
                    let packet = dialect.received.packet(state, id);
                    outbox.trace(|| describe("<-", state, id, packet));
                    match packet {
                        _ if state == State::Login => true,
                        Some(packet) => {
                            counts.chunks += chunks_in(packet, head, dialect).unwrap_or(0);
                            player.is_packet_routed = player.wants(shared, packet, head, arrived)
                                || outbox.tracing && screen::is_text(packet);
                            player.is_packet_routed
                                || features.reads(packet, player.verbs.is_some())
                        }
                        None => false,
                    }
                },
                count,
            );
            outbox.traffic = traffic;
            let Some((id, fields)) = wanted? else {
                return Ok(());
            };
            match dialect.received.packet(state, id) {
                None => return Err(Malformed("a login packet has an unknown id").into()),
                Some(packet) if state == State::Login => self.on_login(packet, fields)?,
                Some(packet) => {
                    if self.player.is_packet_routed {
                        self.on_play(packet, fields, arrived)?;
                    }
                    if features.reads(packet, self.player.verbs.is_some()) {
                        self.observe(packet, fields)?;
                    }
                }
            }
        }
    }
}

#[inline]
fn chunks_in(
    packet: Clientbound,
    mut head: Fields<'_>,
    dialect: &Dialect,
) -> Result<u64, Malformed> {
    Ok(match packet {
        // After the position and a flag, the mask of the sections that follow.
        Clientbound::MapChunk if dialect.empty_chunk_unloads => {
            head.take(9)?;
            (head.u16()? != 0).into()
        }
        Clientbound::MapChunk => 1,
        Clientbound::MapChunkBulk => {
            head.bool()?;
            head.length()? as u64
        }
        _ => 0,
    })
}
