//! The reasons why an ask waits, and their explanations for users.

mod limit;
mod words;

use std::time::Duration;

pub use self::limit::{Bound, Limit, Remedy};
use super::keys::{AppKey, NodeKey};
use super::state::State;
use super::state::ask::{Ask, Spread, TaskRef};
use super::state::run::Preemption;
use crate::model::app::AskPriority;
use crate::model::cause::{Cause, Explanation};
use crate::model::time::Time;

/// Why an ask is still pending, as its policy reports it. A reason is more detailed than the model's [`Cause`], and is
/// only put into words when a user needs its [`Explanation`].
#[derive(Clone, Debug, PartialEq)]
pub enum Wait {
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
    Avoided,
    /// The only room is outside the hosts or racks that the ask is restricted to.
    Insists,
    /// The only room is on reserved nodes, such as this one.
    Reserved(NodeKey),
    /// A node has room, but reservations have used up the partition's size.
    Booked { reserved_mb: i64 },
    /// The room that is left is kept for a larger task that comes first.
    BehindLarger { app: AppKey, memory_mb: i64 },
    /// There is room for only this many of the ask's tasks.
    Scarce { places: u64 },
    /// Delay scheduling does not yet let the ask take a node further away than `reach`.
    Delay { reach: Spread, left: Patience },
    /// `count` tasks are being preempted for the ask's app or queue.
    Victims { first: Box<Preemption>, count: usize },
    /// The ask's queue or user has reached a limit.
    Limit(Box<Limit>),
}

/// What must still happen before delay scheduling lets an ask take nodes further away.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Patience {
    /// The ask has had this many of the scheduling opportunities that it needs.
    Offers { had: u64, needed: u64 },
    /// This much more time must pass.
    Time(Duration),
}

/// Sentences that say why an ask waits, and a fix if there is one.
type DetailAndFix = (String, Option<String>);

impl Wait {
    pub fn cause(&self) -> Cause {
        match self {
            Self::NoUsableNodes => Cause::NoUsableNodes,
            Self::ClusterFull | Self::Scarce { .. } => Cause::ClusterFull,
            Self::NoNodeFits => Cause::NoNodeFits,
            Self::BehindPriority(_) | Self::BehindOwnAsk(_) | Self::BehindLarger { .. } => Cause::BehindPriority,
            Self::Locality { .. } | Self::Delay { .. } | Self::Insists => Cause::LocalityWait,
            Self::Preemption { .. } | Self::Victims { .. } => Cause::AwaitingPreemption,
            Self::Partition => Cause::Partition,
            Self::Avoided => Cause::Blacklisted,
            Self::Reserved(_) | Self::Booked { .. } => Cause::Reserved,
            Self::Limit(limit) => limit.cause(),
            Self::Heartbeat => Cause::AwaitingHeartbeat,
        }
    }

    /// Puts the reason into words, with the figures as they are now.
    pub fn explanation(&self, state: &State, ask: &Ask) -> Explanation {
        let (mut detail, fix) = match *self {
            Self::NoUsableNodes => words::no_usable_nodes(state),
            Self::ClusterFull => words::cluster_full(state),
            Self::NoNodeFits => words::no_node_fits(state, ask),
            Self::BehindPriority(first) => words::behind_priority(state, ask, first),
            Self::BehindOwnAsk(first) => words::behind_own_ask(state, first),
            Self::Locality { deadline } => words::locality(state, ask, deadline),
            Self::Preemption { victim, node } => words::preemption(state, victim, node),
            Self::Heartbeat => words::heartbeat(state, ask),
            Self::Scarce { places } => words::partial_room(state, ask, places),
            Self::Booked { reserved_mb } => words::partition_reserved(reserved_mb),
            Self::BehindLarger { app, memory_mb } => words::behind_larger(app, memory_mb),
            Self::Partition => words::partition(state, ask),
            Self::Avoided => words::blacklisted(state, ask),
            Self::Insists => words::strict_locality(state, ask),
            Self::Reserved(node) => words::reserved(state, ask, node),
            Self::Delay { reach, left } => words::delay(state, ask, reach, left),
            Self::Victims { ref first, count } => words::preempting_for_app(state, first, count),
            Self::Limit(ref limit) => limit.explain(state, ask),
        };
        detail += &words::own_reservations(state, ask).unwrap_or_default();
        Explanation { cause: self.cause(), detail: detail.into(), fix: fix.map(Into::into) }
    }
}
