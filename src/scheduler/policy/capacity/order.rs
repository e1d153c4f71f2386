//! Who is served first: among sibling queues, and among the apps of a leaf.

use std::mem::replace;

use super::books::{Standing, Tenant};
use super::config::{AppOrder, Config, Kind, QueueOrder};
use super::{Capacity, ROOT};
use crate::scheduler::keys::AppKey;
use crate::scheduler::policy::line::{Rank, sortable};

/// Sorts higher priorities first, in 32 bits.
fn descending(priority: i32) -> u64 {
    (i64::from(i32::MAX) - i64::from(priority)) as u64
}

pub(super) fn app_rank(config: &Config, app: AppKey, tenant: &Tenant) -> Rank {
    let used = tenant.used.memory_mb as f64;
    let first = match config.queues[tenant.leaf].kind {
        Kind::Leaf(AppOrder::Fair) => sortable(used),
        Kind::Leaf(AppOrder::FairBySize) => {
            sortable(used / libm::log2(2.0_f64.max(1.0 + used + tenant.pending().memory_mb as f64)))
        }
        Kind::Leaf(AppOrder::Fifo) | Kind::Parent(..) => descending(tenant.priority.0),
    };
    Rank { first, id: app.0, ..Rank::default() }
}

impl Capacity {
    pub(super) fn queue_rank(&self, partition: usize, queue: usize, parent: usize) -> Rank {
        let config = &self.config;
        let lane = &self.lanes[partition][queue];
        let total = self.lanes[partition][ROOT].due.guaranteed;
        let has_share = lane.due.share > 0.0;
        let unit =
            if has_share { config.calculator.max(total, lane.due.guaranteed, config.min_allocation) } else { total };
        let usage = config.calculator.ratio(total, lane.used, unit);
        let precedence = match config.queues[parent].kind {
            Kind::Parent(QueueOrder::PriorityThenUtilisation, _) => {
                u64::from(has_share && usage >= 1.0) << 32 | descending(config.queues[queue].priority)
            }
            _ => 0,
        };
        let first = sortable(usage.into());
        let second = !sortable(lane.due.capacity.into());
        Rank { class: u64::from(!has_share) << 33 | precedence, first, second, id: queue as u64 }
    }

    pub(super) fn reseat_app(&mut self, app: AppKey) {
        let Some(tenant) = self.tenants.get_mut(&app) else { return };
        let is_in_line = tenant.standing == Standing::Active && tenant.pending_tasks > 0;
        let seat = is_in_line.then(|| app_rank(&self.config, app, tenant));
        let before = replace(&mut tenant.seat, seat);
        let partition = tenant.partition;
        let leaf = tenant.leaf;
        let lane = &mut self.lanes[partition][leaf];
        lane.line.reseat(before, seat);
        let in_line = &mut lane.holdings[tenant.user].apps_in_line;
        *in_line = *in_line + usize::from(is_in_line) - usize::from(before.is_some());
        self.reseat_upwards(partition, leaf);
    }

    pub(super) fn reseat_upwards(&mut self, partition: usize, leaf: usize) {
        let mut next = Some(leaf);
        while let Some(queue) = next {
            self.reseat_queue(partition, queue);
            next = self.config.queues[queue].parent;
        }
    }

    pub(super) fn reseat_queue(&mut self, partition: usize, queue: usize) {
        let Some(parent) = self.config.queues[queue].parent else { return };
        let seat = (!self.lanes[partition][queue].line.is_empty()).then(|| self.queue_rank(partition, queue, parent));
        let before = replace(&mut self.lanes[partition][queue].seat, seat);
        self.lanes[partition][parent].line.reseat(before, seat);
    }
}
