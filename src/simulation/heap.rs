//! Counts what a thread has allocated, so that a test can hold a simulation to a bound on memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

thread_local! {
    /// The bytes held now, and the most that were held.
    static HELD: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

fn count(change: isize) {
    let (now, most) = HELD.get();
    HELD.set((now + change, most.max(now + change)));
}

// SAFETY: each call goes to the system's allocator unchanged, and counting allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size().cast_signed());
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-layout.size().cast_signed());
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// What `work` gives, and the most mebibytes that it held at once on this thread.
pub fn peak_mebibytes<T>(work: impl FnOnce() -> T) -> (T, f64) {
    HELD.set((0, 0));
    let outcome = work();
    (outcome, HELD.get().1 as f64 / f64::from(1 << 20))
}

#[test]
fn the_peak_outlasts_what_is_freed() {
    let ((), peak) = peak_mebibytes(|| (0..3).for_each(|_| drop(vec![0u8; 2 << 20])));
    assert_eq!(peak, 2.0);
}
