//! Changes the number and the size of a scenario's nodes, to run the same work on a different cluster.

use std::collections::BTreeSet;

use super::scenario::{FaultEffect, Scenario};
use crate::model::text::Text;
use crate::model::time::Time;
use crate::scheduler::state::node::NodeSpec;
use crate::scheduler::state::resource_size::ResourceSize;

/// The default size of a node in Hadoop's Scheduler Load Simulator (SLS).
pub const DEFAULT_NODE: ResourceSize = ResourceSize::new(10_240, 10);

/// A new number of nodes, and a new size for each. A field that is `None` keeps the scenario's value.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct ClusterResize {
    pub nodes: Option<usize>,
    pub node_mb: Option<i64>,
    pub node_vcores: Option<i64>,
}

/// A node that is named after its host. Under the priority policy, it has one slot for each GiB of memory.
pub fn node(host: Text, rack: Option<Text>, size: ResourceSize) -> NodeSpec {
    let id = host.raw().into();
    let partition = Default::default();
    NodeSpec { id, host, rack, partition, size, executors: slots(size), wait_queue: 0 }
}

fn slots(size: ResourceSize) -> u32 {
    (size.memory_mb / 1024).max(1) as u32
}

impl Scenario {
    /// Resizes the cluster. Nodes are removed from the end of the list, and new nodes copy the existing ones in turn.
    pub fn resized(mut self, ClusterResize { nodes, node_mb, node_vcores }: ClusterResize) -> Self {
        let wanted = nodes.unwrap_or(self.nodes.len());
        self.nodes.truncate(wanted);
        let taken: BTreeSet<_> =
            self.nodes.iter().flat_map(|(_, node)| [node.host.clone(), node.id.0.clone()]).collect();
        let names = (0..).map(|number| Text::from(format!("node{number}"))).filter(|name| !taken.contains(name));
        let fallback = node(Text::default(), None, DEFAULT_NODE);
        for (position, host) in (0..wanted - self.nodes.len()).zip(names) {
            let template = self.nodes.get(position).map_or(&fallback, |(_, node)| node);
            self.nodes.push((Time(0), NodeSpec { id: host.raw().into(), host, ..template.clone() }));
        }
        for (_, node) in &mut self.nodes {
            let has_slots_by_memory = node.executors == slots(node.size) && node.wait_queue == 0;
            node.size.memory_mb = node_mb.unwrap_or(node.size.memory_mb);
            node.size.vcores = node_vcores.unwrap_or(node.size.vcores);
            if has_slots_by_memory {
                node.executors = slots(node.size);
            }
        }
        for fault in &mut self.faults {
            if let FaultEffect::OnNodes { nodes, .. } = &mut fault.effect {
                nodes.retain(|node| *node < wanted);
            }
        }
        self
    }
}
