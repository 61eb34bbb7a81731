//! Makes the sends of many sockets in one system call, through io_uring.
//!
//! No send waits for room, so each is done when that call returns, just as a plain one would be.

use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;

use io_uring::{IoUring, Probe, opcode, types};

use super::open::Endpoint;
use crate::model::portable_paths_only;

/// The first send waits for the last to be ready, so this bounds how late batching makes it.
const MOST_SENDS: usize = 32;

pub struct Batch {
    ring: IoUring,
    bytes: Vec<u8>,
    /// The socket's number, its descriptor, and its part of `bytes`.
    sends: Vec<(u32, types::Fd, Range<usize>)>,
}

impl Batch {
    /// `None` where the kernel is too old or forbids it, as in most containers.
    pub fn new() -> Option<Self> {
        if portable_paths_only() {
            return None;
        }
        let (ring, mut probe) = (IoUring::new(MOST_SENDS as u32).ok()?, Probe::new());
        ring.submitter().register_probe(&mut probe).ok()?;
        // Before fast poll (Linux 5.7), sends went to a pool of kernel threads.
        let is_fit = probe.is_supported(opcode::Send::CODE) && ring.params().is_feature_fast_poll();
        is_fit.then(|| Self {
            ring,
            bytes: Vec::new(),
            sends: Vec::new(),
        })
    }

    /// The endpoint must stay open until `submit`. Says whether the batch is now full.
    pub fn add(&mut self, number: u32, endpoint: &Endpoint, bytes: &[u8]) -> bool {
        let descriptor = types::Fd(match endpoint {
            Endpoint::Stream(stream) => stream.as_raw_fd(),
            Endpoint::Datagrams(socket) => socket.as_raw_fd(),
        });
        let start = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        (self.sends).push((number, descriptor, start..self.bytes.len()));
        self.sends.len() == MOST_SENDS
    }

    pub fn is_empty(&self) -> bool {
        self.sends.is_empty()
    }

    /// Makes the sends, and tells `done` of each. If the kernel will not take them all, those left
    /// are told with no outcome, and the batch is of no more use: false says so.
    pub fn submit(&mut self, mut done: impl FnMut(u32, &[u8], Option<io::Result<usize>>)) -> bool {
        let mut queue = self.ring.submission();
        for (place, (_, descriptor, part)) in self.sends.iter().enumerate() {
            let bytes = &self.bytes[part.clone()];
            let send = opcode::Send::new(*descriptor, bytes.as_ptr(), bytes.len() as u32)
                .flags(libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL);
            // SAFETY: the kernel reads the bytes only during the call below, since no send waits.
            let pushed = unsafe { queue.push(&send.build().user_data(place as u64)) };
            pushed.expect("a full batch is submitted at once");
        }
        drop(queue);
        // Whatever it returns, the completions tell which sends were made.
        let _ = self.ring.submit_and_wait(self.sends.len());
        let mut results = [None; MOST_SENDS];
        for completion in self.ring.completion() {
            results[completion.user_data() as usize] = Some(completion.result());
        }
        let took_all = results[..self.sends.len()].iter().all(Option::is_some);
        for ((number, _, part), result) in self.sends.drain(..).zip(results) {
            let outcome =
                |code: i32| usize::try_from(code).map_err(|_| io::Error::from_raw_os_error(-code));
            done(number, &self.bytes[part], result.map(outcome));
        }
        self.bytes.clear();
        took_all
    }
}
