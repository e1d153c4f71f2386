//! The timed pause that a node gets after a task fails on it.

use std::time::Duration;

use crate::model::time::Time;

#[derive(Clone, Copy, Debug)]
pub struct BackoffRule {
    pub min: Duration,
    /// It wins even where it is below `min`.
    pub max: Duration,
    pub factor: f32,
}

impl Default for BackoffRule {
    fn default() -> Self {
        Self { min: Duration::from_millis(200), max: Duration::from_secs(10), factor: 1.5 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// It refused a task as busy.
    Rejected,
    Unreachable,
    TaskFailed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pause {
    pub until: Time,
    pub trouble: Trouble,
}

#[derive(Debug, Default)]
pub struct Backoff {
    pub pause: Option<Pause>,
    /// Of the last pause, unless a task has succeeded since. LLAP's periods depend on its width.
    multiplier: Option<f32>,
}

impl Backoff {
    /// Starts a pause, longer than the last, unless one is under way.
    pub fn begin(&mut self, rule: BackoffRule, trouble: Trouble, now: Time) -> Option<Pause> {
        if self.pause.is_some() {
            return None;
        }
        let multiplier = self.multiplier.map_or(1.0, |last| last * rule.factor);
        let period = Duration::from_millis((rule.min.as_millis() as f32 * multiplier) as u64);
        self.multiplier = Some(multiplier);
        self.pause = Some(Pause { until: now + period.min(rule.max), trouble });
        self.pause
    }

    pub fn forgive(&mut self) {
        self.multiplier = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn periods(rule: BackoffRule, failures: usize) -> Vec<i64> {
        let mut backoff = Backoff::default();
        let mut fail = || {
            backoff.begin(rule, Trouble::Rejected, Time(0));
            assert_eq!(backoff.begin(rule, Trouble::Unreachable, Time(1)), None);
            backoff.pause.take().unwrap().until.0
        };
        (0..failures).map(|_| fail()).collect()
    }

    #[test]
    fn unbroken_failures_lengthen_the_pause_up_to_its_cap() {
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
