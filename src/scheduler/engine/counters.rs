//! Counts the things that happen too often for each one to be shown as an event.

use strum::{EnumCount, IntoEnumIterator};

use crate::scheduler::policy::StaleReason;

/// What the engine has done since it was created.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub passes: u64,
    /// How often the policy has refused an ask.
    pub refusals: u64,
    /// The proposals to place or reserve that were committed.
    pub accepted: u64,
    /// The proposals that were no longer valid at their commit, indexed by the reason.
    pub rejected: [u64; StaleReason::COUNT],
    /// The heartbeats of reserved nodes that had no room yet.
    pub re_reservations: u64,
    /// How often asynchronous scheduling has skipped a node whose heartbeat was overdue.
    pub silent_skips: u64,
}

impl Counters {
    pub fn stale_proposals(self) -> u64 {
        self.rejected.iter().sum()
    }

    /// Each counter with the label that users see.
    pub fn labelled(self) -> impl Iterator<Item = (&'static str, u64)> {
        let plain = [
            ("passes", self.passes),
            ("refusals", self.refusals),
            ("re-reservations", self.re_reservations),
            ("silent nodes skipped", self.silent_skips),
            ("proposals accepted", self.accepted),
            ("stale proposals", self.stale_proposals()),
        ];
        plain.into_iter().chain(StaleReason::iter().map(Into::into).zip(self.rejected))
    }
}
