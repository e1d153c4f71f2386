//! A preemption's life: warned, perhaps killable, told to stop, and ended or spared.

use std::collections::btree_map::Entry;

use super::Engine;
use crate::model::preemption::Stage;
use crate::model::time::Time;
use crate::scheduler::event::Event;
use crate::scheduler::keys::RunKey;
use crate::scheduler::policy::Notice;
use crate::scheduler::state::run::{Beneficiary, Phase, Preemption, Run};

impl Engine {
    /// Takes a task's place back on an operator's order.
    pub fn preempt(&mut self, run: RunKey) {
        self.mark(run, Beneficiary::Operator);
    }

    pub(super) fn warn(&mut self, victim: RunKey, serves: Beneficiary, deadline: Time) {
        let preemption = self.advance_preemption(victim, Phase::Warned, serves, Some(deadline));
        self.events.push_back(Event::Preemption(preemption));
    }

    pub(super) fn make_killable(&mut self, victim: RunKey, serves: Beneficiary) {
        let preemption = self.advance_preemption(victim, Phase::Killable, serves, None);
        self.events.push_back(Event::Preemption(preemption));
    }

    /// Tells a task to stop. It keeps its place until its end is reported.
    pub(super) fn mark(&mut self, key: RunKey, serves: Beneficiary) {
        if self.state.runs.get(key).is_none_or(|run| run.phase == Phase::Preempted) {
            return;
        }
        let preemption = self.advance_preemption(key, Phase::Preempted, serves, None);
        let state = &mut self.state;
        let victim = preemption.victim;
        state.book(victim.app, |account| {
            account.statistics.preempted += 1;
            account.preempted_mb = account.preempted_mb.saturating_add(victim.size.memory_mb);
        });
        state.nodes.host_mut(state.nodes[preemption.node].host).preempting += 1;
        self.events.push_back(Event::VictimChosen(key, preemption));
    }

    pub(super) fn spare(&mut self, key: RunKey) {
        self.set_phase(key, Phase::Running);
        self.close_preemption(key, Stage::Spared);
    }

    /// Ends the preemption of a task that has just ended, if there was one.
    pub(super) fn settle_preemption(&mut self, key: RunKey, run: &Run) {
        let nodes = &mut self.state.nodes;
        match run.phase {
            Phase::Running => {}
            Phase::Warned => self.close_preemption(key, Stage::Spared),
            Phase::Killable => {
                nodes.update(run.node, |node| node.killable -= 1);
                self.close_preemption(key, Stage::Spared);
            }
            Phase::Preempted => {
                nodes.host_mut(nodes[run.node].host).preempting -= 1;
                self.close_preemption(key, Stage::Ended);
                self.notify(Notice::NodeChanged(run.node));
            }
        }
    }

    fn close_preemption(&mut self, key: RunKey, stage: Stage) {
        let closed = self.state.preemptions.remove(&key).map(|open| Preemption { stage, deadline: None, ..open });
        self.events.extend(closed.map(Box::new).map(Event::Preemption));
    }

    fn advance_preemption(
        &mut self,
        key: RunKey,
        phase: Phase,
        serves: Beneficiary,
        deadline: Option<Time>,
    ) -> Box<Preemption> {
        self.set_phase(key, phase);
        let state = &self.state;
        let run = &self.state.runs[key];
        let stage = match phase {
            Phase::Running | Phase::Warned => Stage::Warned,
            Phase::Killable => Stage::Killable,
            Phase::Preempted => Stage::Stopping,
        };
        let victim = run.task();
        let node = run.node;
        let queue = state.apps[&run.request.app].queue;
        let new = Preemption {
            serial: self.last_preemption + 1,
            since: state.now,
            victim,
            queue,
            node,
            serves,
            stage,
            deadline,
        };
        Box::new(match self.state.preemptions.entry(key) {
            Entry::Occupied(mut open) => {
                let Preemption { serial, since, .. } = *open.get();
                open.insert(Preemption { serial, since, ..new });
                *open.get()
            }
            Entry::Vacant(entry) => {
                self.last_preemption += 1;
                *entry.insert(new)
            }
        })
    }

    fn set_phase(&mut self, key: RunKey, phase: Phase) {
        let run = &mut self.state.runs[key];
        let before = std::mem::replace(&mut run.phase, phase);
        let killable = |phase| u32::from(phase == Phase::Killable);
        self.state.nodes.update(run.node, |node| node.killable = node.killable + killable(phase) - killable(before));
        self.notify(Notice::PhaseChanged(key, before));
    }
}
