//! Sends a bot's messages one at a time, since the server drops all but the first frame of a read.

use smallvec::SmallVec;

use super::{GAME, MmsSession, describe};
use crate::model::{Counter, Direction, Failure, Moment, Outbox, Output};
use crate::protocol::common::relay::Checksum;
use crate::protocol::mms::cipher::Encryptor;
use crate::protocol::mms::frame::{self, Bytes};
use crate::protocol::mms::text::{self, ModelId};

/// A profile whose steady traffic outruns the gap is refused, so only a script's burst gets here.
const MOST_QUEUED: usize = 256;

/// Moves are worded when their turn comes, so that none is out of date after a set-back.
pub enum Message {
    /// The AES key under RSA.
    Key(Box<[u8]>),
    Register,
    Login,
    Direction,
    Position,
    /// A position whose answer is timed.
    Probe,
    Animation(&'static str),
    Chat(Box<str>),
    Download(ModelId),
    Ready,
}

#[derive(Default)]
#[repr(C)]
pub struct Outbound {
    /// The earliest time for the next frame.
    free_at: Moment,
    queue: SmallVec<[Message; 2]>,
    /// `None` while a key is being made; messages wait.
    pub cipher: Option<Encryptor>,
}

impl Outbound {
    pub fn queue(&mut self, message: Message, outbox: &mut Outbox) {
        if self.queue.len() < MOST_QUEUED {
            return self.queue.push(message);
        }
        if matches!(
            message,
            Message::Direction | Message::Position | Message::Probe
        ) {
            outbox.count(Counter::MOVES_MISSED, 1);
        }
        let text = format!("a message was dropped, because {MOST_QUEUED} were waiting to be sent");
        let hint = "Put waits between the script's steps, or shorten mms.frame_gap.";
        outbox.push(Output::Erred(
            Failure::new("send_queue_full", text).with_hint(hint),
        ));
    }

    /// A key goes first, and in place of an older one that has not left yet.
    pub fn queue_key(&mut self, sealed: Box<[u8]>) {
        self.queue.retain(|it| !matches!(it, Message::Key(_)));
        self.queue.insert(0, Message::Key(sealed));
    }

    pub fn clear(&mut self) {
        self.queue.clear();
    }

    pub fn deadline(&self) -> Option<Moment> {
        (!self.queue.is_empty() && self.cipher.is_some()).then_some(self.free_at)
    }
}

impl MmsSession {
    /// Sends what waits, as far as the gap allows.
    pub(super) fn flush(&mut self, now: Moment, outbox: &mut Outbox) {
        self.begin_download(now, outbox);
        while self.outbound.deadline().is_some_and(|due| due <= now) {
            let message = self.outbound.queue.remove(0);
            if self.outbound.queue.is_empty() {
                self.outbound.queue.shrink_to_fit();
            }
            let is_key = matches!(message, Message::Key(_));
            let (name, data) = self.encode(now, message, outbox);
            self.send(
                now,
                if is_key { frame::RSA } else { frame::AES },
                name,
                &data,
                outbox,
            );
            if is_key {
                self.outbound.free_at = now + self.shared.mms.settings.pause_after_key();
            }
        }
    }

    fn encode(
        &mut self,
        now: Moment,
        message: Message,
        outbox: &mut Outbox,
    ) -> (&'static str, Bytes) {
        let bytes = |text: &str| Bytes::from_slice(text.as_bytes());
        match message {
            Message::Key(sealed) => ("AES", Bytes::from_slice(&sealed)),
            Message::Register => ("REGST", bytes(&self.account.registration())),
            Message::Login => ("LOGIN", bytes(&self.account.login())),
            Message::Direction => {
                outbox.count(Counter::MOVES_SENT, 1);
                ("DIR", self.motion.direction())
            }
            Message::Position | Message::Probe => {
                outbox.count(Counter::MOVES_SENT, 1);
                self.positions
                    .ask(now, matches!(message, Message::Probe), outbox);
                self.neighbours
                    .publish_move(&self.shared, now, self.motion.pose.position, outbox);
                ("POS", text::position(&self.motion.pose))
            }
            Message::Animation(name) => ("STATE", bytes(name)),
            Message::Chat(line) => {
                outbox.count(Counter::CHATS_SENT, 1);
                let mark = Checksum::of(line.as_bytes());
                (self.neighbours.chat).publish(&self.shared.chat, now, mark, outbox);
                ("RES", bytes(&line))
            }
            Message::Download(model) => ("DL", bytes(&format!("{{\"model_id\" :{model}}}"))),
            Message::Ready => ("MOV", bytes("READY")),
        }
    }

    /// Sends one frame now.
    pub(super) fn send(
        &mut self,
        now: Moment,
        id: u8,
        name: &str,
        data: &[u8],
        outbox: &mut Outbox,
    ) {
        let cipher = self.outbound.cipher.as_mut().filter(|_| id == frame::AES);
        let start = outbox.wire.len();
        outbox.write(GAME, |wire| frame::write(wire, id, name, data, cipher));
        outbox.count(Counter::PACKETS_SENT, 1);
        frame::count(
            outbox,
            Direction::Out,
            name.as_bytes(),
            outbox.wire.len() - start,
        );
        outbox.trace(|| describe('>', id, name.as_bytes(), data));
        self.positions
            .spend(frame::decoded_length(name, data.len()));
        self.outbound.free_at = now + self.shared.mms.settings.frame_gap.0;
    }
}
