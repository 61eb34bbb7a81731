//! The machine that generated the load.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    pub os: String,
    pub architecture: String,
    pub cores: usize,
    /// This and `kernel` are empty where the system has no `/proc`.
    pub processor: String,
    pub kernel: String,
    /// Whether a time service keeps the clock; `None` where the system does not say.
    pub clock_synchronised: Option<bool>,
}

impl Machine {
    pub fn this() -> Self {
        let read = |path| std::fs::read_to_string(path).unwrap_or_default();
        let processors = read("/proc/cpuinfo");
        let model = (processors.lines()).find_map(|line| line.strip_prefix("model name"));
        Self {
            os: std::env::consts::OS.into(),
            architecture: std::env::consts::ARCH.into(),
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            processor: model.unwrap_or("").trim_matches([' ', '\t', ':']).into(),
            kernel: read("/proc/sys/kernel/osrelease").trim().into(),
            clock_synchronised: clock_synchronised(),
        }
    }
}

/// What `timedatectl` shows: the kernel's bound on the clock's error stays at its ceiling of 16 s
/// unless a time service keeps lowering it.
#[cfg(target_os = "linux")]
fn clock_synchronised() -> Option<bool> {
    // SAFETY: all zeros is a valid `timex`, and with no mode set the call only fills it in.
    let (outcome, clock) = unsafe {
        let mut clock: libc::timex = std::mem::zeroed();
        (libc::adjtimex(&mut clock), clock)
    };
    (outcome >= 0).then_some(clock.maxerror < 16_000_000)
}

#[cfg(not(target_os = "linux"))]
fn clock_synchronised() -> Option<bool> {
    None
}
