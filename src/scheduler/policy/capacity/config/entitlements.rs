//! Calculates each queue's guarantee, its maximum and its limits on apps from the configuration.
//!
//! Each calculation uses `f32` or `f64` where YARN does, because the results depend on the precision.

use super::{CapacityConfig, CapacityQueueConfig, ConfiguredCapacity, ConfiguredMaximum};
use crate::model::resources::Partition;
use crate::scheduler::state::resource_size::ResourceSize;

/// A queue's guarantee and maximum in one partition, for the partition's current size.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Entitlement {
    pub guaranteed: ResourceSize,
    /// The queue's own maximum. It may be above its parent's, which still applies.
    pub max: ResourceSize,
    /// The guarantee, as a fraction of the partition.
    pub share: f32,
    /// The guarantee, as a fraction of the parent's.
    pub capacity: f32,
    /// The maximum, as a fraction of the partition.
    pub max_share: f32,
}

/// How many unfinished apps a leaf accepts, in all and from one user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AppLimits {
    pub queue: u64,
    pub user: u64,
}

/// The sums of the weights and of the absolute capacities of a parent's children.
struct SiblingTotals {
    weight: f32,
    absolute: ResourceSize,
}

impl CapacityConfig {
    /// The entitlement of each queue in `partition`, whose size is `total`.
    pub fn entitlements(&self, partition: &Partition, total: ResourceSize) -> Vec<Entitlement> {
        let mut all = vec![Entitlement::default(); self.queues.len()];
        for (position, queue) in self.queues.iter().enumerate() {
            if queue.parent.is_none() {
                let max_share = max_fraction(queue.share(partition).maximum);
                all[position] = Entitlement { guaranteed: total, max: total, share: 1.0, capacity: 1.0, max_share };
            }
            if self.mixes_modes {
                self.divide_mixed(position, partition, total, &mut all);
                continue;
            }
            let sibling_totals = self.sibling_totals(queue, partition);
            let parent = all[position];
            for &child in &queue.children {
                if partition.is_default() || self.queues[child].shares.contains_key(partition) {
                    all[child] = self.entitlement(child, partition, total, &parent, &sibling_totals);
                }
            }
        }
        all
    }

    fn sibling_totals(&self, parent: &CapacityQueueConfig, partition: &Partition) -> SiblingTotals {
        let mut totals = SiblingTotals { weight: 0.0, absolute: ResourceSize::ZERO };
        for &child in &parent.children {
            match self.queues[child].share(partition).capacity {
                ConfiguredCapacity::Weight(weight) => totals.weight += weight,
                ConfiguredCapacity::Absolute(size) => totals.absolute += size,
                ConfiguredCapacity::Unset | ConfiguredCapacity::Percent(_) => {}
            }
        }
        totals
    }

    fn entitlement(
        &self,
        queue: usize,
        partition: &Partition,
        total: ResourceSize,
        parent: &Entitlement,
        siblings: &SiblingTotals,
    ) -> Entitlement {
        let asked = self.queues[queue].share(partition);
        let capacity = match asked.capacity {
            ConfiguredCapacity::Absolute(size) => {
                let guaranteed = self.scaled_to_fit(size, siblings.absolute, parent.guaranteed, total);
                let max_of = |queue| self.absolute_max(queue, partition);
                let own = max_of(queue).unwrap_or(parent.max);
                let above = self.queues[queue].parent.and_then(max_of).unwrap_or(parent.max);
                return self.absolute(guaranteed, self.calculator.min(total, own, above), parent, total);
            }
            ConfiguredCapacity::Percent(percent) => percent / 100.0,
            ConfiguredCapacity::Weight(weight) if siblings.weight > 0.0 => weight / siblings.weight,
            ConfiguredCapacity::Weight(_) | ConfiguredCapacity::Unset => 0.0,
        };
        let share = capacity * parent.share;
        let max_share = max_fraction(asked.maximum) * parent.max_share;
        Entitlement { guaranteed: part_of(total, share), max: part_of(total, max_share), share, capacity, max_share }
    }

    /// Scales an absolute capacity down if the siblings together ask for more than `room`. Every resource is then
    /// scaled, even one of which there was enough.
    fn scaled_to_fit(
        &self,
        size: ResourceSize,
        asked: ResourceSize,
        room: ResourceSize,
        total: ResourceSize,
    ) -> ResourceSize {
        if total == ResourceSize::ZERO || self.calculator.compare(total, room, asked).is_ge() {
            return size;
        }
        let size = size.amounts();
        let asked = asked.amounts();
        let room = room.amounts();
        ResourceSize::from_amounts(std::array::from_fn(|index| match asked[index] {
            0 => size[index],
            asked => (size[index] as f32 * (room[index] as f32 / asked as f32)) as i64,
        }))
    }

    /// The entitlement of a queue with an absolute capacity, whose fractions are derived from its amounts.
    fn absolute(
        &self,
        guaranteed: ResourceSize,
        max: ResourceSize,
        parent: &Entitlement,
        total: ResourceSize,
    ) -> Entitlement {
        let capacity = self.fraction(total, guaranteed, parent.guaranteed);
        let max_share = self.fraction(total, max, parent.max) * parent.max_share;
        Entitlement { guaranteed, max, share: capacity * parent.share, capacity, max_share }
    }

    /// `part` as a fraction of `whole`. It is zero if `whole` or the partition is empty.
    pub(super) fn fraction(&self, total: ResourceSize, part: ResourceSize, whole: ResourceSize) -> f32 {
        Some(self.calculator.ratio(total, part, whole))
            .filter(|ratio| ratio.is_finite() && total != ResourceSize::ZERO)
            .unwrap_or(0.0)
    }

    /// A queue's absolute maximum as it is configured. A queue that has an absolute capacity but no such maximum
    /// inherits its parent's.
    pub fn absolute_max(&self, queue: usize, partition: &Partition) -> Option<ResourceSize> {
        for share in self.self_and_ancestors(queue).map(|queue| queue.share(partition)) {
            match (share.maximum, share.capacity) {
                (ConfiguredMaximum::Absolute(max), _) => return Some(max),
                (_, ConfiguredCapacity::Absolute(min)) if min != ResourceSize::ZERO => {}
                _ => return None,
            }
        }
        None
    }

    /// The limits on the number of apps in a leaf. `best_share` is the leaf's largest [`Entitlement::share`] in any
    /// partition.
    pub fn app_limits(&self, leaf: usize, best_share: f32) -> AppLimits {
        let leaf = &self.queues[leaf];
        let is_absolute = leaf.shares.values().any(|share| matches!(share.capacity, ConfiguredCapacity::Absolute(_)));
        let base = self.max_apps_per_queue.map_or(self.max_apps, |each| each.min(self.max_apps));
        let queue = leaf.max_apps.unwrap_or(match self.max_apps_per_queue {
            Some(_) if !is_absolute => base,
            _ => (base as f32 * best_share) as u64,
        });
        let of_one_user = |factor: f32| (queue as f32 * (leaf.min_user_percent / 100.0) * factor) as u64;
        AppLimits { queue, user: leaf.user_limit_factor.map_or(queue, of_one_user).min(queue) }
    }
}

fn max_fraction(maximum: ConfiguredMaximum) -> f32 {
    match maximum {
        ConfiguredMaximum::Percent(percent) => percent.max(0.0) / 100.0,
        ConfiguredMaximum::Unset | ConfiguredMaximum::Absolute(_) => 1.0,
    }
}

fn part_of(total: ResourceSize, fraction: f32) -> ResourceSize {
    total.map(|amount| (amount as f64 * f64::from(fraction)) as i64).min_each(ResourceSize::UNLIMITED)
}
