//! What all bots of a process know of each other, whatever their group or thread.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use crate::model::lock;

#[derive(Default)]
pub struct Coordination {
    pub handshakes: Activity,
    /// Bots with a chat line that the server has not yet passed on.
    pub speakers: Activity,
    /// The bots whose last login the server accepted.
    accepted: Mutex<HashSet<u64>>,
}

/// How many bots are doing something. Of two kinds that must not meet, each begins first and then
/// looks at the other, so that two threads cannot both see none.
#[derive(Default)]
pub struct Activity(Arc<AtomicUsize>);

/// Counts in its activity until it is dropped.
pub struct UnderWay(Arc<AtomicUsize>);

impl Activity {
    pub fn begin(&self) -> UnderWay {
        self.0.fetch_add(1, Ordering::SeqCst);
        UnderWay(Arc::clone(&self.0))
    }

    pub fn is_under_way(&self) -> bool {
        self.0.load(Ordering::SeqCst) > 0
    }
}

impl Coordination {
    pub fn was_accepted(&self, bot: u64) -> bool {
        lock(&self.accepted).contains(&bot)
    }

    pub fn set_accepted(&self, bot: u64, is_accepted: bool) {
        let mut accepted = lock(&self.accepted);
        if is_accepted {
            accepted.insert(bot)
        } else {
            accepted.remove(&bot)
        };
    }
}

impl Drop for UnderWay {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}
