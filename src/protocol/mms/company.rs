//! What all bots of a process know of each other, whatever their group or thread.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

#[derive(Default)]
pub struct Company {
    handshakes: AtomicUsize,
    /// The bots whose last login the server accepted.
    accepted: Mutex<HashSet<u64>>,
}

/// Counts as a handshake under way until it is dropped.
pub struct Handshaking(Arc<Company>);

impl Company {
    pub fn begin_handshake(self: &Arc<Self>) -> Handshaking {
        self.handshakes.fetch_add(1, Ordering::SeqCst);
        Handshaking(Arc::clone(self))
    }

    pub fn is_anyone_handshaking(&self) -> bool {
        self.handshakes.load(Ordering::SeqCst) > 0
    }

    pub fn was_accepted(&self, bot: u64) -> bool {
        let accepted = self.accepted.lock().unwrap_or_else(PoisonError::into_inner);
        accepted.contains(&bot)
    }

    pub fn set_accepted(&self, bot: u64, is_accepted: bool) {
        let mut accepted = self.accepted.lock().unwrap_or_else(PoisonError::into_inner);
        match is_accepted {
            true => accepted.insert(bot),
            false => accepted.remove(&bot),
        };
    }
}

impl Drop for Handshaking {
    fn drop(&mut self) {
        self.0.handshakes.fetch_sub(1, Ordering::SeqCst);
    }
}
