//! Turns the system's errors into a cause and a remedy.

use std::io::{Error, ErrorKind};
use std::net::SocketAddr;

use crate::model::Failure;
use crate::net::shortage;

pub fn explain(error: &Error, to: SocketAddr) -> Failure {
    if let Some(failure) = shortage::from_error(error) {
        return failure;
    }
    let (kind, message, hint) = match error.kind() {
        ErrorKind::ConnectionRefused => (
            "connection_refused",
            format!("nothing listens at {to}: connection refused"),
            "Check that the server is running, and that this is its port.",
        ),
        ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable | ErrorKind::NetworkDown => (
            "unreachable",
            format!("there is no route to {to}"),
            "Check the address, and any VPN or firewall on the way.",
        ),
        ErrorKind::TimedOut => ("timeout", format!("the connection to {to} timed out"), ""),
        ErrorKind::UnexpectedEof => ("closed", "the server closed the connection".to_owned(), ""),
        ErrorKind::ConnectionReset | ErrorKind::ConnectionAborted | ErrorKind::BrokenPipe => {
            ("reset", "the server reset the connection".to_owned(), "")
        }
        ErrorKind::WriteZero => (
            "not_reading",
            "the server stopped reading, and the bot's send buffer filled".to_owned(),
            "",
        ),
        ErrorKind::AddrNotAvailable | ErrorKind::AddrInUse | ErrorKind::WouldBlock => (
            Failure::OWN_LIMIT,
            format!("this machine has no local address and port left to reach {to}"),
            "Widen net.ipv4.ip_local_port_range, or list more load.source_addresses.",
        ),
        _ => (
            "socket_error",
            format!("the connection to {to} failed: {error}"),
            "",
        ),
    };
    Failure::new(kind, message).with_hint(hint)
}
