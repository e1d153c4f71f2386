//! Shares where modes may mix: absolute amounts come first, percentages are of what they leave, and weights get the rest.

use super::{Capacity, Config, Entitlement, Maximum, Share};
use crate::model::resources::Partition;
use crate::scheduler::state::size::Size;

impl Config {
    /// Fills in the children of `parent`, whose own entry in `all` is known.
    pub(super) fn divide_mixed(&self, parent: usize, partition: &Partition, total: Size, all: &mut [Entitlement]) {
        let takes_part = |child: &usize| partition.is_default() || self.queues[*child].shares.contains_key(partition);
        let children: Vec<usize> = self.queues[parent].children.iter().copied().filter(takes_part).collect();
        let asked: Vec<Share> = children.iter().map(|&child| self.queues[child].share(partition)).collect();
        let above = all[parent];
        let room = above.guaranteed.amounts();
        let most = above.max.amounts();
        let by_resource: [_; 6] =
            std::array::from_fn(|resource| divide(&asked, resource, room[resource], most[resource]));
        let fraction = |part, whole| self.fraction(total, part, whole);
        for (index, child) in children.into_iter().enumerate() {
            let guaranteed = Size::from_amounts(by_resource.each_ref().map(|amounts| amounts[index].0));
            let max = Size::from_amounts(by_resource.each_ref().map(|amounts| amounts[index].1));
            let share = fraction(guaranteed, total);
            let capacity = fraction(guaranteed, above.guaranteed);
            all[child] = Entitlement { guaranteed, max, share, capacity, max_share: fraction(max, total) };
        }
    }
}

/// Each sibling's guarantee and maximum in one resource, where their parent's are `room` and `most`.
fn divide(siblings: &[Share], resource: usize, room: i64, most: i64) -> Vec<(i64, i64)> {
    let max = |share: &Share| match share.maximum {
        Maximum::Percent(percent) => (most as f64 * (f64::from(percent) / 100.0)) as i64,
        Maximum::Absolute(size) => size.amounts()[resource],
        Maximum::Unset => most,
    };
    let max = |share: &Share| match max(share) {
        _ if share.capacity == Capacity::Unset => 0,
        ..=0 => most,
        max => max.min(most),
    };
    let mut amounts: Vec<_> = siblings.iter().map(|share| (0, max(share))).collect();
    let mut absolute = 0.0;
    let mut weights = 0.0;
    for share in siblings {
        match share.capacity {
            Capacity::Absolute(size) => absolute += size.amounts()[resource] as f64,
            Capacity::Weight(weight) => weights += f64::from(weight),
            Capacity::Percent(_) | Capacity::Unset => {}
        }
    }
    let scale = f64::from((room as f32 / absolute as f32).min(1.0));
    let mut left = room;
    for round in 0..3 {
        let pool = left as f64;
        for (share, (guarantee, max)) in siblings.iter().zip(&mut amounts) {
            let wanted = match (round, share.capacity) {
                (0, Capacity::Absolute(size)) => size.amounts()[resource] as f64 * scale,
                (1, Capacity::Percent(percent)) => pool * (f64::from(percent) / 100.0),
                (2, Capacity::Weight(weight)) => (pool * f64::from(weight) / weights).round(),
                _ => continue,
            };
            *guarantee = (wanted as i64).min(*max).min(left);
            left -= *guarantee;
        }
    }
    amounts
}
