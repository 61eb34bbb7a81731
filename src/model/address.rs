//! A host and port as a user or a server wrote them, before any look-up.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// A lower-case name, or an IP address without brackets.
    pub host: String,
    pub port: u16,
}

impl Address {
    pub fn new(host: &str, port: u16) -> Self {
        let host = host.trim().trim_matches(['[', ']']).to_ascii_lowercase();
        Self { host, port }
    }

    /// Reads `HOST`, `HOST:PORT`, `[IPV6]:PORT` or a bare IPv6 address.
    pub fn parse(text: &str, default_port: u16) -> Result<Self, String> {
        let (host, port) = Self::split(text)?;
        Ok(Self::new(host, port.unwrap_or(default_port)))
    }

    /// The host, and the port if the text names one.
    pub fn split(text: &str) -> Result<(&str, Option<u16>), String> {
        let text = text.trim();
        let bare = text.trim_matches(['[', ']']);
        if bare.parse::<Ipv6Addr>().is_ok() {
            return Ok((bare, None));
        }
        let malformed = || format!("{text:?} is not an address; write HOST or HOST:PORT");
        if text.contains('/') {
            return Err(malformed());
        }
        let (host, port) = match text.rsplit_once(':') {
            None => (text, None),
            Some((host, port)) => match port.trim().parse() {
                Ok(0) | Err(_) => return Err(format!("the port in {text:?} must be 1 to 65535")),
                Ok(port) => (host.trim().trim_matches(['[', ']']), Some(port)),
            },
        };
        let in_name = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        let is_name = (1..=253).contains(&host.len()) && host.chars().all(in_name);
        if is_name || host.parse::<IpAddr>().is_ok() {
            Ok((host, port))
        } else {
            Err(malformed())
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host.contains(':') {
            write!(formatter, "[{}]:{}", self.host, self.port)
        } else {
            write!(formatter, "{}:{}", self.host, self.port)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_usual_spellings() {
        for (text, expected) in [
            (" Staging.Local ", "staging.local:7"),
            ("10.0.0.5:25566", "10.0.0.5:25566"),
            ("::1", "[::1]:7"),
            ("[::1]", "[::1]:7"),
            ("[::1]:80", "[::1]:80"),
        ] {
            assert_eq!(Address::parse(text, 7).unwrap().to_string(), expected);
        }
    }

    #[test]
    fn refuses_what_is_no_address() {
        for text in ["", ":80", "a:0", "a:70000", "a b", "tcp://a:1", "a:b"] {
            assert!(Address::parse(text, 7).is_err(), "{text}");
        }
    }
}
