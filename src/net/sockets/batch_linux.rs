//! Makes the sends of many sockets in one system call, through io_uring. To batch reads gains under 3%.
//!
//! None of them waits, so each is done when that call returns, just as a plain one would be.

use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;

use io_uring::{EnterFlags, IoUring, Probe, opcode, squeue, types};

use super::open::Endpoint;
use crate::model::portable_paths_only;

/// The first send waits for the last to be ready, so this bounds how late batching makes it.
const MOST_SENDS: usize = 64;

pub struct Batch {
    ring: Option<IoUring>,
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
        // The feature marks Linux 5.12. Earlier ones have not been tried.
        let is_new = ring.params().is_feature_native_workers();
        let is_fit = is_new && probe.is_supported(opcode::Send::CODE);
        is_fit.then(|| Self {
            ring: Some(ring),
            bytes: Vec::new(),
            sends: Vec::new(),
        })
    }

    /// The endpoint must stay open until `submit`. Says whether the batch is now full.
    #[inline]
    pub fn add(&mut self, number: u32, endpoint: &Endpoint, bytes: &[u8]) -> bool {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        (self.sends).push((number, descriptor(endpoint), start..self.bytes.len()));
        self.sends.len() == MOST_SENDS
    }

    pub fn is_empty(&self) -> bool {
        self.sends.is_empty()
    }

    /// Makes the sends, and tells `done` of each. One that the kernel did not take has no outcome.
    pub fn submit(&mut self, mut done: impl FnMut(u32, &[u8], Option<io::Result<usize>>)) {
        let sends = self.sends.iter().map(|(_, descriptor, part)| {
            let bytes = &self.bytes[part.clone()];
            let send = opcode::Send::new(*descriptor, bytes.as_ptr(), bytes.len() as u32);
            send.flags(libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL).build()
        });
        // SAFETY: each send points into `self.bytes`.
        let results = unsafe { run_operations(&mut self.ring, sends) };
        for ((number, _, part), result) in self.sends.drain(..).zip(results) {
            done(number, &self.bytes[part], result.map(outcome));
        }
        self.bytes.clear();
    }
}

fn descriptor(endpoint: &Endpoint) -> types::Fd {
    types::Fd(match endpoint {
        Endpoint::Stream(stream) => stream.as_raw_fd(),
        Endpoint::Datagrams(socket) => socket.as_raw_fd(),
    })
}

fn outcome(code: i32) -> io::Result<usize> {
    usize::try_from(code).map_err(|_| io::Error::from_raw_os_error(-code))
}

/// Gives each operation's result, and returns only once the kernel has finished all that it took. If
/// it does not take them all, as when it is short of memory, the rest have none, and the ring is
/// dropped so that they can never run.
///
/// # Safety
/// All that the operations point at is valid during the call.
unsafe fn run_operations(
    slot: &mut Option<IoUring>,
    operations: impl Iterator<Item = squeue::Entry>,
) -> [Option<i32>; MOST_SENDS] {
    let mut results = [None; MOST_SENDS];
    let Some(ring) = slot else { return results };
    let mut queue = ring.submission();
    for (place, operation) in operations.enumerate() {
        // SAFETY: the caller vouches for it.
        let pushed = unsafe { queue.push(&operation.user_data(place as u64)) };
        pushed.expect("the ring holds a full batch");
    }
    let count = queue.len();
    drop(queue);
    // It fails only if it took nothing. A signal, or taking only some, ends its wait early.
    let taken = ring.submit_and_wait(count).unwrap_or(0);
    let mut open = taken;
    loop {
        for completion in ring.completion() {
            results[completion.user_data() as usize] = Some(completion.result());
            open -= 1;
        }
        if open == 0 {
            break;
        }
        let wait = EnterFlags::GETEVENTS.bits();
        // SAFETY: this submits nothing and passes no pointer.
        if unsafe { (ring.submitter()).enter::<libc::sigset_t>(0, open as u32, wait, None) }
            .is_err()
        {
            // The kernel may still read the caller's memory, so there is no giving up.
            std::thread::yield_now();
        }
    }
    slot.take_if(|_| taken < count);
    results
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_submit_that_stops_halfway_is_waited_for_and_the_rest_never_runs() {
        // Where the kernel allows no ring, the product does not come here either.
        let Some(mut batch) = Batch::new() else {
            return;
        };
        let pause = types::Timespec::new().nsec(30_000_000);
        let operations = [
            opcode::Timeout::new(&pause).build(),
            opcode::Timeout::new(std::ptr::null()).build(),
            opcode::Nop::new().build(),
        ];
        // SAFETY: `pause` outlives the call, and the kernel refuses the null pointer.
        let results = unsafe { run_operations(&mut batch.ring, operations.into_iter()) };
        assert_eq!(
            results[..3],
            [Some(-libc::ETIME), Some(-libc::EFAULT), None]
        );
        assert!(batch.ring.is_none());
    }
}
