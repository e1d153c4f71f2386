//! All nodes, hosts and partitions, with the indexes and totals that are derived from them.

use std::collections::BTreeMap;
use std::iter::successors;
use std::ops::Index;

use super::bitset::BitSet;
use super::node::{NodeCapacity, NodeSpec, Presence, SchedulerNode};
use super::resource_size::ResourceSize;
use crate::model::node::NodeId;
use crate::model::resources::Partition;
use crate::model::text::Text;
use crate::scheduler::ids::{HostKey, NodeKey, PartitionKey, RackKey};

/// A host name that a node runs on or that a task prefers. A host can have several nodes, or none.
pub struct SchedulerHost {
    /// The host's nodes, in the order in which they joined.
    pub nodes: Vec<NodeKey>,
    /// How many tasks on the host have been told to stop for a preemption, and have not ended yet.
    pub preempting: u32,
    pub rack: RackKey,
}

/// A partition, which is the set of nodes with one label.
#[derive(Default)]
pub struct SchedulerPartition {
    pub name: Partition,
    pub exclusivity: Exclusivity,
    /// The resources that the queues divide among themselves in this partition.
    pub size: ResourceSize,
}

/// Whether a partition's idle nodes run tasks that did not ask for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Exclusivity {
    #[default]
    Exclusive,
    Shared,
}

/// Every node that has ever joined, indexed by id, by host and by whether it can take tasks.
pub struct NodeRegistry {
    racks: BTreeMap<Text, RackKey>,
    /// The partitions, indexed by [`PartitionKey`].
    partitions: Vec<SchedulerPartition>,
    /// Increases whenever a partition's size or the set of nodes in service changes.
    generation: u64,
    nodes: Vec<SchedulerNode>,
    by_id: BTreeMap<NodeId, NodeKey>,
    hosts: Vec<SchedulerHost>,
    hosts_by_name: BTreeMap<Text, HostKey>,
    /// The nodes that would take the smallest task now.
    open: BitSet,
    in_service: BitSet,
    live: BitSet,
    /// The sum of the sizes of the live nodes.
    live_size: ResourceSize,
}

impl Default for NodeRegistry {
    fn default() -> Self {
        Self {
            racks: BTreeMap::new(),
            partitions: vec![SchedulerPartition::default()],
            generation: 0,
            nodes: Vec::new(),
            by_id: BTreeMap::new(),
            hosts: Vec::new(),
            hosts_by_name: BTreeMap::new(),
            open: BitSet::default(),
            in_service: BitSet::default(),
            live: BitSet::default(),
            live_size: ResourceSize::ZERO,
        }
    }
}

impl NodeRegistry {
    /// A number that increases whenever a partition's size or the set of nodes in service changes.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    pub fn partitions(&self) -> impl Iterator<Item = PartitionKey> + use<> {
        (0..self.partitions.len()).map(PartitionKey::at)
    }

    pub fn has_shared_partition(&self) -> bool {
        self.partitions.iter().any(|partition| partition.exclusivity == Exclusivity::Shared)
    }

    pub fn find_partition(&self, name: &Partition) -> Option<PartitionKey> {
        self.partitions.iter().position(|partition| partition.name == *name).map(PartitionKey::at)
    }

    /// Finds a partition, and adds it if it is new.
    pub(in crate::scheduler) fn partition_named(&mut self, name: &Partition) -> PartitionKey {
        self.find_partition(name).unwrap_or_else(|| {
            self.generation += 1;
            self.partitions.push(SchedulerPartition { name: name.clone(), ..SchedulerPartition::default() });
            PartitionKey::at(self.partitions.len() - 1)
        })
    }

    pub(in crate::scheduler) fn set_exclusivity(&mut self, partition: PartitionKey, exclusivity: Exclusivity) {
        self.partitions[partition.index()].exclusivity = exclusivity;
    }

    fn rack_named(&mut self, name: &Text) -> RackKey {
        let next = RackKey(self.racks.len() as u32 + 1);
        *self.racks.entry(name.clone()).or_insert(next)
    }

    /// The number of nodes that have ever joined, including the lost ones.
    pub fn known(&self) -> usize {
        self.nodes.len()
    }

    pub fn live(&self) -> usize {
        self.live.len()
    }

    pub fn in_service(&self) -> usize {
        self.in_service.len()
    }

    /// The number of nodes that would take the smallest task now.
    pub fn open(&self) -> usize {
        self.open.len()
    }

    pub fn live_size(&self) -> ResourceSize {
        self.live_size
    }

    pub fn keys(&self) -> impl Iterator<Item = NodeKey> + use<> {
        (0..self.nodes.len()).map(NodeKey::at)
    }

    pub fn iter(&self) -> impl Iterator<Item = &SchedulerNode> {
        self.nodes.iter()
    }

    pub fn find(&self, id: &NodeId) -> Option<NodeKey> {
        self.by_id.get(id).copied()
    }

    pub fn is_open(&self, key: NodeKey) -> bool {
        self.open.contains(key.index())
    }

    pub fn open_nodes(&self) -> impl Iterator<Item = NodeKey> {
        successors(self.open.next(0), |last| self.open.next(last + 1)).map(NodeKey::at)
    }

    /// The first open node at or after index `start` in the joining order, wrapping round to the beginning.
    pub fn next_open(&self, start: usize) -> Option<NodeKey> {
        self.open.next_wrapping(start).map(NodeKey::at)
    }

    /// The nodes of `hosts`, in the order given and then in joining order.
    pub fn on_hosts(&self, hosts: &[HostKey]) -> impl Iterator<Item = NodeKey> {
        hosts.iter().flat_map(|host| &self[*host].nodes).copied()
    }

    /// Finds a host, and adds it if it is new.
    pub(in crate::scheduler) fn host_named(&mut self, name: &Text) -> HostKey {
        *self.hosts_by_name.entry(name.clone()).or_insert_with(|| {
            self.hosts.push(SchedulerHost { nodes: Vec::new(), preempting: 0, rack: RackKey::default() });
            HostKey::at(self.hosts.len() - 1)
        })
    }

    pub(in crate::scheduler) fn host_mut(&mut self, key: HostKey) -> &mut SchedulerHost {
        &mut self.hosts[key.index()]
    }

    /// Adds a node, or makes a known node live again. A known node keeps its host, rack and partition, its tasks, its
    /// backoff and its service state.
    pub(in crate::scheduler) fn join(&mut self, spec: NodeSpec, capacity: NodeCapacity) -> NodeKey {
        let key = self.find(&spec.id).unwrap_or_else(|| self.add(spec.clone(), capacity));
        self.lose(key);
        self.live_size += spec.size;
        self.update(key, |node| {
            node.size = spec.size;
            let NodeSpec { host, rack, partition, .. } = (*node.spec).clone();
            *node.spec = NodeSpec { host, rack, partition, ..spec };
            node.capacity = capacity;
            node.presence = Presence::Live;
        });
        key
    }

    fn add(&mut self, spec: NodeSpec, capacity: NodeCapacity) -> NodeKey {
        let key = NodeKey::at(self.nodes.len());
        let host = self.host_named(&spec.host);
        self.by_id.insert(spec.id.clone(), key);
        let rack = spec.rack.as_ref().map(|name| self.rack_named(name)).unwrap_or_default();
        let partition = self.partition_named(&spec.partition);
        self.host_mut(host).nodes.push(key);
        self.host_mut(host).rack = rack;
        self.nodes.push(SchedulerNode { rack, partition, ..SchedulerNode::new(spec, host, capacity) });
        key
    }

    pub(in crate::scheduler) fn lose(&mut self, key: NodeKey) {
        if self[key].presence == Presence::Live {
            let size = self[key].spec.size;
            self.live_size -= size;
            self.update(key, |node| node.presence = Presence::Lost);
        }
    }

    /// Changes a node. This is the only way to do so, which keeps the indexes up to date.
    pub(in crate::scheduler) fn update<T>(&mut self, key: NodeKey, change: impl FnOnce(&mut SchedulerNode) -> T) -> T {
        let node = &mut self.nodes[key.index()];
        let was_in_service = node.is_in_service();
        let old_contribution = node.contribution();
        let result = change(node);
        self.open.set(key.index(), node.is_open());
        if !(was_in_service && node.is_in_service()) {
            self.partitions[node.partition.index()].size += node.contribution() - old_contribution;
            self.generation += 1;
            self.in_service.set(key.index(), node.is_in_service());
            self.live.set(key.index(), node.presence == Presence::Live);
        }
        result
    }
}

impl Index<NodeKey> for NodeRegistry {
    type Output = SchedulerNode;

    fn index(&self, key: NodeKey) -> &SchedulerNode {
        &self.nodes[key.index()]
    }
}

impl Index<HostKey> for NodeRegistry {
    type Output = SchedulerHost;

    fn index(&self, key: HostKey) -> &SchedulerHost {
        &self.hosts[key.index()]
    }
}

impl Index<PartitionKey> for NodeRegistry {
    type Output = SchedulerPartition;

    fn index(&self, key: PartitionKey) -> &SchedulerPartition {
        &self.partitions[key.index()]
    }
}
