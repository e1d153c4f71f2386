//! Placed tasks, and the ways in which they end or are preempted.

use super::ask::{TaskRef, TaskRequest};
use super::backoff::FailureKind;
use crate::model::preemption::Stage;
use crate::model::time::Time;
use crate::scheduler::ids::{AppKey, LeafKey, NodeKey, TaskNumber};

/// A task that has been placed on a node and has not ended.
pub struct TaskRun {
    pub number: TaskNumber,
    /// A copy of the ask's request, so that ending the task needs no other look-up.
    pub request: TaskRequest,
    pub node: NodeKey,
    pub started: Time,
    /// Orders tasks as the ids of YARN's containers do: by when each was placed or, before that, had its node reserved.
    pub serial: u64,
    pub phase: RunPhase,
    /// The task's index in its node's `runs`.
    pub(in crate::scheduler) index_on_node: u32,
}

/// How far the preemption of a placed task has gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunPhase {
    /// The task is not being preempted.
    Running,
    /// The app has been told that the task will be preempted.
    Warned,
    /// The task keeps running until its resources are needed.
    Killable,
    /// The task has been told to stop, and still holds its resources.
    Preempted,
}

/// How a task ended, as its driver reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskOutcome {
    Succeeded,
    /// The task failed in a way that counts against its node.
    Failed(FailureKind),
    /// The task stopped when it was told to, or its node was lost.
    Interrupted,
    /// The task was killed by an operator or together with its app, and must not run again.
    Killed,
}

/// How a task ended, as the scheduler records it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskEnding {
    Preempted,
    Reported(TaskOutcome),
}

impl TaskRun {
    pub fn task(&self) -> TaskRef {
        self.request.task(self.number)
    }

    /// How to record the outcome that a driver reports. A task that was told to stop counts as preempted whatever the
    /// report says, unless it was killed, because a killed task must not run again.
    pub fn ending(&self, outcome: TaskOutcome) -> TaskEnding {
        if self.phase == RunPhase::Preempted && outcome != TaskOutcome::Killed {
            TaskEnding::Preempted
        } else {
            TaskEnding::Reported(outcome)
        }
    }
}

/// The preemption of one task, from its first warning to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TaskPreemption {
    pub serial: u64,
    /// When the preemption began.
    pub since: Time,
    pub victim: TaskRef,
    /// The victim's queue.
    pub queue: LeafKey,
    pub node: NodeKey,
    pub beneficiary: Beneficiary,
    pub stage: Stage,
    /// When a victim that was warned may be stopped.
    pub deadline: Option<Time>,
}

/// Whom a preemption makes room for, or what else it is done for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Beneficiary {
    Task(TaskRef),
    App(AppKey),
    Queue(LeafKey),
    /// A queue is above its maximum, and must shrink.
    Maximum,
    /// The node's drain has reached its deadline.
    Drain,
    /// An operator asked for the preemption.
    Operator,
}
