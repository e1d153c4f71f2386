//! Moves a preemption through its stages. A victim may first be warned and made killable. It is then told to stop and
//! ends, unless it is spared.

use std::collections::btree_map::Entry;

use super::Engine;
use crate::model::preemption::Stage;
use crate::model::time::Time;
use crate::scheduler::event::EngineEvent;
use crate::scheduler::ids::RunKey;
use crate::scheduler::policy::PolicyNotice;
use crate::scheduler::state::task_run::{Beneficiary, RunPhase, TaskPreemption, TaskRun};

impl Engine {
    /// Preempts a task on an operator's command.
    pub fn preempt(&mut self, run: RunKey) {
        self.tell_to_stop(run, Beneficiary::Operator);
    }

    pub(super) fn warn(&mut self, victim: RunKey, beneficiary: Beneficiary, deadline: Time) {
        let preemption = self.advance_preemption(victim, RunPhase::Warned, beneficiary, Some(deadline));
        self.events.push_back(EngineEvent::Preemption(preemption));
    }

    pub(super) fn make_killable(&mut self, victim: RunKey, beneficiary: Beneficiary) {
        let preemption = self.advance_preemption(victim, RunPhase::Killable, beneficiary, None);
        self.events.push_back(EngineEvent::Preemption(preemption));
    }

    /// Tells a task to stop. The task keeps its resources until the driver reports its end.
    pub(super) fn tell_to_stop(&mut self, key: RunKey, beneficiary: Beneficiary) {
        if self.state.runs.get(key).is_none_or(|run| run.phase == RunPhase::Preempted) {
            return;
        }
        let preemption = self.advance_preemption(key, RunPhase::Preempted, beneficiary, None);
        let state = &mut self.state;
        let victim = preemption.victim;
        state.update_accounts(victim.app, |account| {
            account.statistics.preempted += 1;
            account.preempted_mb = account.preempted_mb.saturating_add(victim.size.memory_mb);
        });
        state.nodes.host_mut(state.nodes[preemption.node].host).preempting += 1;
        self.events.push_back(EngineEvent::VictimChosen(key, preemption));
    }

    /// Cancels the preemption of a task that has only been warned.
    pub(super) fn spare(&mut self, key: RunKey) {
        self.set_phase(key, RunPhase::Running);
        self.close_preemption(key, Stage::Spared);
    }

    /// Closes the preemption of a task that has just ended, if the task was being preempted.
    pub(super) fn close_preemption_of_ended(&mut self, key: RunKey, run: &TaskRun) {
        let nodes = &mut self.state.nodes;
        match run.phase {
            RunPhase::Running => {}
            RunPhase::Warned => self.close_preemption(key, Stage::Spared),
            RunPhase::Killable => {
                nodes.update(run.node, |node| node.killable -= 1);
                self.close_preemption(key, Stage::Spared);
            }
            RunPhase::Preempted => {
                nodes.host_mut(nodes[run.node].host).preempting -= 1;
                self.close_preemption(key, Stage::Ended);
                self.notify(PolicyNotice::NodeChanged(run.node));
            }
        }
    }

    fn close_preemption(&mut self, key: RunKey, stage: Stage) {
        let closed = self.state.preemptions.remove(&key).map(|open| TaskPreemption { stage, deadline: None, ..open });
        self.events.extend(closed.map(Box::new).map(EngineEvent::Preemption));
    }

    /// Moves a task to `phase`, and returns its preemption. A preemption that is already under way keeps its serial
    /// number and its starting time.
    fn advance_preemption(
        &mut self,
        key: RunKey,
        phase: RunPhase,
        beneficiary: Beneficiary,
        deadline: Option<Time>,
    ) -> Box<TaskPreemption> {
        self.set_phase(key, phase);
        let state = &self.state;
        let run = &self.state.runs[key];
        let stage = match phase {
            RunPhase::Running | RunPhase::Warned => Stage::Warned,
            RunPhase::Killable => Stage::Killable,
            RunPhase::Preempted => Stage::Stopping,
        };
        let victim = run.task();
        let node = run.node;
        let queue = state.apps[&run.request.app].queue;
        let new = TaskPreemption {
            serial: self.last_preemption + 1,
            since: state.now,
            victim,
            queue,
            node,
            beneficiary,
            stage,
            deadline,
        };
        Box::new(match self.state.preemptions.entry(key) {
            Entry::Occupied(mut open) => {
                let TaskPreemption { serial, since, .. } = *open.get();
                open.insert(TaskPreemption { serial, since, ..new });
                *open.get()
            }
            Entry::Vacant(entry) => {
                self.last_preemption += 1;
                *entry.insert(new)
            }
        })
    }

    fn set_phase(&mut self, key: RunKey, phase: RunPhase) {
        let run = &mut self.state.runs[key];
        let before = std::mem::replace(&mut run.phase, phase);
        let killable = |phase| u32::from(phase == RunPhase::Killable);
        self.state.nodes.update(run.node, |node| node.killable = node.killable + killable(phase) - killable(before));
        self.notify(PolicyNotice::PhaseChanged(key, before));
    }
}
