//! What the Capacity Scheduler is told, with every default and inherited value filled in.

mod arithmetic;
mod defaults;
mod mixed;
mod placement;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub use self::arithmetic::Entitlement;
pub use self::placement::Names;
use crate::model::app::AppPriority;
use crate::model::queue::QueuePath;
use crate::model::resources::Partition;
use crate::model::text::Text;
use crate::scheduler::policy::acl::Acl;
use crate::scheduler::policy::calculator::Calculator;
use crate::scheduler::state::size::Size;

#[derive(Clone, Debug)]
pub struct Config {
    /// `root` first, and each parent before its children.
    pub queues: Vec<Queue>,
    /// Kept in step with `queues` by [`Config::add`].
    pub names: Names,
    pub calculator: Calculator,
    /// Whether siblings may be in different modes, which changes how their shares are worked out.
    pub mixes_modes: bool,
    pub min_allocation: Size,
    pub max_allocation: Size,
    /// Unfinished apps, in the whole cluster.
    pub max_apps: u64,
    pub max_apps_per_queue: Option<u64>,
    pub parallel_apps_by_user: BTreeMap<Text, u64>,
    pub parallel_apps_per_user: Option<u64>,
    pub max_priority: AppPriority,
    pub mappings: Vec<Mapping>,
    /// Whether a mapping also applies to an app that names a queue.
    pub mappings_override: bool,
    pub enforces_acls: bool,
    pub labels_enabled: bool,
    pub masters_may_borrow: bool,
    pub locality: LocalityDelay,
    /// Tasks that one heartbeat may place. `None` is no limit.
    pub per_heartbeat: Option<u32>,
    /// Of those, the ones that are neither on a preferred host nor on its rack. At least 1.
    pub off_switch_per_heartbeat: u32,
    pub continues_looking: bool,
    pub preemption: Option<Preemption>,
    pub asynchrony: Option<Asynchrony>,
}

#[derive(Clone, Debug)]
pub struct Queue {
    pub path: QueuePath,
    /// Positions in [`Config::queues`].
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    pub kind: Kind,
    /// It gets nothing of a labelled partition that is left out.
    pub shares: BTreeMap<Partition, Share>,
    pub state: State,
    /// Among its siblings.
    pub priority: i32,
    /// `None` removes the cap.
    pub user_limit_factor: Option<f32>,
    pub min_user_percent: f32,
    pub user_weights: BTreeMap<Text, f32>,
    pub max_apps: Option<u64>,
    pub max_parallel_apps: Option<u64>,
    pub master_fraction: f32,
    pub default_priority: AppPriority,
    pub max_allocation: Size,
    pub submitters: Acl,
    pub administrators: Acl,
    /// Of an app that asks for none.
    pub lifetime: Option<Duration>,
    pub labels: Labels,
    pub default_label: Partition,
    pub is_preemptable: bool,
    /// What a leaf that this parent makes starts as.
    pub template: Option<Box<Queue>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Leaf(AppOrder),
    Parent(QueueOrder, Creation),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AppOrder {
    #[default]
    Fifo,
    Fair,
    FairBySize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum QueueOrder {
    #[default]
    Utilisation,
    PriorityThenUtilisation,
}

/// Whether a parent makes the children that apps ask for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Creation {
    #[default]
    Never,
    Legacy,
    Flexible,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Running,
    Stopped,
}

/// What a queue is given of one partition.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Share {
    pub capacity: Capacity,
    pub maximum: Maximum,
    /// In place of the queue's own.
    pub master_fraction: Option<f32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Capacity {
    #[default]
    Unset,
    Percent(f32),
    Weight(f32),
    Absolute(Size),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Maximum {
    #[default]
    Unset,
    Percent(f32),
    Absolute(Size),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Labels {
    All,
    Only(BTreeSet<Partition>),
}

impl Labels {
    pub fn include(&self, partition: &Partition) -> bool {
        partition.is_default() || !matches!(self, Self::Only(labels) if !labels.contains(partition))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mapping {
    pub applies_to: Party,
    /// It may hold `%user`, `%primary_group` or `%secondary_group`.
    pub queue: Text,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Party {
    Everyone,
    User(Text),
    Group(Text),
}

/// Counted in offers.
#[derive(Clone, Copy, Debug)]
pub struct LocalityDelay {
    pub node: i64,
    /// `None` makes it depend on how many places the request names.
    pub rack: Option<i64>,
    pub resets_on_rack: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Preemption {
    pub interval: Duration,
    pub wait_before_kill: Duration,
    /// Of the cluster.
    pub share_per_round: f32,
    /// How far above its guarantee a queue is left alone.
    pub dead_zone: f64,
    /// How much of the excess each round takes.
    pub termination_factor: f64,
    pub enforcement: Enforcement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Enforcement {
    Kill,
    /// Victims are marked killable, and run until their place is needed.
    Lazy,
    Observe,
}

#[derive(Clone, Copy, Debug)]
pub struct Asynchrony {
    /// Between one thread's sweeps.
    pub interval: Duration,
    pub threads: u32,
    /// The threads pause while more proposals than this wait.
    pub backlog: u32,
    /// A node that is silent for more heartbeats than this is skipped.
    pub silent_heartbeats: u32,
}
