//! The Fair Scheduler's default settings, and the settings that a queue inherits from its parent.

use std::collections::BTreeMap;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::{
    Assignments, FairConfig, FairLocalityDelay, FairOrder, FairPlacementRule, FairQueueConfig, FairQueueDefaults,
    FairQueueOrigin, MaxResources,
};
use crate::model::queue::{QueueKind, QueuePath};
use crate::scheduler::policy::acl::Acl;
use crate::scheduler::state::resource_size::ResourceSize;

/// The default configuration has no queue yet, not even `root`.
impl Default for FairConfig {
    fn default() -> Self {
        Self {
            queues: Vec::new(),
            positions: FxHashMap::default(),
            defaults: FairQueueDefaults {
                max: MaxResources::Fixed(ResourceSize::UNLIMITED),
                max_running_apps: None,
                master_share: Some(0.5),
                order: FairOrder::Fair,
                masters_are_preemptable: true,
            },
            rules: FairPlacementRule::standard(true, true),
            running_apps_by_user: BTreeMap::new(),
            running_apps_per_user: None,
            min_allocation: ResourceSize::new(1024, 1),
            max_allocation: ResourceSize { memory_mb: 8192, vcores: 4, ..ResourceSize::UNLIMITED },
            increment: ResourceSize::new(1024, 1),
            update_interval: Duration::from_millis(500),
            weighs_by_size: false,
            per_heartbeat: Assignments::AtMost(1),
            delay: FairLocalityDelay::Off,
            continuous: None,
            preemption: None,
            reservable_nodes: 0.05,
            reservation_threshold: ResourceSize::new(2048, 2),
        }
    }
}

impl FairConfig {
    /// The root queue, with every setting at its default.
    pub fn root(&self) -> FairQueueConfig {
        FairQueueConfig {
            path: "root".into(),
            parent: None,
            children: Vec::new(),
            kind: QueueKind::Parent,
            origin: FairQueueOrigin::Declared,
            weight: 1.0,
            min: ResourceSize::ZERO,
            max: self.defaults.max,
            child_max: None,
            max_allocation: self.max_allocation,
            max_running_apps: self.defaults.max_running_apps,
            master_share: self.defaults.master_share,
            order: self.defaults.order,
            min_share_timeout: None,
            fair_share_timeout: None,
            fair_share_threshold: 0.5,
            is_preemptable: true,
            masters_are_preemptable: self.defaults.masters_are_preemptable,
            submitters: Acl::Everyone,
            administrators: Acl::Everyone,
        }
    }

    /// A new leaf below `parent`, with only the defaults and the settings that it inherits.
    pub fn child_of(&self, parent: usize, path: QueuePath) -> FairQueueConfig {
        let above = &self.queues[parent];
        FairQueueConfig {
            path,
            parent: Some(parent),
            kind: QueueKind::Leaf,
            max_allocation: above.max_allocation,
            min_share_timeout: above.min_share_timeout,
            fair_share_timeout: above.fair_share_timeout,
            fair_share_threshold: above.fair_share_threshold,
            is_preemptable: above.is_preemptable,
            submitters: Acl::NOBODY,
            administrators: Acl::NOBODY,
            ..self.root()
        }
    }
}

impl FairOrder {
    /// Whether a queue with this scheduling policy may have a child with the policy `child`.
    pub fn allows(self, child: Self) -> bool {
        !matches!((self, child), (Self::Fifo, _) | (Self::Fair, Self::Drf))
    }
}
