//! Delay scheduling: a request goes from its hosts to their racks to any node, a step at a time.

use super::config::Delay;
use crate::model::time::Time;
use crate::scheduler::state::ask::Spread;
use crate::scheduler::wait::Patience;

/// An allocation resets neither the count nor the time, as in YARN.
#[derive(Clone, Copy, Default)]
pub(super) struct Level {
    /// How far it will go and since when, from its first offer on.
    reach: Option<(Spread, Time)>,
    /// It stops where no higher figure could change a decision.
    offers: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Progress {
    /// Further offers would change nothing.
    Settled,
    Waiting,
    Relaxed,
}

impl Level {
    pub fn reach(self, delay: Delay) -> Spread {
        if delay == Delay::Off { Spread::Anywhere } else { self.reach.map_or(Spread::Host, |(reach, _)| reach) }
    }

    /// What must pass before its next step. `None` if it takes any node already.
    pub fn patience(self, delay: Delay, nodes: usize, now: Time) -> Option<Patience> {
        let (reach, since) = self.reach.unwrap_or((Spread::Host, now));
        match delay {
            _ if reach == Spread::Anywhere => None,
            Delay::Off => None,
            Delay::Offers { node, rack } => {
                let share = f64::from(if reach == Spread::Host { node } else { rack }.min(1.0));
                Some(Patience::Offers { had: self.offers, needed: (nodes as f64 * share) as u64 + 1 })
            }
            Delay::Time { node, rack } => {
                let deadline = since + if reach == Spread::Host { node } else { rack };
                Some(Patience::Time(Time(deadline.0.saturating_add(1)).since(now)))
            }
        }
    }

    /// The new level applies to this same offer.
    pub fn count_offer(&mut self, delay: Delay, nodes: usize, now: Time) -> Progress {
        let counts = matches!(delay, Delay::Offers { .. }) && self.offers <= nodes as u64;
        self.offers += u64::from(counts);
        let has_run_out = match self.patience(delay, nodes, now) {
            None => return if counts { Progress::Waiting } else { Progress::Settled },
            Some(Patience::Offers { had, needed }) => had >= needed,
            Some(Patience::Time(left)) => left.is_zero(),
        };
        match self.reach {
            None => self.reach = Some((Spread::Host, now)),
            Some((reach, _)) if has_run_out => {
                let wider = if reach == Spread::Host { Spread::Rack } else { Spread::Anywhere };
                *self = Self { reach: Some((wider, now)), offers: 0 };
                return Progress::Relaxed;
            }
            Some(_) => {}
        }
        Progress::Waiting
    }

    /// A task was placed at this distance, so the next may hope for the same.
    pub fn tighten(&mut self, distance: Spread) {
        self.reach = self.reach.map(|(reach, since)| (reach.min(distance), since));
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use Spread::*;

    #[test]
    fn worked_case_7_relaxes_by_offers() {
        let mut level = Level::default();
        let delay = Delay::Offers { node: 0.5, rack: 0.6 };
        let reaches: Vec<_> = (1..=13).map(|_| (level.count_offer(delay, 10, Time(0)), level.reach(delay)).1).collect();
        assert_eq!(reaches, [[Host; 5].as_slice(), &[Rack; 7], &[Anywhere]].concat());
    }

    #[test]
    fn worked_case_8_relaxes_by_time() {
        let delay = Delay::Time { node: Duration::from_secs(5), rack: Duration::from_secs(6) };
        let mut level = Level::default();
        let reaches =
            [0, 4, 5, 6, 13].map(|second| (level.count_offer(delay, 10, Time(second * 1000)), level.reach(delay)).1);
        assert_eq!(reaches, [Host, Host, Host, Rack, Anywhere]);
    }
}
