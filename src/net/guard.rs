//! Decides which addresses the swarm may send to. Every connection and web request asks here.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::model::{Address, Failure};

#[derive(Clone, Debug, Default)]
pub struct Guard {
    allow_public: bool,
    named_hosts: Vec<String>,
    /// Whether a public address has been let through. A server out there must not be able to send
    /// bots, and their tokens, to whatever listens on this machine or in its network.
    has_public_host: Arc<AtomicBool>,
}

/// Most are link-local, but Alibaba's and those for IPv6 lie in private ranges.
const METADATA: &str = "a cloud's metadata";
const LIST_IT: &str = "If that server is yours too, list it in `hosts` in the profile.";

enum AddressClass {
    Private,
    Public,
    Forbidden(&'static str),
}

impl Guard {
    /// `named_hosts` are those that the user wrote in a flag or the profile.
    pub fn new(allow_public: bool, named_hosts: impl IntoIterator<Item = String>) -> Self {
        let named_hosts = named_hosts.into_iter().map(|host| plain(&host)).collect();
        Self {
            allow_public,
            named_hosts,
            has_public_host: Arc::default(),
        }
    }

    /// The addresses of `host` that may be sent to, or the first refusal if none may.
    pub fn allowed(&self, host: &str, found: Vec<SocketAddr>) -> Result<Vec<SocketAddr>, Failure> {
        let check = |address: &SocketAddr| self.check(host, address.ip());
        let (passed, refused): (Vec<_>, Vec<_>) = found.into_iter().partition(|a| check(a).is_ok());
        match refused.first() {
            Some(first) if passed.is_empty() => check(first).map(|()| passed),
            _ => Ok(passed),
        }
    }

    /// Whether to send to `address`, which `host` resolved to. Check all named hosts before any other.
    pub fn check(&self, host: &str, address: IpAddr) -> Result<(), Failure> {
        let shown = match address.to_string() {
            address if address == plain(host) => address,
            address => format!("{host} ({address})"),
        };
        let named = self.named_hosts.contains(&plain(host));
        let (message, hint) = match classify(address) {
            AddressClass::Private if named || !self.has_public_host.load(Ordering::Relaxed) => {
                return Ok(());
            }
            AddressClass::Private => (
                format!(
                    "the bots were sent on from a public server to {shown}, a private host that you did not name"
                ),
                LIST_IT,
            ),
            AddressClass::Public if named && self.allow_public => {
                self.has_public_host.store(true, Ordering::Relaxed);
                return Ok(());
            }
            AddressClass::Public if named => (
                format!("{shown} is a public address"),
                "tickswarm is for servers that you run. If this one is yours, add --allow-public.",
            ),
            AddressClass::Public => (
                format!(
                    "the server sent the bots on to {shown}, a public host that you did not name"
                ),
                if self.allow_public {
                    LIST_IT
                } else {
                    "If that server is yours too, list it in `hosts` in the profile and add --allow-public."
                },
            ),
            AddressClass::Forbidden(class) => (
                format!("{shown} is {class} address"),
                "tickswarm never sends there. Give the address of one server that you run.",
            ),
        };
        let refusal = Failure::new("refused_address", message).with_hint(hint);
        Err(refusal.without_retry())
    }
}

fn plain(host: &str) -> String {
    let host = Address::new(host.trim().trim_end_matches('.'), 0).host;
    host.parse()
        .map_or(host, |ip: IpAddr| ip.to_canonical().to_string())
}

fn classify(address: IpAddr) -> AddressClass {
    match address.to_canonical() {
        IpAddr::V4(address) => classify_v4(address),
        IpAddr::V6(address) => classify_v6(address),
    }
}

fn classify_v4(address: Ipv4Addr) -> AddressClass {
    match address.octets() {
        _ if address.is_link_local() => AddressClass::Forbidden("a link-local"),
        _ if address.is_multicast() => AddressClass::Forbidden("a multicast"),
        _ if address.is_broadcast() => AddressClass::Forbidden("a broadcast"),
        [100, 100, 100, 200] => AddressClass::Forbidden(METADATA),
        [0, ..] => AddressClass::Forbidden("an unspecified"),
        _ if address.is_loopback() || address.is_private() => AddressClass::Private,
        [100, 64..128, ..] => AddressClass::Private,
        _ => AddressClass::Public,
    }
}

fn classify_v6(address: Ipv6Addr) -> AddressClass {
    match address.segments() {
        _ if address.is_unicast_link_local() => AddressClass::Forbidden("a link-local"),
        _ if address.is_multicast() => AddressClass::Forbidden("a multicast"),
        // AWS, with all its local services; Google; Oracle; Akamai; Scaleway.
        [0xfd00, 0xec2, 0, 0, 0, 0, 0, _]
        | [0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254]
        | [0xfd00, 0xc1, 0, 0, 0, 0, 0xa9fe, 0xa9fe]
        | [0xfd00, 0xa9fe, 0xa9fe, 0, 0, 0, 0, 1]
        | [0xfd00, 0x42, 0, 0, 0, 0, 0, 0x42] => AddressClass::Forbidden(METADATA),
        _ if address.is_unspecified() => AddressClass::Forbidden("an unspecified"),
        _ if address.is_loopback() || address.is_unique_local() => AddressClass::Private,
        _ => AddressClass::Public,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowed(allow_public: bool, host: &str, address: &str) -> bool {
        let guard = Guard::new(allow_public, ["Mine.Example.".to_owned()]);
        guard.check(host, address.parse().unwrap()).is_ok()
    }

    #[test]
    fn private_addresses_need_no_flag() {
        let addresses = "127.0.0.1 127.9.9.9 10.1.2.3 172.16.0.1 172.31.255.1 192.168.1.1 \
                         100.64.0.1 100.127.255.1 ::1 fd12::1 fc00::1 ::ffff:10.0.0.1";
        for address in addresses.split_whitespace() {
            assert!(allowed(false, "any", address), "{address}");
        }
    }

    #[test]
    fn public_addresses_need_the_flag_and_the_users_own_naming() {
        let addresses =
            "203.0.113.5 172.32.0.1 100.63.0.1 100.128.0.1 2001:db8::1 ::ffff:203.0.113.5";
        for address in addresses.split_whitespace() {
            assert!(!allowed(false, "mine.example", address), "{address}");
            assert!(!allowed(true, "stranger.example", address), "{address}");
            assert!(allowed(true, "mine.example", address), "{address}");
        }
    }

    #[test]
    fn some_addresses_are_refused_whatever_the_flag() {
        let addresses = "169.254.1.1 224.0.0.1 255.255.255.255 0.0.0.0 fe80::1 ff02::1 :: \
                         ::ffff:169.254.1.1 100.100.100.200 fd00:ec2::254 fd00:ec2::23 \
                         fd20:ce::254 fd00:c1::a9fe:a9fe fd00:a9fe:a9fe::1 fd00:42::42";
        for address in addresses.split_whitespace() {
            assert!(!allowed(true, "mine.example", address), "{address}");
        }
    }

    #[test]
    fn a_public_server_leads_to_no_private_host_but_those_named() {
        let guard = Guard::new(
            true,
            ["mine.example", "10.0.0.5", "FD12:0::1"].map(String::from),
        );
        let check = |host: &str, address: &str| guard.clone().check(host, address.parse().unwrap());
        assert_eq!(
            check("10.0.0.6", "10.0.0.6"),
            Ok(()),
            "the flag alone changes nothing"
        );
        assert_eq!(check("mine.example", "203.0.113.5"), Ok(()));
        for address in [
            "10.0.0.6",
            "127.0.0.1",
            "::1",
            "::ffff:127.0.0.1",
            "203.0.113.6",
        ] {
            for host in [address, "stranger.example"] {
                assert_eq!(check(host, address).unwrap_err().hint, LIST_IT, "{address}");
            }
        }
        for address in ["10.0.0.5", "fd12::1"] {
            assert_eq!(check(address, address), Ok(()));
        }
    }

    #[test]
    fn the_refusal_says_what_the_tool_is_for() {
        let guard = Guard::new(false, ["203.0.113.5".to_owned()]);
        let refusal = guard.check("203.0.113.5", "203.0.113.5".parse().unwrap());
        let text = refusal.unwrap_err().to_string();
        assert!(text.contains("servers that you run") && text.contains("--allow-public"));
    }
}
