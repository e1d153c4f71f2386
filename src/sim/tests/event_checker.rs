//! Checks a run against a second copy of the state, which is rebuilt from the events.

use std::collections::{BTreeMap, BTreeSet};

use super::records;
use crate::model::queue::{Queue, QueueKey, QueueKind};
use crate::model::table::Keyed;
use crate::scheduler::engine::audit::same;
use crate::scheduler::event::{EngineEvent, NodeEvent, TaskEvent};
use crate::scheduler::event_record::RecordedEvent;
use crate::scheduler::ids::{AppKey, NodeKey, TaskNumber};
use crate::scheduler::state::node::ServiceState;
use crate::scheduler::state::task_run::{Beneficiary, RunPhase, TaskEnding, TaskOutcome};
use crate::scheduler::{event_text, rows};
use crate::sim::world::World;

/// Follows only the events, so that it cannot share a mistake with the engine's own totals.
#[derive(Default)]
pub struct EventChecker {
    disabled: BTreeSet<NodeKey>,
    lost: BTreeSet<NodeKey>,
    placed: BTreeSet<TaskNumber>,
    pending: u64,
    /// The number of tasks that failed, and have not been submitted again yet.
    awaiting_retry: u64,
    /// The nodes that have had their first preemption since the test last emptied this list.
    pub first_preemptions: Vec<NodeKey>,
    reserved: BTreeMap<NodeKey, AppKey>,
    /// What each queue held at the last check, by partition and path.
    held_mb: BTreeMap<QueueKey, i64>,
    generation: Option<u64>,
    /// The kinds of event that have been seen.
    pub kinds: BTreeSet<&'static str>,
    preempted_on: BTreeMap<NodeKey, u64>,
}

impl EventChecker {
    fn observe(&mut self, event: &EngineEvent) -> Result<(), String> {
        match *event {
            EngineEvent::Node(node, NodeEvent::ServiceSet(ServiceState::Enabled)) => {
                _ = self.disabled.remove(&node);
            }
            EngineEvent::Node(node, NodeEvent::ServiceSet(_)) => _ = self.disabled.insert(node),
            EngineEvent::Node(node, NodeEvent::Joined) => _ = self.lost.remove(&node),
            EngineEvent::Node(node, NodeEvent::Lost) => _ = self.lost.insert(node),
            EngineEvent::Task(_, TaskEvent::Submitted { count }) => {
                self.pending += count;
                self.awaiting_retry = self.awaiting_retry.saturating_sub(count);
            }
            EngineEvent::Node(node, NodeEvent::Reserved(held)) => {
                same("a node's earlier reservation", self.reserved.insert(node, held.app), None)?
            }
            EngineEvent::Node(node, NodeEvent::Unreserved(held, _)) => {
                same("a reservation's holder", self.reserved.remove(&node), Some(held.app))?
            }
            EngineEvent::Task(_, TaskEvent::Cancelled) => self.pending -= 1,
            EngineEvent::Task(task, TaskEvent::Placed { node, .. }) => {
                self.pending -= 1;
                let is_out = self.disabled.contains(&node) || self.lost.contains(&node);
                same("placed on a node that is out of service", is_out, false)?;
                same("placed once", self.placed.insert(task.number), true)?;
            }
            EngineEvent::Task(task, TaskEvent::Ended { ending, .. }) => {
                self.awaiting_retry +=
                    u64::from(!matches!(ending, TaskEnding::Reported(TaskOutcome::Succeeded | TaskOutcome::Killed)));
                same("ended once", self.placed.remove(&task.number), true)?;
            }
            EngineEvent::VictimChosen(_, ref preemption) => {
                let times = self.preempted_on.entry(preemption.node).or_default();
                *times += 1;
                self.first_preemptions.extend((*times == 1).then_some(preemption.node));
                if let Beneficiary::Task(task) = preemption.beneficiary {
                    same("the victim is less urgent", preemption.victim.priority > task.priority, true)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Forgets what each queue held, because a move may take a queue above its maximum.
    pub fn forget_holdings(&mut self) {
        self.held_mb.clear();
    }

    /// Takes the world's new events, and checks every invariant.
    pub fn check(&mut self, world: &mut World) -> Result<(), String> {
        for record in records(world) {
            let RecordedEvent::Engine(event) = &record.event else { continue };
            self.kinds.insert(event_text::describe(world.state(), record.time, event).kind);
            self.observe(event)?;
        }
        let total = &world.state().total;
        same("tasks", (total.pending, total.running), (self.pending, self.placed.len() as u64))?;
        if world.scenario().policy.flat_leaf("").is_some() {
            same("failed tasks that were not submitted again", self.awaiting_retry, 0)?;
            same("stale proposals", world.engine().counters().stale_proposals(), 0)?;
        }
        self.check_tree(world)?;
        world.engine().audit()
    }

    /// Checks that a parent queue uses the sum of its children, and that no placement takes a queue above its maximum.
    /// A queue may still be left above its maximum when the cluster shrinks.
    fn check_tree(&mut self, world: &World) -> Result<(), String> {
        let queues = rows::queues(world.engine());
        let state = world.state();
        let used_mb = |queue: &Queue| queue.used.as_ref().unwrap().memory_mb;
        let leaving =
            state.runs.values().filter(|run| run.phase == RunPhase::Killable || run.phase == RunPhase::Preempted);
        let leaving_mb: i64 = leaving.map(|run| run.request.size.memory_mb).sum();
        let has_resized = self.generation.replace(state.nodes.generation()) != Some(state.nodes.generation());
        for queue in &queues {
            let has_grown =
                self.held_mb.insert(queue.key(), used_mb(queue)).is_some_and(|before| used_mb(queue) > before);
            let max_mb =
                queue.max.as_ref().unwrap().memory_mb + if queue.kind == QueueKind::Parent { leaving_mb } else { 0 };
            let is_bound = world.scenario().policy.flat_leaf("").is_none()
                && queue.partition.is_default()
                && queue.path.depth() > 0;
            same(
                &format!("{} grew above its maximum", queue.path),
                is_bound && has_grown && !has_resized && used_mb(queue) > max_mb,
                false,
            )?;
            if queue.kind == QueueKind::Parent {
                let below = queues
                    .iter()
                    .filter(|other| other.partition == queue.partition && queue.path.contains(&other.path));
                let children = below.filter(|other| other.path.depth() == queue.path.depth() + 1);
                same("usage along the tree", used_mb(queue), children.map(used_mb).sum())?;
            }
        }
        Ok(())
    }
}
