//! What the nodes offer, summed up once for all apps.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::model::node::{Node, NodeState};
use crate::model::resources::{Partition, Resources};
use crate::model::snapshot::Snapshot;

/// A node that is shrunk to take it out of service has at most this much memory.
const SHRUNK_MB: i64 = 1;

/// Some nodes that take tasks.
#[derive(Clone, Default)]
pub(super) struct Room {
    pub nodes: i64,
    pub size: Resources,
    pub free: Resources,
    /// How many nodes have each size, and each amount free.
    pub sizes: HashMap<Resources, i64>,
    pub gaps: HashMap<Resources, i64>,
}

impl Room {
    pub fn of<'a>(nodes: impl Iterator<Item = &'a Node>) -> Self {
        let mut room = Self::default();
        nodes.for_each(|node| room.add(node));
        room
    }

    fn add(&mut self, node: &Node) {
        if let (Some(size), Some(free)) = (&node.size, free(node)) {
            self.nodes += 1;
            self.size += size;
            self.free += &free;
            *self.sizes.entry(size.clone()).or_default() += 1;
            *self.gaps.entry(free).or_default() += 1;
        }
    }

    pub fn largest(&self) -> Option<&Resources> {
        self.sizes.keys().max_by_key(|size| (size.memory_mb, size.vcores, &size.extras))
    }

    pub fn has_gap_for(&self, need: &Resources) -> bool {
        self.gaps.keys().any(|gap| times_fitting(need, gap) > 0)
    }

    pub fn has_node_for(&self, need: &Resources) -> bool {
        self.sizes.keys().any(|size| times_fitting(need, size) > 0)
    }
}

/// Each partition that has a node in service.
pub(super) fn rooms(snapshot: &Snapshot) -> BTreeMap<Partition, Room> {
    let mut rooms = BTreeMap::<Partition, Room>::new();
    for node in snapshot.nodes.iter().filter(|node| node.state == NodeState::Up) {
        rooms.entry(node.partition.clone()).or_default().add(node);
    }
    rooms
}

/// The nodes that could be brought back. One whose host has a node in service has only restarted.
pub(super) fn out_of_service(snapshot: &Snapshot) -> Vec<&Node> {
    let has_left = |node: &Node| matches!(node.state, NodeState::Lost | NodeState::Shutdown);
    let mut hosts: HashSet<_> = snapshot.nodes.iter().filter(|node| !has_left(node)).map(|node| &node.host).collect();
    let nodes = snapshot.nodes.iter().map(AsRef::as_ref);
    nodes
        .filter(|node: &&Node| {
            node.state == NodeState::Unhealthy || node.state.is_fenced() || (has_left(node) && hosts.insert(&node.host))
        })
        .collect()
}

/// What a node that is out of service offers once it is back, if that is known.
pub(super) fn size_in_service(node: &Node) -> Option<&Resources> {
    node.capacity().filter(|size| !is_shrunk(size))
}

pub(super) fn is_shrunk(size: &Resources) -> bool {
    size.memory_mb <= SHRUNK_MB
}

/// Whether the node's tasks count against `partition`. Those of a node that a label disables count against that label.
pub(super) fn is_charged_to(node: &Node, partition: &Partition) -> bool {
    node.partition == *partition && (!node.state.is_fenced() || node.size.as_ref().is_some_and(is_shrunk))
}

pub(super) fn free(node: &Node) -> Option<Resources> {
    Some(less(node.size.as_ref().filter(|_| node.state == NodeState::Up)?, node.used.as_ref()?))
}

/// Never below zero.
pub(super) fn less(size: &Resources, used: &Resources) -> Resources {
    let rest = |size: i64, used: i64| size.saturating_sub(used).max(0);
    let mut free = Resources::new(rest(size.memory_mb, used.memory_mb), rest(size.vcores, used.vcores));
    let extra =
        |(name, size): (&_, &i64)| (Clone::clone(name), rest(*size, used.extras.get(name).copied().unwrap_or(0)));
    free.extras.extend(size.extras.iter().map(extra));
    free
}

/// How many tasks of the size `need` fit into `gap`.
pub(super) fn times_fitting(need: &Resources, gap: &Resources) -> i64 {
    let extras = need.extras.iter().map(|(name, amount)| (gap.extras.get(name).copied().unwrap_or(0), *amount));
    let pairs = [(gap.memory_mb, need.memory_mb), (gap.vcores, need.vcores)].into_iter().chain(extras);
    pairs.filter(|(_, needed)| *needed > 0).map(|(offered, needed)| offered / needed).min().unwrap_or(1)
}
