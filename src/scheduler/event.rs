//! The events that the engine reports to its driver.
//!
//! An event can still be read after the task or app that it is about has left the state.

use super::admission::Rejection;
use super::ids::{AppKey, AskKey, LeafKey, NodeKey, RunKey};
use super::policy::OperatorChange;
use super::policy::StaleReason;
use super::state::SchedulerApp;
use super::state::ask::{LocalityScope, TaskRef};
use super::state::backoff::Pause;
use super::state::node::{NodeReservation, ServiceState};
use super::state::resource_size::ResourceSize;
use super::state::task_run::{TaskEnding, TaskPreemption};
use crate::model::cause::Cause;
use crate::model::text::Text;
use crate::model::time::Time;

/// A change that the engine has made, or something that the driver must now do.
#[derive(Clone, Debug, PartialEq)]
pub enum EngineEvent {
    Node(NodeKey, NodeEvent),
    AppAdded {
        app: AppKey,
        name: Text,
        queue: LeafKey,
    },
    AppRejected {
        name: Text,
        why: Rejection,
    },
    /// No limit on apps or masters holds the app back any longer.
    AppActivated(AppKey),
    /// The app has exceeded its queue's lifetime for apps. The driver must kill it.
    AppExpired(AppKey),
    AppRemoved {
        app: AppKey,
        ending: AppEnding,
        /// The app as it was when it left the state.
        record: Box<SchedulerApp>,
    },
    /// An operator has changed an app or a queue.
    Changed(Box<OperatorChange>),
    Task(TaskRef, TaskEvent),
    /// The task is being preempted. The driver must stop it, and report its end.
    VictimChosen(RunKey, Box<TaskPreemption>),
    /// A preemption has reached any stage other than the one that `VictimChosen` reports.
    Preemption(Box<TaskPreemption>),
    /// The cluster has had no node for too long. The driver should fail every app.
    ClusterTimedOut,
    /// A scheduling pass is starting, with this much work pending.
    Pass {
        /// The number of priorities that have pending tasks.
        levels: usize,
        pending: u64,
        /// The length of the policy's delayed queue, if the policy has one.
        delayed: Option<u64>,
    },
}

impl EngineEvent {
    /// The node whose row this event changes.
    pub fn node(&self) -> Option<NodeKey> {
        match self {
            Self::Node(node, _) | Self::Task(_, TaskEvent::Placed { node, .. } | TaskEvent::Ended { node, .. }) => {
                Some(*node)
            }
            _ => self.preemption().map(|preemption| preemption.node),
        }
    }

    /// The live app whose row this event changes.
    pub fn app(&self) -> Option<AppKey> {
        match self {
            Self::AppAdded { app, .. } | Self::AppActivated(app) => Some(*app),
            Self::Changed(change) => change.app(),
            Self::Task(task, _) => Some(task.app),
            Self::Node(_, NodeEvent::Reserved(reservation) | NodeEvent::Unreserved(reservation, _)) => {
                Some(reservation.app)
            }
            _ => self.preemption().map(|preemption| preemption.victim.app),
        }
    }

    pub fn preemption(&self) -> Option<&TaskPreemption> {
        match self {
            Self::VictimChosen(_, preemption) | Self::Preemption(preemption) => Some(preemption),
            _ => None,
        }
    }
}

/// Something that has happened to one node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NodeEvent {
    Joined,
    Lost,
    /// An operator has enabled, disabled or begun to drain the node.
    ServiceSet(ServiceState),
    /// The node's drain has finished, and the node is now disabled.
    Drained,
    /// The node takes no tasks for a while, because a task failed on it.
    BackedOff(Pause),
    /// The node's backoff has ended.
    Resumed,
    Reserved(NodeReservation),
    Unreserved(NodeReservation, UnreserveReason),
    /// The node's last heartbeat came at this time, and the next one is overdue.
    HeartbeatOverdue(Time),
    /// A node that was silent sends heartbeats again.
    HeartbeatResumed,
    /// A heartbeat found the node reserved, and still without room for the reserved task.
    StillReserved,
    /// Asynchronous scheduling skipped the node, because it has been silent since this time.
    Skipped(Time),
    /// A proposal that asynchronous scheduling had queued for this node was committed or rejected.
    ProposalChecked(Result<(), StaleReason>),
}

/// Why a node is no longer reserved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnreserveReason {
    /// The reserved task was placed on the node.
    Fulfilled,
    /// The reserved task was placed on another node, in the same commit.
    Swapped,
    /// The app no longer wants the reservation, or may not keep it.
    Excess,
    Preempted,
    OutOfService,
}

/// Something that has happened to a task.
///
/// A variant with a `count` is about that many tasks of one ask, and the event names the first of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TaskEvent {
    Submitted {
        count: u64,
    },
    /// The policy refused the tasks for the first time, or for a different cause than the last time.
    Waiting {
        count: u64,
        cause: Cause,
    },
    /// The policy refused the tasks for the same cause as the last time.
    StillWaiting {
        count: u64,
        cause: Cause,
    },
    /// The locality delay has run out, and the tasks now accept nodes further from their preferred hosts.
    LocalityRelaxed {
        count: u64,
        to: LocalityScope,
    },
    /// The task was given a node. The driver must start it, and report its end.
    Placed {
        run: RunKey,
        ask: AskKey,
        node: NodeKey,
        locality: Locality,
    },
    /// The task was withdrawn while it was pending.
    Cancelled,
    Ended {
        node: NodeKey,
        started: Time,
        ending: TaskEnding,
        queue: LeafKey,
        /// What the queue uses now that the task has ended.
        queue_used: ResourceSize,
    },
}

/// Where a task was placed, compared with its preferred hosts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Locality {
    /// The task is on one of its preferred hosts.
    Local,
    /// The task is on the rack of a preferred host. This only happens where racks have names.
    Rack,
    NonLocal,
    NoPreference,
}

/// How an app ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AppEnding {
    Finished,
    Failed,
    Killed,
}
