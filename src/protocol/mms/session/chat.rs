//! Chat. The real server crashes on a line while any connection has no key yet, so lines wait for
//! handshakes, and a new connection waits for the lines that are on their way.

use std::collections::VecDeque;
use std::time::Duration;

use super::{Message, MmsSession};
use crate::model::{Failure, Moment, Outbox, Output, derive_seed};
use crate::protocol::common::relay::Checksum;
use crate::protocol::mms::MOST_CHAT_BYTES;
use crate::protocol::mms::coordination::UnderWay;
use crate::protocol::mms::settings::MOST_HELD_CHATS;
use crate::protocol::mms::text::PlayerId;

/// Lines that had to wait go out within this time, so that not all bots speak at once.
const SPREAD_MILLIS: u64 = 500;

pub struct HeldChat {
    lines: VecDeque<Box<str>>,
    /// This bot's place in the spread.
    stagger: Duration,
    not_before: Moment,
    in_flight: Option<Box<InFlight>>,
}

/// Lines that were sent, and that the server has not yet echoed.
struct InFlight {
    lines: usize,
    /// A server that has no echo is taken to have passed them on by then.
    until: Moment,
    _speaking: UnderWay,
}

impl HeldChat {
    pub fn new(seed: u64) -> Self {
        Self {
            lines: VecDeque::new(),
            stagger: Duration::from_millis(derive_seed(seed, 2) % SPREAD_MILLIS),
            not_before: Moment::START,
            in_flight: None,
        }
    }
}

impl MmsSession {
    pub(super) fn say(&mut self, line: &str, outbox: &mut Outbox) {
        if line.len() <= MOST_CHAT_BYTES {
            return self.chat.lines.push_back(line.into());
        }
        let message = format!("a chat line of over {MOST_CHAT_BYTES} bytes was not sent");
        let failure = Failure::new("chat_too_long", message).with_hint("Shorten it in the script.");
        outbox.push(Output::Erred(failure));
    }

    pub(super) fn release_chat(&mut self, now: Moment, outbox: &mut Outbox) {
        let (chat, mms) = (&mut self.chat, &self.shared.mms);
        chat.in_flight.take_if(|sent| sent.until <= now);
        if chat.lines.is_empty() {
            return;
        }
        let coordination = &self.shared.coordination;
        let speaking = mms
            .settings
            .hold_chat
            .then(|| coordination.speakers.begin());
        if speaking.is_some() && (now < mms.full_load_at || coordination.handshakes.is_under_way())
        {
            chat.not_before = now.max(mms.full_load_at) + chat.stagger + Duration::from_millis(1);
        }
        if now >= chat.not_before {
            let earlier = chat.in_flight.as_ref().map_or(0, |sent| sent.lines);
            chat.in_flight = speaking.map(|_speaking| {
                Box::new(InFlight {
                    lines: earlier + chat.lines.len(),
                    until: now + mms.probe_timeout,
                    _speaking,
                })
            });
            for line in chat.lines.drain(..) {
                self.outbound.queue(Message::Chat(line), outbox);
            }
        } else if let Some(excess @ 1..) = chat.lines.len().checked_sub(MOST_HELD_CHATS) {
            chat.lines.truncate(MOST_HELD_CHATS);
            outbox.count(mms.figures.chats_withheld, excess as u64);
        }
    }

    pub(super) fn withhold_chat(&mut self, outbox: &mut Outbox) {
        self.chat.in_flight = None;
        let lines = std::mem::take(&mut self.chat.lines);
        outbox.count(self.shared.mms.figures.chats_withheld, lines.len() as u64);
    }

    pub(super) fn hear(&mut self, player: PlayerId, line: &[u8], outbox: &mut Outbox) {
        let mms = &self.shared.mms;
        outbox.count(mms.figures.chats_received, 1);
        if self.player == Some(player) {
            self.chat.in_flight.take_if(|sent| {
                sent.lines -= 1;
                sent.lines == 0
            });
        }
        let mark = || Some(Checksum::of(line));
        (self.neighbours.chat).told(&self.shared.chat, player.into(), mark, outbox);
        if mms.listens {
            let line = String::from_utf8_lossy(line);
            outbox.push(Output::Heard(format!("{player} {line}")));
        }
    }
}
