//! Who is served first, and who counts as below a share: by memory, by dominant resource, or by age.

use std::mem::replace;

use super::Fair;
use super::books::{Standing, Tenant};
use super::config::Order;
use crate::model::task::Role;
use crate::scheduler::keys::AppKey;
use crate::scheduler::policy::calculator::{Calculator, ranked_shares};
use crate::scheduler::policy::line::{Rank, sortable};
use crate::scheduler::state::size::Size;

/// An app or a queue, as its siblings are compared with it.
#[derive(Clone, Copy)]
struct Contender {
    used: Size,
    demand: Size,
    min: Size,
    weight: f32,
    /// Ascends with age among apps, and with the path among queues.
    id: u64,
}

impl Contender {
    fn by_memory(self) -> Rank {
        let used = self.used.memory_mb as f64;
        let floor = self.min.memory_mb.min(self.demand.memory_mb) as f64;
        let (class, figure) = match self.weight {
            _ if used < floor => (0, used / floor),
            weight if weight > 0.0 => (1, used / f64::from(weight)),
            _ => (2, used),
        };
        Rank {
            class: u64::from(self.demand == Size::ZERO) << 2 | class,
            first: sortable(figure),
            second: 0,
            id: self.id,
        }
    }

    fn by_dominant_resource(self, cluster: Size) -> Rank {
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

    fn rank(self, order: Order, cluster: Size) -> Rank {
        match order {
            Order::Fair => self.by_memory(),
            Order::Drf => self.by_dominant_resource(cluster),
            Order::Fifo => Rank { id: self.id, ..Rank::default() },
        }
    }
}

impl Order {
    pub(super) fn calculator(self) -> Calculator {
        if self == Self::Drf { Calculator::Dominant } else { Calculator::Memory }
    }

    pub(super) fn is_below(self, cluster: Size, used: Size, share: Size) -> bool {
        match self {
            Self::Drf => ranked_shares(cluster, used)[0] < ranked_shares(cluster, share)[0],
            Self::Fair | Self::Fifo => used.memory_mb < share.memory_mb,
        }
    }
}

/// The position of the queue that holds a seat.
pub(super) fn queue_of(seat: Rank) -> usize {
    seat.id as u32 as usize
}

impl Fair {
    pub(super) fn weight_of(&self, tenant: &Tenant) -> f32 {
        if self.config.weighs_by_size { libm::log2(1.0 + tenant.demand.memory_mb as f64) as f32 } else { 1.0 }
    }

    /// It goes by the demand of the last update, so a new app waits for one.
    pub(super) fn app_seat(&self, app: AppKey, tenant: &Tenant) -> Option<Rank> {
        let &Tenant { used, demand, .. } = tenant;
        let wants_more = tenant.standing != Standing::Parked
            && demand != used
            && tenant.groups.iter().any(|group| group.pending > 0);
        let contender = || Contender { used, demand, min: Size::ZERO, weight: self.weight_of(tenant), id: app.0 };
        wants_more.then(|| contender().rank(self.config.queues[tenant.leaf].order, self.cluster))
    }

    pub(super) fn queue_seat(&self, queue: usize) -> Option<Rank> {
        let settings = &self.config.queues[queue];
        let branch = &self.branches[queue];
        let order = self.config.queues[settings.parent.filter(|_| !branch.line.is_empty())?].order;
        let id = u64::from(branch.ordinal) << 32 | queue as u64;
        Some(
            Contender { used: branch.used, demand: branch.demand(), min: settings.min, weight: settings.weight, id }
                .rank(order, self.cluster),
        )
    }

    pub(super) fn reseat_app(&mut self, app: AppKey) {
        let seat = self.tenants.get(&app).and_then(|tenant| self.app_seat(app, tenant));
        let Some(tenant) = self.tenants.get_mut(&app) else { return };
        let leaf = tenant.leaf;
        let branch = &mut self.branches[leaf];
        branch.line.reseat(replace(&mut tenant.seat, seat), seat);
        let needs_master =
            || tenant.groups.iter().find(|group| group.pending > 0).is_some_and(|first| first.role == Role::Master);
        let seat = seat.filter(|_| branch.smallest_master.is_some() && !needs_master());
        branch.under_way.reseat(replace(&mut tenant.seat_under_way, seat), seat);
        self.reseat_upwards(leaf);
    }

    pub(super) fn reseat_upwards(&mut self, mut queue: usize) {
        while let Some(parent) = self.config.queues[queue].parent {
            let seat = self.queue_seat(queue);
            let before = replace(&mut self.branches[queue].seat, seat);
            self.branches[parent].line.reseat(before, seat);
            queue = parent;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn worked_case_5_the_needy_go_before_the_smaller_dominant_share() {
        let rank =
            |used, min| Contender { used, demand: used, min, weight: 1.0, id: 0 }.rank(Order::Drf, Size::new(8000, 8));
        let x = rank(Size::new(4000, 3), Size::ZERO);
        assert!(x < rank(Size::new(2000, 5), Size::ZERO));
        assert!(x > rank(Size::new(2000, 5), Size::new(0, 6)));
    }
}
