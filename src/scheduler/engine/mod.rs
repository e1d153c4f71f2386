//! The state machine. It alone changes the [`State`].
//!
//! At each instant a driver calls [`Engine::advance`], gives its inputs, calls
//! [`Engine::schedule`], and acts on what [`Engine::poll_event`] yields. It comes back by
//! [`Engine::next_wake`] at the latest.

mod apps;
#[cfg(test)]
pub mod audit;
mod commit;
mod counters;
mod nodes;
mod preempt;
mod reserve;
mod work;

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

pub use self::counters::Counters;
use super::event::{Event, NodeEvent, TaskEvent};
use super::keys::{AppKey, NodeKey, TaskNumber};
use super::policy::{Appetite, Notice, Policy, Proposal, Trigger};
use super::state::State;
use super::state::backoff::BackoffRule;
use crate::model::time::Time;

const SILENCE_IS_TOLD_EVERY: Duration = Duration::from_secs(10);

/// What holds whatever the policy.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rules {
    pub backoff: Option<BackoffRule>,
    pub empty_cluster_timeout: Option<Duration>,
    pub fit: Fit,
}

/// What decides whether a task fits on a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fit {
    /// The policy rounds sizes, and counts what its original counts.
    #[default]
    Policy,
    /// Sizes are as asked, and every resource counts.
    Exact { slots: Option<u32> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    Backoff(NodeKey),
    Drain(NodeKey),
    Lifetime(AppKey),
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
    next_word_of_silence: Time,
    /// The highest that have been given out.
    last_app: AppKey,
    last_task: TaskNumber,
    last_preemption: u64,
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
            next_word_of_silence: Time(0),
            last_app: AppKey(0),
            last_task: TaskNumber(0),
            last_preemption: 0,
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
                Timer::Lifetime(app) => self.events.push_back(Event::AppExpired(app)),
            }
        }
        if self.empty_deadline.take_if(|deadline| *deadline <= now).is_some() {
            self.events.push_back(Event::ClusterTimedOut);
        }
        self.announce_relaxed();
    }

    fn announce_relaxed(&mut self) {
        while let Some((key, to)) = self.policy.relax(&self.state) {
            if let Some(ask) = self.state.asks.get(key) {
                self.events.push_back(Event::Task(ask.head(), TaskEvent::LocalityRelaxed { count: ask.pending(), to }));
                self.pass_is_due = true;
            }
        }
    }

    /// Runs one pass, if anything has called for it.
    pub fn schedule(&mut self) {
        if self.policy.trigger() == Trigger::Heartbeat {
            while let Some(proposal) = self.policy.pass(&self.state) {
                self.announce_relaxed();
                _ = self.commit(proposal);
            }
            return self.announce_relaxed();
        }
        if !std::mem::take(&mut self.pass_is_due) || self.state.total.pending == 0 {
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

    /// The nodes whose heartbeat could change anything.
    pub fn appetite(&self) -> Appetite {
        self.policy.appetite(&self.state)
    }

    /// See [`Policy::take_stirred`].
    pub fn take_stirred(&mut self) -> bool {
        self.policy.take_stirred()
    }

    /// Offers the node to the policy, and commits what it proposes.
    pub fn heartbeat(&mut self, node: NodeKey) {
        for made in 0.. {
            if self.offer(node, made).is_none_or(|proposal| self.commit(proposal).is_err()) {
                break;
            }
        }
    }

    /// Offers the node once and commits nothing, for a driver that schedules asynchronously.
    pub fn propose(&mut self, node: NodeKey) -> Option<Proposal> {
        let Some(since) = self.state.nodes[node].silent_since else { return self.offer(node, 0) };
        self.counters.silent_skips += 1;
        if self.next_word_of_silence <= self.state.now {
            self.next_word_of_silence = self.state.now + SILENCE_IS_TOLD_EVERY;
            self.events.push_back(Event::Node(node, NodeEvent::Skipped(since)));
        }
        None
    }

    /// Commits what [`propose`](Self::propose) gave, if it still holds.
    pub fn commit_proposed(&mut self, proposal: Proposal) {
        let verdict = self.commit(proposal);
        self.events.extend(proposal.claim().map(|(_, node)| Event::Node(node, NodeEvent::Judged(verdict))));
    }

    fn offer(&mut self, node: NodeKey, made: u32) -> Option<Proposal> {
        let proposal = self.state.nodes[node].is_in_service().then(|| self.policy.offer(&self.state, node, made));
        self.announce_relaxed();
        proposal.flatten()
    }

    fn notify(&mut self, notice: Notice) {
        self.policy.notice(&self.state, notice);
    }
}
