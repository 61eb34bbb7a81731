//! What a group's bots have found out about the server, and what that means for the figures.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::model::{Moment, ServerFacts};
use crate::protocol::minecraft::ids::Release;
use crate::protocol::minecraft::refusal::{Evidence, SECURE_CHAT};
use crate::protocol::minecraft::since;

const PAPER_AND_FORKS: [&str; 5] = ["paper", "purpur", "folia", "pufferfish", "leaf"];
/// Paper lets in 5 players a tick. A queue forms from a little under that.
const BUSY_JOINS_PER_SECOND: u32 = 90;

#[derive(Default)]
pub struct ServerTraits {
    status: Evidence,
    status_warned_of_chat: bool,
    has_answered: AtomicBool,
    is_paper: AtomicBool,
    /// Minestom always claims secure chat, and takes any.
    is_minestom: AtomicBool,
    claims_secure_chat: AtomicBool,
    /// Some bot has seen that clock updates come every 20 ticks.
    pub has_usual_clock: AtomicBool,
    /// The current second of the run in the high half, and the logins begun in it in the low half.
    logins: AtomicU64,
    has_had_many_logins: AtomicBool,
}

impl ServerTraits {
    pub fn new(status: Option<&ServerFacts>, release: Release) -> Self {
        status.map_or_else(Self::default, |facts| Self {
            status: Evidence::from_status(facts, release.number()),
            status_warned_of_chat: facts.warnings.iter().any(|it| it == SECURE_CHAT),
            ..Self::default()
        })
    }

    pub fn evidence(&self) -> Evidence {
        Evidence {
            has_answered_before: self.status.has_answered_before || self.has_answered.load(Relaxed),
            ..self.status
        }
    }

    pub fn note_answer(&self) {
        self.has_answered.store(true, Relaxed);
    }

    pub fn note_login(&self, now: Moment) {
        let second = (now.as_millis() / 1000) << 32;
        self.logins.fetch_max(second, Relaxed);
        if self.logins.fetch_add(1, Relaxed) as u32 >= BUSY_JOINS_PER_SECOND {
            self.has_had_many_logins.store(true, Relaxed);
        }
    }

    /// `brand` is in lower case. Behind a proxy it holds the backend's too.
    pub fn note_brand(&self, brand: &str) {
        let is_paper = PAPER_AND_FORKS.iter().any(|name| brand.contains(name));
        self.is_paper.fetch_or(is_paper, Relaxed);
        self.is_minestom
            .fetch_or(brand.contains("minestom"), Relaxed);
    }

    /// Takes a packet that ends in the flag for secure chat.
    pub fn note_secure_chat(&self, packet: &[u8]) {
        self.claims_secure_chat
            .fetch_or(packet.last() == Some(&1), Relaxed);
    }

    pub fn notices(&self, release: Release) -> Vec<String> {
        let (is_paper, number) = (self.is_paper.load(Relaxed), release.number());
        let drops_chat = self.claims_secure_chat.load(Relaxed) && !self.is_minestom.load(Relaxed);
        let notices = [
            (drops_chat && !self.status_warned_of_chat, SECURE_CHAT),
            (
                is_paper && number >= since::V1_20_2,
                "Paper sends chunks at its own pace, so minecraft.chunks_per_tick does nothing. \
                 player-max-chunk-send-rate in paper-global.yml sets that pace, by default 75 a second \
                 for each player.",
            ),
            (
                is_paper && self.has_had_many_logins.load(Relaxed),
                "Paper lets in 5 players a tick, and this run came close to that. So join shows that \
                 queue, and not what a join costs. Raise max-joins-per-tick in paper-global.yml.",
            ),
            (
                is_paper && (since::V1_20_2..since::V1_21_5).contains(&number),
                "Paper up to early 1.21.4 sends the answer to a ping from its main thread. So ping is \
                 not the network's round trip here: it rises when the game lags.",
            ),
        ];
        let due = notices.into_iter().filter(|&(is_due, _)| is_due);
        due.map(|(_, text)| text.to_owned()).collect()
    }
}
