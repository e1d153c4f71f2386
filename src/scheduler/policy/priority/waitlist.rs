//! The asks that a pass has to look at.
//!
//! LLAP tries every task that holds out for a host again in every pass. Here such an ask rests
//! until something happens on one of its hosts, which gives the same decisions at a cost that
//! does not grow with the backlog.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use crate::scheduler::keys::{AskKey, HostKey, Turn};
use crate::scheduler::state::State;
use crate::scheduler::state::ask::Ask;

type Line = BTreeMap<Turn, AskKey>;

#[derive(Default)]
pub struct Waitlist {
    awake: Line,
    /// By host, the pending asks that have held out for it.
    watchers: Vec<Line>,
}

impl Waitlist {
    pub fn next_after(&self, done: Option<Turn>) -> Option<(Turn, AskKey)> {
        let next = match done {
            None => self.awake.first_key_value(),
            Some(done) => self.awake.range((Excluded(done), Unbounded)).next(),
        };
        next.map(|(turn, key)| (*turn, *key))
    }

    #[cfg(test)]
    pub fn is_awake(&self, ask: &Ask) -> bool {
        self.awake.contains_key(&ask.turn())
    }

    pub fn wake(&mut self, key: AskKey, ask: &Ask) {
        self.awake.insert(ask.turn(), key);
    }

    pub fn rest(&mut self, ask: &Ask) {
        self.awake.remove(&ask.turn());
    }

    /// Returns whether this is the first time that the ask holds out.
    pub fn watch_hosts(&mut self, key: AskKey, ask: &Ask) -> bool {
        let mut is_new = false;
        for host in ask.request.hosts.iter() {
            if self.watchers.len() <= host.index() {
                self.watchers.resize_with(host.index() + 1, Line::new);
            }
            is_new |= self.watchers[host.index()].insert(ask.turn(), key).is_none();
        }
        is_new
    }

    /// Room on a host concerns only the first in line, who passes on what is left of it.
    pub fn wake_first(&mut self, host: HostKey) {
        self.awake.extend(self.watchers.get(host.index()).and_then(Line::first_key_value));
    }

    pub fn wake_all(&mut self, host: HostKey) {
        self.awake.extend(self.watchers.get(host.index()).into_iter().flatten());
    }

    pub fn remove(&mut self, state: &State, ask: &Ask) {
        self.rest(ask);
        for &host in ask.request.hosts.iter() {
            let line = self.watchers.get_mut(host.index());
            if line.is_some_and(|line| line.remove(&ask.turn()).is_some())
                && state.nodes.on_hosts(&[host]).any(|node| state.nodes.is_open(node))
            {
                self.wake_first(host);
            }
        }
    }
}
