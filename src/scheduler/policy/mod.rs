//! Policies decide what should run where. They propose, and change nothing but themselves.

pub mod acl;
pub mod calculator;
pub mod capacity;
pub mod fair;
pub mod fifo;
pub mod priority;

use super::keys::{AskKey, NodeKey, RunKey};
use super::state::State;
use super::state::ask::Reach;
use super::state::node::{Capacity, NodeSpec};
use super::state::size::Size;
use super::wait::Wait;
use crate::model::cause::Cause;
use crate::model::time::Time;

/// It holds only keys, so it may be committed later, when it may no longer hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proposal {
    /// Start the ask's next task.
    Place {
        ask: AskKey,
        node: NodeKey,
    },
    Preempt {
        victim: RunKey,
        serves: AskKey,
    },
    Refuse {
        ask: AskKey,
        cause: Cause,
        reach: Reach,
    },
}

/// A change that the engine has just made, for the policy's own indexes.
#[derive(Clone, Copy, Debug)]
pub enum Notice {
    AskAdded(AskKey),
    /// It has no pending task left. It leaves the state right after this.
    AskEmptied(AskKey),
    Started(RunKey),
    RoomFreed(NodeKey),
    /// It came, went, paused or resumed, or a preemption on it ended.
    NodeChanged(NodeKey),
}

/// What makes a policy schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    /// Any change: it picks a node for each task, in [`Policy::pass`].
    Change,
    /// A heartbeat: it picks tasks for that node, in [`Policy::offer`].
    Heartbeat,
}

pub trait Policy: Send {
    fn name(&self) -> &'static str;

    fn trigger(&self) -> Trigger;

    fn capacity(&self, node: &NodeSpec) -> Capacity;

    /// The leaf below `root` for an app that asked for `requested`.
    fn queue_for<'a>(&self, requested: &'a str) -> &'a str {
        requested
    }

    /// What every queue is promised, if the policy makes promises.
    fn guarantee(&self, _state: &State) -> Option<Size> {
        None
    }

    /// The size that a task gets when it asks for `size`.
    fn normalise(&self, size: Size) -> Size {
        size
    }

    fn notice(&mut self, state: &State, notice: Notice);

    /// The next proposal of a pass. `None` ends the pass, and the next call starts another.
    fn pass(&mut self, _state: &State) -> Option<Proposal> {
        None
    }

    /// The next proposal for a node. `None` ends the offer, and the next call starts another.
    fn offer(&mut self, _state: &State, _node: NodeKey) -> Option<Proposal> {
        None
    }

    fn next_alarm(&self) -> Option<Time> {
        None
    }

    /// The next pending ask whose locality delay has run out.
    fn relax(&mut self, _state: &State) -> Option<AskKey> {
        None
    }

    /// The length of its delayed queue, if it has one.
    fn delayed_tasks(&self) -> Option<u64> {
        None
    }

    /// Why a pending ask waits, with the figures as they are now.
    fn explain(&self, state: &State, ask: AskKey) -> Wait;

    /// Checks its own indexes, once the engine has nothing more to do at this instant.
    #[cfg(test)]
    fn audit(&self, state: &State) -> Result<(), String>;
}
