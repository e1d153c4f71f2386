//! Decides how long to wait between polls, so that a slow or large cluster is polled less often.

use std::time::Duration;

/// The shortest pause between two polls, even when a refresh is requested.
pub const MIN_PAUSE: Duration = Duration::from_millis(250);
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

/// How long the result of a poll that lasted `took` counts as fresh, if the next one follows after `pause`.
pub fn fresh_for(took: Duration, pause: Duration) -> Duration {
    pause + took * 2 + GRACE
}

/// Computes the pauses of one feed from its response time, its size and its failures.
pub struct PollTimer {
    /// The pause while replies are quick and small.
    interval: Duration,
    /// The pause is at least this many times as long as the reply took.
    pause_factor: u32,
    /// The pause that the size of the last reply calls for.
    pause_for_size: Duration,
    /// The pause after the next failure.
    retry_delay: Duration,
}

impl PollTimer {
    pub fn new(interval: Duration, pause_factor: u32) -> Self {
        Self { interval, pause_factor, pause_for_size: Duration::ZERO, retry_delay: FIRST_RETRY_DELAY }
    }

    /// Records the size of the last reply. A long list costs both ends more, so it is requested less often.
    pub fn set_rows(&mut self, rows: usize) {
        let pause = PAUSE_PER_ROW.saturating_mul(rows.try_into().unwrap_or(u32::MAX)).min(MAX_PAUSE_FOR_SIZE);
        self.pause_for_size = Duration::from_secs(pause.as_secs());
    }

    /// The pause after a successful poll that lasted `took`, and that ended when polling had been `running_for` so long.
    ///
    /// A quick feed is polled at whole multiples of its period. So lists with the same period are read at the same
    /// moment, and their figures agree.
    pub fn after_success(&mut self, took: Duration, running_for: Duration) -> Duration {
        self.retry_delay = FIRST_RETRY_DELAY;
        let period = self.interval.max(self.pause_for_size);
        let least = (took * self.pause_factor).min(MAX_PAUSE);
        let until_next = period - Duration::from_nanos((running_for.as_nanos() % period.as_nanos()) as u64);
        until_next.max(least)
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
        let mut timer = PollTimer::new(Duration::from_secs(3), 10);
        let pauses =
            [20, 300, 2_000, 30_000].map(|ms| timer.after_success(Duration::from_millis(ms), Duration::ZERO).as_secs());
        assert_eq!(pauses, [3, 3, 20, 60]);
    }

    #[test]
    fn the_interval_grows_as_lists_lengthen() {
        let mut timer = PollTimer::new(Duration::from_secs(3), 10);
        let pauses = [200, 400, 2_000].map(|rows| {
            timer.set_rows(rows);
            timer.after_success(Duration::ZERO, Duration::ZERO).as_secs()
        });
        assert_eq!(pauses, [3, 6, 8]);
    }

    #[test]
    fn feeds_with_one_period_are_polled_together_however_long_each_takes() {
        let next_poll = |(took, ended)| {
            let ended = Duration::from_millis(ended);
            ended + PollTimer::new(Duration::from_secs(3), 10).after_success(Duration::from_millis(took), ended)
        };
        assert_eq!([(10, 6_010), (200, 6_200), (10, 7_500)].map(next_poll), [Duration::from_secs(9); 3]);
    }

    #[test]
    fn retries_back_off_to_a_cap_and_start_again_after_a_success() {
        let mut timer = PollTimer::new(Duration::from_secs(3), 10);
        assert_eq!([(); 6].map(|()| timer.after_failure().as_secs()), [1, 2, 4, 8, 8, 8]);
        timer.after_success(Duration::ZERO, Duration::ZERO);
        assert_eq!(timer.after_failure().as_secs(), 1);
    }
}
