//! How long to wait between polls.

use std::time::Duration;

pub const LEAST_PAUSE: Duration = Duration::from_millis(250);
/// A feed rests this many times as long as its reply took.
const REST: u32 = 10;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const PER_ROW: Duration = Duration::from_millis(16);
/// With the reply's own time, no pane is then over ten seconds old.
const LONGEST_FOR_SIZE: Duration = Duration::from_secs(8);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(8);
/// How late a reply may be before the last one counts as stale.
const GRACE: Duration = Duration::from_secs(3);

pub struct Pace {
    interval: Duration,
    for_size: Duration,
    retry: Duration,
}

impl Pace {
    pub fn new(interval: Duration) -> Self {
        Self { interval, for_size: Duration::ZERO, retry: FIRST_RETRY }
    }

    /// A long list costs both ends more, so it is asked for less often.
    pub fn allow_for(&mut self, rows: usize) {
        self.for_size = PER_ROW.saturating_mul(rows.try_into().unwrap_or(u32::MAX)).min(LONGEST_FOR_SIZE);
    }

    fn pause(&self, took: Duration) -> Duration {
        (took * REST).min(LONGEST_PAUSE).max(self.interval).max(self.for_size)
    }

    pub fn shelf_life(&self, took: Duration) -> Duration {
        self.pause(took) + took * 2 + GRACE
    }

    pub fn after_success(&mut self, took: Duration) -> Duration {
        self.retry = FIRST_RETRY;
        self.pause(took)
    }

    /// Never gives up.
    pub fn after_failure(&mut self) -> Duration {
        let pause = self.retry;
        self.retry = (self.retry * 2).min(LONGEST_RETRY.max(self.interval));
        pause
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_grows_as_replies_slow() {
        let mut pace = Pace::new(Duration::from_secs(3));
        let pauses = [20, 300, 2_000, 30_000].map(|ms| pace.after_success(Duration::from_millis(ms)).as_secs());
        assert_eq!(pauses, [3, 3, 20, 60]);
    }

    #[test]
    fn and_as_lists_lengthen() {
        let mut pace = Pace::new(Duration::from_secs(3));
        let pauses = [200, 400, 2_000].map(|rows| {
            pace.allow_for(rows);
            pace.after_success(Duration::ZERO).as_secs()
        });
        assert_eq!(pauses, [3, 6, 8]);
    }

    #[test]
    fn retries_back_off_to_a_cap_and_start_again_after_a_success() {
        let mut pace = Pace::new(Duration::from_secs(3));
        assert_eq!([(); 6].map(|()| pace.after_failure().as_secs()), [1, 2, 4, 8, 8, 8]);
        pace.after_success(Duration::ZERO);
        assert_eq!(pace.after_failure().as_secs(), 1);
    }
}
