//! Why an ask waits.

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

#[derive(Clone, Debug, PartialEq)]
pub enum Wait {
    NoUsableNodes,
    ClusterFull,
    NoNodeFits,
    /// The most urgent level with pending tasks.
    BehindPriority(AskPriority),
    BehindOwnAsk(TaskRef),
    Locality {
        deadline: Option<Time>,
    },
    Preemption {
        victim: TaskRef,
        node: NodeKey,
    },
    Heartbeat,
    /// The only room is in partitions that it may not use.
    Partition,
    /// The only room is on hosts that its app refuses.
    Avoided,
    /// The only room is too far from the hosts that it insists on.
    Insists,
    /// The only room is on reserved nodes, such as this.
    Reserved(NodeKey),
    /// A node has room, but reservations have used up the partition's size.
    Booked {
        reserved_mb: i64,
    },
    /// The room that is left is kept for a larger task that comes first.
    BehindLarger {
        app: AppKey,
        memory_mb: i64,
    },
    /// There is room for only this many of its tasks.
    Scarce {
        places: u64,
    },
    /// It takes no node beyond `reach` yet.
    Delay {
        reach: Spread,
        left: Patience,
    },
    /// Tasks are being preempted for its app or its queue.
    Victims {
        first: Box<Preemption>,
        count: usize,
    },
    Limit(Box<Limit>),
}

/// How far an ask is from taking nodes further away.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Patience {
    Offers { had: u64, needed: u64 },
    Time(Duration),
}

/// What is so, and what would change it.
type Words = (String, Option<String>);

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
            Self::Scarce { places } => words::scarce(state, ask, places),
            Self::Booked { reserved_mb } => words::booked(reserved_mb),
            Self::BehindLarger { app, memory_mb } => words::behind_larger(app, memory_mb),
            Self::Partition => words::partition(state, ask),
            Self::Avoided => words::avoided(state, ask),
            Self::Insists => words::insists(state, ask),
            Self::Reserved(node) => words::reserved(state, ask, node),
            Self::Delay { reach, left } => words::delay(state, ask, reach, left),
            Self::Victims { ref first, count } => words::victims(state, first, count),
            Self::Limit(ref limit) => limit.words(state, ask),
        };
        detail += &words::own_reservations(state, ask).unwrap_or_default();
        Explanation { cause: self.cause(), detail: detail.into(), fix: fix.map(Into::into) }
    }
}
