//! Simulates the Capacity Scheduler's preemption monitor, round after round, until it takes nothing more.
//!
//! How much each queue must give up is calculated by the same code as in the Capacity policy. No task is placed between
//! rounds, because that calculation already counts free room and pending work towards each queue's ideal allocation.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::shares::Bounds;
use super::{ForecastApp, ForecastTask, Occupancy, PreemptedTasks, size_of};
use crate::model::queue::{Limit, Queue, QueueKind};
use crate::model::resources::Partition;
use crate::model::task::Role;
use crate::scheduler::policy::calculator::Calculator;
use crate::scheduler::policy::capacity::config::{
    self, AutoCreation, CapacityConfig, CapacityPreemptionConfig, CapacityQueueKind, QueueOrder,
};
use crate::scheduler::policy::capacity::preemption::ideal_allocation::{PreemptionInput, PreemptionTargets};
use crate::scheduler::state::resource_size::ResourceSize;

/// A bound on the simulation. By default each round takes a fifth of the excess, so even a large excess is gone in far
/// fewer rounds.
const MAX_ROUNDS: usize = 2_000;

/// The settings of one cluster's preemption monitor.
#[derive(Clone, Copy, Debug)]
pub struct PreemptionMonitor {
    pub config: CapacityPreemptionConfig,
    pub calculator: Calculator,
}

impl PreemptionMonitor {
    /// Runs rounds of preemption on `occupancy` until one takes nothing, and adds the preempted tasks to `losses`.
    pub fn simulate(&self, occupancy: &mut Occupancy, losses: &mut PreemptedTasks) {
        let partitions: BTreeSet<_> = occupancy.queues.iter().map(|queue| queue.partition.clone()).collect();
        let roots = occupancy.queues.iter().filter(|queue| queue.path.depth() == 0);
        let cluster: ResourceSize = roots.map(|root| Bounds::of(root).guaranteed).sum();
        let budget = cluster.scaled(self.config.share_per_round.into());
        for partition in &partitions {
            let (tree, rows) = self.tree(&occupancy.queues, partition);
            for _ in 0..MAX_ROUNDS {
                if rows.is_empty() || !self.run_round(occupancy, &tree, &rows, budget, losses) {
                    break;
                }
            }
        }
    }

    /// The queues of one partition as a configuration of the Capacity policy, and the position of each in `queues`.
    fn tree(&self, queues: &[Queue], partition: &Partition) -> (CapacityConfig, Vec<usize>) {
        let mut tree = CapacityConfig { calculator: self.calculator, ..CapacityConfig::default() };
        let mut rows = Vec::new();
        for (row, queue) in queues.iter().enumerate().filter(|(_, queue)| queue.partition == *partition) {
            let mut settings =
                config::CapacityQueueConfig { path: queue.path.clone(), ..config::CapacityQueueConfig::root() };
            settings.parent = queue.path.parent().and_then(|parent| tree.find(parent));
            settings.is_preemptable = queue.preemptable != Some(false);
            if queue.kind == QueueKind::Parent {
                settings.kind = CapacityQueueKind::Parent(QueueOrder::Utilisation, AutoCreation::Never);
            }
            tree.add(settings);
            rows.push(row);
        }
        (tree, rows)
    }

    /// Runs one round in the partition that `tree` describes, and returns whether it took anything.
    fn run_round(
        &self,
        occupancy: &mut Occupancy,
        tree: &CapacityConfig,
        rows: &[usize],
        budget: ResourceSize,
        losses: &mut PreemptedTasks,
    ) -> bool {
        let total = Bounds::of(&occupancy.queues[rows[0]]).guaranteed;
        let inputs = rows.iter().map(|row| self.preemption_input(occupancy, &occupancy.queues[*row], total)).collect();
        let preemption = PreemptionTargets::calculate(tree, inputs, budget, self.config.termination_factor);
        let mut round = PreemptionRound { monitor: self, total, budget, target: ResourceSize::ZERO, losses };
        for (row, target) in rows.iter().zip(preemption.targets) {
            if self.calculator.is_above_zero(target) {
                round.target = target;
                round.take_from(&occupancy.queues[*row].clone(), occupancy);
            }
        }
        round.budget != budget
    }

    /// Describes a queue for the calculation of ideal allocations.
    fn preemption_input(&self, occupancy: &Occupancy, queue: &Queue, total: ResourceSize) -> PreemptionInput {
        let Bounds { guaranteed, max } = Bounds::of(queue);
        let used = size_of(queue.used.as_ref());
        let is_leaf = queue.kind == QueueKind::Leaf;
        let pending = if is_leaf { demand(occupancy, queue) } else { ResourceSize::ZERO };
        let is_far_over = self.calculator.compare(total, used, guaranteed.scaled(1.0 + self.config.dead_zone)).is_gt();
        PreemptionInput {
            guaranteed,
            // A queue that holds tasks where it may have none is borrowing idle nodes, up to all of them.
            max: if max == ResourceSize::ZERO && !queue.partition.is_default() { total } else { max },
            used,
            killable: ResourceSize::ZERO,
            pending,
            unreserved: (pending - size_of(queue.reserved.as_ref())).max_each(ResourceSize::ZERO),
            may_be_preempted: is_leaf && queue.preemptable != Some(false) && is_far_over,
        }
    }
}

/// What a leaf's apps ask for, up to the limit on each user.
fn demand(occupancy: &Occupancy, leaf: &Queue) -> ResourceSize {
    let factor = leaf.settings.get(&Limit::UserFactor).and_then(|setting| setting.value).filter(|factor| *factor > 0.0);
    let limit = factor.map_or(ResourceSize::UNLIMITED, |factor| Bounds::of(leaf).guaranteed.scaled(factor.min(1e3)));
    let mut by_user = BTreeMap::<_, (ResourceSize, ResourceSize)>::new();
    for entry in occupancy.apps.iter().filter(|entry| entry.app.queue == leaf.path) {
        let (used, pending) = by_user.entry(&entry.app.user).or_insert((ResourceSize::ZERO, ResourceSize::ZERO));
        *used += entry.allocations.iter().filter(|held| held.partition == leaf.partition).map(|held| held.size).sum();
        *pending += entry.pending(&leaf.partition);
    }
    by_user.into_values().map(|(used, pending)| pending.min_each((limit - used).max_each(ResourceSize::ZERO))).sum()
}

/// One round's choice of victims in one partition.
struct PreemptionRound<'a> {
    monitor: &'a PreemptionMonitor,
    total: ResourceSize,
    /// What the round may still take from all queues together. A task that is larger than this is skipped.
    budget: ResourceSize,
    /// What the round still has to take from the current leaf.
    target: ResourceSize,
    losses: &'a mut PreemptedTasks,
}

impl PreemptionRound<'_> {
    /// Preempts from one leaf. The reservations and workers of the app that is served last go first, then those of the
    /// app before it, and so on. Masters are taken only after all of those.
    fn take_from(&mut self, leaf: &Queue, occupancy: &mut Occupancy) {
        let order = preemption_order(&occupancy.apps, leaf);
        for &position in &order {
            let reserved = occupancy.apps[position].reserved.min_each(size_of(leaf.reserved.as_ref()));
            if reserved != ResourceSize::ZERO && self.try_take(reserved) {
                occupancy.apps[position].reserved = ResourceSize::ZERO;
                occupancy.charge(&leaf.path, &leaf.partition, ResourceSize::ZERO - reserved);
            }
            for task in (0..occupancy.apps[position].allocations.len()).rev() {
                let allocation = &occupancy.apps[position].allocations[task];
                if allocation.role != Role::Master
                    && allocation.partition == leaf.partition
                    && self.try_take(allocation.size)
                {
                    let allocation = occupancy.apps[position].allocations.remove(task);
                    self.preempt(occupancy, position, allocation);
                }
            }
        }
        let master = |entry: &ForecastApp| {
            let is_master = |held: &&ForecastTask| held.role == Role::Master && held.partition == leaf.partition;
            entry.allocations.first().filter(is_master).map(|held| held.size)
        };
        let share = leaf.settings.get(&Limit::MastersShare).and_then(|setting| setting.value).unwrap_or(0.1);
        let kept = Bounds::of(leaf).guaranteed.scaled(share.clamp(0.0, 1.0));
        let mut masters: ResourceSize = order.iter().filter_map(|position| master(&occupancy.apps[*position])).sum();
        for position in order {
            let Some(size) = master(&occupancy.apps[position]) else { continue };
            if self.monitor.calculator.compare(self.total, masters, kept).is_gt() && self.try_take(size) {
                masters -= size;
                for allocation in std::mem::take(&mut occupancy.apps[position].allocations) {
                    self.preempt(occupancy, position, allocation);
                }
            }
        }
    }

    /// Counts `size` against the target and the budget, if more is needed and it fits the budget. Returns whether it
    /// did.
    fn try_take(&mut self, size: ResourceSize) -> bool {
        let calculator = self.monitor.calculator;
        let is_taken = calculator.is_above_zero(self.target) && calculator.fits(size, self.budget);
        if is_taken {
            self.target -= size;
            self.budget -= size;
        }
        is_taken
    }

    fn preempt(&mut self, occupancy: &mut Occupancy, position: usize, allocation: ForecastTask) {
        occupancy.release(position, &allocation);
        self.losses.entry(occupancy.apps[position].preempted_app()).or_default().push(allocation);
    }
}

/// The positions of the leaf's apps, in the reverse of the order in which the leaf serves them. Hidden apps could be
/// anywhere in that order, so they are put first.
fn preemption_order(apps: &[ForecastApp], leaf: &Queue) -> Vec<usize> {
    let is_fair = leaf.order.as_ref().is_some_and(|order| order.raw().to_lowercase().starts_with("fair"));
    let mut order: Vec<_> = (0..apps.len()).filter(|position| apps[*position].app.queue == leaf.path).collect();
    order.sort_by_cached_key(|position| {
        let ForecastApp { app, is_visible, .. } = &apps[*position];
        let rank =
            if is_fair { -apps[*position].used().memory_mb } else { app.priority.unwrap_or_default().narrow().into() };
        // The number at the end of an id grows longer, so ids of one length are compared as text.
        (*is_visible, rank, Reverse((app.id.raw().len(), app.id.clone())))
    });
    order
}
