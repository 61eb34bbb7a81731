//! Looks names up once for the whole swarm, and keeps only the addresses that the guard allows.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hickory_resolver::Resolver;
use hickory_resolver::proto::rr::RData;

use super::{Guard, shortage};
use crate::model::{Address, Failure, lock, printable};

/// A server may hand out names without end; past this many they are looked up each time.
const MOST_NAMES_KEPT: usize = 4096;
const SERVICE_TIMEOUT: Duration = Duration::from_secs(2);

/// The addresses of one name. Bots try the one that last worked first.
pub struct Candidates {
    addresses: Vec<SocketAddr>,
    preferred: AtomicUsize,
}

impl Candidates {
    /// `addresses` is not empty.
    pub fn new(addresses: Vec<SocketAddr>) -> Self {
        Self {
            addresses,
            preferred: AtomicUsize::new(0),
        }
    }

    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    pub fn preferred(&self) -> usize {
        self.preferred.load(Ordering::Relaxed)
    }

    /// Notes that an address did not answer, and gives the place of the one after it.
    pub fn mark_failed(&self, place: usize) -> usize {
        let next = (place + 1) % self.addresses.len();
        let _ =
            (self.preferred).compare_exchange(place, next, Ordering::Relaxed, Ordering::Relaxed);
        next
    }
}

pub struct Directory {
    guard: Guard,
    known: Mutex<HashMap<Address, Arc<Candidates>>>,
}

impl Directory {
    pub fn new(guard: Guard) -> Self {
        Self {
            guard,
            known: Mutex::default(),
        }
    }

    pub fn known(&self, address: &Address) -> Option<Arc<Candidates>> {
        lock(&self.known).get(address).cloned()
    }

    pub async fn find(&self, address: &Address) -> Result<Arc<Candidates>, Failure> {
        let found = tokio::net::lookup_host((address.host.as_str(), address.port)).await;
        let found = match found {
            Ok(found) => found.collect(),
            Err(_) => shortage::check().map(|()| Vec::new())?,
        };
        let candidates = Arc::new(self.allowed_candidates(address, found)?);
        let mut known = lock(&self.known);
        Ok(if known.len() < MOST_NAMES_KEPT {
            Arc::clone(known.entry(address.clone()).or_insert(candidates))
        } else {
            candidates
        })
    }

    fn allowed_candidates(
        &self,
        address: &Address,
        mut found: Vec<SocketAddr>,
    ) -> Result<Candidates, Failure> {
        // Most game servers listen on IPv4 only, and over UDP a wrong guess gives only silence.
        found.sort_by_key(SocketAddr::is_ipv6);
        found.dedup();
        let allowed = self.guard.allowed(&address.host, found)?;
        if !allowed.is_empty() {
            return Ok(Candidates::new(allowed));
        }
        let message = format!("the name {} has no address", printable(&address.host));
        Err(Failure::new("unknown_host", message)
            .with_hint("Check its spelling, or give an IP address."))
    }
}

/// Where a DNS SRV record, such as one under `_minecraft._tcp`, sends the players of this host.
pub async fn find_service(service: &str, host: &str) -> Option<Address> {
    if host.parse::<IpAddr>().is_ok() || !host.contains('.') || host.ends_with(".localhost") {
        return None;
    }
    let resolver = Resolver::builder_tokio().ok()?.build().ok()?;
    let lookup = resolver.srv_lookup(format!("{service}.{}.", host.trim_end_matches('.')));
    let found = tokio::time::timeout(SERVICE_TIMEOUT, lookup)
        .await
        .ok()?
        .ok()?;
    best_service(found.answers().iter().map(|record| &record.data))
}

/// The lowest priority, and then the greatest weight, so that every run takes the same server.
fn best_service<'a>(records: impl Iterator<Item = &'a RData>) -> Option<Address> {
    let services = records.filter_map(|record| match record {
        RData::SRV(service) if !service.target.is_root() => Some(service),
        _ => None,
    });
    let best = services.min_by_key(|it| (it.priority, !it.weight, &it.target, it.port))?;
    Some(Address::new(
        best.target.to_ascii().trim_end_matches('.'),
        best.port,
    ))
}

#[cfg(test)]
mod tests {
    use hickory_resolver::proto::rr::rdata::SRV;

    use super::*;

    fn allowed_candidates(found: &[&str]) -> Result<Vec<String>, &'static str> {
        let directory = Directory::new(Guard::new(false, ["game.test".to_owned()]));
        let found = found.iter().map(|it| it.parse().unwrap()).collect();
        let candidates = directory.allowed_candidates(&Address::new("game.test", 1), found);
        let candidates = candidates.map_err(|failure| failure.kind)?;
        Ok(candidates
            .addresses
            .iter()
            .map(ToString::to_string)
            .collect())
    }

    #[test]
    fn keeps_what_the_guard_allows_with_ipv4_first() {
        let allowed = allowed_candidates(&["[::1]:1", "203.0.113.9:1", "127.0.0.1:1"]);
        assert_eq!(allowed.unwrap(), ["127.0.0.1:1", "[::1]:1"]);
        assert_eq!(
            allowed_candidates(&["203.0.113.9:1"]),
            Err("refused_address")
        );
        assert_eq!(allowed_candidates(&[]), Err("unknown_host"));
    }

    #[test]
    fn takes_the_service_of_lowest_priority_and_greatest_weight() {
        let records = [
            (0, 0, "."),
            (2, 9, "a.test."),
            (1, 1, "b.test."),
            (1, 5, "C.test."),
        ];
        let records = records.map(|(priority, weight, name)| {
            RData::SRV(SRV::new(priority, weight, 25_570, name.parse().unwrap()))
        });
        assert_eq!(
            best_service(records.iter()).unwrap().to_string(),
            "c.test:25570"
        );
        assert_eq!(best_service(records[..1].iter()), None);
    }
}
