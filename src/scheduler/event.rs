//! What the engine tells its driver. Each event can be read after its subject has gone.

use super::admission::Rejection;
use super::keys::{AppKey, AskKey, LeafKey, NodeKey, RunKey};
use super::policy::Stale;
use super::state::App;
use super::state::ask::{Spread, TaskRef};
use super::state::backoff::Pause;
use super::state::node::{Reservation, Service};
use super::state::run::{Fate, Preemption};
use super::state::size::Size;
use crate::model::cause::Cause;
use crate::model::text::Text;
use crate::model::time::Time;

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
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
    /// No limit on apps or masters holds it any longer.
    AppActivated(AppKey),
    /// It has outlived its queue's lifetime for apps. The driver must kill it.
    AppExpired(AppKey),
    AppRemoved {
        app: AppKey,
        ending: AppEnding,
        record: Box<App>,
    },
    Task(TaskRef, TaskEvent),
    /// The driver must stop this task, and report its end.
    VictimChosen(RunKey, Box<Preemption>),
    /// Any other stage of a preemption.
    Preemption(Box<Preemption>),
    /// There has been no node for too long. The driver should fail its apps.
    ClusterTimedOut,
    /// The pending summary, as a pass starts.
    Pass {
        levels: usize,
        pending: u64,
        delayed: Option<u64>,
    },
}

impl Event {
    /// The node whose row it changes.
    pub fn node(&self) -> Option<NodeKey> {
        match self {
            Self::Node(node, _) | Self::Task(_, TaskEvent::Placed { node, .. } | TaskEvent::Ended { node, .. }) => {
                Some(*node)
            }
            _ => self.preemption().map(|preemption| preemption.node),
        }
    }

    /// The live app whose row it changes.
    pub fn app(&self) -> Option<AppKey> {
        match self {
            Self::AppAdded { app, .. } | Self::AppActivated(app) => Some(*app),
            Self::Task(task, _) => Some(task.app),
            Self::Node(_, NodeEvent::Reserved(held) | NodeEvent::Unreserved(held, _)) => Some(held.app),
            _ => self.preemption().map(|preemption| preemption.victim.app),
        }
    }

    pub fn preemption(&self) -> Option<&Preemption> {
        match self {
            Self::VictimChosen(_, preemption) | Self::Preemption(preemption) => Some(preemption),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NodeEvent {
    Joined,
    Lost,
    ServiceSet(Service),
    /// Its drain is over, and it is disabled.
    Drained,
    BackedOff(Pause),
    Resumed,
    Reserved(Reservation),
    Unreserved(Reservation, Release),
    /// Its last heartbeat was then, and the next is overdue.
    FellSilent(Time),
    Spoke,
    /// A heartbeat found it reserved, and without room yet.
    StillReserved,
    /// A sweep passed over it, as it has been silent since then.
    Skipped(Time),
    /// What came of a proposal that waited for its commit.
    Judged(Result<(), Stale>),
}

/// Why a node is no longer reserved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    Fulfilled,
    /// Its task was placed on another node, in the same commit.
    Swapped,
    /// Its app no longer wants it, or may not have it.
    Excess,
    Preempted,
    OutOfService,
}

/// Those with a count are about that many tasks of one ask, of which this is the first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TaskEvent {
    Submitted {
        count: u64,
    },
    /// Refused for another cause than the last time.
    Waiting {
        count: u64,
        cause: Cause,
    },
    StillWaiting {
        count: u64,
        cause: Cause,
    },
    LocalityRelaxed {
        count: u64,
        to: Spread,
    },
    /// The driver must start this task, and report its end.
    Placed {
        run: RunKey,
        ask: AskKey,
        node: NodeKey,
        locality: Locality,
    },
    Cancelled,
    Ended {
        node: NodeKey,
        started: Time,
        fate: Fate,
        queue: LeafKey,
        queue_used: Size,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Locality {
    Local,
    /// On the rack of a preferred host, where racks are named.
    Rack,
    NonLocal,
    NoPreference,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AppEnding {
    Finished,
    Failed,
    Killed,
}
