//! Divides a total by weight, between minimums and maximums. Demand plays no part.

use super::{Ceiling, Config, Order, Queue};
use crate::scheduler::state::size::Size;

const BISECTIONS: usize = 25;

/// One sibling's terms, in one resource.
#[derive(Clone, Copy, Debug)]
pub struct Claim {
    pub weight: f32,
    pub min: i64,
    pub max: i64,
    pub is_active: bool,
}

impl Claim {
    /// What it gets however much there is.
    fn fixed(&self) -> Option<i64> {
        if self.max <= 0 || !self.is_active { Some(0) } else { (self.weight <= 0.0).then_some(self.min) }
    }

    fn at(&self, ratio: f64) -> i64 {
        (f64::from(self.weight) * ratio).max(self.min as f64).min(self.max as f64) as i64
    }
}

/// The shares may add up to a little over `total`, and to far over it if the minimums do.
pub fn divide(total: i64, claims: &[Claim]) -> Vec<i64> {
    let flexible: Vec<Claim> = claims.iter().copied().filter(|claim| claim.fixed().is_none()).collect();
    let taken = claims.iter().filter_map(Claim::fixed).fold(0, i64::saturating_add);
    let most = flexible.iter().map(|claim| claim.max).fold(0, i64::saturating_add);
    let target = total.saturating_sub(taken).max(0).min(most);
    let sum_at = |ratio| flexible.iter().map(|claim| claim.at(ratio)).fold(0, i64::saturating_add);

    let mut low = 0.0;
    let mut high = 1.0_f64;
    while sum_at(high) < target && high.is_finite() {
        high *= 2.0;
    }
    for _ in 0..BISECTIONS {
        let middle = (low + high) / 2.0;
        let sum = sum_at(middle);
        if sum < target {
            low = middle;
        } else {
            high = middle;
        }
        if sum == target {
            break;
        }
    }
    claims.iter().map(|claim| claim.fixed().unwrap_or_else(|| claim.at(high))).collect()
}

impl Config {
    /// One for each queue. With every queue active these are the steady shares.
    pub fn shares(&self, cluster: Size, is_active: impl Fn(usize) -> bool) -> Vec<Size> {
        let mut shares = vec![cluster.amounts(); self.queues.len()];
        for (position, parent) in self.queues.iter().enumerate().filter(|(_, queue)| !queue.children.is_empty()) {
            let terms = |&child: &usize| {
                let queue = &self.queues[child];
                (queue.weight, queue.min.amounts(), queue.max_in(cluster).amounts(), is_active(child))
            };
            let terms: Vec<_> = parent.children.iter().map(terms).collect();
            for (resource, total) in shares[position].into_iter().enumerate() {
                let is_divided = resource == 0 || parent.order == Order::Drf;
                let has_minimum = || terms.iter().any(|(_, min, ..)| min[resource] > 0);
                if !is_divided || (total == 0 && !has_minimum()) {
                    parent.children.iter().for_each(|&child| shares[child][resource] = 0);
                    continue;
                }
                let claims: Vec<_> = terms
                    .iter()
                    .map(|&(weight, min, max, is_active)| Claim {
                        weight,
                        min: min[resource],
                        max: max[resource],
                        is_active,
                    })
                    .collect();
                for (&child, share) in parent.children.iter().zip(divide(total, &claims)) {
                    shares[child][resource] = share;
                }
            }
        }
        shares.into_iter().map(Size::from_amounts).collect()
    }
}

impl Queue {
    /// Never below its minimum. Its parent's may be lower, and still binds.
    pub fn max_in(&self, cluster: Size) -> Size {
        self.max.within(cluster).most(self.min)
    }
}

impl Ceiling {
    pub fn within(self, cluster: Size) -> Size {
        let (memory, vcores, extras) = match self {
            Self::Fixed(size) => return size,
            Self::OfCluster { memory, vcores, extras } => (memory, vcores, extras),
        };
        let part = |amount: i64, fraction: f64| (amount as f64 * fraction) as i64;
        let size = Size {
            memory_mb: part(cluster.memory_mb, memory),
            vcores: part(cluster.vcores, vcores),
            ..cluster.map(|amount| part(amount, extras))
        };
        size.least(Size::UNLIMITED)
    }
}
