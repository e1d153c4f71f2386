//! Decides which of several sibling queues, and which of the apps in a leaf, is served first.

use std::mem::replace;

use super::config::{AppOrder, CapacityConfig, CapacityQueueKind, QueueOrder};
use super::usage::{CapacityAppState, CapacityAppStatus};
use super::{CapacityPolicy, ROOT};
use crate::scheduler::ids::AppKey;
use crate::scheduler::policy::serving_order::{Rank, sortable};

/// A sort key of 32 bits that puts higher priorities first.
fn descending(priority: i32) -> u64 {
    (i64::from(i32::MAX) - i64::from(priority)) as u64
}

/// An app's rank under its leaf's ordering policy. Of two apps that tie, the older one goes first.
pub(super) fn app_rank(config: &CapacityConfig, app: AppKey, app_state: &CapacityAppState) -> Rank {
    let used = app_state.used.memory_mb as f64;
    let first = match config.queues[app_state.leaf].kind {
        CapacityQueueKind::Leaf(AppOrder::Fair) => sortable(used),
        CapacityQueueKind::Leaf(AppOrder::FairBySize) => {
            sortable(used / libm::log2(2.0_f64.max(1.0 + used + app_state.pending().memory_mb as f64)))
        }
        CapacityQueueKind::Leaf(AppOrder::Fifo) | CapacityQueueKind::Parent(..) => {
            descending(app_state.priority.narrow())
        }
    };
    Rank { first, id: app.0, ..Rank::default() }
}

impl CapacityPolicy {
    /// A queue's rank among its siblings.
    ///
    /// Queues without a guarantee go last. If the parent orders by priority, the queues below their guarantee go first,
    /// and then the higher priority. After that, the queue that uses less of its guarantee goes first, and then the one
    /// with the larger capacity.
    pub(super) fn queue_rank(&self, partition: usize, queue: usize, parent: usize) -> Rank {
        let config = &self.config;
        let usage = &self.usage[partition][queue];
        let total = self.usage[partition][ROOT].entitlement.guaranteed;
        let has_share = usage.entitlement.share > 0.0;
        let unit = if has_share {
            config.calculator.max(total, usage.entitlement.guaranteed, config.min_allocation)
        } else {
            total
        };
        let used_capacity = config.calculator.ratio(total, usage.used, unit);
        let precedence = match config.queues[parent].kind {
            CapacityQueueKind::Parent(QueueOrder::PriorityThenUtilisation, _) => {
                u64::from(has_share && used_capacity >= 1.0) << 32 | descending(config.queues[queue].priority)
            }
            _ => 0,
        };
        let first = sortable(used_capacity.into());
        let second = !sortable(usage.entitlement.capacity.into());
        Rank { class: u64::from(!has_share) << 33 | precedence, first, second, id: queue as u64 }
    }

    /// Updates the rank of an app and of every queue above it. Only an active app with pending tasks has a rank.
    pub(super) fn rerank_app(&mut self, app: AppKey) {
        let Some(app_state) = self.apps.get_mut(&app) else { return };
        let has_rank = app_state.status == CapacityAppStatus::Active && app_state.pending_tasks > 0;
        let rank = has_rank.then(|| app_rank(&self.config, app, app_state));
        let before = replace(&mut app_state.rank, rank);
        let partition = app_state.partition;
        let leaf = app_state.leaf;
        let usage = &mut self.usage[partition][leaf];
        usage.serving_order.rerank(before, rank);
        let ranked_apps = &mut usage.by_user[app_state.user].ranked_apps;
        *ranked_apps = *ranked_apps + usize::from(has_rank) - usize::from(before.is_some());
        self.rerank_upwards(partition, leaf);
    }

    pub(super) fn rerank_upwards(&mut self, partition: usize, leaf: usize) {
        let mut next = Some(leaf);
        while let Some(queue) = next {
            self.rerank_queue(partition, queue);
            next = self.config.queues[queue].parent;
        }
    }

    /// Updates a queue's rank in its parent's serving order. Only a queue with something to serve has a rank.
    pub(super) fn rerank_queue(&mut self, partition: usize, queue: usize) {
        let Some(parent) = self.config.queues[queue].parent else { return };
        let rank =
            (!self.usage[partition][queue].serving_order.is_empty()).then(|| self.queue_rank(partition, queue, parent));
        let before = replace(&mut self.usage[partition][queue].rank, rank);
        self.usage[partition][parent].serving_order.rerank(before, rank);
    }
}
