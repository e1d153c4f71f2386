//! The configuration of the Capacity Scheduler, with every default and inherited value filled in.

mod defaults;
mod entitlements;
mod mapping;
mod mixed_modes;
mod placement;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub use self::entitlements::Entitlement;
pub use self::mapping::{MappingAction, MappingFallback, MappingSubject, QueueCreation, QueueMapping};
pub use self::placement::QueueNameIndex;
use crate::model::app::AppPriority;
use crate::model::queue::QueuePath;
use crate::model::resources::Partition;
use crate::model::text::Text;
use crate::scheduler::policy::acl::Acl;
use crate::scheduler::policy::calculator::Calculator;
use crate::scheduler::state::resource_size::ResourceSize;

/// The Capacity Scheduler's settings for the whole cluster, and its tree of queues.
#[derive(Clone, Debug)]
pub struct CapacityConfig {
    /// All the queues, with `root` first and each parent before its children.
    pub queues: Vec<CapacityQueueConfig>,
    /// An index of `queues` by name, which [`CapacityConfig::add`] keeps up to date.
    pub names: QueueNameIndex,
    pub calculator: Calculator,
    /// Whether siblings may mix percentages, weights and absolute capacities, which changes how their shares are
    /// calculated. It is the opposite of `legacy-queue-mode.enabled`.
    pub mixes_modes: bool,
    pub min_allocation: ResourceSize,
    pub max_allocation: ResourceSize,
    /// The most unfinished apps that the whole cluster accepts.
    pub max_apps: u64,
    /// `global-queue-max-application`: the most unfinished apps in a leaf that sets no limit itself.
    pub max_apps_per_queue: Option<u64>,
    /// The most apps that each named user may run at once.
    pub parallel_apps_by_user: BTreeMap<Text, u64>,
    /// The most apps that any other user may run at once.
    pub parallel_apps_per_user: Option<u64>,
    pub max_priority: AppPriority,
    pub mappings: Vec<QueueMapping>,
    /// Whether a mapping also applies to an app that names a queue.
    pub mappings_override: bool,
    pub enforces_acls: bool,
    pub labels_enabled: bool,
    /// Whether a master that asks for no label may run on an idle node of a non-exclusive partition.
    pub masters_may_borrow: bool,
    pub locality: LocalityDelay,
    /// The most tasks that one heartbeat may place. `None` means no limit.
    pub per_heartbeat: Option<u32>,
    /// The most tasks that one heartbeat may place neither on a preferred host nor on its rack. It is at least 1.
    pub off_switch_per_heartbeat: u32,
    /// `reservations-continue-look-all-nodes`: whether an app at its limit may give up a reservation to use another
    /// node.
    pub continues_looking: bool,
    /// `None` if preemption is off.
    pub preemption: Option<CapacityPreemptionConfig>,
    /// `None` if scheduling happens at heartbeats.
    pub asynchrony: Option<AsyncScheduling>,
}

/// The settings of one queue of the Capacity Scheduler.
#[derive(Clone, Debug)]
pub struct CapacityQueueConfig {
    pub path: QueuePath,
    /// The parent's position in [`CapacityConfig::queues`]. `None` for `root`.
    pub parent: Option<usize>,
    /// The children's positions in [`CapacityConfig::queues`].
    pub children: Vec<usize>,
    pub kind: CapacityQueueKind,
    /// The queue's capacity in each partition. It gets nothing of a labelled partition that has no entry here.
    pub shares: BTreeMap<Partition, PartitionShare>,
    pub state: ConfiguredQueueState,
    /// The queue's priority among its siblings.
    pub priority: i32,
    /// How many times the queue's guarantee one user may use. `None` removes that cap.
    pub user_limit_factor: Option<f32>,
    /// `minimum-user-limit-percent`, from 0 to 100.
    pub min_user_percent: f32,
    pub user_weights: BTreeMap<Text, f32>,
    pub max_apps: Option<u64>,
    pub max_parallel_apps: Option<u64>,
    /// `maximum-am-resource-percent`, which despite its name is a fraction of 1.
    pub master_fraction: f32,
    pub default_priority: AppPriority,
    pub max_allocation: ResourceSize,
    pub submitters: Acl,
    pub administrators: Acl,
    /// How long an app may live if it asks for no lifetime itself.
    pub lifetime: Option<Duration>,
    pub labels: AccessibleLabels,
    pub default_label: Partition,
    pub is_preemptable: bool,
    /// Whether the queue's apps may be preempted for each other, provided that it `is_preemptable` at all.
    pub is_preemptable_within: bool,
    /// The settings that a leaf starts with when this parent creates it automatically.
    pub template: Option<Box<CapacityQueueConfig>>,
}

/// Whether a queue holds apps or other queues, with the settings that apply only to that kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CapacityQueueKind {
    Leaf(AppOrder),
    Parent(QueueOrder, AutoCreation),
}

/// A leaf's `ordering-policy`: the order in which it serves its apps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AppOrder {
    /// The highest priority first, then the oldest.
    #[default]
    Fifo,
    /// The app that uses the least memory first.
    Fair,
    /// Like `Fair`, but weighted in favour of the apps with a large demand.
    FairBySize,
}

/// A parent's `ordering-policy`: the order in which it serves its children.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum QueueOrder {
    #[default]
    Utilisation,
    PriorityThenUtilisation,
}

/// Whether a parent automatically creates the child queues that apps ask for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AutoCreation {
    #[default]
    Never,
    /// `auto-create-child-queue`: it creates only leaves, directly below itself.
    Legacy,
    /// `auto-queue-creation-v2`: it may also create one parent between itself and a new leaf.
    Flexible,
    /// The queue is such a parent in between, so it creates only leaves.
    FlexibleLeaves,
}

/// A queue's `state` setting. A stopped queue accepts no new apps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ConfiguredQueueState {
    #[default]
    Running,
    Stopped,
}

/// A queue's capacity settings for one partition.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PartitionShare {
    pub capacity: ConfiguredCapacity,
    pub maximum: ConfiguredMaximum,
    /// Overrides the queue's own `master_fraction` in this partition.
    pub master_fraction: Option<f32>,
}

/// A queue's `capacity` setting: its guarantee, as a percentage of its parent's, as a weight among its siblings, or as
/// an amount.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ConfiguredCapacity {
    #[default]
    Unset,
    Percent(f32),
    Weight(f32),
    Absolute(ResourceSize),
}

/// A queue's `maximum-capacity` setting, as a percentage of its parent's maximum or as an amount.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ConfiguredMaximum {
    #[default]
    Unset,
    Percent(f32),
    Absolute(ResourceSize),
}

/// A queue's `accessible-node-labels`.
#[derive(Clone, Debug, PartialEq)]
pub enum AccessibleLabels {
    All,
    Only(BTreeSet<Partition>),
}

impl AccessibleLabels {
    /// Whether the queue may use `partition`. Every queue may use the default partition.
    pub fn include(&self, partition: &Partition) -> bool {
        partition.is_default() || !matches!(self, Self::Only(labels) if !labels.contains(partition))
    }
}

/// How many offers a request misses before it accepts a node further from its preferred hosts.
#[derive(Clone, Copy, Debug)]
pub struct LocalityDelay {
    /// `node-locality-delay`: the offers to miss before it accepts another node on a preferred rack.
    pub node: i64,
    /// `rack-locality-additional-delay`: the further offers to miss before it accepts any node. `None` makes the delay
    /// depend on how many hosts and racks the request names.
    pub rack: Option<i64>,
    /// `rack-locality-full-reset`: whether a rack-local task restarts the count, as a node-local one does.
    pub resets_on_rack: bool,
}

/// The settings of the preemption monitor, YARN's `ProportionalCapacityPreemptionPolicy`.
#[derive(Clone, Copy, Debug)]
pub struct CapacityPreemptionConfig {
    /// The time between two rounds.
    pub interval: Duration,
    /// How long after its warning a task may be stopped.
    pub wait_before_kill: Duration,
    /// The largest fraction of the cluster that one round may preempt.
    pub share_per_round: f32,
    /// How far above its guarantee a queue is left alone, as a fraction of that guarantee.
    pub dead_zone: f64,
    /// The fraction of a queue's excess that each round takes.
    pub termination_factor: f64,
    pub enforcement: PreemptionMode,
    /// `None` if no app is preempted for another app of its own queue.
    pub within_queues: Option<WithinQueueConfig>,
}

/// The settings of preemption between the apps of one leaf. YARN calls it intra-queue preemption.
#[derive(Clone, Copy, Debug)]
pub struct WithinQueueConfig {
    /// A leaf that uses less than this fraction of its guarantee is left alone.
    pub least_use: f32,
    /// The largest fraction of a leaf's guarantee that one round may preempt.
    pub share_per_round: f32,
    pub order: WithinQueueOrder,
}

/// Which claim comes first when one app of a leaf is preempted for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WithinQueueOrder {
    /// No user is taken down to their user limit, whatever the priorities.
    UserLimitFirst,
    PriorityFirst,
}

/// What the preemption monitor does with the tasks that it chooses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PreemptionMode {
    /// Victims are warned, and killed after the wait.
    Kill,
    /// Victims are marked killable, and run until their place is needed.
    Lazy,
    /// Nothing is preempted. This is `observe_only`.
    Observe,
}

/// The settings of asynchronous scheduling, in which threads sweep over the nodes without waiting for heartbeats.
#[derive(Clone, Copy, Debug)]
pub struct AsyncScheduling {
    /// The pause between two sweeps of one thread.
    pub interval: Duration,
    pub threads: u32,
    /// The threads pause while more than this many proposals wait to be committed.
    pub backlog: u32,
    /// A node is skipped if it has missed more than this many heartbeats.
    pub silent_heartbeats: u32,
}
