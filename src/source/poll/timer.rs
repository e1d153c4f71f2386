//! Decides how long to wait between polls, so that a slow or large cluster is polled less often.

use std::time::Duration;

/// The shortest pause between two polls, even when a refresh is requested.
pub const MIN_PAUSE: Duration = Duration::from_millis(250);
/// After a poll, a feed pauses this many times as long as the reply took.
const PAUSE_FACTOR: u32 = 10;
/// The longest pause that a slow reply can cause.
const MAX_PAUSE: Duration = Duration::from_secs(60);
/// The pause grows by this much for each row of the reply.
const PAUSE_PER_ROW: Duration = Duration::from_millis(16);
/// The longest pause that a long list can cause. With the time that the reply takes, no pane is then over ten seconds
/// old.
const MAX_PAUSE_FOR_SIZE: Duration = Duration::from_secs(8);
const FIRST_RETRY_DELAY: Duration = Duration::from_secs(1);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(8);
/// How late a reply may be before the previous one counts as stale.
const GRACE: Duration = Duration::from_secs(3);

/// Computes the pauses of one feed from its response time, its size and its failures.
pub struct PollTimer {
    /// The pause while replies are quick and small.
    interval: Duration,
    /// The pause that the size of the last reply calls for.
    pause_for_size: Duration,
    /// The pause after the next failure.
    retry_delay: Duration,
}

impl PollTimer {
    pub fn new(interval: Duration) -> Self {
        Self { interval, pause_for_size: Duration::ZERO, retry_delay: FIRST_RETRY_DELAY }
    }

    /// Records the size of the last reply. A long list costs both ends more, so it is requested less often.
    pub fn set_rows(&mut self, rows: usize) {
        self.pause_for_size = PAUSE_PER_ROW.saturating_mul(rows.try_into().unwrap_or(u32::MAX)).min(MAX_PAUSE_FOR_SIZE);
    }

    fn pause(&self, took: Duration) -> Duration {
        (took * PAUSE_FACTOR).min(MAX_PAUSE).max(self.interval).max(self.pause_for_size)
    }

    /// How long the result of a poll that lasted `took` counts as fresh.
    pub fn fresh_for(&self, took: Duration) -> Duration {
        self.pause(took) + took * 2 + GRACE
    }

    /// The pause after a successful poll that lasted `took`.
    pub fn after_success(&mut self, took: Duration) -> Duration {
        self.retry_delay = FIRST_RETRY_DELAY;
        self.pause(took)
    }

    /// The pause after a failed poll. It doubles up to a limit, and the retries never stop.
    pub fn after_failure(&mut self) -> Duration {
        let pause = self.retry_delay;
        self.retry_delay = (self.retry_delay * 2).min(MAX_RETRY_DELAY.max(self.interval));
        pause
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_grows_as_replies_slow() {
        let mut timer = PollTimer::new(Duration::from_secs(3));
        let pauses = [20, 300, 2_000, 30_000].map(|ms| timer.after_success(Duration::from_millis(ms)).as_secs());
        assert_eq!(pauses, [3, 3, 20, 60]);
    }

    #[test]
    fn the_interval_grows_as_lists_lengthen() {
        let mut timer = PollTimer::new(Duration::from_secs(3));
        let pauses = [200, 400, 2_000].map(|rows| {
            timer.set_rows(rows);
            timer.after_success(Duration::ZERO).as_secs()
        });
        assert_eq!(pauses, [3, 6, 8]);
    }

    #[test]
    fn retries_back_off_to_a_cap_and_start_again_after_a_success() {
        let mut timer = PollTimer::new(Duration::from_secs(3));
        assert_eq!([(); 6].map(|()| timer.after_failure().as_secs()), [1, 2, 4, 8, 8, 8]);
        timer.after_success(Duration::ZERO);
        assert_eq!(timer.after_failure().as_secs(), 1);
    }
}
