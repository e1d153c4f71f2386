//! Conditions of the nodes, and of the manager.

use std::time::Duration;

use super::{Condition, View};
use crate::model::alert::Rule;
use crate::model::event::Subject;
use crate::model::node::{Fence, Node, NodeState};
use crate::model::time::Time;
use crate::model::units;

pub(super) fn conditions(view: &View) -> Vec<Condition> {
    let mut found: Vec<_> = failover(view).into_iter().collect();
    if !view.is_settling() {
        found.extend(no_usable_nodes(view));
        found.extend(view.snapshot.fences.iter().filter_map(|fence| came_undone(view, fence)));
    }
    found.extend(in_trouble(view, Rule::NodesUnhealthy, &NodeState::Unhealthy));
    found.extend(in_trouble(view, Rule::NodesLost, &NodeState::Lost));
    found
        .extend(view.snapshot.nodes.iter().filter(|node| node.state.is_fenced()).map(|node| left_disabled(view, node)));
    found
}

fn failover(view: &View) -> Option<Condition> {
    let (at, from) = view.history.takeover.as_ref()?;
    let age = Some(view.now.since(Time(*at))).filter(|age| *age < view.thresholds.failover_for)?;
    let what = match (from, &view.history.manager.as_ref()?.1) {
        (Some(from), Some(to)) if from != to => format!("{to} took over from {from}"),
        _ => "the scheduler restarted".into(),
    };
    let message = format!("{what} {} ago", units::age(age));
    Some(Condition { rule: Rule::Failover, subject: Subject::Cluster, message, hold: Duration::ZERO })
}

fn no_usable_nodes(view: &View) -> Option<Condition> {
    let nodes = &view.snapshot.nodes;
    // A manager that has just taken over lists no nodes, and we may see that before we see it.
    let hold = if nodes.is_empty() { view.blip() } else { Duration::ZERO };
    let message = format!("no usable node among {}: nothing can start", nodes.len());
    let is_so = !nodes.iter().any(|node| node.state.is_in_service());
    is_so.then_some(Condition { rule: Rule::NoUsableNodes, subject: Subject::Cluster, message, hold })
}

fn in_trouble(view: &View, rule: Rule, state: &NodeState) -> Option<Condition> {
    let all = || view.snapshot.nodes.iter();
    // An agent that restarts on another port leaves its old self behind as lost.
    let is_back = |node: &Node| all().any(|other| other.host == node.host && other.state.is_in_service());
    let nodes: Vec<_> =
        all().filter(|node| node.state == *state && !(*state == NodeState::Lost && is_back(node))).collect();
    let first = nodes.first()?;
    let gone = nodes.iter().try_fold(0i64, |total, node| Some(total.saturating_add(node.capacity()?.memory_mb)));
    let gone = gone.map_or("capacity unknown".into(), |mb| format!("{} gone", units::memory(mb)));
    let report = first.report.as_ref().map(|report| format!(": {report}")).unwrap_or_default();
    let message = format!("{} {}, {gone}{report}", units::counted(nodes.len(), "node"), state.word());
    Some(Condition { rule, subject: Subject::Cluster, message, hold: Duration::ZERO })
}

fn left_disabled(view: &View, node: &Node) -> Condition {
    let fence = view.snapshot.fences.get(&node.id);
    let age = fence.map(|fence| view.now.since(fence.since));
    let overdue = age.is_some_and(|age| age >= view.thresholds.disabled_after);
    let age = age.map_or_else(|| format!("over {}", units::age(view.thresholds.disabled_after)), units::age);
    let reason = fence.and_then(|fence| fence.reason.as_ref()).map(|reason| format!(": {reason}")).unwrap_or_default();
    Condition {
        rule: Rule::NodeLeftDisabled,
        subject: Subject::Node(node.id.clone()),
        message: format!("{} has been out of service for {age}{reason}", node.id),
        hold: if overdue { Duration::ZERO } else { view.thresholds.disabled_after },
    }
}

/// A node that was disabled from here, and is now in service or gone.
fn came_undone(view: &View, fence: &Fence) -> Option<Condition> {
    let id = &fence.node;
    let node = view.snapshot.nodes.get(id);
    if node.is_some_and(|node| node.state.is_fenced()) {
        return None;
    }
    let host = id.raw().rsplit_once(':').map_or(id.raw(), |(host, _)| host);
    let is_back = view
        .snapshot
        .nodes
        .iter()
        .any(|other| (other.id == *id || other.host.raw() == host) && other.state == NodeState::Up);
    let new_manager =
        view.snapshot.cluster.get().and_then(|cluster| cluster.started).is_some_and(|at| at > fence.since);
    let (rule, what) = match node.map(|node| &node.state) {
        _ if is_back => {
            (Rule::NodeReenabled, "takes tasks again: it restarted, or was enabled elsewhere; disable it again, or")
        }
        None | Some(NodeState::Shutdown) if new_manager => {
            (Rule::NodeShutDown, "was shut down by a failover; start it on its host, then")
        }
        _ => return None,
    };
    let message = format!("{id}, disabled from here, {what} clear this with `schedtop node enable {id}`");
    Some(Condition { rule, subject: Subject::Node(id.clone()), message, hold: view.blip() })
}
