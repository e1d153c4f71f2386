//! What an app, a queue or the whole cluster holds and has been through.

use serde::Serialize;

use super::size::Size;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Account {
    pub apps: u64,
    pub pending: u64,
    pub running: u64,
    pub used: Size,
    pub reserved: Size,
    /// Tasks that succeeded, masters aside.
    pub finished: u64,
    pub preempted_mb: i64,
    pub statistics: Statistics,
}

/// LLAP's counters, in tasks. The names are those of `simulate -o json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Statistics {
    pub requests: u64,
    pub requests_with_hosts: u64,
    pub requests_without_hosts: u64,
    pub placements: u64,
    pub local: u64,
    pub non_local: u64,
    /// Of the non-local ones.
    pub rack_local: u64,
    pub no_preference: u64,
    /// Had a second attempt, whatever came of it.
    pub delayed: u64,
    pub preempted: u64,
    pub rejected: u64,
    pub communication_failures: u64,
    pub reservations: u64,
}

impl Statistics {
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
