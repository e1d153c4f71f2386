//! This machine's clock.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use crate::model::time::Time;

/// The time now. It never goes back: if this machine's clock is set back, it carries on from where it was.
pub fn wall_clock() -> Time {
    static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);
    /// The latest that the clock has implied for `STARTED`, in microseconds since 1970.
    static STARTED_AT: AtomicI64 = AtomicI64::new(i64::MIN);
    let system = jiff::Timestamp::now().as_microsecond();
    let elapsed = i64::try_from(STARTED.elapsed().as_micros()).unwrap_or_default();
    let implied = system - elapsed;
    Time((STARTED_AT.fetch_max(implied, Ordering::Relaxed).max(implied) + elapsed) / 1000)
}

/// How far this machine's clock has been set back since we started.
pub fn clock_set_back() -> Duration {
    wall_clock().since(Time(jiff::Timestamp::now().as_millisecond()))
}
