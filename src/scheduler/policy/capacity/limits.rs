//! Calculates the limits that change with the load: those on a queue, on its masters and on each of its users.
//!
//! Each calculation uses `f32` or `f64` where YARN does, because the results depend on the precision.

use super::config::CapacityConfig;
use super::usage::CapacityAppState;
use super::{CapacityPolicy, ROOT, UNLABELLED};
use crate::scheduler::policy::calculator::{Calculator, ranked_shares};
use crate::scheduler::policy::running_app_limits::LimitedQueueTree;
use crate::scheduler::policy::{Proposal, StaleReason};
use crate::scheduler::state::SchedulerState;
use crate::scheduler::state::resource_size::ResourceSize;
use crate::scheduler::wait::ReachedLimitKind;

/// Which users of a leaf count when a user limit is calculated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum UserScope {
    /// The users who ask for resources. Scheduling and preemption between queues use this.
    Active,
    /// Every user who has an app in the leaf. Preemption within a queue uses this.
    All,
}

/// Divides each resource and rounds up. Dividing by zero gives zero.
fn divide_and_round_up(size: ResourceSize, by: f32) -> ResourceSize {
    size.map(|amount| if by == 0.0 { 0 } else { (amount as f32 / by).ceil() as i64 }).min_each(ResourceSize::UNLIMITED)
}

impl CapacityPolicy {
    /// The size of a partition.
    pub(super) fn total(&self, partition: usize) -> ResourceSize {
        self.usage[partition][ROOT].entitlement.guaranteed
    }

    /// The size of all partitions together.
    pub(super) fn cluster_size(&self) -> ResourceSize {
        (0..self.usage.len()).map(|partition| self.total(partition)).sum()
    }

    /// The most that `child` may use, if `parent` may use `limit`. The parent's killable tasks count as already gone.
    pub(super) fn limit_for_child(
        &self,
        partition: usize,
        parent: usize,
        child: usize,
        limit: ResourceSize,
    ) -> ResourceSize {
        let parent_usage = &self.usage[partition][parent];
        let child_usage = &self.usage[partition][child];
        self.config.calculator.round_down(
            limit - parent_usage.used + parent_usage.killable + child_usage.used,
            self.config.min_allocation,
        )
    }

    /// Recalculates a queue's current limit and the lower bound on its user limit. Call it for each queue, parents
    /// first, when the entitlements have changed.
    pub(super) fn recompute_limits(&mut self, partition: usize, queue: usize) {
        let CapacityConfig { calculator, min_allocation: step, .. } = &self.config;
        let total = self.total(partition);
        let passed = |parent| self.limit_for_child(partition, parent, queue, self.usage[partition][parent].limit);
        let limit = calculator.min(
            total,
            self.usage[partition][queue].entitlement.max,
            self.config.parent(queue).map_or(total, passed),
        );
        let min_share = self.min_user_share(queue, self.user_limit_base(partition, queue));
        let lowest = calculator.round_up(min_share.min_each(self.user_cap(partition, queue)), *step);
        let usage = &mut self.usage[partition][queue];
        usage.limit = limit;
        usage.lowest_user_limit = lowest;
    }

    /// The capacity that user limits are based on: the leaf's guarantee, but at least the minimum allocation.
    fn user_limit_base(&self, partition: usize, leaf: usize) -> ResourceSize {
        let guaranteed = self.usage[partition][leaf].entitlement.guaranteed;
        self.config.calculator.max(self.total(partition), guaranteed, self.config.min_allocation)
    }

    /// The part of `capacity` that `minimum-user-limit-percent` promises to each user.
    fn min_user_share(&self, leaf: usize, capacity: ResourceSize) -> ResourceSize {
        divide_and_round_up(capacity.scaled(self.config.queues[leaf].min_user_percent.into()), 100.0)
    }

    /// The most that `user-limit-factor` lets one user have, however few users there are.
    pub(super) fn user_cap(&self, partition: usize, leaf: usize) -> ResourceSize {
        let entitlement = &self.usage[partition][leaf].entitlement;
        match self.config.queues[leaf].user_limit_factor {
            Some(factor) if entitlement.guaranteed != ResourceSize::ZERO => {
                self.user_limit_base(partition, leaf).scaled(factor.into())
            }
            _ => self.config.calculator.round_down(entitlement.max, self.config.min_allocation),
        }
    }

    /// The limit on an app's user in `partition`, where the tasks would run. If the app only borrows nodes of that
    /// partition, the user's cap is the whole partition.
    pub(super) fn user_limit(&self, app_state: &CapacityAppState, partition: usize, scope: UserScope) -> ResourceSize {
        let cap = if partition == app_state.partition {
            self.user_cap(partition, app_state.leaf)
        } else {
            self.total(partition)
        };
        self.compute_user_limit(partition, app_state.leaf, app_state.user, cap, scope)
    }

    /// YARN's formula for the user limit. It is the larger of an equal share and the minimum share, no more than `cap`,
    /// and then multiplied by the user's weight.
    pub(super) fn compute_user_limit(
        &self,
        partition: usize,
        leaf: usize,
        user: usize,
        cap: ResourceSize,
        scope: UserScope,
    ) -> ResourceSize {
        let CapacityConfig { calculator, min_allocation: step, .. } = &self.config;
        let total = self.total(partition);
        let usage = &self.usage[partition][leaf];
        let queue_state = &self.queues[leaf];
        let base = self.user_limit_base(partition, leaf);
        let consumed = match calculator {
            Calculator::Memory => calculator.round_up(usage.used, *step),
            Calculator::Dominant => {
                let users = usage.by_user.iter().filter(|user_usage| user_usage.used != ResourceSize::ZERO);
                let ratio: f64 = users.map(|user_usage| ranked_shares(total, user_usage.used)[0].max(0.0)).sum();
                calculator.multiply_and_round_up(total, ratio, *step)
            }
        };
        let current = if calculator.compare(total, consumed, base).is_lt() { base } else { consumed + *step };
        let equal_share = match scope {
            UserScope::Active => divide_and_round_up(usage.used_by_active_users + *step, queue_state.active_weight),
            UserScope::All => divide_and_round_up(
                current,
                queue_state.users.iter().filter(|user| user.apps > 0).map(|user| user.weight).sum(),
            ),
        };
        let share = calculator.max(total, equal_share, self.min_user_share(leaf, current));
        let limit = calculator.round_up(calculator.min(total, share, cap), *step);
        calculator.round_down(limit.scaled(queue_state.users[user].weight.into()), *step)
    }

    /// The user limit, if the app's user would be above it when using `held`.
    pub(super) fn exceeded_user_limit(
        &self,
        app_state: &CapacityAppState,
        partition: usize,
        held: ResourceSize,
    ) -> Option<ResourceSize> {
        let calculator = self.config.calculator;
        let usage = &self.usage[partition][app_state.leaf];
        if partition == app_state.partition
            && calculator.fits(held, usage.lowest_user_limit)
            && self.queues[app_state.leaf].users[app_state.user].weight >= 1.0
        {
            return None;
        }
        let limit = self.user_limit(app_state, partition, UserScope::Active);
        calculator.compare(self.total(partition), held, limit).is_gt().then_some(limit)
    }

    /// The amount that `maximum-am-resource-percent` is a fraction of. On an idle cluster this is the leaf's maximum.
    pub(super) fn master_base(&self, partition: usize, leaf: usize) -> ResourceSize {
        let CapacityConfig { calculator, min_allocation: step, .. } = &self.config;
        let usage = &self.usage[partition][leaf];
        let current =
            if partition == UNLABELLED { calculator.round_down(usage.limit, *step) } else { ResourceSize::ZERO };
        calculator.max(self.total(partition), usage.entitlement.guaranteed, current)
    }

    /// The most that all the masters of a leaf may use.
    pub(super) fn master_limit(&self, partition: usize, leaf: usize) -> ResourceSize {
        let fraction = self.usage[partition][leaf].master_fraction.into();
        self.config.calculator.multiply_and_round_up(
            self.master_base(partition, leaf),
            fraction,
            self.config.min_allocation,
        )
    }

    /// The fraction of the leaf's guaranteed room for masters that one user may have.
    pub(super) fn user_master_share(&self, leaf: usize, user: usize) -> f32 {
        let queue = &self.config.queues[leaf];
        let queue_state = &self.queues[leaf];
        let share = (queue.min_user_percent / 100.0).max(1.0 / queue_state.active_users.max(1) as f32);
        queue.user_limit_factor.map_or(1.0, |factor| (share * queue_state.users[user].weight).min(1.0) * factor)
    }

    /// The most that the masters of one user may use in a leaf.
    pub(super) fn user_master_limit(&self, partition: usize, leaf: usize, user: usize) -> ResourceSize {
        let usage = &self.usage[partition][leaf];
        let fraction = usage.master_fraction * self.user_master_share(leaf, user);
        let own = self.config.calculator.multiply_and_round_up(
            usage.entitlement.guaranteed,
            fraction.into(),
            self.config.min_allocation,
        );
        self.config.calculator.min(self.total(partition), own, self.master_limit(partition, leaf))
    }

    /// The limit that keeps a master of size `needs` from starting, if any. The first master of a leaf always starts.
    pub(super) fn reached_master_limit(
        &self,
        app_state: &CapacityAppState,
        needs: ResourceSize,
    ) -> Option<ReachedLimitKind> {
        let calculator = self.config.calculator;
        let CapacityAppState { master_partition: partition, leaf, user, .. } = app_state;
        let usage = &self.usage[*partition][*leaf];
        if !calculator.is_above_zero(usage.masters) {
            return None;
        }
        let held = usage.masters;
        let limit = self.master_limit(*partition, *leaf);
        if !calculator.fits(held + needs, limit) {
            return Some(ReachedLimitKind::QueueMasters { held, needs, limit });
        }
        let held = usage.by_user[*user].masters;
        let limit = self.user_master_limit(*partition, *leaf, *user);
        (!calculator.fits(held + needs, limit)).then_some(ReachedLimitKind::UserMasters { held, needs, limit })
    }

    /// How much more an app may use, within its user limit, its leaf's limit and what is free in its partition.
    pub(super) fn headroom_of(&self, app_state: &CapacityAppState) -> ResourceSize {
        let by_queue = &self.usage[app_state.partition];
        let total = self.total(app_state.partition);
        let usage = &by_queue[app_state.leaf];
        let own =
            self.user_limit(app_state, app_state.partition, UserScope::Active) - usage.by_user[app_state.user].used;
        let headroom =
            self.config.calculator.round_down(own.min_each(usage.limit - usage.used), self.config.min_allocation);
        headroom.min_each(total - by_queue[ROOT].used).max_each(ResourceSize::ZERO)
    }

    /// The first queue, from the app's leaf upwards, that `more` would take above its maximum. `evicted` is what
    /// the tasks of other leaves give up for it.
    pub(super) fn queue_over_maximum(
        &self,
        app_state: &CapacityAppState,
        partition: usize,
        more: ResourceSize,
        evicted: ResourceSize,
    ) -> Option<usize> {
        self.config.upwards(app_state.leaf).find(|&queue| {
            let usage = &self.usage[partition][queue];
            let max = if partition == app_state.partition { usage.entitlement.max } else { self.total(partition) };
            let growth = if queue == app_state.leaf { more } else { more - evicted };
            !self.config.calculator.fits(usage.used + growth, max)
        })
    }

    /// Checks that a placement or a reservation is still within the user limit and the queues' maximums.
    pub(super) fn check_limits(&self, state: &SchedulerState, proposal: Proposal) -> Result<(), StaleReason> {
        let Some((ask, key)) = proposal.ask_and_node() else { return Ok(()) };
        let request = &state.asks[ask].request;
        let node = &state.nodes[key];
        if let Some(held) = &node.reservation {
            // A reservation passed the limits when it was made.
            return if held.is_for(request) { Ok(()) } else { Err(StaleReason::NodeReserved) };
        }
        let app_state = &self.apps[&request.app];
        let partition = node.partition.index();
        let swaps = matches!(proposal, Proposal::Swap { .. } | Proposal::Evict { reserved: Some(_), .. });
        let released = if swaps { request.size } else { ResourceSize::ZERO };
        let victims =
            matches!(proposal, Proposal::Evict { .. }).then(|| state.killable_for(key, request.size)).flatten();
        let evicted = victims.iter().flatten().map(|run| state.runs[*run].request.size).sum();
        let held = self.usage[partition][app_state.leaf].by_user[app_state.user].used - released;
        if self.exceeded_user_limit(app_state, partition, held).is_some() {
            return Err(StaleReason::UserLimit);
        }
        self.queue_over_maximum(app_state, partition, request.size - released, evicted)
            .map_or(Ok(()), |_| Err(StaleReason::QueueMax))
    }
}
