//! The switch that turns off the fast paths that only some systems have.

use std::sync::LazyLock;

/// For a sandbox that kills a process for io_uring instead of refusing it, and for measuring what
/// the fast paths gain.
pub fn portable_paths_only() -> bool {
    static IS_SET: LazyLock<bool> = LazyLock::new(|| {
        std::env::var_os("TICKSWARM_PORTABLE").is_some_and(|it| !it.is_empty() && it != "0")
    });
    *IS_SET
}
