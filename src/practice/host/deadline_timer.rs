//! Wakes the poller at a deadline. The poller's own timeout is rounded up to a whole millisecond.

#[cfg(target_os = "linux")]
pub use exact::DeadlineTimer;
#[cfg(not(target_os = "linux"))]
pub use portable::DeadlineTimer;

#[cfg(target_os = "linux")]
mod exact {
    use std::io;
    use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
    use std::time::Duration;

    use mio::unix::SourceFd;
    use mio::{Interest, Registry};

    use crate::model::Moment;

    pub struct DeadlineTimer {
        timer: OwnedFd,
        set_for: Moment,
    }

    impl DeadlineTimer {
        pub fn new(registry: &Registry) -> io::Result<Self> {
            // SAFETY: the call takes no pointer.
            let raw = unsafe { libc::timerfd_create(libc::CLOCK_MONOTONIC, libc::TFD_CLOEXEC) };
            if raw < 0 {
                return Err(io::Error::last_os_error());
            }
            // SAFETY: the descriptor is open, and nothing else owns it.
            let timer = unsafe { OwnedFd::from_raw_fd(raw) };
            registry.register(&mut SourceFd(&raw), super::super::TIMER, Interest::READABLE)?;
            let set_for = Moment::START;
            Ok(Self { timer, set_for })
        }

        /// The timeout with which a poll ends no later than `due`.
        pub fn poll_timeout(
            &mut self,
            now: Moment,
            due: Option<Moment>,
        ) -> io::Result<Option<Duration>> {
            let Some(due) = due else { return Ok(None) };
            if due <= now {
                return Ok(Some(Duration::ZERO));
            }
            // A timer that is set for earlier will do: it costs one idle round, not a call now.
            if self.set_for <= now || due < self.set_for {
                let wait = (due - now).min(Duration::from_secs(3600));
                // SAFETY: the struct holds only integers, for which zero is valid.
                let mut setting: libc::itimerspec = unsafe { std::mem::zeroed() };
                setting.it_value.tv_sec = wait.as_secs() as _;
                setting.it_value.tv_nsec = wait.subsec_nanos() as _;
                let timer = self.timer.as_raw_fd();
                // SAFETY: `setting` outlives the call, and the old value may be left unasked for.
                if unsafe { libc::timerfd_settime(timer, 0, &setting, std::ptr::null_mut()) } < 0 {
                    return Err(io::Error::last_os_error());
                }
                self.set_for = now + wait;
            }
            Ok(None)
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod portable {
    use std::io;
    use std::time::Duration;

    use crate::model::Moment;

    pub struct DeadlineTimer;

    impl DeadlineTimer {
        pub fn new(_: &mio::Registry) -> io::Result<Self> {
            Ok(Self)
        }

        pub fn poll_timeout(
            &mut self,
            now: Moment,
            due: Option<Moment>,
        ) -> io::Result<Option<Duration>> {
            Ok(due.map(|due| due - now))
        }
    }
}
