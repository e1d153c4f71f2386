//! Counts the places on nodes that a task of the waiting app would fit.

use std::collections::HashMap;

use super::amount::Amount;
use super::case::Case;
use super::contender::Contender;
use super::nodes::{self, Room, times_fitting};
use super::rivals::Pending;
use super::survey::Scheduling;
use crate::model::node::{NodeId, NodeState};
use crate::model::resources::Resources;

/// Whether a place is left once `ahead` has been served, and other apps' reservations are honoured.
pub(super) fn has_room(case: &Case, ahead: Pending) -> bool {
    let reserved = case.reserving().map(|other| {
        // A node is reserved because its gap is smaller than the task that waits for it.
        (other.reserved.mb / other.need.mb).ceil()
            * (case.survey.ratio(other.need, case.waiter.need).ceil() - 1.0).max(0.0)
    });
    let present = present_slots(case);
    let usable = (present - reserved.sum::<f64>()).max(0.0);
    let slots = usable + freed_slots(case, present) + new_slots(case);
    slots - slots_taken(case, ahead) >= 1.0 && !is_overdrawn(case, ahead.total)
}

/// Capacity also counts against the partition's size, which leaves out nodes that are out of service.
pub(super) fn is_overdrawn(case: &Case, ahead: Amount) -> bool {
    let used = case.lineage.last().filter(|_| case.is_under(Scheduling::Capacity)).and_then(|root| case.used(root));
    // The tasks of a node that was shrunk are charged already, so its whole size comes back.
    let shrunk = case.changes.restored.iter().filter(|node| node.size.as_ref().is_some_and(nodes::is_shrunk));
    let returned = shrunk.filter_map(|node| Amount::known(node.used.as_ref())).sum();
    used.is_some_and(|used| case.survey.exceeds(used + ahead + case.waiter.need, case.whole() + returned))
}

fn accepted<'a>(case: &'a Case) -> Option<&'a Room> {
    case.accepted_nodes.as_deref().or(case.room())
}

fn present_slots(case: &Case) -> f64 {
    let gaps = accepted(case).into_iter().flat_map(|room| &room.gaps);
    gaps.map(|(gap, nodes)| times_fitting(&case.need, gap) as f64 * *nodes as f64).sum()
}

fn new_slots(case: &Case) -> f64 {
    let restored =
        case.changes.restored.iter().map(|node| times_fitting(&case.need, &case.gap_once_restored(node)) as f64);
    let added = if case.only_on().is_empty() { case.changes.added_nodes as f64 } else { 0.0 };
    restored.sum::<f64>() + if added > 0.0 { added * times_fitting(&case.need, &case.new_node()) as f64 } else { 0.0 }
}

/// At most: each task may spoil a place that is larger than itself.
fn slots_taken(case: &Case, ahead: Pending) -> f64 {
    let times = |amount| case.survey.ratio(amount, case.waiter.need);
    let nodes = accepted(case).map_or(0, |room| room.nodes) + case.changes.added_nodes;
    let spoilt = ahead.tasks.min(nodes as f64 + case.changes.restored.len() as f64);
    (ahead.tasks * times(ahead.largest).ceil()).min((times(ahead.total) + spoilt).floor())
}

/// At least this many more places open when the killed apps' tasks end.
fn freed_slots(case: &Case, present: f64) -> f64 {
    let Some(room) = accepted(case).filter(|_| !case.changes.killed.is_empty()) else { return 0.0 };
    let mut freed = HashMap::<&NodeId, Resources>::new();
    let mut unplaced = Vec::new();
    for killed in &case.changes.killed {
        match case.survey.tasks_of(killed.app) {
            Some(tasks) => {
                let placed = tasks.iter().filter_map(|task| task.node.as_ref().zip(task.size.as_ref()));
                placed.for_each(|(node, size)| *freed.entry(node).or_default() += size);
            }
            None => unplaced.push(*killed),
        }
    }
    let gained = |(id, freed): (&&NodeId, &Resources)| {
        let mut gap = nodes::free(case.survey.snapshot.nodes.get(id).filter(|node| case.accepts(node))?)?;
        let before = times_fitting(&case.need, &gap);
        gap += freed;
        Some((times_fitting(&case.need, &gap) - before) as f64)
    };
    let known: f64 = freed.iter().filter_map(gained).sum();
    // Tasks whose nodes are not known may all be on nodes that the app would not take.
    if unplaced.is_empty() || case.accepted_nodes.is_some() || !case.need.extras.is_empty() {
        return known;
    }
    let in_all = case.changes.killed.iter().map(|killed| killed.holding(case.survey, case.partition)).sum();
    let however_spread = times_within(case, Amount::of(&room.free) + in_all, room.nodes as f64) - present;
    however_spread.max(known + unplaced.iter().map(|killed| slots_in_own_tasks(case, killed)).sum::<f64>())
}

/// The places that an app's tasks leave, each on its own. Its workers are taken to be alike.
fn slots_in_own_tasks(case: &Case, killed: &Contender) -> f64 {
    let holding = killed.holding(case.survey, case.partition);
    let workers = (killed.app.running_tasks.unwrap_or(1) - 1) as f64;
    let master = killed.master_size(case.survey);
    let worker = (killed.used() - master) * (1.0 / workers.max(1.0));
    let fitting = |size: Amount| times_fitting(&case.need, &size.resources()) as f64;
    if holding.mb >= killed.used().mb {
        return fitting(master) + workers * fitting(worker);
    }
    (holding.mb / worker.mb.max(1.0)).floor().min(workers) * fitting(worker)
}

/// How many tasks are sure to fit into `free`, however that is spread over so many nodes.
fn times_within(case: &Case, free: Amount, nodes: f64) -> f64 {
    let wasted = (case.waiter.need - case.survey.step).max(Amount::default()) * nodes;
    let times = (free - wasted).each(case.waiter.need, |free, need| (free / need).ceil());
    let sure = if case.survey.counts_cores { times.mb.min(times.cores) } else { times.mb };
    // A node's size need not be a multiple of the step.
    sure.min((free.mb / case.waiter.need.mb).floor())
}

/// Whether a node would have room if every other app left it. `None` unless it is known where the app's tasks run.
pub(super) fn fits_beside_own_tasks(case: &Case) -> Option<bool> {
    let fits = |size: &Resources, own: &Resources| times_fitting(&case.need, &nodes::less(size, own)) > 0;
    let room = case.room()?;
    if room.nodes == 1 && case.survey.out_of_service.iter().all(|node| node.tasks.unwrap_or(0) == 0) {
        return Some(fits(&room.size, &case.waiter.holding(case.survey, case.partition).resources()));
    }
    let mut own = HashMap::<&NodeId, Resources>::new();
    let placed = case.survey.tasks_of(case.app)?.iter().filter_map(|task| task.node.as_ref().zip(task.size.as_ref()));
    placed.for_each(|(node, size)| *own.entry(node).or_default() += size);
    let nothing = Resources::default();
    let mut nodes = case
        .survey
        .snapshot
        .nodes
        .iter()
        .filter(|node| node.partition == *case.partition && node.state == NodeState::Up);
    Some(nodes.any(|node| node.size.as_ref().is_some_and(|size| fits(size, own.get(&node.id).unwrap_or(&nothing)))))
}
