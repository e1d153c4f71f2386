//! The Capacity Scheduler's default settings, and the settings that a queue inherits from its parent.

use std::collections::BTreeMap;

use super::{
    AccessibleLabels, AppOrder, CapacityConfig, CapacityQueueConfig, CapacityQueueKind, ConfiguredCapacity,
    ConfiguredQueueState, LocalityDelay, PartitionShare, QueueNameIndex,
};
use crate::model::app::AppPriority;
use crate::model::queue::QueuePath;
use crate::model::resources::Partition;
use crate::scheduler::policy::acl::Acl;
use crate::scheduler::policy::calculator::Calculator;
use crate::scheduler::state::resource_size::ResourceSize;

const MAX_ALLOCATION: ResourceSize = ResourceSize { memory_mb: 8192, vcores: 4, ..ResourceSize::UNLIMITED };

/// The default configuration has no queue yet, not even `root`.
impl Default for CapacityConfig {
    fn default() -> Self {
        Self {
            queues: Vec::new(),
            names: QueueNameIndex::default(),
            calculator: Calculator::Memory,
            mixes_modes: false,
            min_allocation: ResourceSize::new(1024, 1),
            max_allocation: MAX_ALLOCATION,
            max_apps: 10_000,
            max_apps_per_queue: None,
            parallel_apps_by_user: BTreeMap::new(),
            parallel_apps_per_user: None,
            max_priority: AppPriority(0),
            mappings: Vec::new(),
            mappings_override: false,
            enforces_acls: false,
            labels_enabled: false,
            masters_may_borrow: false,
            locality: LocalityDelay { node: 40, rack: None, resets_on_rack: true },
            per_heartbeat: Some(100),
            off_switch_per_heartbeat: 1,
            continues_looking: true,
            preemption: None,
            asynchrony: None,
        }
    }
}

impl CapacityQueueConfig {
    /// The root queue, with every setting at its default.
    pub fn root() -> Self {
        Self {
            path: "root".into(),
            parent: None,
            children: Vec::new(),
            kind: CapacityQueueKind::Leaf(AppOrder::Fifo),
            shares: BTreeMap::new(),
            state: ConfiguredQueueState::Running,
            priority: 0,
            user_limit_factor: Some(1.0),
            min_user_percent: 100.0,
            user_weights: BTreeMap::new(),
            max_apps: None,
            max_parallel_apps: None,
            master_fraction: 0.1,
            default_priority: AppPriority(0),
            max_allocation: MAX_ALLOCATION,
            submitters: Acl::Everyone,
            administrators: Acl::Everyone,
            lifetime: None,
            labels: AccessibleLabels::All,
            default_label: Partition::default(),
            is_preemptable: true,
            is_preemptable_within: true,
            template: None,
        }
    }

    /// A new leaf below this queue, which is at `position`. The leaf has no capacity, and only the settings that a
    /// child inherits.
    pub fn new_child(&self, position: usize, path: QueuePath) -> Self {
        Self {
            path,
            parent: Some(position),
            state: self.state,
            user_weights: self.user_weights.clone(),
            max_allocation: self.max_allocation,
            submitters: Acl::NOBODY,
            administrators: Acl::NOBODY,
            lifetime: self.lifetime,
            labels: self.labels.clone(),
            default_label: self.default_label.clone(),
            is_preemptable: self.is_preemptable,
            is_preemptable_within: self.is_preemptable_within,
            ..Self::root()
        }
    }

    /// Applies the defaults of flexible auto-creation: a weight of 1, and no limit on one user or on masters.
    pub fn flexible(self) -> Self {
        let share = PartitionShare { capacity: ConfiguredCapacity::Weight(1.0), ..PartitionShare::default() };
        Self { shares: [(Partition::default(), share)].into(), user_limit_factor: None, master_fraction: 1.0, ..self }
    }

    /// The queue's capacity settings for `partition`. They are unset if the queue has none.
    pub fn share(&self, partition: &Partition) -> PartitionShare {
        self.shares.get(partition).copied().unwrap_or_default()
    }

    pub fn is_leaf(&self) -> bool {
        matches!(self.kind, CapacityQueueKind::Leaf(_))
    }
}
