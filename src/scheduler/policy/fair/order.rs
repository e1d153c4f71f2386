//! Decides which queue or app is served first, and when one is below its share. Depending on the scheduling policy,
//! that goes by memory, by dominant resource or by age.

use std::mem::replace;

use super::FairPolicy;
use super::config::FairOrder;
use super::usage::{FairAppState, FairAppStatus};
use crate::model::task::Role;
use crate::scheduler::ids::AppKey;
use crate::scheduler::policy::calculator::{Calculator, ranked_shares};
use crate::scheduler::policy::serving_order::{Rank, sortable};
use crate::scheduler::state::resource_size::ResourceSize;

/// The figures by which an app or a queue is compared with its siblings.
#[derive(Clone, Copy)]
struct Schedulable {
    used: ResourceSize,
    demand: ResourceSize,
    min: ResourceSize,
    weight: f32,
    /// Breaks ties. It follows the order of submission among apps, and the order of paths among queues.
    id: u64,
}

impl Schedulable {
    /// The rank under YARN's `FairSharePolicy`. Those below their minimum share go first, then the others by memory
    /// used for their weight. Those without any demand go last.
    fn by_memory(self) -> Rank {
        let used = self.used.memory_mb as f64;
        let min_share = self.min.memory_mb.min(self.demand.memory_mb) as f64;
        let (class, figure) = match self.weight {
            _ if used < min_share => (0, used / min_share),
            weight if weight > 0.0 => (1, used / f64::from(weight)),
            _ => (2, used),
        };
        Rank {
            class: u64::from(self.demand == ResourceSize::ZERO) << 2 | class,
            first: sortable(figure),
            second: 0,
            id: self.id,
        }
    }

    /// The rank under YARN's `DominantResourceFairnessPolicy`. The needy go first, which are those below their minimum
    /// share in their dominant resource. The others go by dominant share for their weight.
    fn by_dominant_resource(self, cluster: ResourceSize) -> Rank {
        let used = self.used.amounts();
        let min = self.min.amounts();
        let whole = cluster.amounts();
        let share = |resource: usize| used[resource] as f64 / whole[resource].max(1) as f64;
        let mut resources = [0, 1, 2, 3, 4, 5];
        resources.sort_by(|one, other| share(*other).total_cmp(&share(*one)));
        let is_needy = used[resources[0]] < min[resources[0]];
        let figure = |resource: usize| {
            sortable(if is_needy {
                used[resource] as f64 / min[resource] as f64
            } else {
                share(resource) / f64::from(self.weight)
            })
        };
        Rank { class: u64::from(!is_needy), first: figure(resources[0]), second: figure(resources[1]), id: self.id }
    }

    fn rank(self, order: FairOrder, cluster: ResourceSize) -> Rank {
        match order {
            FairOrder::Fair => self.by_memory(),
            FairOrder::Drf => self.by_dominant_resource(cluster),
            FairOrder::Fifo => Rank { id: self.id, ..Rank::default() },
        }
    }
}

impl FairOrder {
    pub(super) fn calculator(self) -> Calculator {
        if self == Self::Drf { Calculator::Dominant } else { Calculator::Memory }
    }

    /// Whether `used` is less than `share`, by the measure of this scheduling policy.
    pub(super) fn is_below(self, cluster: ResourceSize, used: ResourceSize, share: ResourceSize) -> bool {
        match self {
            Self::Drf => ranked_shares(cluster, used)[0] < ranked_shares(cluster, share)[0],
            Self::Fair | Self::Fifo => used.memory_mb < share.memory_mb,
        }
    }
}

/// The position of the queue that a rank belongs to, which is in the low 32 bits of its id.
pub(super) fn queue_of(rank: Rank) -> usize {
    rank.id as u32 as usize
}

impl FairPolicy {
    pub(super) fn weight_of(&self, app_state: &FairAppState) -> f32 {
        if self.config.weighs_by_size { libm::log2(1.0 + app_state.demand.memory_mb as f64) as f32 } else { 1.0 }
    }

    /// An app's rank in its leaf, or `None` if it wants nothing. This uses the demand of the last update, so a new app
    /// is not served before the next update.
    pub(super) fn app_rank(&self, app: AppKey, app_state: &FairAppState) -> Option<Rank> {
        let &FairAppState { used, demand, .. } = app_state;
        let wants_more = app_state.status != FairAppStatus::NonRunnable
            && demand != used
            && app_state.groups.iter().any(|group| group.pending > 0);
        let schedulable =
            || Schedulable { used, demand, min: ResourceSize::ZERO, weight: self.weight_of(app_state), id: app.0 };
        wants_more.then(|| schedulable().rank(self.config.queues[app_state.leaf].order, self.cluster))
    }

    /// A queue's rank among its siblings. `None` for `root`, and for a queue that has nothing to serve.
    pub(super) fn queue_rank(&self, queue: usize) -> Option<Rank> {
        let settings = &self.config.queues[queue];
        let queue_state = &self.queues[queue];
        let order = self.config.queues[settings.parent.filter(|_| !queue_state.serving_order.is_empty())?].order;
        let id = u64::from(queue_state.ordinal) << 32 | queue as u64;
        Some(
            Schedulable {
                used: queue_state.used,
                demand: queue_state.demand(),
                min: settings.min,
                weight: settings.weight,
                id,
            }
            .rank(order, self.cluster),
        )
    }

    /// Updates the rank of an app and of every queue above it.
    pub(super) fn rerank_app(&mut self, app: AppKey) {
        let rank = self.apps.get(&app).and_then(|app_state| self.app_rank(app, app_state));
        let Some(app_state) = self.apps.get_mut(&app) else { return };
        let leaf = app_state.leaf;
        let queue_state = &mut self.queues[leaf];
        queue_state.serving_order.rerank(replace(&mut app_state.rank, rank), rank);
        let needs_master =
            || app_state.groups.iter().find(|group| group.pending > 0).is_some_and(|first| first.role == Role::Master);
        let rank = rank.filter(|_| queue_state.smallest_master.is_some() && !needs_master());
        queue_state.order_without_masters.rerank(replace(&mut app_state.rank_without_masters, rank), rank);
        self.rerank_upwards(leaf);
    }

    pub(super) fn rerank_upwards(&mut self, mut queue: usize) {
        while let Some(parent) = self.config.queues[queue].parent {
            let rank = self.queue_rank(queue);
            let before = replace(&mut self.queues[queue].rank, rank);
            self.queues[parent].serving_order.rerank(before, rank);
            queue = parent;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_needy_go_before_the_smaller_dominant_share() {
        let rank = |used, min| {
            Schedulable { used, demand: used, min, weight: 1.0, id: 0 }.rank(FairOrder::Drf, ResourceSize::new(8000, 8))
        };
        let x = rank(ResourceSize::new(4000, 3), ResourceSize::ZERO);
        assert!(x < rank(ResourceSize::new(2000, 5), ResourceSize::ZERO));
        assert!(x > rank(ResourceSize::new(2000, 5), ResourceSize::new(0, 6)));
    }
}
