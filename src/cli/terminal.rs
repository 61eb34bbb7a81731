//! Prints without panicking or standing still: a pipe that is closed, or that nobody reads, must
//! not cost a run its load, its results or its exit code.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, ErrorKind, Write, stderr, stdout};
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use super::{Exit, Stop, interrupt};
use crate::model::{lock, secrets};

/// How long a line is waited for. Waiting keeps the two streams in order on a terminal.
const TIMEOUT: Duration = Duration::from_secs(1);
/// Progress that has not been read is kept up to this; results are all kept.
const MOST_UNREAD_PROGRESS_BYTES: usize = 1 << 20;

static RESULTS: OutputStream = OutputStream::new(|text| write_all(stdout(), text));
static PROGRESS: OutputStream = OutputStream::new(|text| write_all(stderr(), text));

/// A result, on standard output, with a line end.
pub fn print(text: impl Display) {
    RESULTS.send(text.to_string().trim_end_matches('\n'));
}

/// Progress, on standard error.
pub fn note(text: impl Display) {
    if PROGRESS.queue().text.len() < MOST_UNREAD_PROGRESS_BYTES {
        PROGRESS.send(&text.to_string());
    }
}

/// Once in a command, though a run meets it before its load, in its report and in each repeat.
pub fn warn(text: impl Display) {
    static GIVEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let line = format!("warning: {text}");
    let is_new = lock(&GIVEN).insert(line.clone());
    if is_new {
        note(line);
    }
}

/// Ends a command's output, and gives its exit. The reader of the results, such as a pager, is
/// waited for until a signal comes. One that has left wanted no more, which is no failure.
pub fn finish(outcome: Result<Exit, Stop>) -> Exit {
    let tell = |stop: Stop| {
        note(format_args!("error: {}", stop.message));
        stop.exit
    };
    let mut exit = outcome.unwrap_or_else(tell);
    while !RESULTS.drains_within(TIMEOUT) {
        if interrupt::count() > 0 {
            exit = exit.max(Exit::Interrupted);
            break;
        }
    }
    let failure = RESULTS.queue().failure.take();
    if let Some(error) = failure.filter(|error| error.kind() != ErrorKind::BrokenPipe) {
        let message = format!("standard output cannot be written: {error}; send it elsewhere");
        exit = exit.max(tell(Exit::Unwritable.because(message)));
    }
    PROGRESS.drains_within(TIMEOUT);
    exit
}

/// A stream, and the thread that writes to it.
struct OutputStream {
    write: fn(&[u8]) -> io::Result<()>,
    queue: Mutex<Queue>,
    changed: Condvar,
    has_thread: OnceLock<bool>,
}

struct Queue {
    text: String,
    /// Whether any text is waiting or being written.
    is_busy: bool,
    failure: Option<io::Error>,
}

impl OutputStream {
    const fn new(write: fn(&[u8]) -> io::Result<()>) -> Self {
        Self {
            write,
            queue: Mutex::new(Queue {
                text: String::new(),
                is_busy: false,
                failure: None,
            }),
            changed: Condvar::new(),
            has_thread: OnceLock::new(),
        }
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        lock(&self.queue)
    }

    fn send(&'static self, line: &str) {
        let start = || {
            let thread = std::thread::Builder::new().name("output".into());
            thread.spawn(|| self.serve()).is_ok()
        };
        let line = secrets::scrub(line);
        let was_busy = {
            let mut queue = self.queue();
            queue.text.extend([&line, "\n"]);
            std::mem::replace(&mut queue.is_busy, true)
        };
        self.changed.notify_all();
        if !self.has_thread.get_or_init(start) {
            // The lack of threads may be the very thing to tell.
            self.write_queued();
        } else if !was_busy {
            self.drains_within(TIMEOUT);
        }
    }

    fn serve(&self) {
        loop {
            drop((self.changed).wait_while(self.queue(), |queue| !queue.is_busy));
            self.write_queued();
        }
    }

    fn write_queued(&self) {
        let text = std::mem::take(&mut self.queue().text);
        let failure = (self.write)(text.as_bytes()).err();
        let mut queue = self.queue();
        queue.failure = queue.failure.take().or(failure);
        queue.is_busy = !queue.text.is_empty();
        self.changed.notify_all();
    }

    fn drains_within(&self, timeout: Duration) -> bool {
        drop((self.changed).wait_timeout_while(self.queue(), timeout, |queue| queue.is_busy));
        !self.queue().is_busy
    }
}

/// Also to a pipe that another program has made non-blocking, as Node.js and ssh do.
fn write_all(mut stream: impl Write, mut bytes: &[u8]) -> io::Result<()> {
    loop {
        let step = match bytes {
            [] => stream.flush().map(|()| None),
            _ => stream.write(bytes).map(Some),
        };
        match step {
            Ok(None) => return Ok(()),
            Ok(Some(0)) => return Err(ErrorKind::WriteZero.into()),
            Ok(Some(written)) => bytes = &bytes[written..],
            Err(error) => match error.kind() {
                ErrorKind::WouldBlock | ErrorKind::Interrupted => {
                    std::thread::sleep(interrupt::REACTION)
                }
                _ => return Err(error),
            },
        }
    }
}
