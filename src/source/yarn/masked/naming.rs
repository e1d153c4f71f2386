//! Finds the real ids of masked nodes. Each task gives its node's, so a node whose load no other shares is given away.

use std::collections::BTreeMap;

use super::pairing::sole_places;
use crate::model::node::{Node, NodeId};
use crate::model::task::{Task, TaskScope};
use crate::source::yarn::access::Fault;
use crate::source::yarn::api::Api;
use crate::source::yarn::wire::nodes::NodeInfo;

/// With more apps, their tasks take too long to read, and seldom stay the same meanwhile.
const MOST_APPS_READ: usize = 50;

/// What is placed on a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Allocation {
    tasks: i64,
    memory_mb: i64,
}

/// The place in `nodes` and the real id of each that is certain.
pub async fn real_ids(api: &Api, nodes: &[Node]) -> Result<Vec<(usize, NodeId)>, Fault> {
    if api.metrics().await?.totals().running_apps.is_none_or(|apps| apps > MOST_APPS_READ as i64) {
        return Ok(Vec::new());
    }
    let tasks = api.tasks(&TaskScope::All).await?.tasks;
    let afterwards: Vec<_> = api.node_infos().await?.iter().filter_map(NodeInfo::model).collect();
    let listed = allocations(nodes);
    Ok(if listed == allocations(&afterwards) { certain(&listed, &tasks) } else { Vec::new() })
}

fn allocations(nodes: &[Node]) -> Vec<Allocation> {
    let allocation = |node: &Node| Allocation {
        tasks: node.tasks.unwrap_or_default(),
        memory_mb: node.used.as_ref().map_or(0, |used| used.memory_mb),
    };
    nodes.iter().map(allocation).collect()
}

/// A wrong name is worse than none, so `tasks` must account for all of `listed`, exactly.
fn certain(listed: &[Allocation], tasks: &[Task]) -> Vec<(usize, NodeId)> {
    let mut by_node = BTreeMap::<&NodeId, Allocation>::new();
    for (node, size) in tasks.iter().filter_map(|task| task.node.as_ref().zip(task.size.as_ref())) {
        let sum = by_node.entry(node).or_default();
        sum.tasks += 1;
        sum.memory_mb = sum.memory_mb.saturating_add(size.memory_mb);
    }
    let mut busy: Vec<_> = listed.iter().filter(|allocation| allocation.tasks > 0).collect();
    let mut summed: Vec<_> = by_node.values().collect();
    busy.sort();
    summed.sort();
    if busy != summed {
        return Vec::new();
    }
    let places = sole_places(listed.iter());
    by_node.iter().filter_map(|(id, sum)| Some((*places.get(sum)?, (*id).clone()))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::resources::Resources;

    #[test]
    fn a_node_is_named_only_if_no_other_has_its_load_and_every_task_was_seen() {
        let listed = [1, 0, 2, 1].map(|tasks| Allocation { tasks, memory_mb: tasks * 1024 });
        let task =
            |node: &str| Task { node: Some(node.into()), size: Some(Resources::new(1024, 1)), ..Task::default() };
        let tasks = ["a:1", "b:1", "b:1", "c:1"].map(task);
        assert_eq!(certain(&listed, &tasks), [(2, "b:1".into())]);
        assert_eq!(certain(&listed, &tasks[1..]), []);
    }
}
