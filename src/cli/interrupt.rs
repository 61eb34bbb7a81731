//! Ctrl-C and SIGTERM: the first asks for an orderly end, and the third does not wait for one.

use std::io;
use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};
use tokio::signal;

use super::{Exit, Stop};

/// How soon a command notices a signal.
pub const REACTION: Duration = Duration::from_millis(50);

static SIGNALS: AtomicU32 = AtomicU32::new(0);

/// How many signals have come since `watch`.
pub fn count() -> u32 {
    SIGNALS.load(Ordering::Relaxed)
}

/// Fails once a signal has come.
pub fn check() -> Result<(), Stop> {
    match count() {
        0 => Ok(()),
        _ => Err(Exit::Interrupted.because("interrupted")),
    }
}

/// Sleeps, unless a signal comes first.
pub fn sleep_until(until: Instant) -> Result<(), Stop> {
    while let Some(left) = until.checked_duration_since(Instant::now()) {
        check()?;
        std::thread::sleep(left.min(REACTION));
    }
    check()
}

/// From now on a signal is counted, and no longer ends the process at once.
pub fn watch() {
    static STARTED: Once = Once::new();
    // If this fails, a signal kills the run, which loses its last second at most.
    STARTED.call_once(|| drop(listen()));
}

fn listen() -> io::Result<()> {
    let runtime = Builder::new_current_thread().enable_io().build()?;
    subscribe(&runtime)?;
    let wait = move || runtime.block_on(std::future::pending::<()>());
    std::thread::Builder::new()
        .name("signals".into())
        .spawn(wait)
        .map(drop)
}

fn subscribe(runtime: &Runtime) -> io::Result<()> {
    let _context = runtime.enter();
    #[cfg(unix)]
    let sources = [
        signal::unix::SignalKind::interrupt(),
        signal::unix::SignalKind::terminate(),
    ]
    .map(signal::unix::signal);
    #[cfg(windows)]
    let sources = [signal::windows::ctrl_c()];
    for source in sources {
        let mut source = source?;
        runtime.spawn(async move {
            while source.recv().await.is_some() {
                if SIGNALS.fetch_add(1, Ordering::Relaxed) >= 2 {
                    std::process::exit(Exit::Interrupted.code().into());
                }
            }
        });
    }
    Ok(())
}
