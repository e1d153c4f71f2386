//! Checks whether the nodes have room for a task, and explains why not. The Capacity and Fair policies share this code.

use std::time::Duration;

use crate::model::time::Time;
use crate::model::units::{counted, memory};
use crate::scheduler::admission::Rejection;
use crate::scheduler::state::SchedulerState;
use crate::scheduler::state::ask::{LocalityScope, PendingAsk, TaskRequest};
use crate::scheduler::state::node::{Presence, SchedulerNode};
use crate::scheduler::state::resource_size::ResourceSize;
use crate::scheduler::state::task_run::Beneficiary;
use crate::scheduler::wait::WaitReason;

/// How long the nodes are given to register after the start. From then on, the largest node limits the size of a task.
const NODE_REGISTRATION_WAIT: Duration = Duration::from_secs(10);

/// The most of each resource that any live node has.
pub fn largest_node(state: &SchedulerState) -> Option<ResourceSize> {
    state
        .nodes
        .iter()
        .filter(|node| node.presence == Presence::Live)
        .map(|node| node.size)
        .reduce(ResourceSize::max_each)
}

/// The most that one task may have: the `configured` maximum allocation, limited to the largest node. It is an error if
/// `asked` is more than that.
pub fn max_allocation_for(
    state: &SchedulerState,
    asked: ResourceSize,
    configured: ResourceSize,
    largest_node: Option<ResourceSize>,
) -> Result<ResourceSize, Rejection> {
    let node = largest_node.filter(|_| state.now >= Time(0) + NODE_REGISTRATION_WAIT);
    let max_allocation = node.map_or(configured, |node| node.min_each(configured));
    if asked.fits_in(max_allocation) {
        return Ok(max_allocation);
    }
    let describe = |size: ResourceSize| format!("{} and {}", memory(size.memory_mb), counted(size.vcores, "core"));
    let remedy = if asked.fits_in(configured) { "add a larger node" } else { "raise the maximum allocation" };
    Err(Rejection::new(format!(
        "a task of {} is above the maximum allocation of {}; ask for less, or {remedy}",
        describe(asked),
        describe(max_allocation)
    )))
}

/// Why no node can take a task of `request` now, or `None` if one can. `may_use` says whether a node is in a partition
/// that the request may use.
///
/// The reason is taken from the node that comes closest to accepting the task.
pub fn why_no_node(
    state: &SchedulerState,
    request: &TaskRequest,
    may_use: impl Fn(&SchedulerNode) -> bool,
) -> Option<WaitReason> {
    let nodes = &state.nodes;
    let app = &state.apps[&request.app];
    let mut nearest_miss = (0, WaitReason::ClusterFull);
    for key in nodes.open_nodes() {
        let node = &nodes[key];
        let miss = match (may_use(node), node.accepts(request.size)) {
            (false, false) => continue,
            (true, false) => (1, WaitReason::NoNodeFits),
            (false, true) => (2, WaitReason::Partition),
            _ if app.avoided.contains(&node.host) => (3, WaitReason::Blacklisted),
            _ if !is_near_enough(state, request, node) => (4, WaitReason::StrictLocality),
            _ if node.reservation.as_ref().is_some_and(|held| !held.is_for(request)) => (5, WaitReason::Reserved(key)),
            _ => return None,
        };
        if miss.0 > nearest_miss.0 {
            nearest_miss = miss;
        }
    }
    Some(if nodes.in_service() == 0 {
        WaitReason::NoUsableNodes
    } else {
        awaited_preemptions(state, request).unwrap_or(nearest_miss.1)
    })
}

/// The preemptions that are under way for the request's app or its queue, as a reason to wait.
fn awaited_preemptions(state: &SchedulerState, request: &TaskRequest) -> Option<WaitReason> {
    let beneficiaries = [Beneficiary::App(request.app), Beneficiary::Queue(state.apps[&request.app].queue)];
    let mut victims = state.preemptions.values().filter(|preemption| beneficiaries.contains(&preemption.beneficiary));
    Some(WaitReason::PreemptingForApp { first: Box::new(*victims.next()?), count: 1 + victims.count() })
}

/// Whether `node` is as close to the request's preferred hosts as the request requires.
fn is_near_enough(state: &SchedulerState, request: &TaskRequest, node: &SchedulerNode) -> bool {
    match request.spread {
        _ if request.hosts.is_empty() => true,
        LocalityScope::Host => request.hosts.contains(&node.host),
        LocalityScope::Rack => request.hosts.iter().any(|host| state.nodes[*host].rack == node.rack),
        LocalityScope::Anywhere => true,
    }
}

/// Why an ask waits although a node has room for it and no limit holds it back.
///
/// Either its turn has not come yet, or there is room for only some of the tasks that its limits allow. `allowed_mb` is
/// how much more memory those limits allow.
pub fn why_not_placed_yet(
    state: &SchedulerState,
    ask: &PendingAsk,
    allowed_mb: i64,
    may_use: impl Fn(&SchedulerNode) -> bool,
) -> WaitReason {
    let request = &ask.request;
    let wanted = ask.pending().min((allowed_mb / request.size.memory_mb.max(1)).max(1) as u64);
    let first = state.apps[&request.app].asks.values().next().map(|ask| state.asks[*ask].head());
    if let Some(first) = first.filter(|first| first.priority < request.priority) {
        return WaitReason::BehindOwnAsk(first);
    }
    let mut places = 0;
    for node in state.nodes.open_nodes().map(|node| &state.nodes[node]).filter(|node| may_use(node)) {
        let held = node.reservation.as_ref().map(|held| u64::from(held.is_for(request)));
        places += node.places_for(request.size).min(held.unwrap_or(wanted));
        if places >= wanted {
            return WaitReason::Heartbeat;
        }
    }
    awaited_preemptions(state, request).unwrap_or(WaitReason::PartialRoom { places })
}
