//! The state machine. It alone changes the [`State`].
//!
//! At each instant a driver calls [`Engine::advance`], gives its inputs, calls
//! [`Engine::schedule`], and acts on what [`Engine::poll_event`] yields. It comes back by
//! [`Engine::next_wake`] at the latest.

#[cfg(test)]
pub mod audit;
mod commit;
mod nodes;
mod work;

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use super::event::{Event, TaskEvent};
use super::keys::NodeKey;
use super::policy::{Notice, Policy, Trigger};
use super::state::State;
use super::state::backoff::BackoffRule;
use crate::model::time::Time;

/// How the engine meets failures, whatever the policy.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rules {
    pub backoff: Option<BackoffRule>,
    pub empty_cluster_timeout: Option<Duration>,
}

/// What recurs too often to be an event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub passes: u64,
    pub refusals: u64,
    pub stale_proposals: u64,
}

impl Counters {
    pub fn labelled(self) -> [(&'static str, u64); 3] {
        [("passes", self.passes), ("refusals", self.refusals), ("stale proposals", self.stale_proposals)]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    Backoff(NodeKey),
    Drain(NodeKey),
}

pub struct Engine {
    state: State,
    policy: Box<dyn Policy>,
    rules: Rules,
    timers: BTreeSet<(Time, Timer)>,
    /// When the cluster will have been without nodes for too long.
    empty_deadline: Option<Time>,
    /// Triggers coalesce into one pass.
    pass_is_due: bool,
    events: VecDeque<Event>,
    counters: Counters,
    apps_admitted: u64,
}

impl Engine {
    pub fn new(policy: Box<dyn Policy>, rules: Rules) -> Self {
        Self {
            state: State::default(),
            policy,
            rules,
            timers: BTreeSet::new(),
            empty_deadline: None,
            pass_is_due: false,
            events: VecDeque::new(),
            counters: Counters::default(),
            apps_admitted: 0,
        }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn policy(&self) -> &dyn Policy {
        self.policy.as_ref()
    }

    pub fn counters(&self) -> Counters {
        self.counters
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    pub fn next_wake(&self) -> Option<Time> {
        let timer = self.timers.first().map(|(time, _)| *time);
        [timer, self.empty_deadline, self.policy.next_alarm()].into_iter().flatten().min()
    }

    /// Moves the clock, never backwards, and applies every timer that is due.
    pub fn advance(&mut self, now: Time) {
        self.state.now = self.state.now.max(now);
        while let Some(&(_, timer)) = self.timers.first().filter(|(time, _)| *time <= now) {
            self.timers.pop_first();
            match timer {
                Timer::Backoff(node) => self.resume(node),
                Timer::Drain(node) => self.evict(node),
            }
        }
        if self.empty_deadline.take_if(|deadline| *deadline <= now).is_some() {
            self.events.push_back(Event::ClusterTimedOut);
        }
        while let Some(key) = self.policy.relax(&self.state) {
            let ask = &self.state.asks[key];
            let relaxed = TaskEvent::LocalityRelaxed { count: ask.pending() };
            self.events.push_back(Event::Task(ask.head(), relaxed));
            self.pass_is_due = true;
        }
    }

    /// Runs one pass, if anything has called for it.
    pub fn schedule(&mut self) {
        let is_due = std::mem::take(&mut self.pass_is_due);
        if !is_due || self.state.total.pending == 0 || self.policy.trigger() != Trigger::Change {
            return;
        }
        self.counters.passes += 1;
        self.events.push_back(Event::Pass {
            levels: self.state.levels.len(),
            pending: self.state.total.pending,
            delayed: self.policy.delayed_tasks(),
        });
        while let Some(proposal) = self.policy.pass(&self.state) {
            if self.commit(proposal).is_err() {
                break;
            }
        }
    }

    /// Whether a heartbeat from some node could change anything.
    pub fn wants_heartbeats(&self) -> bool {
        self.policy.trigger() == Trigger::Heartbeat && self.state.total.pending > 0 && self.state.nodes.open() > 0
    }

    /// Offers the node to the policy.
    pub fn heartbeat(&mut self, node: NodeKey) {
        while let Some(proposal) = self.policy.offer(&self.state, node) {
            if self.commit(proposal).is_err() {
                break;
            }
        }
    }

    fn notify(&mut self, notice: Notice) {
        self.policy.notice(&self.state, notice);
    }
}
