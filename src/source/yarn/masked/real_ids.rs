//! Finds the real ids of masked nodes.
//!
//! Each task gives the real id of its node. If the tasks on one real id add up to a load that only one listed node has,
//! they are the same node.

use std::collections::BTreeMap;

use super::pairing::unique_indexes;
use crate::model::node::{Node, NodeId};
use crate::model::task::{Task, TaskScope};
use crate::source::yarn::access::RequestError;
use crate::source::yarn::api::YarnApi;
use crate::source::yarn::wire::nodes::NodeInfo;

/// The most running apps for which the search is tried. With more, their tasks take too long to read, and seldom stay
/// the same meanwhile.
const MOST_APPS_READ: usize = 50;

/// The number and the total memory of the tasks on a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct PlacedLoad {
    tasks: i64,
    memory_mb: i64,
}

/// The index in `nodes` and the real id of each node that can be identified for certain.
pub async fn real_ids(api: &YarnApi, nodes: &[Node]) -> Result<Vec<(usize, NodeId)>, RequestError> {
    if api.metrics().await?.totals().running_apps.is_none_or(|apps| apps > MOST_APPS_READ as i64) {
        return Ok(Vec::new());
    }
    let tasks = api.tasks(&TaskScope::All).await?.tasks;
    let afterwards: Vec<_> = api.node_infos().await?.iter().filter_map(NodeInfo::model).collect();
    let listed = loads(nodes);
    Ok(if listed == loads(&afterwards) { certain_matches(&listed, &tasks) } else { Vec::new() })
}

fn loads(nodes: &[Node]) -> Vec<PlacedLoad> {
    let load = |node: &Node| PlacedLoad {
        tasks: node.tasks.unwrap_or_default(),
        memory_mb: node.used.as_ref().map_or(0, |used| used.memory_mb),
    };
    nodes.iter().map(load).collect()
}

/// Matches the `listed` loads to the nodes of `tasks`. A wrong id is worse than none, so nothing is matched unless
/// `tasks` accounts exactly for all of `listed`.
fn certain_matches(listed: &[PlacedLoad], tasks: &[Task]) -> Vec<(usize, NodeId)> {
    let mut by_node = BTreeMap::<&NodeId, PlacedLoad>::new();
    for (node, size) in tasks.iter().filter_map(|task| task.node.as_ref().zip(task.size.as_ref())) {
        let sum = by_node.entry(node).or_default();
        sum.tasks += 1;
        sum.memory_mb = sum.memory_mb.saturating_add(size.memory_mb);
    }
    let mut busy: Vec<_> = listed.iter().filter(|load| load.tasks > 0).collect();
    let mut summed: Vec<_> = by_node.values().collect();
    busy.sort();
    summed.sort();
    if busy != summed {
        return Vec::new();
    }
    let indexes = unique_indexes(listed.iter());
    by_node.iter().filter_map(|(id, sum)| Some((*indexes.get(sum)?, (*id).clone()))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::resources::Resources;

    #[test]
    fn a_node_is_named_only_if_no_other_has_its_load_and_every_task_was_seen() {
        let listed = [1, 0, 2, 1].map(|tasks| PlacedLoad { tasks, memory_mb: tasks * 1024 });
        let task =
            |node: &str| Task { node: Some(node.into()), size: Some(Resources::new(1024, 1)), ..Task::default() };
        let tasks = ["a:1", "b:1", "b:1", "c:1"].map(task);
        assert_eq!(certain_matches(&listed, &tasks), [(2, "b:1".into())]);
        assert_eq!(certain_matches(&listed, &tasks[1..]), []);
    }
}
