//! A count that falls only after a delay, so that a layout which depends on it does not jump.

use std::time::Duration;

use crate::model::time::Time;

/// How long a count has to stay lower before the peak follows it.
const HELD_FOR: Duration = Duration::from_secs(45);

/// The highest that a count has been lately.
#[derive(Clone, Copy, Default)]
pub struct RecentPeak {
    count: usize,
    reached: Time,
}

impl RecentPeak {
    pub fn get(self) -> usize {
        self.count
    }

    pub fn observe(&mut self, count: usize, now: Time) {
        if count >= self.count || now.since(self.reached) >= HELD_FOR {
            *self = Self { count, reached: now };
        }
    }
}
