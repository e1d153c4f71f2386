//! What the Fair Scheduler is told, with every default and inherited value filled in.

mod defaults;
mod placement;
mod shares;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use rustc_hash::FxHashMap;

pub use self::placement::{Rule, Target};
pub use self::shares::{Claim, divide};
use crate::model::queue::{QueueKind, QueuePath};
use crate::model::text::Text;
use crate::scheduler::policy::acl::Acl;
use crate::scheduler::state::size::Size;

#[derive(Clone, Debug)]
pub struct Config {
    /// `root` first, and each parent before its children.
    pub queues: Vec<Queue>,
    /// Kept in step with `queues` by [`Config::add`].
    pub positions: FxHashMap<QueuePath, usize>,
    pub defaults: Defaults,
    /// The first that gives a queue decides.
    pub rules: Vec<Rule>,
    pub running_apps_by_user: BTreeMap<Text, u64>,
    pub running_apps_per_user: Option<u64>,
    pub min_allocation: Size,
    pub max_allocation: Size,
    pub increment: Size,
    /// Zero updates demands and shares at every change.
    pub update_interval: Duration,
    pub weighs_by_size: bool,
    pub per_heartbeat: Assignments,
    pub delay: Delay,
    /// The pause between passes of continuous scheduling, if that is on.
    pub continuous: Option<Duration>,
    pub preemption: Option<Preemption>,
    /// The share of nodes that one app may reserve.
    pub reservable_nodes: f32,
    /// Nothing smaller reserves a node.
    pub reservation_threshold: Size,
}

/// What a queue has where it says nothing itself, whatever its parent has.
#[derive(Clone, Debug)]
pub struct Defaults {
    pub max: Ceiling,
    pub max_running_apps: Option<u64>,
    pub master_share: Option<f32>,
    pub order: Order,
    pub masters_are_preemptable: bool,
}

#[derive(Clone, Debug)]
pub struct Queue {
    pub path: QueuePath,
    /// Positions in [`Config::queues`].
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    pub kind: QueueKind,
    pub origin: Origin,
    pub weight: f32,
    pub min: Size,
    pub max: Ceiling,
    /// Of each child that is made for an app.
    pub child_max: Option<Ceiling>,
    pub max_allocation: Size,
    pub max_running_apps: Option<u64>,
    /// `None` turns the check off.
    pub master_share: Option<f32>,
    pub order: Order,
    /// `None` is never.
    pub min_share_timeout: Option<Duration>,
    pub fair_share_timeout: Option<Duration>,
    pub fair_share_threshold: f32,
    pub is_preemptable: bool,
    pub masters_are_preemptable: bool,
    pub submitters: Acl,
    pub administrators: Acl,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Declared,
    /// Made for an app, and deleted when it is found empty.
    Dynamic,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ceiling {
    /// [`Size::UNLIMITED`] where there is none.
    Fixed(Size),
    /// Fractions of the whole cluster.
    OfCluster { memory: f64, vcores: f64, extras: f64 },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    Fair,
    Drf,
    Fifo,
}

/// How many tasks one heartbeat may place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assignments {
    AtMost(u32),
    HalfOfFree,
    Unlimited,
}

/// How long an ask holds out for its hosts, and then for their racks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Delay {
    Off,
    /// In offers, as shares of the number of nodes.
    Offers {
        node: f32,
        rack: f32,
    },
    Time {
        node: Duration,
        rack: Duration,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Preemption {
    /// Nothing is preempted unless the cluster is fuller than this.
    pub utilisation: f32,
    pub wait_before_kill: Duration,
    /// Before an app that has had its turn is looked at again.
    pub cool_down: Duration,
}
