//! KCP as a transport: plain, or as kcp-go or kcp2k wrap it.

pub mod arq;
mod settings;
pub mod wrapping;

use std::fmt::Write;
use std::sync::Arc;

use std::time::Duration;

use arq::{Arq, Segment};
use settings::Config;
pub use settings::Settings;
use wrapping::Lane;

use super::{
    BAD_DATAGRAM, Delivery, Inbox, Io, Properties, Reliability, Transport, TransportConfig,
};
use crate::model::{Address, Carrier, Counter, Failure, Moment, Output};
use crate::profile::Time;
use crate::protocol::described::scratch::Scratch;

/// How often kcp2k pings, and how often a bot reports KCP's smoothed round trip.
const SECOND: Duration = Duration::from_secs(1);

/// The first byte of each of kcp2k's messages.
mod kcp2k {
    pub const HELLO: u8 = 1;
    pub const PING: u8 = 2;
    pub const DATA: u8 = 3;
    pub const PONG: u8 = 4;
    pub const UNRELIABLE_DATA: u8 = 4;
    pub const DISCONNECT: u8 = 5;
    /// Its own client repeats a goodbye this often, since nothing resends one.
    pub const DISCONNECTS_SENT: usize = 5;
}

impl Config {
    fn emit(&self, lane: Lane, cookie: u32, content: &[u8], io: &mut Io<'_>) {
        io.outbox.trace(|| describe('>', lane, content));
        io.outbox.datagram(io.link, |wire| {
            self.wrapping.wrap(lane, cookie, content, wire)
        });
        io.outbox.count(Counter::PACKETS_SENT, 1);
    }
}

fn describe(arrow: char, lane: Lane, mut content: &[u8]) -> String {
    let mut line = format!("{arrow} datagram, {} bytes:", content.len());
    if lane == Lane::Unreliable {
        return line + " unreliable";
    }
    while let Some((segment, _)) = Segment::read(&mut content) {
        let _ = write!(line, " [{segment}]");
    }
    line
}

fn count_some(counter: Counter, amount: u64, io: &mut Io<'_>) {
    if amount > 0 {
        io.outbox.count(counter, amount);
    }
}

impl TransportConfig for Arc<Config> {
    fn properties(&self) -> Properties {
        Properties {
            carrier: Carrier::Datagrams,
            is_stream: self.is_stream,
            has_opening: self.is_kcp2k(),
            reliability: if self.is_kcp2k() {
                Reliability::Optional
            } else {
                Reliability::Always
            },
        }
    }

    fn open(&self, _: &Address, io: &mut Io<'_>) -> Result<Box<dyn Transport>, Failure> {
        let mut kcp = Kcp {
            arq: Arq::new(io.now, self.conv(io.values)?, self.tuning),
            config: Arc::clone(self),
            cookie: 0,
            is_open: !self.is_kcp2k(),
            has_heard: false,
            must_flush: false,
            silent_since: Moment::NEVER,
            next_ping: Moment::NEVER,
            next_sample: Moment::START,
        };
        if self.is_kcp2k() {
            kcp.queue(&[kcp2k::HELLO], false)?;
            kcp.next_ping = io.now + SECOND;
        }
        Ok(Box::new(kcp))
    }
}

struct Kcp {
    arq: Arq,
    config: Arc<Config>,
    cookie: u32,
    /// False until kcp2k's server has said hello, before which it takes no data.
    is_open: bool,
    has_heard: bool,
    /// What one input sends goes out together, and does not wait for KCP's interval.
    must_flush: bool,
    /// Since when the server has owed an acknowledgement and sent nothing.
    silent_since: Moment,
    next_ping: Moment,
    next_sample: Moment,
}

impl Kcp {
    fn queue(&mut self, message: &[u8], is_move: bool) -> Result<(), Failure> {
        self.must_flush = true;
        self.arq.send(message, is_move)
    }

    fn read_messages(&mut self, inbox: &mut Inbox, now: Moment) -> Result<(), Failure> {
        let is_kcp2k = self.config.is_kcp2k();
        loop {
            let mut pong = None;
            let read = self.arq.receive(now, |bytes| {
                match bytes {
                    _ if !is_kcp2k => inbox.push(bytes)?,
                    [kcp2k::HELLO, ..] => self.is_open = true,
                    &[kcp2k::PING, a, b, c, d] => pong = Some([kcp2k::PONG, a, b, c, d]),
                    [kcp2k::DATA, message @ ..] => inbox.push(message)?,
                    _ => {}
                }
                Ok::<(), Failure>(())
            })?;
            let Some(pushed) = read else { return Ok(()) };
            pushed?;
            if let Some(pong) = pong {
                self.arq.send(&pong, false)?;
            }
        }
    }

    fn silence(&self) -> Failure {
        let timeout = Time(self.config.silence_timeout);
        if self.has_heard {
            Failure::new(
                "server_silent",
                format!("the server has sent nothing for {timeout}"),
            )
            .with_hint("It stalled, or dropped the bot without a word; see its log.")
        } else {
            let hint = "Check the UDP port, <table>.wrapping, <table>.aes_key and <table>.conv, and see `check --trace`.";
            Failure::new(
                "no_answer",
                format!("the server acknowledged nothing in {timeout}"),
            )
            .with_hint(hint)
        }
    }
}

fn bad_datagram(flaw: &str) -> Failure {
    Failure::new(BAD_DATAGRAM, format!("a datagram from the server {flaw}"))
        .with_hint("Check <table>.wrapping, <table>.aes_key and <table>.conv.")
}

impl Transport for Kcp {
    fn input(
        &mut self,
        datagram: &mut [u8],
        arrived: Moment,
        inbox: &mut Inbox,
        io: &mut Io<'_>,
    ) -> Result<(), Failure> {
        io.outbox.count(Counter::PACKETS_RECEIVED, 1);
        let unwrapped = self.config.wrapping.unwrap(&mut self.cookie, datagram);
        if let Some((lane, content)) = unwrapped.map_err(bad_datagram)? {
            io.outbox.trace(|| describe('<', lane, content));
            match (lane, content) {
                (Lane::Reliable, _) => {
                    let duplicates = self.arq.input(arrived, content);
                    self.read_messages(inbox, io.now)?;
                    count_some(
                        self.config.duplicates,
                        duplicates.map_err(bad_datagram)?,
                        io,
                    );
                }
                (_, [kcp2k::DISCONNECT, ..]) => {
                    return Err(Failure::new("closed", "the server disconnected the bot"));
                }
                // One that comes too soon is as good as lost.
                (_, [kcp2k::UNRELIABLE_DATA, ..]) if !self.is_open => {}
                (_, [kcp2k::UNRELIABLE_DATA, message @ ..]) => inbox.push(message)?,
                _ => return Err(bad_datagram("is no message of kcp2k")),
            }
        }
        self.has_heard = true;
        self.silent_since = if self.arq.has_backlog() {
            io.now
        } else {
            Moment::NEVER
        };
        if self.next_sample <= io.now
            && let Some(round_trip) = self.arq.take_round_trip()
        {
            self.next_sample = io.now + SECOND;
            io.outbox
                .push(Output::Sampled(self.config.smoothed_rtt, round_trip));
        }
        Ok(())
    }

    fn send(&mut self, message: &[u8], delivery: Delivery, io: &mut Io<'_>) -> Result<(), Failure> {
        if !self.config.is_kcp2k() {
            return self.queue(message, delivery.is_move);
        }
        let mut marked = Scratch::take();
        marked.push(kcp2k::DATA);
        marked.extend_from_slice(message);
        if !delivery.is_unreliable {
            return self.queue(&marked, delivery.is_move);
        }
        marked[0] = kcp2k::UNRELIABLE_DATA;
        if marked.len() > self.config.tuning.mtu {
            let cause = "an unreliable message does not fit one datagram";
            return Err(Failure::new("message_too_long", cause).without_retry());
        }
        self.config.emit(Lane::Unreliable, self.cookie, &marked, io);
        count_some(Counter::MOVES_SENT, delivery.is_move.into(), io);
        Ok(())
    }

    fn is_open(&self) -> bool {
        self.is_open
    }

    fn flush(&mut self, io: &mut Io<'_>) -> Result<(), Failure> {
        if !std::mem::take(&mut self.must_flush) {
            return Ok(());
        }
        let (config, now) = (&*self.config, io.now);
        let emit = |segments: &[u8]| config.emit(Lane::Reliable, self.cookie, segments, io);
        let flushed = self.arq.flush(now, emit);
        count_some(Counter::MOVES_SENT, flushed.marks, io);
        count_some(config.retransmissions, flushed.retransmissions, io);
        if self.arq.has_backlog() {
            self.silent_since = self.silent_since.min(now);
        }
        if flushed.link_is_dead {
            let times = config.tuning.dead_link;
            let cause = format!("a segment was sent {times} times and never acknowledged");
            return Err(Failure::new("dead_link", cause));
        }
        Ok(())
    }

    fn deadline(&self) -> Moment {
        let flush = self.arq.deadline().unwrap_or(Moment::NEVER);
        flush
            .min(self.silent_since + self.config.silence_timeout)
            .min(self.next_ping)
    }

    fn wake(&mut self, io: &mut Io<'_>) -> Result<(), Failure> {
        if self.silent_since + self.config.silence_timeout <= io.now {
            return Err(self.silence());
        }
        if self.next_ping <= io.now {
            self.next_ping = io.now + SECOND;
            if self.is_open {
                let [a, b, c, d] = (io.now.as_millis() as u32).to_le_bytes();
                self.queue(&[kcp2k::PING, a, b, c, d], false)?;
            }
        }
        self.must_flush |= self.arq.deadline().is_some_and(|due| due <= io.now);
        Ok(())
    }

    fn close(&mut self, io: &mut Io<'_>) {
        self.must_flush = true;
        let _ = self.flush(io);
        if self.config.is_kcp2k() {
            for _ in 0..kcp2k::DISCONNECTS_SENT {
                self.config
                    .emit(Lane::Unreliable, self.cookie, &[kcp2k::DISCONNECT], io);
            }
        }
        count_some(self.config.moves_held, self.arq.unsent_marks(), io);
    }
}
