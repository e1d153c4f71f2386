//! The same work on a cluster of another size.

use std::collections::BTreeSet;

use super::scenario::{Effect, Scenario};
use crate::model::text::Text;
use crate::model::time::Time;
use crate::scheduler::state::node::NodeSpec;
use crate::scheduler::state::size::Size;

/// SLS's.
pub const DEFAULT_NODE: Size = Size::new(10_240, 10);

/// What is left out stays as it is.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Resize {
    pub nodes: Option<usize>,
    pub node_mb: Option<i64>,
    pub node_vcores: Option<i64>,
}

/// Under the priority policy, it has a slot for each GiB.
pub fn node(host: Text, rack: Option<Text>, size: Size) -> NodeSpec {
    let id = host.raw().into();
    let partition = Default::default();
    NodeSpec { id, host, rack, partition, size, executors: slots(size), wait_queue: 0 }
}

fn slots(size: Size) -> u32 {
    (size.memory_mb / 1024).max(1) as u32
}

impl Scenario {
    /// The last nodes are the first to go. New ones are like those there, in turn.
    pub fn resized(mut self, Resize { nodes, node_mb, node_vcores }: Resize) -> Self {
        let wanted = nodes.unwrap_or(self.nodes.len());
        self.nodes.truncate(wanted);
        let taken: BTreeSet<_> =
            self.nodes.iter().flat_map(|(_, node)| [node.host.clone(), node.id.0.clone()]).collect();
        let names = (0..).map(|number| Text::from(format!("node{number}"))).filter(|name| !taken.contains(name));
        let first = node(Text::default(), None, DEFAULT_NODE);
        for (position, host) in (0..wanted - self.nodes.len()).zip(names) {
            let like = self.nodes.get(position).map_or(&first, |(_, node)| node);
            self.nodes.push((Time(0), NodeSpec { id: host.raw().into(), host, ..like.clone() }));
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
            if let Effect::Afflict { nodes, .. } = &mut fault.effect {
                nodes.retain(|node| *node < wanted);
            }
        }
        self
    }
}
