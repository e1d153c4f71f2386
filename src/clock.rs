//! This machine's wall clock, made safe against being set back.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use crate::model::time::Time;

/// The current time. It never goes backwards: if this machine's clock is set back, the result keeps advancing from
/// where it was.
pub fn wall_clock() -> Time {
    static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);
    /// The wall time of `STARTED`, in microseconds since 1970. Each reading of the system clock implies such a time,
    /// and this is the latest of them.
    static STARTED_AT: AtomicI64 = AtomicI64::new(i64::MIN);
    let system = jiff::Timestamp::now().as_microsecond();
    let elapsed = i64::try_from(STARTED.elapsed().as_micros()).unwrap_or_default();
    let implied_start = system - elapsed;
    let started_at = STARTED_AT.fetch_max(implied_start, Ordering::Relaxed).max(implied_start);
    Time((started_at + elapsed) / 1000)
}

/// How far this machine's clock has been set back since we started.
pub fn clock_set_back() -> Duration {
    wall_clock().since(Time(jiff::Timestamp::now().as_millisecond()))
}
