//! Keeps track of which pending asks a scheduling pass has to attempt.
//!
//! In every pass, LLAP retries every task that waits for a preferred host. Here such an ask sleeps until something
//! happens on one of its hosts. That gives the same decisions, at a cost that does not grow with the backlog.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use crate::scheduler::ids::{AskKey, AskOrder, HostKey};
use crate::scheduler::state::SchedulerState;
use crate::scheduler::state::ask::PendingAsk;

/// Asks in the order in which they are attempted.
type AsksByUrgency = BTreeMap<AskOrder, AskKey>;

/// The asks that are awake, and the asks that each host has to wake.
#[derive(Default)]
pub struct Waitlist {
    /// The asks that a pass attempts.
    awake: AsksByUrgency,
    /// For each host, the pending asks that have waited for it.
    watchers: Vec<AsksByUrgency>,
}

impl Waitlist {
    /// The first ask after `done` that is awake.
    pub fn next_after(&self, done: Option<AskOrder>) -> Option<(AskOrder, AskKey)> {
        let next = match done {
            None => self.awake.first_key_value(),
            Some(done) => self.awake.range((Excluded(done), Unbounded)).next(),
        };
        next.map(|(turn, key)| (*turn, *key))
    }

    #[cfg(test)]
    pub fn is_awake(&self, ask: &PendingAsk) -> bool {
        self.awake.contains_key(&ask.order())
    }

    pub fn wake(&mut self, key: AskKey, ask: &PendingAsk) {
        self.awake.insert(ask.order(), key);
    }

    pub fn sleep(&mut self, ask: &PendingAsk) {
        self.awake.remove(&ask.order());
    }

    /// Lets the ask's preferred hosts wake it. Returns whether this is the first time that the ask waits for them.
    pub fn watch_hosts(&mut self, key: AskKey, ask: &PendingAsk) -> bool {
        let mut is_new = false;
        for host in ask.request.hosts.iter() {
            if self.watchers.len() <= host.index() {
                self.watchers.resize_with(host.index() + 1, AsksByUrgency::new);
            }
            is_new |= self.watchers[host.index()].insert(ask.order(), key).is_none();
        }
        is_new
    }

    /// Wakes only the first ask that waits for `host`. If that ask leaves some room, removing it wakes the next one.
    pub fn wake_first(&mut self, host: HostKey) {
        self.awake.extend(self.watchers.get(host.index()).and_then(AsksByUrgency::first_key_value));
    }

    pub fn wake_all(&mut self, host: HostKey) {
        self.awake.extend(self.watchers.get(host.index()).into_iter().flatten());
    }

    /// Forgets an ask that has no pending task left, and wakes the next ask on each of its hosts that still has room.
    pub fn remove(&mut self, state: &SchedulerState, ask: &PendingAsk) {
        self.sleep(ask);
        for &host in ask.request.hosts.iter() {
            let watchers = self.watchers.get_mut(host.index());
            if watchers.is_some_and(|watchers| watchers.remove(&ask.order()).is_some())
                && state.nodes.on_hosts(&[host]).any(|node| state.nodes.is_open(node))
            {
                self.wake_first(host);
            }
        }
    }
}
