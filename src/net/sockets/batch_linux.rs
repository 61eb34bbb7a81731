//! Makes the sends or the reads of many sockets in one system call, through io_uring.
//!
//! None of them waits, so each is done when that call returns, just as a plain one would be.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;

use io_uring::{EnterFlags, IoUring, Probe, opcode, squeue, types};
use smallvec::SmallVec;

use super::Reading;
use super::open::Endpoint;
use super::receive::{Control, header, reading, vector};
use crate::model::portable_paths_only;
use crate::net::{MOST_READ_BYTES, ReadBuffer, read_buffer};

/// The first send waits for the last to be ready, so this bounds how late batching makes it.
const MOST_SENDS: usize = 64;
const MOST_SOCKETS_READ: usize = 16;
const MOST_READS: usize = 2 * MOST_SOCKETS_READ;
const NOTHING_TO_READ: i32 = -libc::EAGAIN;

pub struct Batch {
    ring: Option<IoUring>,
    bytes: Vec<u8>,
    /// The socket's number, its descriptor, and its part of `bytes`.
    sends: Vec<(u32, types::Fd, Range<usize>)>,
    /// Room for each read, of which only the pages that get written take memory.
    buffers: Vec<ReadBuffer>,
    /// The socket's number, its place in `buffers`, and the outcome.
    reads: VecDeque<(u32, usize, io::Result<Reading>)>,
}

impl Batch {
    /// `None` where the kernel is too old or forbids it, as in most containers.
    pub fn new() -> Option<Self> {
        if portable_paths_only() {
            return None;
        }
        let (ring, mut probe) = (IoUring::new(MOST_SENDS as u32).ok()?, Probe::new());
        ring.submitter().register_probe(&mut probe).ok()?;
        // The feature marks Linux 5.12. Earlier ones refuse a read that asks for its stamp.
        let is_new = ring.params().is_feature_native_workers();
        let is_fit = is_new && probe.is_supported(opcode::Send::CODE);
        is_fit.then(|| Self {
            ring: Some(ring),
            buffers: (0..MOST_READS).map(|_| read_buffer()).collect(),
            reads: VecDeque::new(),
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

    /// Reads from each of the first few sockets. `take_read` then gives each outcome.
    #[inline]
    pub fn read<'a>(&mut self, sockets: impl Iterator<Item = (u32, &'a Endpoint)>) {
        let mut wanted = SmallVec::<[_; MOST_READS]>::new();
        for (number, endpoint) in sockets.take(MOST_SOCKETS_READ) {
            wanted.push((number, endpoint));
            // Only a read that finds nothing shows that no datagram is left.
            if let Endpoint::Datagrams(_) = endpoint {
                wanted.push((number, endpoint));
            }
        }
        if wanted.len() <= 2 {
            return;
        }
        // Filled in place, since to move them would copy all their room.
        let mut parts = SmallVec::<[_; MOST_READS]>::new();
        for room in &mut self.buffers[..wanted.len()] {
            parts.push((vector(&mut room[..]), Control::default()));
        }
        let mut headers = SmallVec::<[_; MOST_READS]>::new();
        for (vector, control) in parts.iter_mut() {
            headers.push(header(vector, control));
        }
        let reads = wanted
            .iter()
            .zip(&mut headers)
            .map(|((_, endpoint), header)| {
                let read = opcode::RecvMsg::new(descriptor(endpoint), header);
                read.flags(libc::MSG_DONTWAIT as u32).build()
            });
        // SAFETY: each read points at its own header and its parts, which stay put.
        let results = unsafe { run_operations(&mut self.ring, reads) };
        for (place, (&(number, endpoint), header)) in wanted.iter().zip(&headers).enumerate() {
            match (results[place], self.reads.back_mut()) {
                (None, _) => {}
                (Some(NOTHING_TO_READ), Some((same, _, Ok(last)))) if *same == number => {
                    last.drained = true
                }
                (Some(NOTHING_TO_READ), _) => {}
                (Some(code), _) => {
                    let drained = |length| {
                        matches!(endpoint, Endpoint::Stream(_)) && length < MOST_READ_BYTES
                    };
                    // SAFETY: it gave a length, so the kernel filled in the header.
                    let read = |length| unsafe { reading(header, length, drained(length)) };
                    self.reads
                        .push_back((number, place, outcome(code).map(read)));
                }
            }
        }
    }

    pub fn holds_read_of(&self, number: u32) -> bool {
        self.reads.front().is_some_and(|it| it.0 == number)
    }

    pub fn holds_reads(&self) -> bool {
        !self.reads.is_empty()
    }

    /// The outcome of this socket's oldest read; `buffer` changes places with the one that holds it.
    #[inline]
    pub fn take_read(
        &mut self,
        number: u32,
        buffer: &mut ReadBuffer,
    ) -> Option<io::Result<Reading>> {
        let (_, place, outcome) =
            (self.reads).remove(self.reads.iter().position(|it| it.0 == number)?)?;
        std::mem::swap(buffer, &mut self.buffers[place]);
        Some(outcome)
    }

    /// Drops what was read from a socket that is gone.
    pub fn forget(&mut self, number: u32) {
        self.reads.retain(|it| it.0 != number);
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
            // The kernel may still write to the caller's memory, so there is no giving up.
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
