//! The reasons why an ask waits, and their explanations for users.

mod explanations;
mod limit;

use std::time::Duration;

pub use self::limit::{ReachedLimit, ReachedLimitKind, Remedy};
use super::ids::{AppKey, NodeKey};
use super::state::SchedulerState;
use super::state::ask::{LocalityScope, PendingAsk, TaskRef};
use super::state::task_run::TaskPreemption;
use crate::model::app::AskPriority;
use crate::model::cause::{Cause, Explanation};
use crate::model::time::Time;

/// Why an ask is still pending, as its policy reports it. A reason is more detailed than the model's [`Cause`], and is
/// only put into words when a user needs its [`Explanation`].
#[derive(Clone, Debug, PartialEq)]
pub enum WaitReason {
    /// No node is in service.
    NoUsableNodes,
    /// Every node in service is full or backing off.
    ClusterFull,
    /// Some nodes have room, but none has enough for one task.
    NoNodeFits,
    /// More urgent tasks are pending. The value is the most urgent priority that has any.
    BehindPriority(AskPriority),
    /// This more urgent task of the same app is served first.
    BehindOwnAsk(TaskRef),
    /// The ask waits for a preferred host until the deadline, or for ever if there is no deadline.
    Locality { deadline: Option<Time> },
    /// This victim has been told to stop, and still holds its slot.
    Preemption { victim: TaskRef, node: NodeKey },
    /// There is room, and the ask only waits for a node's next heartbeat.
    Heartbeat,
    /// The only room is in partitions that the ask may not use.
    Partition,
    /// The only room is on hosts that the app has blacklisted.
    Blacklisted,
    /// The only room is outside the hosts or racks that the ask is restricted to.
    StrictLocality,
    /// The only room is on reserved nodes, such as this one.
    Reserved(NodeKey),
    /// A node has room, but reservations have used up the partition's size.
    PartitionReserved { reserved_mb: i64 },
    /// The room that is left is kept for a larger task that comes first.
    BehindLarger { app: AppKey, memory_mb: i64 },
    /// There is room for only this many of the ask's tasks.
    PartialRoom { places: u64 },
    /// Delay scheduling does not yet let the ask take a node further away than `reach`.
    Delay { reach: LocalityScope, left: RemainingDelay },
    /// `count` tasks are being preempted for the ask's app or queue.
    PreemptingForApp { first: Box<TaskPreemption>, count: usize },
    /// The ask's queue or user has reached a limit.
    Limit(Box<ReachedLimit>),
}

/// What must still happen before delay scheduling lets an ask take nodes further away.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RemainingDelay {
    /// The ask has had this many of the scheduling opportunities that it needs.
    Offers { had: u64, needed: u64 },
    /// This much more time must pass.
    Time(Duration),
}

/// Sentences that say why an ask waits, and a fix if there is one.
type DetailAndFix = (String, Option<String>);

impl WaitReason {
    pub fn cause(&self) -> Cause {
        match self {
            Self::NoUsableNodes => Cause::NoUsableNodes,
            Self::ClusterFull | Self::PartialRoom { .. } => Cause::ClusterFull,
            Self::NoNodeFits => Cause::NoNodeFits,
            Self::BehindPriority(_) | Self::BehindOwnAsk(_) | Self::BehindLarger { .. } => Cause::BehindPriority,
            Self::Locality { .. } | Self::Delay { .. } | Self::StrictLocality => Cause::LocalityWait,
            Self::Preemption { .. } | Self::PreemptingForApp { .. } => Cause::AwaitingPreemption,
            Self::Partition => Cause::Partition,
            Self::Blacklisted => Cause::Blacklisted,
            Self::Reserved(_) | Self::PartitionReserved { .. } => Cause::Reserved,
            Self::Limit(limit) => limit.cause(),
            Self::Heartbeat => Cause::AwaitingHeartbeat,
        }
    }

    /// Puts the reason into words, with the figures as they are now.
    pub fn explanation(&self, state: &SchedulerState, ask: &PendingAsk) -> Explanation {
        let (mut detail, fix) = match *self {
            Self::NoUsableNodes => explanations::no_usable_nodes(state),
            Self::ClusterFull => explanations::cluster_full(state),
            Self::NoNodeFits => explanations::no_node_fits(state, ask),
            Self::BehindPriority(first) => explanations::behind_priority(state, ask, first),
            Self::BehindOwnAsk(first) => explanations::behind_own_ask(state, first),
            Self::Locality { deadline } => explanations::locality(state, ask, deadline),
            Self::Preemption { victim, node } => explanations::preemption(state, victim, node),
            Self::Heartbeat => explanations::heartbeat(state, ask),
            Self::PartialRoom { places } => explanations::partial_room(state, ask, places),
            Self::PartitionReserved { reserved_mb } => explanations::partition_reserved(reserved_mb),
            Self::BehindLarger { app, memory_mb } => explanations::behind_larger(app, memory_mb),
            Self::Partition => explanations::partition(state, ask),
            Self::Blacklisted => explanations::blacklisted(state, ask),
            Self::StrictLocality => explanations::strict_locality(state, ask),
            Self::Reserved(node) => explanations::reserved(state, ask, node),
            Self::Delay { reach, left } => explanations::delay(state, ask, reach, left),
            Self::PreemptingForApp { ref first, count } => explanations::preempting_for_app(state, first, count),
            Self::Limit(ref limit) => limit.explain(state, ask),
        };
        detail += &explanations::own_reservations(state, ask).unwrap_or_default();
        Explanation { cause: self.cause(), detail: detail.into(), fix: fix.map(Into::into) }
    }
}
