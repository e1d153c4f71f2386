//! Delay scheduling. A request first accepts only its preferred hosts, then their racks, and then any node.

use super::config::FairLocalityDelay;
use crate::model::time::Time;
use crate::scheduler::state::ask::LocalityScope;
use crate::scheduler::wait::RemainingDelay;

/// The locality level that a request group has reached. As in YARN, an allocation resets neither the count of offers
/// nor the time.
#[derive(Clone, Copy, Default)]
pub(super) struct LocalityLevel {
    /// How far from its preferred hosts the group may run, and since when. `None` before its first offer.
    reach: Option<(LocalityScope, Time)>,
    /// The offers at this level. The count stops where a higher value could not change any decision.
    offers: u64,
}

/// What one offer did to a locality delay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DelayProgress {
    /// Further offers would change nothing.
    Settled,
    /// The delay is still running, or its count has changed.
    Waiting,
    /// The delay ran out, and the group has moved to the next level.
    Relaxed,
}

impl LocalityLevel {
    /// How far from its preferred hosts the group may run now.
    pub fn reach(self, delay: FairLocalityDelay) -> LocalityScope {
        if delay == FairLocalityDelay::Off {
            LocalityScope::Anywhere
        } else {
            self.reach.map_or(LocalityScope::Host, |(reach, _)| reach)
        }
    }

    /// The offers or the time that must pass before the next level. `None` if the group already accepts any node.
    pub fn remaining_delay(self, delay: FairLocalityDelay, nodes: usize, now: Time) -> Option<RemainingDelay> {
        let (reach, since) = self.reach.unwrap_or((LocalityScope::Host, now));
        match delay {
            _ if reach == LocalityScope::Anywhere => None,
            FairLocalityDelay::Off => None,
            FairLocalityDelay::Offers { node, rack } => {
                let share = f64::from(if reach == LocalityScope::Host { node } else { rack }.min(1.0));
                Some(RemainingDelay::Offers { had: self.offers, needed: (nodes as f64 * share) as u64 + 1 })
            }
            FairLocalityDelay::Time { node, rack } => {
                let deadline = since + if reach == LocalityScope::Host { node } else { rack };
                Some(RemainingDelay::Time(Time(deadline.0.saturating_add(1)).since(now)))
            }
        }
    }

    /// Counts an offer, and moves to the next level if the delay has run out. The new level already applies to this
    /// offer.
    pub fn count_offer(&mut self, delay: FairLocalityDelay, nodes: usize, now: Time) -> DelayProgress {
        let counts = matches!(delay, FairLocalityDelay::Offers { .. }) && self.offers <= nodes as u64;
        self.offers += u64::from(counts);
        let has_run_out = match self.remaining_delay(delay, nodes, now) {
            None => return if counts { DelayProgress::Waiting } else { DelayProgress::Settled },
            Some(RemainingDelay::Offers { had, needed }) => had >= needed,
            Some(RemainingDelay::Time(left)) => left.is_zero(),
        };
        match self.reach {
            None => self.reach = Some((LocalityScope::Host, now)),
            Some((reach, _)) if has_run_out => {
                let wider = if reach == LocalityScope::Host { LocalityScope::Rack } else { LocalityScope::Anywhere };
                *self = Self { reach: Some((wider, now)), offers: 0 };
                return DelayProgress::Relaxed;
            }
            Some(_) => {}
        }
        DelayProgress::Waiting
    }

    /// Lowers the level after a task was placed at `distance`, so that the next task waits for an equally good node.
    pub fn tighten(&mut self, distance: LocalityScope) {
        self.reach = self.reach.map(|(reach, since)| (reach.min(distance), since));
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use LocalityScope::*;

    #[test]
    fn the_level_relaxes_by_offers() {
        let mut level = LocalityLevel::default();
        let delay = FairLocalityDelay::Offers { node: 0.5, rack: 0.6 };
        let reaches: Vec<_> = (1..=13)
            .map(|_| {
                level.count_offer(delay, 10, Time(0));
                level.reach(delay)
            })
            .collect();
        assert_eq!(reaches, [[Host; 5].as_slice(), &[Rack; 7], &[Anywhere]].concat());
    }

    #[test]
    fn the_level_relaxes_by_time() {
        let delay = FairLocalityDelay::Time { node: Duration::from_secs(5), rack: Duration::from_secs(6) };
        let mut level = LocalityLevel::default();
        let reaches = [0, 4, 5, 6, 13].map(|second| {
            level.count_offer(delay, 10, Time(second * 1000));
            level.reach(delay)
        });
        assert_eq!(reaches, [Host, Host, Host, Rack, Anywhere]);
    }
}
