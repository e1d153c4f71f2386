//! When each node reports. Its phase follows from its key alone, so skipping shifts nothing.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::model::time::Time;
use crate::scheduler::keys::NodeKey;

/// A prime, which scatters neighbouring keys over the period.
const STRIDE: i64 = 7919;

pub struct Heartbeats {
    period_ms: i64,
    by_phase: BTreeMap<i64, Vec<NodeKey>>,
    /// Node-milliseconds that have not yet added up to a heartbeat.
    owed: u64,
}

impl Heartbeats {
    pub fn new(period: Duration, nodes: impl Iterator<Item = NodeKey>) -> Self {
        let period_ms = (period.as_millis() as i64).max(1);
        let mut heartbeats = Self { period_ms, by_phase: BTreeMap::new(), owed: 0 };
        nodes.for_each(|node| heartbeats.add(node));
        heartbeats
    }

    pub fn period(&self) -> Duration {
        Duration::from_millis(self.period_ms as u64)
    }

    pub fn add(&mut self, node: NodeKey) {
        self.by_phase.entry(node.index() as i64 * STRIDE % self.period_ms).or_default().push(node);
    }

    pub fn due_at(&self, now: Time) -> &[NodeKey] {
        self.by_phase.get(&(now.0 % self.period_ms)).map_or(&[], Vec::as_slice)
    }

    pub fn next_after(&self, now: Time) -> Option<Time> {
        let phase = now.0 % self.period_ms;
        let this_period = self.by_phase.range(phase + 1..).next().map(|(next, _)| *next);
        let next = this_period.or_else(|| Some(self.by_phase.keys().next()? + self.period_ms))?;
        Some(Time(now.0 - phase + next))
    }

    /// How many heartbeats `nodes` send in the next second, skipped or not.
    pub fn count_second(&mut self, nodes: usize) -> u64 {
        let total = self.owed + nodes as u64 * 1000;
        self.owed = total % self.period_ms as u64;
        total / self.period_ms as u64
    }
}
