//! The switch that turns off the fast paths that only some systems have.

/// For a sandbox that kills a process for io_uring instead of refusing it, and for measuring what
/// the fast paths gain.
pub fn portable_paths_only() -> bool {
    std::env::var_os("TICKSWARM_PORTABLE").is_some_and(|value| !value.is_empty() && value != "0")
}
