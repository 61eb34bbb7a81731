//! Takes a mutex.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Also one that a panic has poisoned, so that the other threads can still end in order.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
