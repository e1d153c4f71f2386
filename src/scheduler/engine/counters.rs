//! What recurs too often to be an event.

use strum::{EnumCount, IntoEnumIterator};

use crate::scheduler::policy::Stale;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub passes: u64,
    pub refusals: u64,
    /// Proposals to place or reserve that were committed.
    pub accepted: u64,
    /// By reason.
    pub rejected: [u64; Stale::COUNT],
    /// Heartbeats of a reserved node that had no room yet.
    pub re_reservations: u64,
    pub silent_skips: u64,
}

impl Counters {
    pub fn stale_proposals(self) -> u64 {
        self.rejected.iter().sum()
    }

    pub fn labelled(self) -> impl Iterator<Item = (&'static str, u64)> {
        let plain = [
            ("passes", self.passes),
            ("refusals", self.refusals),
            ("re-reservations", self.re_reservations),
            ("silent nodes skipped", self.silent_skips),
            ("proposals accepted", self.accepted),
            ("stale proposals", self.stale_proposals()),
        ];
        plain.into_iter().chain(Stale::iter().map(Into::into).zip(self.rejected))
    }
}
