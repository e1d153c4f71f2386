//! Works out when each node sends its heartbeat.
//!
//! A node's *phase* is its offset within the heartbeat period. The phase depends only on the node's key, so skipping
//! some heartbeats does not move the later ones.

use std::time::Duration;

use crate::model::time::Time;
use crate::scheduler::ids::NodeKey;
use crate::scheduler::policy::OfferInterest;
use crate::scheduler::state::bitset::BitSet;
use crate::scheduler::state::nodes::NodeRegistry;

/// The distance between the phases of consecutive node keys. It is a prime, so that they scatter over the period.
const STRIDE: i64 = 7919;

/// The order and the times of the nodes' heartbeats.
pub struct HeartbeatSchedule {
    period_ms: i64,
    /// Every node, in order of phase.
    ring: Vec<NodeKey>,
    /// Each phase that some node has, with the position in the ring of the first node with that phase.
    phases: Vec<(i64, usize)>,
    /// Each node's position in the ring, indexed by node key.
    positions: Vec<u32>,
    /// The positions in the ring of the nodes that are worth offering.
    worth_offering: BitSet,
    /// The node-milliseconds that have not yet added up to a whole heartbeat.
    remainder: u64,
}

impl HeartbeatSchedule {
    pub fn new(period: Duration) -> Self {
        let period_ms = (period.as_millis() as i64).max(1);
        Self {
            period_ms,
            ring: Vec::new(),
            phases: Vec::new(),
            positions: Vec::new(),
            worth_offering: BitSet::default(),
            remainder: 0,
        }
    }

    pub fn period(&self) -> Duration {
        Duration::from_millis(self.period_ms as u64)
    }

    /// Adds the nodes that have joined since the last call.
    pub fn add_new_nodes(&mut self, nodes: &NodeRegistry) {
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
            self.worth_offering.set(position, nodes[*node].is_worth_offering());
        }
    }

    /// Checks again whether a node is worth offering. Call this whenever the node has changed.
    pub fn update_node(&mut self, nodes: &NodeRegistry, node: NodeKey) {
        if let Some(position) = self.positions.get(node.index()) {
            self.worth_offering.set(*position as usize, nodes[node].is_worth_offering());
        }
    }

    /// The position in the ring of the first node whose phase is at least `phase`.
    fn first_from(&self, phase: i64) -> usize {
        // In a large cluster every phase has a node, so a phase is its own index and no search is needed.
        let guessed = self.phases.get(phase as usize).filter(|(guess, _)| *guess == phase);
        let found = guessed.or_else(|| self.phases.get(self.phases.partition_point(|(other, _)| *other < phase)));
        found.map_or(self.ring.len(), |(_, position)| *position)
    }

    fn phase_of(&self, node: NodeKey) -> i64 {
        node.index() as i64 * STRIDE % self.period_ms
    }

    /// The nodes that send a heartbeat at exactly this time.
    pub fn due_at(&self, now: Time) -> impl Iterator<Item = NodeKey> {
        let phase = now.0 % self.period_ms;
        self.ring[self.first_from(phase)..self.first_from(phase + 1)].iter().copied()
    }

    /// The time of the next heartbeat from a node that the policy is interested in.
    pub fn next_after(&self, now: Time, interest: OfferInterest) -> Option<Time> {
        let phase = now.0 % self.period_ms;
        let position = match interest {
            OfferInterest::NoNode => None,
            OfferInterest::WorthOffering => self.worth_offering.next_wrapping(self.first_from(phase + 1)),
            OfferInterest::EveryNode => self.first_from(phase + 1).checked_rem(self.ring.len()),
        };
        let next = self.phase_of(self.ring[position?]);
        Some(Time(now.0 - phase + next + if next > phase { 0 } else { self.period_ms }))
    }

    /// How many heartbeats `nodes` nodes send in the next second, including those that the simulation skips.
    pub fn count_second(&mut self, nodes: usize) -> u64 {
        let total = self.remainder + nodes as u64 * 1000;
        self.remainder = total % self.period_ms as u64;
        total / self.period_ms as u64
    }
}
