//! How much memory this process may take: what the machine has free, or what its job is allowed.

use std::fs::read_to_string;
use std::path::Path;

/// Bytes, and how to get more; `None` where the system has no `/proc`.
pub fn available() -> Option<(u64, &'static str)> {
    available_under(Path::new("/"))
}

fn available_under(root: &Path) -> Option<(u64, &'static str)> {
    let machine = free(root).map(|bytes| (bytes, "free some memory"));
    let remedy = "raise the job's limit (--mem in Slurm, resources.limits.memory in Kubernetes, \
                  MemoryMax under systemd)";
    let job = allowed(root).map(|bytes| (bytes, remedy));
    machine.into_iter().chain(job).min()
}

fn free(root: &Path) -> Option<u64> {
    let text = read_to_string(root.join("proc/meminfo")).ok()?;
    let line = (text.lines()).find_map(|line| line.strip_prefix("MemAvailable:"))?;
    let kibibytes: u64 = line.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes << 10)
}

/// The lowest limit of this process's control group and of those above it, in either version.
fn allowed(root: &Path) -> Option<u64> {
    let lowest = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (mount, file) = match controllers {
            "" => ("sys/fs/cgroup", "memory.max"),
            "memory" => ("sys/fs/cgroup/memory", "memory.limit_in_bytes"),
            _ => return None,
        };
        let limit = |group| read_to_string(root.join(mount).join(group).join(file)).ok();
        let limits = Path::new(group).ancestors().filter_map(limit);
        limits.filter_map(|it| it.trim().parse::<u64>().ok()).min()
    };
    let groups = read_to_string(root.join("proc/self/cgroup")).ok()?;
    groups.lines().filter_map(lowest).min()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::replace_file;

    #[test]
    fn the_tightest_of_the_machine_and_the_groups_counts() {
        let root = tempfile::tempdir().unwrap();
        let after = |name: &str, text: &str| {
            replace_file(&root.path().join(name), text).unwrap();
            let (bytes, remedy) = available_under(root.path()).unwrap();
            (bytes, remedy.contains("--mem"))
        };
        let machine = "MemTotal: 99 kB\nMemAvailable:   8 kB\n";
        assert_eq!(after("proc/meminfo", machine), (8192, false));
        after("proc/self/cgroup", "4:memory:/old\n1:cpu:/\n0::/job/task\n");
        let task = "sys/fs/cgroup/job/task/memory.max";
        assert_eq!(after(task, "max\n"), (8192, false));
        let job = "sys/fs/cgroup/job/memory.max";
        assert_eq!(after(job, "5000\n"), (5000, true));
        let old = "sys/fs/cgroup/memory/memory.limit_in_bytes";
        assert_eq!(after(old, "4000\n"), (4000, true));
    }
}
