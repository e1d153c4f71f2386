//! The limits that move: on a queue, on its masters and on each user. YARN's floats are kept, width and all.

use super::books::Tenant;
use super::config::Config;
use super::{Capacity, ROOT, UNLABELLED};
use crate::scheduler::policy::calculator::{Calculator, ranked_shares};
use crate::scheduler::policy::gate::Caps;
use crate::scheduler::policy::{Proposal, Stale};
use crate::scheduler::state::State;
use crate::scheduler::state::size::Size;
use crate::scheduler::wait::Bound;

/// Whose usage a user's share is worked out from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rivals {
    /// Those who are asking: this is what scheduling goes by.
    Active,
    /// Everyone with an app in the leaf: this is what preemption goes by.
    All,
}

fn divided_up(size: Size, by: f32) -> Size {
    size.map(|amount| if by == 0.0 { 0 } else { (amount as f32 / by).ceil() as i64 }).least(Size::UNLIMITED)
}

impl Capacity {
    pub(super) fn total(&self, partition: usize) -> Size {
        self.lanes[partition][ROOT].due.guaranteed
    }

    /// What a parent that may hold `limit` lets a child hold.
    pub(super) fn passed_down(&self, partition: usize, parent: usize, child: usize, limit: Size) -> Size {
        let above = &self.lanes[partition][parent];
        let below = &self.lanes[partition][child];
        self.config.calculator.down(limit - above.used + above.killable + below.used, self.config.min_allocation)
    }

    /// Call it for each queue, parents first, when the entitlements have changed.
    pub(super) fn review_limits(&mut self, partition: usize, queue: usize) {
        let Config { calculator, min_allocation: step, .. } = &self.config;
        let total = self.total(partition);
        let passed = |parent| self.passed_down(partition, parent, queue, self.lanes[partition][parent].limit);
        let limit = calculator.min(
            total,
            self.lanes[partition][queue].due.max,
            self.config.parent(queue).map_or(total, passed),
        );
        let assured = self.assured_share(queue, self.base(partition, queue));
        let lowest = calculator.up(assured.least(self.user_cap(partition, queue)), *step);
        let lane = &mut self.lanes[partition][queue];
        lane.limit = limit;
        lane.lowest_user_limit = lowest;
    }

    fn base(&self, partition: usize, leaf: usize) -> Size {
        let guaranteed = self.lanes[partition][leaf].due.guaranteed;
        self.config.calculator.max(self.total(partition), guaranteed, self.config.min_allocation)
    }

    fn assured_share(&self, leaf: usize, of: Size) -> Size {
        divided_up(of.scaled(self.config.queues[leaf].min_user_percent.into()), 100.0)
    }

    /// What the user-limit factor allows, however few users there are.
    pub(super) fn user_cap(&self, partition: usize, leaf: usize) -> Size {
        let due = &self.lanes[partition][leaf].due;
        match self.config.queues[leaf].user_limit_factor {
            Some(factor) if due.guaranteed != Size::ZERO => self.base(partition, leaf).scaled(factor.into()),
            _ => self.config.calculator.down(due.max, self.config.min_allocation),
        }
    }

    /// `partition` is where the tasks would run, so a user who borrows has the whole of it as a cap.
    pub(super) fn user_limit(&self, tenant: &Tenant, partition: usize, rivals: Rivals) -> Size {
        let cap =
            if partition == tenant.partition { self.user_cap(partition, tenant.leaf) } else { self.total(partition) };
        self.limit_of(partition, tenant.leaf, tenant.user, cap, rivals)
    }

    pub(super) fn limit_of(&self, partition: usize, leaf: usize, user: usize, cap: Size, rivals: Rivals) -> Size {
        let Config { calculator, min_allocation: step, .. } = &self.config;
        let total = self.total(partition);
        let lane = &self.lanes[partition][leaf];
        let branch = &self.branches[leaf];
        let base = self.base(partition, leaf);
        let consumed = match calculator {
            Calculator::Memory => calculator.up(lane.used, *step),
            Calculator::Dominant => {
                let holders = lane.holdings.iter().filter(|holding| holding.used != Size::ZERO);
                let ratio: f64 = holders.map(|holding| ranked_shares(total, holding.used)[0].max(0.0)).sum();
                calculator.scale_up(total, ratio, *step)
            }
        };
        let current = if calculator.compare(total, consumed, base).is_lt() { base } else { consumed + *step };
        let equal_share = match rivals {
            Rivals::Active => divided_up(lane.used_by_active_users + *step, branch.active_weight),
            Rivals::All => {
                divided_up(current, branch.users.iter().filter(|user| user.apps > 0).map(|user| user.weight).sum())
            }
        };
        let share = calculator.max(total, equal_share, self.assured_share(leaf, current));
        let limit = calculator.up(calculator.min(total, share, cap), *step);
        calculator.down(limit.scaled(branch.users[user].weight.into()), *step)
    }

    /// The limit, if the app's user would be above it holding `held`.
    pub(super) fn exceeded_user_limit(&self, tenant: &Tenant, partition: usize, held: Size) -> Option<Size> {
        let calculator = self.config.calculator;
        let lane = &self.lanes[partition][tenant.leaf];
        if partition == tenant.partition
            && calculator.fits(held, lane.lowest_user_limit)
            && self.branches[tenant.leaf].users[tenant.user].weight >= 1.0
        {
            return None;
        }
        let limit = self.user_limit(tenant, partition, Rivals::Active);
        calculator.compare(self.total(partition), held, limit).is_gt().then_some(limit)
    }

    /// What the fraction for masters is a fraction of. On an idle cluster this is the maximum.
    pub(super) fn master_base(&self, partition: usize, leaf: usize) -> Size {
        let Config { calculator, min_allocation: step, .. } = &self.config;
        let lane = &self.lanes[partition][leaf];
        let current = if partition == UNLABELLED { calculator.down(lane.limit, *step) } else { Size::ZERO };
        calculator.max(self.total(partition), lane.due.guaranteed, current)
    }

    pub(super) fn master_limit(&self, partition: usize, leaf: usize) -> Size {
        let fraction = self.lanes[partition][leaf].master_fraction.into();
        self.config.calculator.scale_up(self.master_base(partition, leaf), fraction, self.config.min_allocation)
    }

    /// A user's part of what the leaf's guarantee gives to masters.
    pub(super) fn user_master_share(&self, leaf: usize, user: usize) -> f32 {
        let queue = &self.config.queues[leaf];
        let branch = &self.branches[leaf];
        let share = (queue.min_user_percent / 100.0).max(1.0 / branch.active_users.max(1) as f32);
        queue.user_limit_factor.map_or(1.0, |factor| (share * branch.users[user].weight).min(1.0) * factor)
    }

    pub(super) fn user_master_limit(&self, partition: usize, leaf: usize, user: usize) -> Size {
        let lane = &self.lanes[partition][leaf];
        let fraction = lane.master_fraction * self.user_master_share(leaf, user);
        let own = self.config.calculator.scale_up(lane.due.guaranteed, fraction.into(), self.config.min_allocation);
        self.config.calculator.min(self.total(partition), own, self.master_limit(partition, leaf))
    }

    /// The limit that keeps a master of size `needs` from starting. A leaf's first is let through.
    pub(super) fn master_obstacle(&self, tenant: &Tenant, needs: Size) -> Option<Bound> {
        let calculator = self.config.calculator;
        let Tenant { partition, leaf, user, .. } = tenant;
        let lane = &self.lanes[*partition][*leaf];
        if !calculator.is_something(lane.masters) {
            return None;
        }
        let held = lane.masters;
        let limit = self.master_limit(*partition, *leaf);
        if !calculator.fits(held + needs, limit) {
            return Some(Bound::QueueMasters { held, needs, limit });
        }
        let held = lane.holdings[*user].masters;
        let limit = self.user_master_limit(*partition, *leaf, *user);
        (!calculator.fits(held + needs, limit)).then_some(Bound::UserMasters { held, needs, limit })
    }

    pub(super) fn headroom_of(&self, tenant: &Tenant) -> Size {
        let lanes = &self.lanes[tenant.partition];
        let total = self.total(tenant.partition);
        let lane = &lanes[tenant.leaf];
        let own = self.user_limit(tenant, tenant.partition, Rivals::Active) - lane.holdings[tenant.user].used;
        let headroom = self.config.calculator.down(own.least(lane.limit - lane.used), self.config.min_allocation);
        headroom.least(total - lanes[ROOT].used).most(Size::ZERO)
    }

    /// The first queue from the leaf upwards that `more` would take above its maximum.
    pub(super) fn overflowing(&self, tenant: &Tenant, partition: usize, more: Size) -> Option<usize> {
        self.config.upwards(tenant.leaf).find(|&queue| {
            let lane = &self.lanes[partition][queue];
            let spare = if queue == tenant.leaf { Size::ZERO } else { lane.killable };
            let max = if partition == tenant.partition { lane.due.max } else { self.total(partition) };
            !self.config.calculator.fits(lane.used - spare + more, max)
        })
    }

    pub(super) fn recheck(&self, state: &State, proposal: Proposal) -> Result<(), Stale> {
        let Some((ask, node)) = proposal.claim() else { return Ok(()) };
        let request = &state.asks[ask].request;
        let node = &state.nodes[node];
        if let Some(held) = &node.reservation {
            // A reservation passed the limits when it was made.
            return if held.is_for(request) { Ok(()) } else { Err(Stale::NodeReserved) };
        }
        let tenant = &self.tenants[&request.app];
        let partition = node.partition.index();
        let released = if matches!(proposal, Proposal::Swap { .. }) { request.size } else { Size::ZERO };
        let held = self.lanes[partition][tenant.leaf].holdings[tenant.user].used - released;
        if self.exceeded_user_limit(tenant, partition, held).is_some() {
            return Err(Stale::UserLimit);
        }
        self.overflowing(tenant, partition, request.size - released).map_or(Ok(()), |_| Err(Stale::QueueMax))
    }
}
