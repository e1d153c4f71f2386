//! When each node reports. Its phase follows from its key alone, so skipping shifts nothing.

use std::time::Duration;

use crate::model::time::Time;
use crate::scheduler::keys::NodeKey;
use crate::scheduler::policy::Appetite;
use crate::scheduler::state::bitset::BitSet;
use crate::scheduler::state::nodes::Nodes;

/// A prime, which scatters neighbouring keys over the period.
const STRIDE: i64 = 7919;

pub struct Heartbeats {
    period_ms: i64,
    /// Every node, in order of phase.
    ring: Vec<NodeKey>,
    /// Each phase that a node has, with the position in the ring of its first.
    phases: Vec<(i64, usize)>,
    /// Positions in the ring, by node key.
    positions: Vec<u32>,
    /// The positions of the nodes that are worth offering.
    promising: BitSet,
    /// Node-milliseconds that have not yet added up to a heartbeat.
    owed: u64,
}

impl Heartbeats {
    pub fn new(period: Duration) -> Self {
        let period_ms = (period.as_millis() as i64).max(1);
        Self {
            period_ms,
            ring: Vec::new(),
            phases: Vec::new(),
            positions: Vec::new(),
            promising: BitSet::default(),
            owed: 0,
        }
    }

    pub fn period(&self) -> Duration {
        Duration::from_millis(self.period_ms as u64)
    }

    /// Takes in the nodes that have joined since the last call.
    pub fn enrol(&mut self, nodes: &Nodes) {
        if self.ring.len() == nodes.known() {
            return;
        }
        let mut ring: Vec<_> = nodes.keys().map(|node| (self.phase_of(node), node)).collect();
        ring.sort_unstable();
        self.phases = ring.iter().map(|(phase, _)| *phase).zip(0..).collect();
        self.phases.dedup_by_key(|(phase, _)| *phase);
        self.ring = ring.into_iter().map(|(_, node)| node).collect();
        self.positions.resize(self.ring.len(), 0);
        for (position, node) in self.ring.iter().enumerate() {
            self.positions[node.index()] = position as u32;
            self.promising.set(position, nodes[*node].is_worth_offering());
        }
    }

    /// Call it whenever a node has changed.
    pub fn review(&mut self, nodes: &Nodes, node: NodeKey) {
        if let Some(position) = self.positions.get(node.index()) {
            self.promising.set(*position as usize, nodes[node].is_worth_offering());
        }
    }

    fn first_from(&self, phase: i64) -> usize {
        // In a large cluster every phase has a node, and so is at its own position.
        let guessed = self.phases.get(phase as usize).filter(|(guess, _)| *guess == phase);
        let found = guessed.or_else(|| self.phases.get(self.phases.partition_point(|(other, _)| *other < phase)));
        found.map_or(self.ring.len(), |(_, position)| *position)
    }

    fn phase_of(&self, node: NodeKey) -> i64 {
        node.index() as i64 * STRIDE % self.period_ms
    }

    pub fn due_at(&self, now: Time) -> impl Iterator<Item = NodeKey> {
        let phase = now.0 % self.period_ms;
        self.ring[self.first_from(phase)..self.first_from(phase + 1)].iter().copied()
    }

    /// When a node next reports that the policy has an appetite for.
    pub fn next_after(&self, now: Time, appetite: Appetite) -> Option<Time> {
        let phase = now.0 % self.period_ms;
        let position = match appetite {
            Appetite::NoNode => None,
            Appetite::Promising => self.promising.next_wrapping(self.first_from(phase + 1)),
            Appetite::EveryNode => self.first_from(phase + 1).checked_rem(self.ring.len()),
        };
        let next = self.phase_of(self.ring[position?]);
        Some(Time(now.0 - phase + next + if next > phase { 0 } else { self.period_ms }))
    }

    /// How many heartbeats `nodes` send in the next second, skipped or not.
    pub fn count_second(&mut self, nodes: usize) -> u64 {
        let total = self.owed + nodes as u64 * 1000;
        self.owed = total % self.period_ms as u64;
        total / self.period_ms as u64
    }
}
