//! What the nodes can hold, for the policies that fill them by size.

use std::time::Duration;

use crate::model::time::Time;
use crate::model::units::{counted, memory};
use crate::scheduler::admission::Rejection;
use crate::scheduler::state::State;
use crate::scheduler::state::ask::{Ask, Request, Spread};
use crate::scheduler::state::node::{Node, Presence};
use crate::scheduler::state::run::Beneficiary;
use crate::scheduler::state::size::Size;
use crate::scheduler::wait::Wait;

/// How long nodes have to register before the largest of them caps what may be asked for.
const REGISTRATION: Duration = Duration::from_secs(10);

/// The most of each resource that any live node has.
pub fn largest_node(state: &State) -> Option<Size> {
    state.nodes.iter().filter(|node| node.presence == Presence::Live).map(|node| node.size).reduce(Size::most)
}

/// The most that one task may have, unless `asked` is more than that.
pub fn ceiling_for(
    state: &State,
    asked: Size,
    configured: Size,
    largest_node: Option<Size>,
) -> Result<Size, Rejection> {
    let node = largest_node.filter(|_| state.now >= Time(0) + REGISTRATION);
    let ceiling = node.map_or(configured, |node| node.least(configured));
    if asked.fits_in(ceiling) {
        return Ok(ceiling);
    }
    let words = |size: Size| format!("{} and {}", memory(size.memory_mb), counted(size.vcores, "core"));
    let remedy = if asked.fits_in(configured) { "add a larger node" } else { "raise the maximum allocation" };
    Err(Rejection::new(format!(
        "a task of {} is above the largest allowed, {}; ask for less, or {remedy}",
        words(asked),
        words(ceiling)
    )))
}

/// Why no node can take a task of `request` now, if none can.
pub fn lack(state: &State, request: &Request, may_use: impl Fn(&Node) -> bool) -> Option<Wait> {
    let nodes = &state.nodes;
    let app = &state.apps[&request.app];
    let mut nearest_miss = (0, Wait::ClusterFull);
    for key in nodes.open_nodes() {
        let node = &nodes[key];
        let miss = match (may_use(node), node.accepts(request.size)) {
            (false, false) => continue,
            (true, false) => (1, Wait::NoNodeFits),
            (false, true) => (2, Wait::Partition),
            _ if app.avoided.contains(&node.host) => (3, Wait::Avoided),
            _ if !is_near_enough(state, request, node) => (4, Wait::Insists),
            _ if node.reservation.as_ref().is_some_and(|held| !held.is_for(request)) => (5, Wait::Reserved(key)),
            _ => return None,
        };
        if miss.0 > nearest_miss.0 {
            nearest_miss = miss;
        }
    }
    Some(if nodes.in_service() == 0 { Wait::NoUsableNodes } else { victims(state, request).unwrap_or(nearest_miss.1) })
}

fn victims(state: &State, request: &Request) -> Option<Wait> {
    let ours = [Beneficiary::App(request.app), Beneficiary::Queue(state.apps[&request.app].queue)];
    let mut victims = state.preemptions.values().filter(|preemption| ours.contains(&preemption.serves));
    Some(Wait::Victims { first: Box::new(*victims.next()?), count: 1 + victims.count() })
}

fn is_near_enough(state: &State, request: &Request, node: &Node) -> bool {
    match request.spread {
        _ if request.hosts.is_empty() => true,
        Spread::Host => request.hosts.contains(&node.host),
        Spread::Rack => request.hosts.iter().any(|host| state.nodes[*host].rack == node.rack),
        Spread::Anywhere => true,
    }
}

/// What is left when a node has room and no limit is in the way: its turn, or room for the rest of
/// the tasks that its limits allow, in `allowed_mb`.
pub fn turn_to_come(state: &State, ask: &Ask, allowed_mb: i64, may_use: impl Fn(&Node) -> bool) -> Wait {
    let request = &ask.request;
    let wanted = ask.pending().min((allowed_mb / request.size.memory_mb.max(1)).max(1) as u64);
    let first = state.apps[&request.app].asks.values().next().map(|ask| state.asks[*ask].head());
    if let Some(first) = first.filter(|first| first.priority < request.priority) {
        return Wait::BehindOwnAsk(first);
    }
    let mut places = 0;
    for node in state.nodes.open_nodes().map(|node| &state.nodes[node]).filter(|node| may_use(node)) {
        let held = node.reservation.as_ref().map(|held| u64::from(held.is_for(request)));
        places += node.places_for(request.size).min(held.unwrap_or(wanted));
        if places >= wanted {
            return Wait::Heartbeat;
        }
    }
    victims(state, request).unwrap_or(Wait::Scarce { places })
}
