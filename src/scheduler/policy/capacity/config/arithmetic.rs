//! Guarantees, maximums and limits on apps. YARN's figures depend on the width of each float here.

use super::{Capacity, Config, Maximum, Queue};
use crate::model::resources::Partition;
use crate::scheduler::state::size::Size;

/// What a queue is due in one partition.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Entitlement {
    pub guaranteed: Size,
    /// It may be above the parent's, which still binds.
    pub max: Size,
    /// The guarantee, as a fraction of the partition.
    pub share: f32,
    /// The guarantee, as a fraction of the parent's.
    pub capacity: f32,
    /// The maximum, as a fraction of the partition.
    pub max_share: f32,
}

/// Unfinished apps that a leaf accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AppLimits {
    pub queue: u64,
    pub user: u64,
}

/// What a parent's children ask for together.
struct Claims {
    weight: f32,
    absolute: Size,
}

impl Config {
    /// One for each queue, where `partition` holds `total`.
    pub fn entitlements(&self, partition: &Partition, total: Size) -> Vec<Entitlement> {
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
            let claims = self.claims(queue, partition);
            let mut parent = all[position];
            if let (None, Maximum::Absolute(max)) = (queue.parent, queue.share(partition).maximum) {
                parent.max = max;
            }
            for &child in &queue.children {
                if partition.is_default() || self.queues[child].shares.contains_key(partition) {
                    all[child] = self.entitlement(&self.queues[child], partition, total, &parent, &claims);
                }
            }
        }
        all
    }

    fn claims(&self, parent: &Queue, partition: &Partition) -> Claims {
        let mut claims = Claims { weight: 0.0, absolute: Size::ZERO };
        for &child in &parent.children {
            match self.queues[child].share(partition).capacity {
                Capacity::Weight(weight) => claims.weight += weight,
                Capacity::Absolute(size) => claims.absolute += size,
                Capacity::Unset | Capacity::Percent(_) => {}
            }
        }
        claims
    }

    fn entitlement(
        &self,
        queue: &Queue,
        partition: &Partition,
        total: Size,
        parent: &Entitlement,
        siblings: &Claims,
    ) -> Entitlement {
        let asked = queue.share(partition);
        let capacity = match asked.capacity {
            Capacity::Absolute(size) => {
                let guaranteed = self.scaled_to_fit(size, siblings.absolute, parent.guaranteed, total);
                return self.absolute(guaranteed, asked.maximum, parent, total);
            }
            Capacity::Percent(percent) => percent / 100.0,
            Capacity::Weight(weight) if siblings.weight > 0.0 => weight / siblings.weight,
            Capacity::Weight(_) | Capacity::Unset => 0.0,
        };
        let (share, max_share) = (capacity * parent.share, max_fraction(asked.maximum) * parent.max_share);
        Entitlement { guaranteed: part_of(total, share), max: part_of(total, max_share), share, capacity, max_share }
    }

    /// If the siblings ask for too much, every resource is scaled, even one that there was enough of.
    fn scaled_to_fit(&self, size: Size, asked: Size, room: Size, total: Size) -> Size {
        if total == Size::ZERO || self.calculator.compare(total, room, asked).is_ge() {
            return size;
        }
        let (size, asked, room) = (size.amounts(), asked.amounts(), room.amounts());
        Size::from_amounts(std::array::from_fn(|index| match asked[index] {
            0 => size[index],
            asked => (size[index] as f32 * (room[index] as f32 / asked as f32)) as i64,
        }))
    }

    fn absolute(&self, guaranteed: Size, maximum: Maximum, parent: &Entitlement, total: Size) -> Entitlement {
        let max = match maximum {
            Maximum::Absolute(max) => self.calculator.min(total, max, parent.max),
            Maximum::Unset | Maximum::Percent(_) => parent.max,
        };
        let fraction = |part, whole| match self.calculator.ratio(total, part, whole) {
            fraction if fraction.is_finite() && total != Size::ZERO => fraction,
            _ => 0.0,
        };
        let capacity = fraction(guaranteed, parent.guaranteed);
        let max_share = fraction(max, parent.max) * parent.max_share;
        Entitlement { guaranteed, max, share: capacity * parent.share, capacity, max_share }
    }

    /// `best_share` is the leaf's largest [`Entitlement::share`] in any partition.
    pub fn app_limits(&self, leaf: usize, best_share: f32) -> AppLimits {
        let leaf = &self.queues[leaf];
        let is_absolute = leaf.shares.values().any(|share| matches!(share.capacity, Capacity::Absolute(_)));
        let base = self.max_apps_per_queue.map_or(self.max_apps, |each| each.min(self.max_apps));
        let queue = leaf.max_apps.unwrap_or(match self.max_apps_per_queue {
            Some(_) if !is_absolute => base,
            _ => (base as f32 * best_share) as u64,
        });
        let of_one_user = |factor: f32| (queue as f32 * (leaf.min_user_percent / 100.0) * factor) as u64;
        AppLimits { queue, user: leaf.user_limit_factor.map_or(queue, of_one_user).min(queue) }
    }
}

fn max_fraction(maximum: Maximum) -> f32 {
    match maximum {
        Maximum::Percent(percent) => percent.max(0.0) / 100.0,
        Maximum::Unset | Maximum::Absolute(_) => 1.0,
    }
}

fn part_of(total: Size, fraction: f32) -> Size {
    total.map(|amount| (amount as f64 * f64::from(fraction)) as i64).least(Size::UNLIMITED)
}
