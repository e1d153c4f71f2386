//! The timed pause that a node gets after a task fails on it.

use std::time::Duration;

use crate::model::time::Time;

/// How long a node is paused after a failure, and how the pause grows with further failures.
#[derive(Clone, Copy, Debug)]
pub struct BackoffRule {
    /// The length of the first pause.
    pub min: Duration,
    /// The length of the longest pause. This limit applies even if it is below `min`.
    pub max: Duration,
    /// Each pause is this many times as long as the one before, until a task succeeds.
    pub factor: f32,
}

impl Default for BackoffRule {
    fn default() -> Self {
        Self { min: Duration::from_millis(200), max: Duration::from_secs(10), factor: 1.5 }
    }
}

/// A way in which a task can fail that counts against its node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// The node said that it was busy, and refused the task.
    Rejected,
    Unreachable,
    TaskFailed,
}

/// A period in which a node takes no tasks, and the failure that caused it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pause {
    pub until: Time,
    pub failure: FailureKind,
}

/// The backoff state of one node.
#[derive(Debug, Default)]
pub struct Backoff {
    /// The pause that is under way, if there is one.
    pub pause: Option<Pause>,
    /// The last pause as a multiple of the first, or `None` if a task has succeeded since. It must be an `f32`, because
    /// rounding at that precision is what gives the same periods as LLAP.
    multiplier: Option<f32>,
}

impl Backoff {
    /// Starts a pause that is longer than the last one. Returns `None` if a pause is already under way.
    pub fn begin(&mut self, rule: BackoffRule, failure: FailureKind, now: Time) -> Option<Pause> {
        if self.pause.is_some() {
            return None;
        }
        let multiplier = self.multiplier.map_or(1.0, |last| last * rule.factor);
        let period = Duration::from_millis((rule.min.as_millis() as f32 * multiplier) as u64);
        self.multiplier = Some(multiplier);
        self.pause = Some(Pause { until: now + period.min(rule.max), failure });
        self.pause
    }

    /// Makes the next pause start from the minimum again.
    pub fn reset(&mut self) {
        self.multiplier = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn periods(rule: BackoffRule, failures: usize) -> Vec<i64> {
        let mut backoff = Backoff::default();
        let mut fail = || {
            backoff.begin(rule, FailureKind::Rejected, Time(0));
            assert_eq!(backoff.begin(rule, FailureKind::Unreachable, Time(1)), None);
            backoff.pause.take().unwrap().until.0
        };
        (0..failures).map(|_| fail()).collect()
    }

    #[test]
    fn consecutive_failures_lengthen_the_pause_up_to_its_cap() {
        assert_eq!(
            periods(BackoffRule::default(), 12),
            [200, 300, 450, 675, 1012, 1518, 2278, 3417, 5125, 7688, 10000, 10000]
        );
    }

    #[test]
    fn a_multiplier_that_overflows_still_gives_the_cap() {
        assert_eq!(periods(BackoffRule::default(), 400).last(), Some(&10_000));
    }
}
