//! Tells when this machine has run out of something, which must not be blamed on a server.

use std::io::Error;

use socket2::{Domain, Socket, Type};

use crate::model::Failure;

/// Windows has codes of its own for sockets.
const NO_FILES: &[i32] = if cfg!(windows) {
    &[10_024]
} else {
    &[libc::EMFILE, libc::ENFILE]
};
const NO_MEMORY: &[i32] = if cfg!(windows) {
    &[10_055]
} else {
    &[libc::ENOBUFS, libc::ENOMEM]
};

/// The shortage that an error is the sign of, if any.
pub fn from_error(error: &Error) -> Option<Failure> {
    let (message, hint) = match error.raw_os_error()? {
        code if NO_FILES.contains(&code) => (
            "the generator reached its limit of open files",
            "Raise the hard limit (`ulimit -Hn`), or run fewer bots in this process.",
        ),
        code if NO_MEMORY.contains(&code) => (
            "this machine has no memory left for its sockets",
            "Run fewer bots on it.",
        ),
        _ => return None,
    };
    Some(Failure::new(Failure::OWN_LIMIT, message).with_hint(hint))
}

/// For after a library has failed without saying why: fails too if no socket can be had now.
pub fn check() -> Result<(), Failure> {
    let error = Socket::new(Domain::IPV4, Type::DGRAM, None).err();
    error.as_ref().and_then(from_error).map_or(Ok(()), Err)
}
