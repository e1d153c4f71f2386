//! Obstacles in the nodes: there are none, or none with room.

use std::collections::BTreeMap;

use super::amount::Amount;
use super::case::Case;
use super::nodes::{self, times_fitting};
use super::survey::Scheduling;
use super::{Verdict, holders, slots};
use crate::model::cause::Cause;
use crate::model::node::{Node, NodeState};
use crate::model::resources::Resources;
use crate::model::units::{self, memory};

/// With less than this share free, a partition is full even if the scraps add up to a task.
const SCRAPS: f64 = 0.05;
/// With more than this share free, it is not full even if they do not.
const PLENTY: f64 = 0.25;
/// With this share of its nodes out of service, that is what a partition is short of.
const MANY_OUT: f64 = 0.1;

/// `the cluster`, or its partition where there are several.
fn place(case: &Case) -> String {
    let is_alone = case.survey.rooms.len() == 1 && case.partition.is_default();
    if is_alone { "the cluster".into() } else { format!("partition {}", case.partition.label()) }
}

/// Such as `2 unhealthy, 1 lost`, with the first health report.
fn census(nodes: &[&Node]) -> String {
    let mut states = BTreeMap::<&str, i64>::new();
    nodes.iter().for_each(|node| *states.entry(node.state.word()).or_default() += 1);
    let counts: Vec<_> = states.iter().map(|(state, count)| format!("{count} {state}")).collect();
    let sick = nodes.iter().find(|node| node.state == NodeState::Unhealthy);
    let report = sick.and_then(|node| {
        Some(format!(" {} reports: {}.", node.id, node.report.as_ref()?.to_string().trim_end_matches('.')))
    });
    format!("{}.{}", counts.join(", "), report.unwrap_or_default())
}

fn nodes_out<'a>(case: &Case<'a>) -> Vec<&'a Node> {
    case.survey.out_of_service.iter().copied().filter(|node| node.partition == *case.partition).collect()
}

pub(super) fn has_many_nodes_out(case: &Case) -> bool {
    let out = nodes_out(case).len() as f64;
    out >= (out + case.room().map_or(0.0, |room| room.nodes as f64)) * MANY_OUT
}

/// A sentence on the partition's nodes that are out of service. `would_do` if bringing them back is a fix.
pub(super) fn out_of_service(case: &Case, would_do: bool) -> Option<String> {
    let out = nodes_out(case);
    let all = out.len() as i64 + case.room().map_or(0, |room| room.nodes);
    let opening = if would_do && has_many_nodes_out(case) { "The real shortage is of nodes. " } else { "" };
    let verb = if out.len() == 1 { "is" } else { "are" };
    let sentence =
        format!("{opening}{} of {} {verb} out of service: {}", out.len(), units::counted(all, "node"), census(&out));
    (!out.is_empty()).then_some(sentence)
}

pub(super) fn no_usable_nodes(case: &Case) -> Option<Verdict> {
    if !case.survey.rooms.is_empty() {
        return None;
    }
    let nodes: Vec<&Node> = case.survey.snapshot.nodes.iter().map(AsRef::as_ref).collect();
    let census = if nodes.is_empty() { "none has registered.".into() } else { census(&nodes) };
    Some(Verdict::new(Cause::NoUsableNodes, format!("No node can take a task: {census}")))
}

pub(super) fn partition_empty(case: &Case) -> Option<Verdict> {
    if case.survey.rooms.contains_key(case.partition) {
        return None;
    }
    let others: Vec<_> = case.survey.rooms.keys().map(|partition| partition.label().to_string()).collect();
    let is_lent = case.partition.is_default()
        && case.survey.snapshot.cluster.get().is_some_and(|cluster| !cluster.open_partitions.is_empty());
    let lending =
        if is_lent && case.is_unstarted() { " A label that is not exclusive lends no node to a master." } else { "" };
    let detail = format!(
        "It asks for partition {}, which has no usable node. Those that have: {}.{lending}",
        case.partition.label(),
        others.join(", ")
    );
    Some(Verdict::new(Cause::Partition, detail))
}

pub(super) fn too_large(case: &Case) -> Option<Verdict> {
    let largest = case.room().filter(|room| !room.has_node_for(&case.need))?.largest()?;
    let detail = format!(
        "No node in {} is large enough for {}, even when empty. The largest has {largest}, so it could also ask for less.",
        place(case),
        case.wanted()
    );
    Some(Verdict::new(Cause::NoNodeFits, detail))
}

pub(super) fn no_room(case: &Case) -> Option<Verdict> {
    let room = case.room().filter(|room| !room.has_gap_for(&case.need))?;
    let place = place(case);
    let wanted = case.wanted();
    let memory_is_short = room.gaps.keys().all(|gap| gap.memory_mb < case.need.memory_mb);
    let short_extra = case.need.extras.keys().find(|_| !memory_is_short);
    let amount = |of: &Resources| match short_extra {
        _ if memory_is_short => of.memory_mb,
        Some(name) => of.extras.get(name).copied().unwrap_or(0),
        None => of.vcores,
    };
    let show = |figure: i64| match short_extra {
        _ if memory_is_short => memory(figure),
        Some(name) => format!("{figure} {name}"),
        None => units::counted(figure, "core"),
    };
    let free = amount(&room.free);
    let size = amount(&room.size);
    let holders = match slots::fits_beside_own_tasks(case) {
        Some(false) => "Its own tasks leave too little on every node, so the end of other work would not help.".into(),
        _ => holders::borrowing(case),
    };
    let free_share = units::ratio(free, size).unwrap_or(0.0);
    if free_share > PLENTY || (free_share > SCRAPS && free >= amount(&case.need)) {
        let widest = show(room.gaps.keys().map(amount).max().unwrap_or(0));
        let detail = format!(
            "There is {} free in {place}, but at most {widest} on one node: too little for {wanted}. {holders}",
            show(free)
        );
        return Some(Verdict::new(Cause::NoNodeFits, detail));
    }
    let figures =
        format!("{} of {} is in use, and it needs room for {wanted}. {holders}", show(size - free), show(size));
    let has_room_elsewhere = case.survey.rooms.values().any(|other| other.has_gap_for(&case.need));
    if has_room_elsewhere && !case.partition.is_default() && !case.waiter.is_guest() {
        let detail = format!("It may run only in {place}, which is full although other nodes have room: {figures}");
        return Some(Verdict::new(Cause::Partition, detail));
    }
    let lent = if case.waiter.is_guest() { ", which lends its nodes to tasks with no label" } else { "" };
    Some(Verdict::new(Cause::ClusterFull, format!("There is no room in {place}{lent}: {figures} {}", preemption(case))))
}

/// A sentence on whether the scheduler will take back what the app's queue is guaranteed.
fn preemption(case: &Case) -> String {
    let figures = case.queue().and_then(|queue| case.used(queue).zip(case.guaranteed(queue)));
    let is_owed = figures.is_some_and(|(used, guaranteed)| used.mb + case.waiter.need.mb <= guaranteed.mb);
    let preempts = case.survey.snapshot.queues.iter().any(|queue| queue.preemptable == Some(true));
    let outlook = if preempts {
        "so the scheduler's own preemption may serve it"
    } else {
        "but nothing is preempted here to honour it"
    };
    if is_owed && !case.is_under(Scheduling::Fifo) {
        format!("{} is under its guarantee, {outlook}.", case.app.queue)
    } else {
        String::new()
    }
}

/// Tasks on a node that is out of service still count against a partition that no longer includes it.
pub(super) fn overdrawn(case: &Case) -> Option<Verdict> {
    let is_out =
        |node: &Node| nodes::is_charged_to(node, case.partition) && node.state != NodeState::Up && node.tasks > Some(0);
    let node = case.survey.snapshot.nodes.iter().find(|node| is_out(node))?;
    let reserved = case.reserving().map(|other| other.reserved).sum();
    let root = case.lineage.last().filter(|_| slots::is_overdrawn(case, Amount::default() - reserved))?;
    let detail = format!(
        "A node has room, but tasks hold {} and only {} is in service: those on {}, which is {}, still count.",
        case.show(case.used(root)?),
        case.show(case.whole()),
        node.id,
        node.state.word()
    );
    Some(Verdict::new(Cause::ClusterFull, detail))
}

fn has_accepted_gap(case: &Case) -> bool {
    case.accepted_nodes.as_ref().is_none_or(|room| room.has_gap_for(&case.need))
}

pub(super) fn locality(case: &Case) -> Option<Verdict> {
    let places: Vec<_> = case.only_on().iter().map(ToString::to_string).collect();
    let detail = format!(
        "It insists on {}, and will take no other node unless it is submitted without that.",
        places.join(", ")
    );
    (!places.is_empty() && !has_accepted_gap(case)).then(|| Verdict::new(Cause::LocalityWait, detail))
}

pub(super) fn avoided(case: &Case) -> Option<Verdict> {
    if has_accepted_gap(case) {
        return None;
    }
    let has_room = |node: &Node| {
        node.partition == *case.partition && nodes::free(node).is_some_and(|gap| times_fitting(&case.need, &gap) > 0)
    };
    let hosts: Vec<_> =
        case.survey.snapshot.nodes.iter().filter(|node| has_room(node)).map(|node| node.host.to_string()).collect();
    let detail =
        format!("It refuses every node that has room, usually because its tasks failed there: {}.", hosts.join(", "));
    Some(Verdict::new(Cause::Blacklisted, detail))
}
