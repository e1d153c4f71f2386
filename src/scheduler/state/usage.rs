//! The usage and the counters that are kept for each app, for each queue and for the whole cluster.

use serde::Serialize;

use super::resource_size::ResourceSize;

/// What an app, a queue or the cluster uses now, and what has happened to its tasks so far.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct UsageAccount {
    pub apps: u64,
    /// The number of pending tasks.
    pub pending: u64,
    /// The number of placed tasks.
    pub running: u64,
    pub used: ResourceSize,
    pub reserved: ResourceSize,
    /// The number of tasks that have succeeded, not counting masters.
    pub finished: u64,
    /// The total memory of the tasks that have been preempted.
    pub preempted_mb: i64,
    pub statistics: Statistics,
}

/// The counters that LLAP keeps, each a number of tasks. The field names appear in `simulate -o json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Statistics {
    pub requests: u64,
    pub requests_with_hosts: u64,
    pub requests_without_hosts: u64,
    pub placements: u64,
    pub local: u64,
    pub non_local: u64,
    /// The non-local placements that were on the rack of a preferred host.
    pub rack_local: u64,
    pub no_preference: u64,
    /// The tasks that needed a second attempt at placement, whether or not that attempt succeeded.
    pub delayed: u64,
    pub preempted: u64,
    pub rejected: u64,
    pub communication_failures: u64,
    pub reservations: u64,
}

impl Statistics {
    /// Each counter with the label that users see.
    pub fn labelled(&self) -> [(&'static str, u64); 13] {
        [
            ("requests", self.requests),
            ("requests with hosts", self.requests_with_hosts),
            ("requests without hosts", self.requests_without_hosts),
            ("placements", self.placements),
            ("local", self.local),
            ("non-local", self.non_local),
            ("rack-local", self.rack_local),
            ("no preference", self.no_preference),
            ("delayed", self.delayed),
            ("preempted", self.preempted),
            ("reservations", self.reservations),
            ("rejected", self.rejected),
            ("communication failures", self.communication_failures),
        ]
    }
}
