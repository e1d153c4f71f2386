//! Preferred hosts: which to take, and how long to hold out for one.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::model::time::Time;
use crate::scheduler::keys::{AskKey, NodeKey, Turn};
use crate::scheduler::state::State;
use crate::scheduler::state::ask::Ask;
use crate::scheduler::state::backoff::{Pause, Trouble};
use crate::scheduler::state::node::Node;

/// How long after its submission a task holds out for a preferred host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delay {
    For(Duration),
    Forever,
}

impl Default for Delay {
    fn default() -> Self {
        Self::For(Duration::ZERO)
    }
}

impl Delay {
    pub(super) fn deadline(self, submitted: Time) -> Option<Time> {
        match self {
            Self::For(delay) => Some(submitted + delay),
            Self::Forever => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    NoCluster,
    Preferred(NodeKey),
    HoldOut,
    Anywhere,
}

pub fn choose(state: &State, ask: &Ask, delay: Delay) -> Choice {
    if state.nodes.live_size().memory_mb <= 0 {
        return Choice::NoCluster;
    }
    let preferred = || state.nodes.on_hosts(&ask.request.hosts);
    if let Some(node) =
        preferred().find(|node| state.nodes.is_open(*node) && state.nodes[*node].accepts(ask.request.size))
    {
        return Choice::Preferred(node);
    }
    let deadline = delay.deadline(ask.submitted);
    let holds_out = deadline.is_none_or(|deadline| deadline > state.now)
        && preferred().any(|node| is_worth_waiting_for(&state.nodes[node], deadline));
    if holds_out { Choice::HoldOut } else { Choice::Anywhere }
}

fn is_worth_waiting_for(node: &Node, deadline: Option<Time>) -> bool {
    match (node.backoff.pause, deadline) {
        (Some(Pause { trouble: Trouble::Unreachable, until }), Some(deadline)) if until > deadline => false,
        _ => node.is_in_service(),
    }
}

/// The delayed queue. It is only an alarm clock: an entry stays until its deadline, even if its
/// tasks have been placed.
#[derive(Default)]
pub struct Alarms {
    entries: BTreeMap<(Time, Turn), (AskKey, u64)>,
    tasks: u64,
}

impl Alarms {
    pub fn tasks(&self) -> u64 {
        self.tasks
    }

    pub fn next(&self) -> Option<Time> {
        self.entries.first_key_value().map(|((deadline, _), _)| *deadline)
    }

    pub fn set(&mut self, deadline: Time, key: AskKey, ask: &Ask) {
        self.entries.insert((deadline, ask.turn()), (key, ask.pending()));
        self.tasks += ask.pending();
    }

    /// Drops the entries that are due, up to the first whose ask is still pending.
    pub fn ring(&mut self, state: &State) -> Option<AskKey> {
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
