//! Models asynchronous scheduling, in which threads sweep over the nodes and make proposals, and another thread commits
//! the proposals a little later.

use std::collections::VecDeque;
use std::time::Duration;

use crate::model::time::Time;
use crate::scheduler::engine::Engine;
use crate::scheduler::policy::capacity::config::AsyncScheduling;
use crate::scheduler::policy::{OfferInterest, Proposal};
use crate::scheduler::random::Random;

/// How many proposals of each scheduling thread are waiting to be committed during a sweep.
const COMMIT_LAG: u32 = 2;
/// How long after a sweep its last proposals are committed.
const FINAL_COMMIT_DELAY: Duration = Duration::from_millis(1);

/// The scheduling threads and their queue of proposals.
pub struct AsyncScheduler {
    config: AsyncScheduling,
    seed: u64,
    /// The proposals that have not been committed yet, with the oldest first.
    backlog: VecDeque<Proposal>,
    last_sweep: Time,
}

impl AsyncScheduler {
    pub fn new(config: AsyncScheduling, seed: u64) -> Self {
        Self { config, seed, backlog: VecDeque::new(), last_sweep: Time(0) }
    }

    fn interval_ms(&self) -> i64 {
        (self.config.interval.as_millis() as i64).max(1)
    }

    /// The time between sweeps, within which every node is visited.
    pub fn period(&self) -> Duration {
        Duration::from_millis(self.interval_ms() as u64)
    }

    /// When the proposals that are left from the last sweep are committed, if there are any.
    pub fn next_commit(&self) -> Option<Time> {
        (!self.backlog.is_empty()).then(|| self.last_sweep + FINAL_COMMIT_DELAY)
    }

    pub fn next_sweep(&self, now: Time) -> Time {
        now.next_multiple_of(self.config.interval)
    }

    /// Commits the proposals that are left from the last sweep, and runs another sweep if one is due now.
    pub fn advance(&mut self, engine: &mut Engine) {
        self.backlog.drain(..).for_each(|proposal| engine.commit_proposed(proposal));
        let now = engine.state().now;
        if now.0 % self.interval_ms() != 0 || engine.offer_interest() == OfferInterest::NoNode {
            return;
        }
        self.last_sweep = now;
        // Each instant has its own stream, so that skipping a sweep does not change the numbers of later sweeps.
        let mut random = Random::new(self.seed, now.0 as u64);
        let lag = self.config.threads.saturating_mul(COMMIT_LAG).min(self.config.backlog) as usize;
        for _ in 0..self.config.threads {
            let nodes = &engine.state().nodes;
            let start = random.index(nodes.known());
            for node in nodes.keys().skip(start).chain(nodes.keys().take(start)) {
                let candidate = &engine.state().nodes[node];
                if candidate.is_worth_offering() || candidate.silent_since.is_some() {
                    self.backlog.extend(engine.propose(node));
                }
                if self.backlog.len() > lag
                    && let Some(oldest) = self.backlog.pop_front()
                {
                    engine.commit_proposed(oldest);
                }
            }
        }
    }
}
