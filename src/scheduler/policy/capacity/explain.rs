//! Why an ask waits, and which setting would end the wait.

use super::books::{Standing, Tenant};
use super::config::Maximum;
use super::{Capacity, ROOT, UNLABELLED};
use crate::model::resources::Partition;
use crate::model::task::Role;
use crate::scheduler::policy::calculator::Calculator;
use crate::scheduler::policy::gate::{Caps, Full};
use crate::scheduler::policy::room;
use crate::scheduler::state::State;
use crate::scheduler::state::ask::{Ask, Request, Spread};
use crate::scheduler::state::node::Node;
use crate::scheduler::state::nodes::Lending;
use crate::scheduler::state::size::Size;
use crate::scheduler::wait::{Bound, Limit, Patience, Remedy, Wait};

const QUEUE_APPS: &str = "yarn.scheduler.capacity.{queue}.max-parallel-apps";
const USER_APPS: &str = "yarn.scheduler.capacity.user.{user}.max-parallel-apps";
const MASTERS: &str = "yarn.scheduler.capacity.{queue}.maximum-am-resource-percent";
const MAXIMUM: &str = "yarn.scheduler.capacity.{queue}.maximum-capacity";
const USER_FACTOR: &str = "yarn.scheduler.capacity.{queue}.user-limit-factor";
const USER_MINIMUM: &str = "yarn.scheduler.capacity.{queue}.minimum-user-limit-percent";

impl Capacity {
    /// A limit is named only where a node has room, since lifting it would otherwise change nothing.
    pub(super) fn why(&self, state: &State, ask: &Ask) -> Wait {
        let request = &ask.request;
        let tenant = &self.tenants[&ask.request.app];
        let may_borrow =
            tenant.partition == UNLABELLED && (request.role != Role::Master || self.config.masters_may_borrow);
        let may_use = |node: &Node| {
            node.partition.index() == tenant.partition
                || (may_borrow && state.nodes[node.partition].lending == Lending::Shared)
        };
        room::lack(state, request, may_use)
            .or_else(|| self.not_active(tenant))
            .or_else(|| self.at_maximum(tenant, request.size))
            .or_else(|| self.at_user_limit(tenant))
            .or_else(|| self.delayed(state, tenant, request))
            .or_else(|| self.behind_larger(state, request))
            .unwrap_or_else(|| room::turn_to_come(state, ask, self.allowance_mb(tenant), may_use))
    }

    /// What maximums and the cap on one user leave it. One that is the whole partition is no limit.
    fn allowance_mb(&self, tenant: &Tenant) -> i64 {
        let lanes = &self.lanes[tenant.partition];
        let total = self.total(tenant.partition);
        let of_user = (self.user_cap(tenant.partition, tenant.leaf), lanes[tenant.leaf].holdings[tenant.user].used);
        let limits =
            self.config.upwards(tenant.leaf).map(|queue| (lanes[queue].due.max, lanes[queue].used)).chain([of_user]);
        let binding = limits.filter(|(limit, _)| limit.memory_mb < total.memory_mb);
        binding.map(|(limit, held)| limit.memory_mb - held.memory_mb).min().unwrap_or(i64::MAX)
    }

    fn limit(&self, queue: usize, bound: Bound, setting: &'static str, value: Option<f64>) -> Wait {
        let queue = self.config.queues[queue].path.clone();
        Wait::Limit(Box::new(Limit { queue, bound, remedy: Remedy { setting, value } }))
    }

    /// How many times `unit` it takes to hold `size`, up to the next hundredth.
    fn multiple(&self, partition: usize, size: Size, unit: Size) -> Option<f64> {
        let size = size.amounts();
        let unit = unit.amounts();
        let counted = if self.config.calculator == Calculator::Memory { 1 } else { size.len() };
        let has = self.total(partition).amounts();
        let ratios = (0..counted).filter(|index| has[*index] > 0).map(|index| size[index] as f64 / unit[index] as f64);
        ratios.reduce(f64::max).map(|ratio| (ratio * 100.0).ceil() / 100.0).filter(|ratio| ratio.is_finite())
    }

    fn not_active(&self, tenant: &Tenant) -> Option<Wait> {
        let &Tenant { leaf, partition, .. } = tenant;
        match tenant.standing {
            Standing::Active => None,
            Standing::Parked => {
                Some(match self.gate.obstacle(&self.config, leaf, &self.branches[leaf].users[tenant.user].name)? {
                    Full::Queue(queue, cap) => {
                        self.limit(queue, Bound::QueueApps(cap), QUEUE_APPS, Some(cap as f64 + 1.0))
                    }
                    Full::User(cap) => self.limit(leaf, Bound::UserApps(cap), USER_APPS, Some(cap as f64 + 1.0)),
                })
            }
            Standing::Waiting => {
                // Waiting apps are looked at only as one comes or goes, so the limit may have risen since.
                let lane = &self.lanes[partition][leaf];
                let needs = tenant.master?;
                let as_it_was = Bound::QueueMasters { held: lane.masters, needs, limit: lane.masters };
                let bound = self.master_obstacle(tenant, needs).unwrap_or(as_it_was);
                let for_queue = self.multiple(partition, lane.masters + needs, self.master_base(partition, leaf));
                let per_fraction = lane.due.guaranteed.scaled(self.user_master_share(leaf, tenant.user).into());
                let for_user = self.multiple(partition, lane.holdings[tenant.user].masters + needs, per_fraction);
                let fraction = for_queue.zip(for_user).map(|(queue, user)| queue.max(user));
                Some(self.limit(
                    leaf,
                    bound,
                    MASTERS,
                    fraction.filter(|new| *new <= 1.0 && *new > lane.master_fraction.into()),
                ))
            }
        }
    }

    fn at_maximum(&self, tenant: &Tenant, size: Size) -> Option<Wait> {
        let lanes = &self.lanes[tenant.partition];
        let queue = self.overflowing(tenant, tenant.partition, size - tenant.reserved.least(size))?;
        if queue == ROOT {
            let reserved = lanes[ROOT].reserved;
            return Some(if reserved == Size::ZERO {
                Wait::Partition
            } else {
                Wait::Booked { reserved_mb: reserved.memory_mb }
            });
        }
        let settings = &self.config.queues[queue];
        let lane = &lanes[queue];
        let is_percent = tenant.partition == UNLABELLED
            && matches!(settings.share(&Partition::default()).maximum, Maximum::Percent(_));
        let whole = lanes[settings.parent?].due.max;
        let fraction = self
            .multiple(tenant.partition, lane.used + size + self.config.min_allocation, whole)
            .filter(|_| is_percent);
        let bound = Bound::QueueMax { held: lane.used, limit: lane.due.max };
        Some(self.limit(queue, bound, MAXIMUM, fraction.map(|fraction| (fraction * 100.0).round().min(100.0))))
    }

    fn at_user_limit(&self, tenant: &Tenant) -> Option<Wait> {
        let &Tenant { leaf, partition, .. } = tenant;
        let lane = &self.lanes[partition][leaf];
        let held = lane.holdings[tenant.user].used;
        let bound = Bound::User { held, limit: self.exceeded_user_limit(tenant, partition, held)? };
        let weight = f64::from(self.branches[leaf].users[tenant.user].weight);
        let cap = self.user_cap(partition, leaf).scaled(weight);
        Some(if self.config.calculator.compare(self.total(partition), held, cap).is_gt() {
            let wanted = (held + tenant.pending()).least(lane.due.max).most(held);
            self.limit(leaf, bound, USER_FACTOR, self.multiple(partition, wanted, lane.due.guaranteed.scaled(weight)))
        } else {
            self.limit(leaf, bound, USER_MINIMUM, (weight <= 1.0).then_some(100.0))
        })
    }

    /// The last walk found nothing, as it met a task for which the room that is left is being kept.
    fn behind_larger(&self, state: &State, request: &Request) -> Option<Wait> {
        let (app, size) = self.blocker.filter(|(app, _)| *app != request.app && state.apps.contains_key(app))?;
        Some(Wait::BehindLarger { app, memory_mb: size.memory_mb })
    }

    fn delayed(&self, state: &State, tenant: &Tenant, request: &Request) -> Option<Wait> {
        let group = tenant.groups.get(request.priority, request.size).filter(|group| group.places_named() > 0)?;
        let patience = |distance| group.patience(self.config.locality, state.nodes.live(), distance);
        let had = group.memo.offers;
        let for_rack = patience(Spread::Rack);
        let for_any = patience(Spread::Anywhere);
        let (reach, needed) =
            if had < for_rack { (Spread::Host, for_rack.min(for_any)) } else { (Spread::Rack, for_any) };
        (had < for_any).then_some(Wait::Delay { reach, left: Patience::Offers { had, needed } })
    }
}
