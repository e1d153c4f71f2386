//! Disable, drain and enable. YARN's API has none of them, so each is built from what a cluster offers.

pub mod enable;
mod label;
mod means;
pub mod plan;
pub mod resize;
mod risks;
pub mod roster;
mod site;
pub mod take_out;

use std::time::Duration;

use futures_util::{StreamExt, stream};

pub use self::means::describe_means;
use super::Done;
use crate::model::action::{Action, NodeChange, TargetResult};
use crate::model::node::NodeId;
use crate::model::text::Text;

/// Each write is read back, so nodes are changed side by side.
const NODES_AT_ONCE: usize = 32;

/// A disable or a drain that was asked for.
#[derive(Clone)]
pub struct Removal {
    nodes: Vec<NodeId>,
    /// `None` for a disable.
    deadline: Option<Duration>,
    reason: Option<Text>,
    labels: Labels,
}

/// Whether a label may still be tried.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Labels {
    Untried,
    Refused,
}

impl Removal {
    pub fn new(nodes: &[NodeId], change: &NodeChange, reason: Option<&Text>) -> Self {
        let deadline = if let NodeChange::Drain { deadline } = change { Some(*deadline) } else { None };
        Self { nodes: nodes.to_vec(), deadline, reason: reason.cloned(), labels: Labels::Untried }
    }

    fn action(&self, nodes: Vec<NodeId>) -> Action {
        let change = self.deadline.map_or(NodeChange::Disable, |deadline| NodeChange::Drain { deadline });
        Action::Node { nodes, change, reason: self.reason.clone() }
    }
}

async fn for_each_node<F: Future<Output = Done>>(nodes: &[NodeId], change: impl Fn(NodeId) -> F) -> Vec<TargetResult> {
    let results: Vec<_> = stream::iter(nodes.to_vec()).map(change).buffered(NODES_AT_ONCE).collect().await;
    nodes.iter().zip(results).map(|(node, result)| TargetResult { target: node.0.clone(), result }).collect()
}
