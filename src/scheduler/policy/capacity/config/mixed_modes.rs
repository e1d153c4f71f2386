//! Divides a parent's resources among children that mix absolute capacities, percentages and weights.
//!
//! Absolute amounts are given out first, percentages apply to what those leave, and weights share the rest.

use super::{CapacityConfig, ConfiguredCapacity, ConfiguredMaximum, Entitlement, PartitionShare};
use crate::model::resources::Partition;
use crate::scheduler::state::resource_size::ResourceSize;

impl CapacityConfig {
    /// Fills in the entries of `all` for the children of `parent`, whose own entry must be known already.
    pub(super) fn divide_mixed(
        &self,
        parent: usize,
        partition: &Partition,
        total: ResourceSize,
        all: &mut [Entitlement],
    ) {
        let takes_part = |child: &usize| partition.is_default() || self.queues[*child].shares.contains_key(partition);
        let children: Vec<usize> = self.queues[parent].children.iter().copied().filter(takes_part).collect();
        let shares: Vec<PartitionShare> = children.iter().map(|&child| self.queues[child].share(partition)).collect();
        let of_parent = all[parent];
        let parent_guarantee = of_parent.guaranteed.amounts();
        let parent_max = of_parent.max.amounts();
        let by_resource: [_; 6] =
            std::array::from_fn(|resource| divide(&shares, resource, parent_guarantee[resource], parent_max[resource]));
        let fraction = |part, whole| self.fraction(total, part, whole);
        for (index, child) in children.into_iter().enumerate() {
            let guaranteed = ResourceSize::from_amounts(by_resource.each_ref().map(|amounts| amounts[index].0));
            let max = ResourceSize::from_amounts(by_resource.each_ref().map(|amounts| amounts[index].1));
            let share = fraction(guaranteed, total);
            let capacity = fraction(guaranteed, of_parent.guaranteed);
            all[child] = Entitlement { guaranteed, max, share, capacity, max_share: fraction(max, total) };
        }
    }
}

/// Each sibling's guarantee and maximum in one resource, given their parent's.
fn divide(siblings: &[PartitionShare], resource: usize, parent_guarantee: i64, parent_max: i64) -> Vec<(i64, i64)> {
    let max = |share: &PartitionShare| match share.maximum {
        ConfiguredMaximum::Percent(percent) => (parent_max as f64 * (f64::from(percent) / 100.0)) as i64,
        ConfiguredMaximum::Absolute(size) => size.amounts()[resource],
        ConfiguredMaximum::Unset => parent_max,
    };
    let max = |share: &PartitionShare| match max(share) {
        _ if share.capacity == ConfiguredCapacity::Unset => 0,
        ..=0 => parent_max,
        max => max.min(parent_max),
    };
    let mut amounts: Vec<_> = siblings.iter().map(|share| (0, max(share))).collect();
    let mut absolute = 0.0;
    let mut weights = 0.0;
    for share in siblings {
        match share.capacity {
            ConfiguredCapacity::Absolute(size) => absolute += size.amounts()[resource] as f64,
            ConfiguredCapacity::Weight(weight) => weights += f64::from(weight),
            ConfiguredCapacity::Percent(_) | ConfiguredCapacity::Unset => {}
        }
    }
    let scale = f64::from((parent_guarantee as f32 / absolute as f32).min(1.0));
    let mut remaining = parent_guarantee;
    for round in 0..3 {
        let pool = remaining as f64;
        for (share, (guarantee, max)) in siblings.iter().zip(&mut amounts) {
            let wanted = match (round, share.capacity) {
                (0, ConfiguredCapacity::Absolute(size)) => size.amounts()[resource] as f64 * scale,
                (1, ConfiguredCapacity::Percent(percent)) => pool * (f64::from(percent) / 100.0),
                (2, ConfiguredCapacity::Weight(weight)) => (pool * f64::from(weight) / weights).round(),
                _ => continue,
            };
            *guarantee = (wanted as i64).min(*max).min(remaining);
            remaining -= *guarantee;
        }
    }
    amounts
}
