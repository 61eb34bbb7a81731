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
        }
    }
}
