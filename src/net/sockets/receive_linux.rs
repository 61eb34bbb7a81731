//! Reads that carry the kernel's time of arrival, so that a wait for our turn is not taken for the
//! server's latency. Datagrams are read in batches, with the count of those that did not fit.

use std::io;
use std::mem::{size_of, zeroed};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::time::{Duration, SystemTime};

use libc::c_int;
use mio::net::{TcpStream, UdpSocket};

use super::Reading;
use crate::model::Carrier;
use crate::net::MOST_READ_BYTES;

pub const STAMPS: bool = true;

const BATCH: usize = 8;
/// From `linux/in.h`, since Linux 6.3.
const IP_LOCAL_PORT_RANGE: c_int = 51;
const ALL_PORTS: u32 = 65_535 << 16 | 1;

/// Room for a stamp and a drop count, aligned as control messages must be.
type Control = [u64; 8];

pub fn prepare(socket: &socket2::Socket, carrier: Carrier) {
    let set = |level: c_int, option: c_int, value: u32| {
        let (value, length) = ((&raw const value).cast(), size_of::<u32>() as _);
        // SAFETY: the pointer and length describe `value`. An old kernel refuses, at no harm.
        unsafe { libc::setsockopt(socket.as_raw_fd(), level, option, value, length) };
    };
    set(libc::SOL_SOCKET, libc::SO_TIMESTAMPNS, 1);
    if carrier == Carrier::Datagrams {
        return set(libc::SOL_SOCKET, libc::SO_RXQ_OVFL, 1);
    }
    // Without a range of its own, `connect` tries all even ports before any odd one, and so takes
    // a millisecond once half are in use. The system's range still applies.
    set(libc::IPPROTO_IP, IP_LOCAL_PORT_RANGE, ALL_PORTS);
    // Lets a source address use one port towards several servers.
    set(libc::IPPROTO_IP, libc::IP_BIND_ADDRESS_NO_PORT, 1);
}

#[derive(Default)]
pub struct Receiver {
    /// `BATCH` buffers, of which only the pages that get written take memory.
    space: Vec<u8>,
    batch: [(usize, Option<SystemTime>, Option<u32>); BATCH],
    unread: Range<usize>,
    batch_socket: u32,
}

fn vector(buffer: &mut [u8]) -> libc::iovec {
    libc::iovec {
        iov_base: buffer.as_mut_ptr().cast(),
        iov_len: buffer.len(),
    }
}

#[inline]
fn header(vector: &mut libc::iovec, control: &mut Control) -> libc::msghdr {
    // SAFETY: all zeros is a valid, empty `msghdr`.
    let mut header: libc::msghdr = unsafe { zeroed() };
    (header.msg_iov, header.msg_iovlen) = (vector, 1);
    (header.msg_control, header.msg_controllen) =
        (control.as_mut_ptr().cast(), size_of::<Control>() as _);
    header
}

/// The stamp and the drop count of a message.
///
/// # Safety
/// The kernel has filled in `header`, and its control buffer is still alive.
#[inline]
unsafe fn annotations(header: &libc::msghdr) -> (Option<SystemTime>, Option<u32>) {
    let (mut stamp, mut drops) = (None, None);
    // SAFETY: the macros stay inside the control buffer, and each type fixes what its data is.
    unsafe {
        let mut message = libc::CMSG_FIRSTHDR(header);
        while let Some(control) = message.as_ref() {
            let data = libc::CMSG_DATA(message);
            match (control.cmsg_level, control.cmsg_type) {
                (libc::SOL_SOCKET, libc::SCM_TIMESTAMPNS) => {
                    let time = data.cast::<libc::timespec>().read_unaligned();
                    let since_1970 = Duration::new(time.tv_sec as u64, time.tv_nsec as u32);
                    stamp = SystemTime::UNIX_EPOCH.checked_add(since_1970);
                }
                (libc::SOL_SOCKET, libc::SO_RXQ_OVFL) => {
                    drops = Some(data.cast::<u32>().read_unaligned())
                }
                _ => {}
            }
            message = libc::CMSG_NXTHDR(header, message);
        }
    }
    (stamp, drops)
}

/// # Safety
/// As for `annotations`.
#[inline]
unsafe fn reading(header: &libc::msghdr, length: usize, drained: bool) -> Reading {
    // SAFETY: the caller vouches for it.
    let (stamp, drops) = unsafe { annotations(header) };
    Reading {
        length,
        stamp,
        drops,
        drained,
    }
}

impl Receiver {
    pub fn read(&mut self, stream: &TcpStream, buffer: &mut [u8]) -> io::Result<Reading> {
        let (mut vector, mut control) = (vector(buffer), Control::default());
        let mut header = header(&mut vector, &mut control);
        // SAFETY: the header points at `buffer` and `control`, which outlive the call.
        let length = unsafe { libc::recvmsg(stream.as_raw_fd(), &raw mut header, 0) };
        let length = usize::try_from(length).map_err(|_| io::Error::last_os_error())?;
        // SAFETY: the call succeeded.
        Ok(unsafe { reading(&header, length, length < buffer.len()) })
    }

    /// While `holds_more`, the next call must be for the same socket.
    pub fn receive(
        &mut self,
        socket: &UdpSocket,
        number: u32,
        buffer: &mut [u8],
    ) -> io::Result<Reading> {
        if self.unread.is_empty() {
            self.unread = 0..self.fill(socket)?;
            self.batch_socket = number;
        }
        let index = self.unread.next().ok_or(io::ErrorKind::WouldBlock)?;
        let (length, stamp, drops) = self.batch[index];
        buffer[..length].copy_from_slice(&self.space[index * MOST_READ_BYTES..][..length]);
        Ok(Reading {
            length,
            stamp,
            drops,
            drained: self.unread.end < BATCH,
        })
    }

    fn fill(&mut self, socket: &UdpSocket) -> io::Result<usize> {
        if self.space.is_empty() {
            self.space = vec![0; BATCH * MOST_READ_BYTES];
        }
        let mut buffers = self.space.chunks_mut(MOST_READ_BYTES);
        let mut parts: [_; BATCH] = std::array::from_fn(|_| {
            (
                vector(buffers.next().expect("one for each")),
                Control::default(),
            )
        });
        let mut messages = parts.each_mut().map(|(vector, control)| libc::mmsghdr {
            msg_hdr: header(vector, control),
            msg_len: 0,
        });
        let (descriptor, no_timeout) = (socket.as_raw_fd(), std::ptr::null_mut());
        // SAFETY: each header points at its own part of `space` and `parts`, which outlive the call.
        let count =
            unsafe { libc::recvmmsg(descriptor, messages.as_mut_ptr(), BATCH as _, 0, no_timeout) };
        let count = usize::try_from(count).map_err(|_| io::Error::last_os_error())?;
        for (message, entry) in messages[..count].iter().zip(&mut self.batch) {
            // SAFETY: the call filled in the first `count` headers.
            let (stamp, drops) = unsafe { annotations(&message.msg_hdr) };
            *entry = (message.msg_len as usize, stamp, drops);
        }
        Ok(count)
    }

    pub fn holds_more(&self) -> bool {
        !self.unread.is_empty()
    }

    /// Drops what is left of a closed socket's batch.
    pub fn forget(&mut self, number: u32) {
        if self.batch_socket == number {
            self.unread = 0..0;
        }
    }
}
