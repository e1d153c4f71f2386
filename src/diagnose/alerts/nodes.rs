//! Conditions of the nodes, and of the manager.

use std::collections::HashSet;
use std::time::Duration;

use super::{Caveat, Condition, Findings, History, LONGEST_GAP, SETTLING, View};
use crate::model::alert::Rule;
use crate::model::cluster::Cluster;
use crate::model::event::Subject;
use crate::model::node::{Fence, Node, NodeState};
use crate::model::snapshot::Snapshot;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::model::units;

pub(super) fn failover(view: &View) -> Findings {
    match view.snapshot.cluster.get().and_then(|cluster| cluster.started) {
        Some(_) if !view.knew_manager => Findings::caveat(Caveat::NoEarlierSample),
        _ => recent_takeover(view).into(),
    }
}

/// It is shown for a while from when it was noticed, so that one between two runs of `check` is not missed.
fn recent_takeover(view: &View) -> Option<Condition> {
    let (at, from) = view.history.takeover.as_ref()?;
    let noticed = Time(view.history.takeover_noticed.unwrap_or(*at));
    let age = Some(view.now.since(Time(*at))).filter(|_| view.now.since(noticed) < view.thresholds.failover_for)?;
    let what = match (from, &view.history.manager.as_ref()?.1) {
        (Some(from), Some(to)) if from != to => format!("{to} took over from {from}"),
        _ => "the scheduler restarted".into(),
    };
    let message = format!("{what} {} ago", units::age(age));
    Some(Condition { rule: Rule::Failover, subject: Subject::Cluster, message, hold: Duration::ZERO })
}

fn in_service(snapshot: &Snapshot) -> impl Iterator<Item = &Node> {
    snapshot.nodes.iter().map(AsRef::as_ref).filter(|node| node.state.is_in_service())
}

/// An agent that restarts on another port leaves its old self behind, so a host counts by its best node.
fn hosts_in_service(snapshot: &Snapshot) -> HashSet<&Text> {
    in_service(snapshot).map(|node| &node.host).collect()
}

pub(super) fn no_usable_nodes(view: &View) -> Findings {
    let nodes = &view.snapshot.nodes;
    let term_began = view.snapshot.cluster.get().and_then(Cluster::term_began);
    if nodes.is_empty() && term_began.is_some_and(|began| view.now.since(began) < SETTLING) {
        return Findings::caveat(Caveat::Settling);
    }
    // A manager that has just taken over lists no nodes, and we may see that before we see it.
    let hold = if nodes.is_empty() { view.blip() } else { Duration::ZERO };
    let message = format!("no usable node among {}: nothing can start", nodes.len());
    let counts_none = view.snapshot.totals.get().is_some_and(|totals| totals.live_nodes == Some(0));
    let is_so = (nodes.gap.is_none() || counts_none) && in_service(view.snapshot).next().is_none();
    is_so.then_some(Condition { rule: Rule::NoUsableNodes, subject: Subject::Cluster, message, hold }).into()
}

/// A manager forgets nodes when it restarts, so the list alone does not show that they have gone.
pub(super) fn note_size(history: &mut History, snapshot: &Snapshot, now: Time) {
    let nodes = in_service(snapshot).count();
    let stands = |(at, most): (i64, usize)| most > nodes && now.since(Time(at)) < LONGEST_GAP;
    if !history.most_nodes.is_some_and(stands) {
        history.most_nodes = Some((now.0, nodes));
    }
}

pub(super) fn most_gone(view: &View) -> Option<Condition> {
    let nodes = &view.snapshot.nodes;
    let hosts = hosts_in_service(view.snapshot);
    let left = in_service(view.snapshot).count();
    let mut gone: Vec<_> = nodes.iter().filter(|node| !hosts.contains(&node.host)).collect();
    gone.retain(|node| node.state != NodeState::Joining);
    gone.sort_by_key(|node| &node.host);
    gone.dedup_by_key(|node| &node.host);
    let listed = left + gone.len();
    let all = listed.max(view.history.most_nodes.map_or(0, |(_, most)| most));
    let is_told_otherwise = left == 0 && !view.thresholds.off.contains(&Rule::NoUsableNodes);
    if nodes.gap.is_some() || is_told_otherwise || left * 2 >= all {
        return None;
    }
    gone.sort_by_key(|node| node.state.word());
    let states = gone.chunk_by(|one, other| one.state.word() == other.state.word());
    let mut routes: Vec<_> = states.map(|alike| format!("{} {}", alike.len(), alike[0].state.word())).collect();
    routes.extend((all > listed).then(|| format!("{} no longer listed", all - listed)));
    let message = format!("only {left} of {} in service: {}", units::counted(all, "node"), routes.join(", "));
    Some(Condition { rule: Rule::MostNodesGone, subject: Subject::Cluster, message, hold: view.blip() })
}

pub(super) fn unhealthy(view: &View) -> Option<Condition> {
    let nodes = view.snapshot.nodes.iter().map(AsRef::as_ref);
    in_trouble(
        Rule::NodesUnhealthy,
        &nodes.filter(|node: &&Node| node.state == NodeState::Unhealthy).collect::<Vec<_>>(),
    )
}

pub(super) fn lost(view: &View) -> Option<Condition> {
    let hosts = hosts_in_service(view.snapshot);
    let is_lost = |node: &&Node| node.state == NodeState::Lost && !hosts.contains(&node.host);
    in_trouble(Rule::NodesLost, &view.snapshot.nodes.iter().map(AsRef::as_ref).filter(is_lost).collect::<Vec<_>>())
}

fn in_trouble(rule: Rule, nodes: &[&Node]) -> Option<Condition> {
    let first = nodes.first()?;
    let gone = nodes.iter().try_fold(0i64, |total, node| Some(total.saturating_add(node.capacity()?.memory_mb)));
    let gone = gone.map_or("capacity unknown".into(), |mb| format!("{} gone", units::memory(mb)));
    let report = first.report.as_ref().map(|report| format!(": {report}")).unwrap_or_default();
    let message = format!("{} {}, {gone}{report}", units::counted(nodes.len(), "node"), first.state.word());
    Some(Condition { rule, subject: Subject::Cluster, message, hold: Duration::ZERO })
}

pub(super) fn left_disabled(view: &View) -> Vec<Condition> {
    view.snapshot.nodes.iter().filter(|node| node.state.is_fenced()).map(|node| disabled(view, node)).collect()
}

fn disabled(view: &View, node: &Node) -> Condition {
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

/// The nodes that were disabled from here, and are now in service or gone, as far as `rule` is about them.
pub(super) fn came_undone(view: &View, rule: Rule) -> Vec<Condition> {
    let conditions = view.snapshot.fences.iter().filter_map(|fence| undone(view, fence));
    conditions.filter(|condition| condition.rule == rule).collect()
}

fn undone(view: &View, fence: &Fence) -> Option<Condition> {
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
    let new_manager = view.snapshot.cluster.get().and_then(Cluster::term_began).is_some_and(|at| at > fence.since);
    let (rule, what) = match node.map(|node| &node.state) {
        _ if is_back => {
            (Rule::NodeReenabled, "takes tasks again: it restarted, or was enabled elsewhere; disable it again, or")
        }
        None if view.snapshot.nodes.gap.is_some() => return None,
        None | Some(NodeState::Shutdown) if new_manager => {
            (Rule::NodeShutDown, "was shut down by a failover; start it on its host, then")
        }
        _ => return None,
    };
    let message = format!("{id}, disabled from here, {what} clear this with `schedtop node enable {id}`");
    Some(Condition { rule, subject: Subject::Node(id.clone()), message, hold: view.blip() })
}
