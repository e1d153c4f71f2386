//! How far a cluster's clock is from ours. Its times are moved to our clock as they are read, so every age is true.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::clock::wall_clock;
use crate::model::time::Time;

/// A smaller difference is let pass, so that times do not shift from one poll to the next.
const TOLERANCE_MS: i64 = 1_000;
/// For this long, what apps have shown outranks the `Date` header, which may be a gateway's own.
const APPS_TRUSTED_FOR: Duration = Duration::from_mins(10);

#[derive(Default)]
pub struct ClusterClock(Mutex<Estimate>);

#[derive(Default)]
struct Estimate {
    /// `None` until the cluster has told the time.
    lead_ms: Option<i64>,
    shown_by_apps_at: Option<Time>,
}

impl ClusterClock {
    fn estimate(&self) -> MutexGuard<'_, Estimate> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// How far it is ahead of ours, in milliseconds.
    pub fn lead_ms(&self) -> Option<i64> {
        self.estimate().lead_ms
    }

    /// Takes the `Date` header of the reply to a request that was `sent` then. That drops the fraction of a second.
    pub fn note_date(&self, header: &str, sent: Time) {
        let Ok(date) = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header) else { return };
        let date = Time(date.as_millisecond());
        let now = wall_clock();
        let mut estimate = self.estimate();
        if estimate.shown_by_apps_at.is_none_or(|at| now.since(at) >= APPS_TRUSTED_FOR) {
            estimate.fit(date.0.saturating_sub(now.0), date.0.saturating_sub(sent.0).saturating_add(1_000));
        }
    }

    /// Takes the time at which the cluster listed its apps, in reply to a request that was `sent` then.
    pub fn note_listing(&self, listed: Time, sent: Time) {
        let now = wall_clock();
        let mut estimate = self.estimate();
        estimate.shown_by_apps_at = Some(now);
        estimate.fit(listed.0.saturating_sub(now.0), listed.0.saturating_sub(sent.0));
    }

    pub fn to_ours(&self, time: Time) -> Time {
        Time(time.0.saturating_sub(self.lead_ms().unwrap_or(0)))
    }

    pub fn to_clusters(&self, time: Time) -> Time {
        Time(time.0.saturating_add(self.lead_ms().unwrap_or(0)))
    }
}

impl Estimate {
    /// The lead is now known to lie between these two.
    fn fit(&mut self, least_ms: i64, most_ms: i64) {
        let allowed = least_ms.saturating_sub(TOLERANCE_MS)..=most_ms.saturating_add(TOLERANCE_MS);
        let kept = [self.lead_ms, Some(0)].into_iter().flatten().find(|lead| allowed.contains(lead));
        self.lead_ms = Some(kept.unwrap_or(least_ms.midpoint(most_ms)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lead_changes_only_when_a_reading_rules_it_out() {
        let mut estimate = Estimate::default();
        let leads = [(-900, 200), (89_500, 90_700), (90_900, 91_000), (-5, 5)].map(|(least, most)| {
            estimate.fit(least, most);
            estimate.lead_ms
        });
        assert_eq!(leads, [0, 90_100, 90_100, 0].map(Some));
    }
}
