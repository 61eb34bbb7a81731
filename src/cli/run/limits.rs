//! Whether this machine can hold the bots: said before the run, with the setting to change.

use std::fs::read_to_string;
use std::net::{IpAddr, UdpSocket};

use crate::cli::{Exit, Stop};

/// Files beside the bots' sockets: results, pollers, pipes and name look-ups.
const SPARE_FILES: u64 = 64;

pub struct Limit {
    pub what: &'static str,
    pub needed: u64,
    pub available: u64,
    pub remedy: &'static str,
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
        available: ports * sources.len().max(1) as u64,
        remedy: "widen net.ipv4.ip_local_port_range, or list more load.source_addresses",
    });
    files.into_iter().chain(ports).collect()
}

fn local_ports() -> Option<u64> {
    let range = read_to_string("/proc/sys/net/ipv4/ip_local_port_range").ok()?;
    let mut ends = range.split_whitespace().map(|end| end.parse::<u64>().ok());
    let (first, last) = (ends.next()??, ends.next()??);
    (last + 1).checked_sub(first)
}

pub fn check(bots: u64, threads: usize, sources: &[IpAddr]) -> Result<(), Stop> {
    if let Some(source) = sources
        .iter()
        .find(|&&source| UdpSocket::bind((source, 0)).is_err())
    {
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
