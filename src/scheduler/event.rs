//! What the engine tells its driver. Each event can be read after its subject has gone.

use super::keys::{AppKey, AskKey, LeafKey, NodeKey, RunKey};
use super::state::App;
use super::state::ask::TaskRef;
use super::state::backoff::Pause;
use super::state::node::Service;
use super::state::run::{Fate, Preemption};
use super::state::size::Size;
use crate::model::cause::Cause;
use crate::model::text::Text;

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Node(NodeKey, NodeEvent),
    AppAdded {
        app: AppKey,
        name: Text,
        queue: LeafKey,
    },
    AppRemoved {
        app: AppKey,
        ending: AppEnding,
        record: Box<App>,
    },
    Task(TaskRef, TaskEvent),
    /// The driver must stop this task, and report its end.
    VictimChosen(RunKey, Box<Preemption>),
    PreemptionEnded(Box<Preemption>),
    /// There has been no node for too long. The driver should fail its apps.
    ClusterTimedOut,
    /// The pending summary, as a pass starts.
    Pass {
        levels: usize,
        pending: u64,
        delayed: Option<u64>,
    },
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
        fate: Fate,
        queue: LeafKey,
        queue_used: Size,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Locality {
    Local,
    NonLocal,
    NoPreference,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AppEnding {
    Finished,
    Failed,
    Killed,
}
