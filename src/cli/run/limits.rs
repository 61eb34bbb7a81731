//! Whether this machine can hold the bots: said before the run, with the setting to change.

use std::collections::BTreeSet;
use std::fs::read_to_string;
use std::net::{IpAddr, UdpSocket};

use super::{Flags, memory};
use crate::cli::{Exit, Stop};
use crate::profile::Profile;
use crate::swarm::Partition;

/// Files beside the bots' sockets: results, pollers, pipes and name look-ups.
const SPARE_FILES: u64 = 64;
/// The least that a run takes: a quiet bot with its socket in the kernel, and all that is not a bot.
const KIBIBYTES_PER_BOT: u64 = 6;
const SPARE_MEBIBYTES: u64 = 16;
const BOTS_PER_THREAD: u64 = 100;

pub struct Limit {
    pub what: &'static str,
    pub needed: u64,
    pub available: u64,
    pub remedy: &'static str,
}

impl Flags {
    /// This process's bots and threads.
    pub(super) fn bots_and_threads(&self, profile: &Profile) -> Result<(u64, usize), Stop> {
        let (all, Partition { count, .. }) = (profile.most_bots(), self.share());
        if count > all {
            return Err(Exit::BadInput.because(format!(
                "{all} bots cannot fill {count} shards; use fewer shards"
            )));
        }
        let bots = (all - self.share().index).div_ceil(count);
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let enough = cores.min(bots.div_ceil(BOTS_PER_THREAD) as usize);
        Ok((bots, self.threads.map_or(enough, usize::from)))
    }

    /// Refuses a load that this machine cannot hold, and gives the threads for one that it can.
    pub fn check_limits(&self, profile: &Profile) -> Result<usize, Stop> {
        let (bots, threads) = self.bots_and_threads(profile)?;
        let sources = &profile.settings.load.source_addresses;
        check(bots, threads, sources).map(|()| threads)
    }
}

/// The limits that this system tells of. It raises the open-file limit as far as it may.
pub fn limits(bots: u64, threads: usize, sources: &[IpAddr]) -> Vec<Limit> {
    let files = rlimit::increase_nofile_limit(u64::MAX)
        .ok()
        .map(|available| Limit {
            what: "open files",
            needed: bots + threads as u64 + SPARE_FILES,
            available,
            remedy: "raise the hard limit (`ulimit -Hn`, or LimitNOFILE under systemd)",
        });
    let ports = local_ports().map(|ports| Limit {
        what: "local ports",
        needed: bots,
        available: ports * usable(sources),
        remedy: "widen net.ipv4.ip_local_port_range, or list more load.source_addresses",
    });
    let memory = memory::available().map(|(bytes, remedy)| Limit {
        what: "MiB of memory",
        needed: (bots * KIBIBYTES_PER_BOT).div_ceil(1024) + SPARE_MEBIBYTES,
        available: bytes >> 20,
        remedy,
    });
    [files, ports, memory].into_iter().flatten().collect()
}

/// Only addresses of the target's family are used, and one that is listed twice has its ports once.
fn usable(sources: &[IpAddr]) -> u64 {
    let (old, new): (BTreeSet<&IpAddr>, _) = sources.iter().partition(|it| it.is_ipv4());
    old.len().max(new.len()).max(1) as u64
}

fn local_ports() -> Option<u64> {
    let range = read_to_string("/proc/sys/net/ipv4/ip_local_port_range").ok()?;
    let mut ends = range.split_whitespace().map(|end| end.parse::<u64>().ok());
    let (first, last) = (ends.next()??, ends.next()??);
    (last + 1).checked_sub(first)
}

pub fn check(bots: u64, threads: usize, sources: &[IpAddr]) -> Result<(), Stop> {
    let is_ours = |source: IpAddr| {
        !source.is_unspecified() && !source.is_multicast() && UdpSocket::bind((source, 0)).is_ok()
    };
    if let Some(source) = sources.iter().find(|&&source| !is_ours(source)) {
        return Err(Exit::BadInput.because(format_args!(
            "load.source_addresses: {source} is not an address of this machine; `ip address` lists those"
        )));
    }
    let mut limits = limits(bots, threads, sources).into_iter();
    let Some(Limit {
        what,
        needed,
        available,
        remedy,
    }) = limits.find(|it| it.needed > it.available)
    else {
        return Ok(());
    };
    Err(Exit::BadInput.because(format_args!(
        "{bots} bots need {needed} {what}, and this machine allows {available}; {remedy}, or split the run with --shard"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_distinct_addresses_of_one_family_add_ports() {
        let sources = ["10.0.0.1", "10.0.0.2", "10.0.0.1", "fd00::1"].map(|it| it.parse().unwrap());
        assert_eq!([usable(&[]), usable(&sources)], [1, 2]);
    }
}
