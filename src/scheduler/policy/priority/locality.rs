//! Chooses among a task's preferred hosts, and decides how long the task waits for one.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::model::time::Time;
use crate::scheduler::ids::{AskKey, AskOrder, NodeKey};
use crate::scheduler::state::SchedulerState;
use crate::scheduler::state::ask::PendingAsk;
use crate::scheduler::state::backoff::{FailureKind, Pause};
use crate::scheduler::state::node::SchedulerNode;

/// How long after its submission a task waits for a preferred host, before it accepts any node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PreferredHostDelay {
    For(Duration),
    Forever,
}

impl Default for PreferredHostDelay {
    fn default() -> Self {
        Self::For(Duration::ZERO)
    }
}

impl PreferredHostDelay {
    pub(super) fn deadline(self, submitted: Time) -> Option<Time> {
        match self {
            Self::For(delay) => Some(submitted + delay),
            Self::Forever => None,
        }
    }
}

/// Where an ask should go, judging by its preferred hosts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostChoice {
    /// The cluster has no live node with any memory.
    NoCluster,
    /// A node on a preferred host has room.
    Preferred(NodeKey),
    /// No preferred host has room, but one may have before the locality delay runs out.
    WaitForHost,
    /// The ask has no preferred host, or none that is worth waiting for.
    Anywhere,
}

pub fn choose(state: &SchedulerState, ask: &PendingAsk, delay: PreferredHostDelay) -> HostChoice {
    if state.nodes.live_size().memory_mb <= 0 {
        return HostChoice::NoCluster;
    }
    let preferred = || state.nodes.on_hosts(&ask.request.hosts);
    if let Some(node) =
        preferred().find(|node| state.nodes.is_open(*node) && state.nodes[*node].accepts(ask.request.size))
    {
        return HostChoice::Preferred(node);
    }
    let deadline = delay.deadline(ask.submitted);
    let should_wait = deadline.is_none_or(|deadline| deadline > state.now)
        && preferred().any(|node| is_worth_waiting_for(&state.nodes[node], deadline));
    if should_wait { HostChoice::WaitForHost } else { HostChoice::Anywhere }
}

/// Whether a node is in service, and is not paused as unreachable until after `deadline`.
fn is_worth_waiting_for(node: &SchedulerNode, deadline: Option<Time>) -> bool {
    match (node.backoff.pause, deadline) {
        (Some(Pause { failure: FailureKind::Unreachable, until }), Some(deadline)) if until > deadline => false,
        _ => node.is_in_service(),
    }
}

/// LLAP's delayed queue, which holds the deadlines of the asks that wait for a preferred host.
///
/// The queue serves only as a timer: an entry stays until its deadline, even if its tasks have been placed.
#[derive(Default)]
pub struct DelayedQueue {
    entries: BTreeMap<(Time, AskOrder), (AskKey, u64)>,
    tasks: u64,
}

impl DelayedQueue {
    pub fn tasks(&self) -> u64 {
        self.tasks
    }

    /// The earliest deadline.
    pub fn next(&self) -> Option<Time> {
        self.entries.first_key_value().map(|((deadline, _), _)| *deadline)
    }

    pub fn set(&mut self, deadline: Time, key: AskKey, ask: &PendingAsk) {
        self.entries.insert((deadline, ask.order()), (key, ask.pending()));
        self.tasks += ask.pending();
    }

    /// Removes the entries that are due until it finds one whose ask is still pending, and returns that ask.
    pub fn pop_due(&mut self, state: &SchedulerState) -> Option<AskKey> {
        loop {
            let due = self.entries.first_entry().filter(|entry| entry.key().0 <= state.now)?;
            let (key, tasks) = due.remove();
            self.tasks -= tasks;
            if state.asks.contains_key(key) {
                return Some(key);
            }
        }
    }
}
