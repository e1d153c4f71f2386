//! Turns proposals into facts, after checking each against the state as it is now.

use super::Engine;
use crate::model::cause::Cause;
use crate::scheduler::event::{Event, Locality, TaskEvent};
use crate::scheduler::keys::{AskKey, NodeKey, RunKey};
use crate::scheduler::policy::{Notice, Proposal};
use crate::scheduler::state::ask::Reach;
use crate::scheduler::state::run::{Beneficiary, Phase, Preemption, Run};

/// Why a proposal no longer holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stale {
    NothingPending,
    NodeCannotAccept,
    VictimGone,
}

impl Engine {
    /// A proposal that is stale changes nothing but a counter.
    pub fn commit(&mut self, proposal: Proposal) -> Result<(), Stale> {
        self.check(proposal).inspect_err(|_| self.counters.stale_proposals += 1)?;
        match proposal {
            Proposal::Place { ask, node } => self.place(ask, node),
            Proposal::Refuse { ask, cause, reach } => self.refuse(ask, cause, reach),
            Proposal::Preempt { victim, serves } => {
                self.state.asks[serves].victim = Some(victim);
                self.mark(victim, Beneficiary::Task(self.state.asks[serves].head()));
            }
        }
        Ok(())
    }

    fn check(&self, proposal: Proposal) -> Result<(), Stale> {
        let (Proposal::Place { ask, .. } | Proposal::Refuse { ask, .. } | Proposal::Preempt { serves: ask, .. }) =
            proposal;
        let ask = self.state.asks.get(ask);
        let size = ask.ok_or(Stale::NothingPending)?.request.size;
        let is_running = |key| self.state.runs.get(key).is_some_and(|run| run.phase == Phase::Running);
        match proposal {
            Proposal::Place { node, .. } if !self.state.nodes[node].accepts(size) => Err(Stale::NodeCannotAccept),
            Proposal::Preempt { victim, .. } if !is_running(victim) => Err(Stale::VictimGone),
            _ => Ok(()),
        }
    }

    fn place(&mut self, key: AskKey, node: NodeKey) {
        let state = &mut self.state;
        let ask = &mut state.asks[key];
        let (task, retried) = (ask.head(), ask.attempt(Reach::First));
        let locality = match &*ask.request.hosts {
            [] => Locality::NoPreference,
            hosts if hosts.contains(&state.nodes[node].host) => Locality::Local,
            _ => Locality::NonLocal,
        };
        let run = state.runs.insert(Run {
            number: task.number,
            request: ask.request.clone(),
            node,
            started: state.now,
            phase: Phase::Running,
            seat: state.nodes[node].runs.len() as u32,
        });
        state.nodes.update(node, |node| {
            node.runs.push(run);
            node.used += task.size;
            node.placements += 1;
            node.local_placements += u64::from(locality == Locality::Local);
        });
        state.book(task.app, |account| {
            account.pending -= 1;
            account.running += 1;
            account.used += task.size;
            let statistics = &mut account.statistics;
            statistics.placements += 1;
            statistics.delayed += retried;
            match locality {
                Locality::Local => statistics.local += 1,
                Locality::NonLocal => statistics.non_local += 1,
                Locality::NoPreference => statistics.no_preference += 1,
            }
        });
        self.dequeue(key, task.number);
        self.notify(Notice::Started(run));
        self.events.push_back(Event::Task(task, TaskEvent::Placed { run, ask: key, node, locality }));
    }

    fn refuse(&mut self, key: AskKey, cause: Cause, reach: Reach) {
        let ask = &mut self.state.asks[key];
        let (task, count, retried) = (ask.head(), ask.pending(), ask.attempt(reach));
        let event = if ask.refusal.replace(cause) == Some(cause) {
            TaskEvent::StillWaiting { count, cause }
        } else {
            TaskEvent::Waiting { count, cause }
        };
        self.events.push_back(Event::Task(task, event));
        self.counters.refusals += 1;
        if retried > 0 {
            self.state.book(task.app, |account| account.statistics.delayed += retried);
        }
        self.time_empty_cluster();
    }

    /// Takes a task's place back on an operator's order.
    pub fn preempt(&mut self, run: RunKey) {
        self.mark(run, Beneficiary::Operator);
    }

    /// Makes a running task a victim. It keeps its place until its end is reported.
    pub(super) fn mark(&mut self, key: RunKey, serves: Beneficiary) {
        let state = &mut self.state;
        let Some(run) = state.runs.get_mut(key).filter(|run| run.phase == Phase::Running) else {
            return;
        };
        run.phase = Phase::Preempted;
        let (victim, node) = (run.task(), run.node);
        state.book(victim.app, |account| {
            account.statistics.preempted += 1;
            account.preempted_mb = account.preempted_mb.saturating_add(victim.size.memory_mb);
        });
        let (serial, queue) = (state.total.statistics.preempted, state.apps[&victim.app].queue);
        let preemption = Preemption { serial, since: state.now, victim, queue, node, serves };
        state.preemptions.insert(key, preemption);
        state.nodes.host_mut(state.nodes[node].host).preempting += 1;
        self.events.push_back(Event::VictimChosen(key, Box::new(preemption)));
    }
}
