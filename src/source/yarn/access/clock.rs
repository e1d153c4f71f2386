//! Estimates how far a cluster's clock is from ours.
//!
//! The cluster's times are converted to our clock as they are read, so that ages are right even if the clocks differ.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::clock::wall_clock;
use crate::model::time::Time;

/// A change in the offset that is smaller than this is ignored, so that times do not shift from one poll to the next.
const TOLERANCE_MS: i64 = 1_000;
/// How long a time taken from the list of apps is preferred to the `Date` header, which may be a gateway's own.
const APPS_TRUSTED_FOR: Duration = Duration::from_mins(10);

/// Converts between a cluster's clock and ours, using the times that its replies show.
#[derive(Default)]
pub struct ClusterClock(Mutex<OffsetEstimate>);

/// The current estimate of the offset between the two clocks.
#[derive(Default)]
struct OffsetEstimate {
    /// How far the cluster's clock is ahead of ours. `None` until a reply has shown the cluster's time.
    offset_ms: Option<i64>,
    /// When the list of apps last showed the cluster's time.
    shown_by_apps_at: Option<Time>,
}

impl ClusterClock {
    fn estimate(&self) -> MutexGuard<'_, OffsetEstimate> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// How far the cluster's clock is ahead of ours, in milliseconds.
    pub fn offset_ms(&self) -> Option<i64> {
        self.estimate().offset_ms
    }

    /// Updates the estimate from the `Date` header of a reply to a request that left at `sent`. The header drops the
    /// fraction of a second.
    pub fn note_date(&self, header: &str, sent: Time) {
        let Ok(date) = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header) else { return };
        let date = Time(date.as_millisecond());
        let now = wall_clock();
        let mut estimate = self.estimate();
        if estimate.shown_by_apps_at.is_none_or(|at| now.since(at) >= APPS_TRUSTED_FOR) {
            estimate.fit(date.0.saturating_sub(now.0), date.0.saturating_sub(sent.0).saturating_add(1_000));
        }
    }

    /// Updates the estimate from the time at which the cluster `listed` its apps, for a request that left at `sent`.
    pub fn note_listing(&self, listed: Time, sent: Time) {
        let now = wall_clock();
        let mut estimate = self.estimate();
        estimate.shown_by_apps_at = Some(now);
        estimate.fit(listed.0.saturating_sub(now.0), listed.0.saturating_sub(sent.0));
    }

    pub fn to_ours(&self, time: Time) -> Time {
        Time(time.0.saturating_sub(self.offset_ms().unwrap_or(0)))
    }

    pub fn to_clusters(&self, time: Time) -> Time {
        Time(time.0.saturating_add(self.offset_ms().unwrap_or(0)))
    }
}

impl OffsetEstimate {
    /// Takes in a reading that puts the offset between `least_ms` and `most_ms`. The previous offset, or else zero, is
    /// kept if the reading allows it.
    fn fit(&mut self, least_ms: i64, most_ms: i64) {
        let allowed = least_ms.saturating_sub(TOLERANCE_MS)..=most_ms.saturating_add(TOLERANCE_MS);
        let kept = [self.offset_ms, Some(0)].into_iter().flatten().find(|offset| allowed.contains(offset));
        self.offset_ms = Some(kept.unwrap_or(least_ms.midpoint(most_ms)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_offset_changes_only_when_a_reading_rules_it_out() {
        let mut estimate = OffsetEstimate::default();
        let offsets = [(-900, 200), (89_500, 90_700), (90_900, 91_000), (-5, 5)].map(|(least, most)| {
            estimate.fit(least, most);
            estimate.offset_ms
        });
        assert_eq!(offsets, [0, 90_100, 90_100, 0].map(Some));
    }
}
