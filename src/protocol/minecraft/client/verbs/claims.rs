//! The columns in which bots have just dug or built. If two chose the same block at once, the server
//! would show each the change, and both would count it as their own.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use crate::model::{Moment, lock};

/// By then all bots have read of the change, even from a server that lags.
const CLAIMED_FOR: Duration = Duration::from_secs(2);

/// All bots of a process share it.
#[derive(Default)]
pub struct Claims(Mutex<HashMap<(i32, i32), Moment>>);

impl Claims {
    /// False if the column is taken.
    pub fn claim(&self, column: (i32, i32), now: Moment) -> bool {
        let mut claims = lock(&self.0);
        if claims.len() == claims.capacity() {
            claims.retain(|_, until| *until > now);
        }
        let until = claims.entry(column).or_default();
        let is_free = *until <= now;
        if is_free {
            *until = now + CLAIMED_FOR;
        }
        is_free
    }
}
