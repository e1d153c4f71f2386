//! Obstacles in the nodes: there are none, or none with room.

use std::collections::{BTreeMap, HashMap};

use super::{Case, explanation, holders, memory_mb};
use crate::model::cause::{Cause, Explanation};
use crate::model::node::{Node, NodeState};
use crate::model::queue::Limit;
use crate::model::resources::{Partition, Resources};
use crate::model::snapshot::Snapshot;
use crate::model::units::{self, memory};

/// With less than this share free, a partition is full even if the scraps add up to a task.
const SCRAPS: f64 = 0.05;
/// With more than this share free, it is not full even if they do not.
const PLENTY: f64 = 0.25;

/// The usable nodes of each partition, summed up once for all apps.
pub(super) struct Rooms(BTreeMap<Partition, Room>);

#[derive(Default)]
struct Room {
    size: Resources,
    free: Resources,
    /// How many nodes have each size, and each amount free.
    sizes: HashMap<Resources, i64>,
    gaps: HashMap<Resources, i64>,
}

fn free(node: &Node) -> Option<Resources> {
    let (mut free, used) = (node.size.clone().filter(|_| node.state == NodeState::Up)?, node.used.as_ref()?);
    let less = |size: i64, used: i64| size.saturating_sub(used).max(0);
    free.memory_mb = less(free.memory_mb, used.memory_mb);
    free.vcores = less(free.vcores, used.vcores);
    free.extras.iter_mut().for_each(|(name, size)| *size = less(*size, used.extras.get(name).copied().unwrap_or(0)));
    Some(free)
}

fn fits(need: &Resources, room: &Resources) -> bool {
    let has = |(name, amount): (_, &i64)| room.extras.get(name).is_some_and(|offered| offered >= amount);
    need.memory_mb <= room.memory_mb && need.vcores <= room.vcores && need.extras.iter().all(has)
}

impl Rooms {
    pub(super) fn of(snapshot: &Snapshot) -> Self {
        let mut rooms = BTreeMap::<Partition, Room>::new();
        for node in snapshot.nodes.iter().filter(|node| node.state == NodeState::Up) {
            let room = rooms.entry(node.partition.clone()).or_default();
            if let (Some(size), Some(free)) = (&node.size, free(node)) {
                room.size += size;
                room.free += &free;
                *room.sizes.entry(size.clone()).or_default() += 1;
                *room.gaps.entry(free).or_default() += 1;
            }
        }
        Self(rooms)
    }
}

impl Case<'_> {
    fn room(&self) -> Option<&Room> {
        self.rooms.0.get(&self.ask.partition).filter(|room| !room.sizes.is_empty())
    }

    /// `the cluster`, or its partition where there are several.
    fn place(&self) -> String {
        if self.rooms.0.len() > 1 { format!("partition {}", self.ask.partition.label()) } else { "the cluster".into() }
    }
}

pub(super) fn no_usable_nodes(case: &Case) -> Option<Explanation> {
    if !case.rooms.0.is_empty() {
        return None;
    }
    let nodes = || case.snapshot.nodes.iter();
    let mut states = BTreeMap::<&str, i64>::new();
    nodes().for_each(|node| *states.entry(node.state.word()).or_default() += 1);
    let census: Vec<_> = states.iter().map(|(state, count)| format!("{count} {state}")).collect();
    let census = if census.is_empty() { "none has registered".into() } else { census.join(", ") };
    let sick = nodes().find(|node| node.state == NodeState::Unhealthy);
    let report =
        sick.and_then(|node| Some(format!("{} reports: {}", node.id, node.report.as_ref()?))).unwrap_or_default();
    let fix = match sick {
        Some(_) => "mend what the health reports name; most often a disk is over 90% full",
        None if nodes().any(|node| node.state.is_fenced()) => "enable a node: `schedtop node enable NODE`",
        None => "start the agent on a node, and check that it can reach the scheduler",
    };
    explanation(Cause::NoUsableNodes, format!("No node can take a task: {census}. {report}"), fix.into())
}

pub(super) fn partition_unusable(case: &Case) -> Option<Explanation> {
    let name = case.ask.partition.label();
    if !case.rooms.0.contains_key(&case.ask.partition) {
        let others: Vec<_> = case.rooms.0.keys().map(|partition| partition.label().to_string()).collect();
        let detail =
            format!("It asks for partition {name}, which has no usable node. Those that have: {}.", others.join(", "));
        return explanation(
            Cause::Partition,
            detail,
            format!("bring a node into {name}, or submit it for another partition"),
        );
    }
    let queue =
        case.queue().filter(|queue| !queue.partition.is_default() && memory_mb(queue.max.as_ref()) == Some(0))?;
    let setting = &queue.settings.get(&Limit::Guarantee)?.name;
    let detail = format!("It asks for partition {name}, of which {} may use nothing.", queue.path);
    explanation(
        Cause::Partition,
        detail,
        format!("move it to a queue with a share of {name}, or set {setting} above 0"),
    )
}

pub(super) fn too_large(case: &Case) -> Option<Explanation> {
    let room = case.room().filter(|room| !room.sizes.keys().any(|size| fits(&case.need, size)))?;
    let largest = room.sizes.keys().max_by_key(|size| (size.memory_mb, size.vcores))?;
    let detail = format!(
        "No node in {} is large enough for {}, even when empty. The largest has {largest}.",
        case.place(),
        case.wanted()
    );
    explanation(
        Cause::NoNodeFits,
        detail,
        "submit it again asking for less, or bring a larger node into service".into(),
    )
}

pub(super) fn no_room(case: &Case) -> Option<Explanation> {
    let room = case.room().filter(|room| !room.gaps.keys().any(|gap| fits(&case.need, gap)))?;
    let (place, wanted) = (case.place(), case.wanted());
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
    let (free, size) = (amount(&room.free), amount(&room.size));
    let largest = holders::largest(case.snapshot, |_| true);
    let free_share = units::ratio(free, size).unwrap_or(0.0);
    if free_share > PLENTY || (free_share > SCRAPS && free >= amount(&case.need)) {
        let widest = show(room.gaps.keys().map(amount).max().unwrap_or(0));
        let detail = format!(
            "There is {} free in {place}, but at most {widest} on one node: too little for {wanted}. {largest}",
            show(free)
        );
        return explanation(
            Cause::NoNodeFits,
            detail,
            "wait for tasks to end, preempt some on one node, or ask for smaller tasks".into(),
        );
    }
    let figures =
        format!("{} of {} is in use, and it needs room for {wanted}. {largest}", show(size - free), show(size));
    let room_elsewhere = case.rooms.0.values().any(|other| other.gaps.keys().any(|gap| fits(&case.need, gap)));
    if room_elsewhere && !case.ask.partition.is_default() {
        let detail = format!("It may run only in {place}, which is full although other nodes have room: {figures}");
        return explanation(
            Cause::Partition,
            detail,
            format!("end or preempt work in {place}, or bring a node into it"),
        );
    }
    explanation(Cause::ClusterFull, format!("There is no room in {place}: {figures}"), way_out_of_full(case))
}

fn way_out_of_full(case: &Case) -> String {
    let is_owed = case.queue().is_some_and(|queue| {
        let figures = memory_mb(queue.used.as_ref()).zip(memory_mb(queue.guaranteed.as_ref()));
        figures.is_some_and(|(used, guaranteed)| used.saturating_add(case.need.memory_mb) <= guaranteed)
    });
    let preempts = || case.snapshot.queues.iter().any(|queue| queue.preemptable == Some(true));
    let action = "end or preempt some of that work, or add nodes";
    match is_owed {
        true if preempts() => {
            format!("{} is under its guarantee, so preemption may serve it; otherwise {action}", case.app.queue)
        }
        true => {
            format!("{action}; {} is under its guarantee, but nothing is preempted here to honour it", case.app.queue)
        }
        false => action.into(),
    }
}

/// A reservation keeps its node to itself, and counts in full against what the partition has left.
pub(super) fn reserved(case: &Case) -> Option<Explanation> {
    let others = || case.snapshot.apps.iter().filter(|app| app.id != case.app.id);
    let held_mb =
        memory_mb(case.lineage().next_back()?.reserved.as_ref())? - memory_mb(case.app.reserved.as_ref()).unwrap_or(0);
    let usable = case.room()?.gaps.iter().filter(|(gap, _)| fits(&case.need, gap));
    let usable_mb = usable.map(|(gap, nodes)| gap.memory_mb.saturating_mul(*nodes)).fold(0, i64::saturating_add);
    let holder = others()
        .max_by_key(|app| memory_mb(app.reserved.as_ref()))
        .filter(|_| held_mb > 0 && usable_mb - held_mb < case.need.memory_mb)?;
    let detail = format!(
        "Nodes with room have {} free, but it is held by {} of reservations, chiefly for {} ({} of {}), whose tasks need a larger gap.",
        memory(usable_mb),
        memory(held_mb),
        holder.id,
        holder.name,
        holder.user
    );
    explanation(Cause::Reserved, detail, format!("free room so that the reservation is met, or end {}", holder.id))
}

/// Tasks on a node that is out of service still count against a partition that no longer includes it.
pub(super) fn overdrawn(case: &Case) -> Option<Explanation> {
    let root = case.lineage().next_back()?;
    let (used, size) = (memory_mb(root.used.as_ref())?, memory_mb(root.max.as_ref())?);
    let is_out =
        |node: &Node| node.partition == case.ask.partition && node.state != NodeState::Up && node.tasks > Some(0);
    let node = case
        .snapshot
        .nodes
        .iter()
        .find(|node| is_out(node))
        .filter(|_| used.saturating_add(case.need.memory_mb) > size)?;
    let detail = format!(
        "A node has room, but tasks hold {} and only {} is in service: those on {}, which is {}, still count.",
        memory(used),
        memory(size),
        node.id,
        node.state.word()
    );
    explanation(Cause::ClusterFull, detail, format!("enable {0}, drain it, or wait for its tasks to end", node.id))
}

pub(super) fn locality(case: &Case) -> Option<Explanation> {
    let places: Vec<_> = case.ask.only_on.iter().map(ToString::to_string).collect();
    let detail = format!("It insists on {}, and will take no other node.", places.join(", "));
    explanation(Cause::LocalityWait, detail, "free room there, or let it run elsewhere".into())
        .filter(|_| !places.is_empty())
}

pub(super) fn avoided(case: &Case) -> Option<Explanation> {
    let avoided = &case.snapshot.evidence.get(&case.app.id)?.get()?.avoided_hosts;
    let has_room =
        |node: &Node| node.partition == case.ask.partition && free(node).is_some_and(|gap| fits(&case.need, &gap));
    let candidates: Vec<_> = case.snapshot.nodes.iter().filter(|node| has_room(node)).collect();
    if avoided.is_empty() || !candidates.iter().all(|node| avoided.contains(&node.host)) {
        return None;
    }
    let hosts: Vec<_> = candidates.iter().map(|node| node.host.to_string()).collect();
    let detail =
        format!("It refuses every node that has room, usually because its tasks failed there: {}.", hosts.join(", "));
    explanation(Cause::Blacklisted, detail, "free room on another node, or mend those and submit it again".into())
}
