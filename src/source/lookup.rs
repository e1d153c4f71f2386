//! Finds the node or queue that an operator means.

use std::borrow::Borrow;

use crate::model::action::Refusal;
use crate::model::node::{Node, NodeId, NodeState};
use crate::model::plan::Target;
use crate::model::queue::{Queue, QueuePath};

/// The nodes that `names` stand for, each once, and the names that stand for none.
///
/// A host stands for its nodes that are still in the cluster: it can also be listed under the
/// id that it had before a restart.
pub fn find_nodes<'a>(names: &[NodeId], nodes: &'a [impl Borrow<Node>]) -> (Vec<&'a Node>, Vec<Target>) {
    let nodes = || nodes.iter().map(Borrow::<Node>::borrow);
    let (mut found, mut missing) = (Vec::<&Node>::new(), Vec::new());
    for name in names {
        let mut matches: Vec<_> = nodes().filter(|node| node.id == *name).collect();
        if matches.is_empty() {
            matches = nodes().filter(|node| node.host.raw().eq_ignore_ascii_case(name.raw())).collect();
        }
        if !matches.iter().all(|node| has_left(node)) {
            matches.retain(|node| !has_left(node));
        }
        if matches.is_empty() {
            missing.push(Target::new(&name.0, "no such node; `schedtop get nodes` lists them"));
        }
        matches.retain(|node| found.iter().all(|other| other.id != node.id));
        found.extend(matches);
    }
    (found, missing)
}

pub fn has_left(node: &Node) -> bool {
    matches!(node.state, NodeState::Lost | NodeState::Shutdown | NodeState::Decommissioned)
}

/// The queue with this full path, or the only one with this short name.
pub fn find_queue<'a>(name: &QueuePath, queues: &'a [Queue]) -> Result<&'a Queue, Refusal> {
    if let Some(exact) = queues.iter().find(|queue| queue.path == *name) {
        return Ok(exact);
    }
    let suffix = format!(".{}", name.raw());
    let mut matches = queues.iter().filter(|queue| queue.path.raw().ends_with(&suffix));
    let first = matches
        .next()
        .ok_or_else(|| Refusal::impossible(format!("{name}: no such queue; `schedtop get queues` lists them")))?;
    match matches.find(|queue| queue.path != first.path) {
        None => Ok(first),
        Some(other) => {
            Err(Refusal::impossible(format!("{name} could be {} or {}; give the full path", first.path, other.path)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_means_its_live_node_and_not_the_one_from_before_a_restart() {
        let node = |id: &str, state| Node { id: id.into(), host: "w1".into(), state, ..Node::default() };
        let nodes = [node("w1:100", NodeState::Lost), node("w1:200", NodeState::Up)];
        let (found, missing) = find_nodes(&["W1".into(), "w1:200".into(), "w2".into()], &nodes);
        assert_eq!(found.iter().map(|node| node.id.raw()).collect::<Vec<_>>(), ["w1:200"]);
        assert_eq!(missing.iter().map(|skip| skip.id.raw()).collect::<Vec<_>>(), ["w2"]);
    }

    #[test]
    fn a_short_queue_name_must_be_unique() {
        let queues = ["root.a.x", "root.b.x", "root.b.y"].map(|path| Queue { path: path.into(), ..Queue::default() });
        assert_eq!(find_queue(&"y".into(), &queues).unwrap().path.raw(), "root.b.y");
        assert_eq!(
            find_queue(&"x".into(), &queues).unwrap_err().to_string(),
            "x could be root.a.x or root.b.x; give the full path"
        );
    }
}
