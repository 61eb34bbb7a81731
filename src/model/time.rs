//! Time as a plain number, so that the same code runs on a real clock and on a virtual one.

use std::ops::{Add, AddAssign, Sub};
use std::time::Duration;

/// A point in time, counted from the start of the run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Moment {
    nanos: u64,
}

impl Moment {
    pub const START: Self = Self { nanos: 0 };
    /// Later than every other moment; adding to it changes nothing.
    pub const NEVER: Self = Self { nanos: u64::MAX };

    pub const fn from_nanos(nanos: u64) -> Self {
        Self { nanos }
    }

    pub const fn from_millis(millis: u64) -> Self {
        Self::from_nanos(millis.saturating_mul(1_000_000))
    }

    pub const fn as_nanos(self) -> u64 {
        self.nanos
    }

    pub const fn as_millis(self) -> u64 {
        self.nanos / 1_000_000
    }

    pub const fn since_start(self) -> Duration {
        Duration::from_nanos(self.nanos)
    }
}

#[inline]
fn nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}

impl Add<Duration> for Moment {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        Self::from_nanos(self.nanos.saturating_add(nanos(duration)))
    }
}

impl AddAssign<Duration> for Moment {
    fn add_assign(&mut self, duration: Duration) {
        *self = *self + duration;
    }
}

impl Sub<Duration> for Moment {
    type Output = Self;

    #[inline]
    fn sub(self, duration: Duration) -> Self {
        Self::from_nanos(self.nanos.saturating_sub(nanos(duration)))
    }
}

/// The time since an earlier moment; zero if that one is in fact later.
impl Sub for Moment {
    type Output = Duration;

    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.nanos.saturating_sub(earlier.nanos))
    }
}
