//! What a script remembers of the server's messages, and of the replies that it still owes.

use std::collections::VecDeque;

use super::pattern;
use crate::model::Moment;

/// Messages that are kept for a wait that has not begun yet, and the bytes kept of each.
const MOST_KEPT_MESSAGES: usize = 32;
const MOST_KEPT_BYTES: usize = 2048;
const MOST_OVERDUE: usize = 1024;

/// A wait that timed out while the game loop was behind, so that its reply may still come.
struct Overdue {
    since: Moment,
    /// None for a teleport.
    patterns: Vec<String>,
}

#[derive(Default)]
pub struct Inbox {
    pub unclaimed: VecDeque<String>,
    last_said: String,
    /// `last_said` was meant for this bot and came after its last request, so chatter stays out.
    is_last_a_reply: bool,
    overdue: VecDeque<Overdue>,
    /// When the newest `action` probe was sent, and when the newest answered one was.
    pub probed: Option<Moment>,
    answered: Option<Moment>,
}

fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(MOST_KEPT_BYTES)]
}

impl Inbox {
    /// What was said before a request cannot be its reply.
    pub fn note_request(&mut self) {
        self.unclaimed.clear();
        self.is_last_a_reply = false;
    }

    pub fn note_said(&mut self, text: &str, is_for_all: bool) {
        if !(is_for_all && self.is_last_a_reply) {
            shortened(text).clone_into(&mut self.last_said);
            self.is_last_a_reply = !is_for_all;
        }
    }

    /// Ends the message of a wait that timed out.
    pub fn quote(&self) -> String {
        match self.last_said.as_str() {
            "" => String::new(),
            text => format!("; the server last said \"{text}\""),
        }
    }

    pub fn keep(&mut self, text: &str, is_for_all: bool) {
        let text = shortened(text);
        // A bar that is drawn again on every tick must not push a prompt out.
        if is_for_all && self.unclaimed.iter().any(|kept| kept == text) {
            return;
        }
        if self.unclaimed.len() == MOST_KEPT_MESSAGES {
            self.unclaimed.pop_front();
        }
        self.unclaimed.push_back(text.to_owned());
    }

    /// The game loop works in order, so it is past all that was sent before this probe.
    pub fn note_probe_answered(&mut self, asked: Moment) {
        self.answered = self.answered.max(Some(asked));
        self.overdue.retain(|wait| wait.since > asked);
    }

    /// If a probe that followed the wait's request is still open, the reply is late and not
    /// missing. Taken for the next wait's, it would make that one look quick.
    pub fn note_timeout(&mut self, since: Moment, patterns: Vec<String>) {
        let is_behind = self.probed >= Some(since) && self.answered < Some(since);
        if is_behind && self.overdue.len() < MOST_OVERDUE {
            self.overdue.push_back(Overdue { since, patterns });
        }
    }

    /// Whether this message in folded case, or with `None` a teleport, is such a late reply.
    pub fn take_overdue(&mut self, folded: Option<&str>) -> bool {
        let is_reply = |wait: &Overdue| match folded {
            None => wait.patterns.is_empty(),
            Some(text) => (wait.patterns.iter()).any(|it| pattern::find(text, it).is_some()),
        };
        let found = self.overdue.iter().position(is_reply);
        found.and_then(|index| self.overdue.remove(index)).is_some()
    }
}
