//! Asynchronous scheduling: threads sweep the nodes and propose, and a committer trails them.

use std::collections::VecDeque;
use std::time::Duration;

use crate::model::time::Time;
use crate::scheduler::engine::Engine;
use crate::scheduler::policy::capacity::config::Asynchrony;
use crate::scheduler::policy::{Appetite, Proposal};
use crate::scheduler::random::Random;

/// How many proposals of each thread the committer is behind.
const LAG: u32 = 2;
/// How long after a sweep its last proposals are committed.
const CATCHING_UP: Duration = Duration::from_millis(1);

pub struct Sweeps {
    rule: Asynchrony,
    seed: u64,
    backlog: VecDeque<Proposal>,
    last_sweep: Time,
}

impl Sweeps {
    pub fn new(rule: Asynchrony, seed: u64) -> Self {
        Self { rule, seed, backlog: VecDeque::new(), last_sweep: Time(0) }
    }

    fn interval_ms(&self) -> i64 {
        (self.rule.interval.as_millis() as i64).max(1)
    }

    /// Within this every node is visited.
    pub fn period(&self) -> Duration {
        Duration::from_millis(self.interval_ms() as u64)
    }

    pub fn next_commit(&self) -> Option<Time> {
        (!self.backlog.is_empty()).then(|| self.last_sweep + CATCHING_UP)
    }

    pub fn next_sweep(&self, now: Time) -> Time {
        now.next_multiple_of(self.rule.interval)
    }

    pub fn play(&mut self, engine: &mut Engine) {
        self.backlog.drain(..).for_each(|proposal| engine.commit_proposed(proposal));
        let now = engine.state().now;
        if now.0 % self.interval_ms() != 0 || engine.appetite() == Appetite::NoNode {
            return;
        }
        self.last_sweep = now;
        // A stream for each instant, so that a skipped sweep shifts no later draw.
        let mut random = Random::new(self.seed, now.0 as u64);
        let lag = self.rule.threads.saturating_mul(LAG).min(self.rule.backlog) as usize;
        for _ in 0..self.rule.threads {
            let nodes = &engine.state().nodes;
            let start = random.index(nodes.known());
            for node in nodes.keys().skip(start).chain(nodes.keys().take(start)) {
                let found = &engine.state().nodes[node];
                if found.is_worth_offering() || found.silent_since.is_some() {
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
