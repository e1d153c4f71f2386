//! Tasks that hold a place, and the ways in which they give it up.

use super::ask::{Request, TaskRef};
use super::backoff::Trouble;
use crate::model::preemption::Stage;
use crate::model::time::Time;
use crate::scheduler::keys::{AppKey, LeafKey, NodeKey, TaskNumber};

pub struct Run {
    pub number: TaskNumber,
    /// A copy, so that ending a task reads nothing else of its own.
    pub request: Request,
    pub node: NodeKey,
    pub started: Time,
    pub phase: Phase,
    /// Its position among its node's runs.
    pub(in crate::scheduler) seat: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Running,
    /// Its app has been told that it will be preempted.
    Warned,
    /// It runs on until its place is needed.
    Killable,
    /// Told to stop, and still holding its place.
    Preempted,
}

/// How a task ended, as its driver reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Succeeded,
    /// In a way that counts against its node.
    Failed(Trouble),
    /// It stopped when told to, or its node was lost.
    Interrupted,
    /// By an operator or with its app, for good.
    Killed,
}

/// How a task ended, as the scheduler records it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Preempted,
    Reported(Outcome),
}

impl Run {
    pub fn task(&self) -> TaskRef {
        self.request.task(self.number)
    }

    /// The scheduler's own mark outranks any report but a kill, which must not run again.
    pub fn fate(&self, outcome: Outcome) -> Fate {
        if self.phase == Phase::Preempted && outcome != Outcome::Killed {
            Fate::Preempted
        } else {
            Fate::Reported(outcome)
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Preemption {
    pub serial: u64,
    pub since: Time,
    pub victim: TaskRef,
    pub queue: LeafKey,
    pub node: NodeKey,
    pub serves: Beneficiary,
    pub stage: Stage,
    /// When a victim that was warned may be stopped.
    pub deadline: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Beneficiary {
    Task(TaskRef),
    App(AppKey),
    Queue(LeafKey),
    /// A queue is above its maximum.
    Maximum,
    Drain,
    Operator,
}
