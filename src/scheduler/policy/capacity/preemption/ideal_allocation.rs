//! Calculates the ideal allocation of each queue in one partition, and from that how much to preempt from each leaf.
//!
//! This corresponds to YARN's `PreemptableResourceCalculator`.

use std::cmp::Reverse;

use crate::scheduler::policy::capacity::ROOT;
use crate::scheduler::policy::capacity::config::{CapacityConfig, CapacityQueueKind, QueueOrder};
use crate::scheduler::policy::serving_order::sortable;
use crate::scheduler::state::resource_size::ResourceSize;

/// The step for rounding to whole megabytes and cores.
const WHOLE_UNITS: ResourceSize = ResourceSize::new(1, 1);

/// The figures of one queue at the start of a preemption round.
#[derive(Clone, Copy)]
pub struct PreemptionInput {
    pub guaranteed: ResourceSize,
    pub max: ResourceSize,
    pub used: ResourceSize,
    pub killable: ResourceSize,
    /// What a leaf's apps ask for. Pass zero for a parent: the calculation adds up its children's.
    pub pending: ResourceSize,
    /// The part of `pending` that no reservation covers.
    pub unreserved: ResourceSize,
    /// Whether the queue is a leaf that may be preempted, and is above its guarantee by more than the dead zone.
    pub may_be_preempted: bool,
}

/// How much one preemption round should take from each queue of a partition.
pub struct PreemptionTargets {
    /// The amount to preempt, indexed by queue.
    pub targets: Vec<ResourceSize>,
    /// How much memory each leaf lacks to reach its ideal allocation, indexed by queue.
    shortfalls: Vec<i64>,
    /// The leaves that want more than they are sure to keep, the most underserved of each parent first.
    pub underserved: Vec<usize>,
}

/// The working data of the calculation. Each list is indexed by queue.
struct IdealCalculation<'a> {
    config: &'a CapacityConfig,
    /// What shares are measured against: the partition at first, and then the ideal allocation that is being divided.
    whole: ResourceSize,
    inputs: Vec<PreemptionInput>,
    /// What each queue uses above its guarantee that is protected from preemption.
    untouchable: Vec<ResourceSize>,
    ideals: Vec<ResourceSize>,
    underserved: Vec<usize>,
}

impl PreemptionTargets {
    /// Calculates the targets from one input for each queue of `config`. `budget` is the most that one round may take.
    pub fn calculate(
        config: &CapacityConfig,
        inputs: Vec<PreemptionInput>,
        budget: ResourceSize,
        termination_factor: f64,
    ) -> Self {
        let total = inputs[ROOT].guaranteed;
        let zeros = vec![ResourceSize::ZERO; inputs.len()];
        let mut calculation = IdealCalculation {
            config,
            whole: total,
            inputs,
            untouchable: zeros.clone(),
            ideals: zeros.clone(),
            underserved: Vec::new(),
        };
        calculation.sum_upwards();
        calculation.ideals[ROOT] = total;
        let mut result = Self { shortfalls: vec![0; zeros.len()], targets: zeros, underserved: Vec::new() };
        for (parent, settings) in config.queues.iter().enumerate().filter(|(_, queue)| !queue.is_leaf()) {
            calculation.divide(parent);
            let scale = calculation.budget_factor(budget, &settings.children);
            for &leaf in settings.children.iter().filter(|child| config.queues[**child].is_leaf()) {
                let input = &calculation.inputs[leaf];
                let ideal = calculation.ideals[leaf];
                result.shortfalls[leaf] = ideal.memory_mb - input.used.memory_mb;
                if input.may_be_preempted {
                    let excess = calculation.excess(input, ideal).scaled(scale);
                    result.targets[leaf] =
                        config.calculator.multiply_and_round_up(excess, termination_factor, WHOLE_UNITS);
                }
            }
        }
        Self { underserved: calculation.underserved, ..result }
    }

    /// The leaf that is furthest below its ideal allocation, if any is below it.
    pub fn most_starved(&self) -> Option<usize> {
        let short = self.shortfalls.iter().enumerate().filter(|(_, shortfall)| **shortfall > 0);
        short.min_by_key(|(_, shortfall)| Reverse(**shortfall)).map(|(leaf, _)| leaf)
    }
}

impl IdealCalculation<'_> {
    fn exceeds(&self, one: ResourceSize, other: ResourceSize) -> bool {
        self.config.calculator.compare(self.whole, one, other).is_gt()
    }

    fn lesser(&self, one: ResourceSize, other: ResourceSize) -> ResourceSize {
        self.config.calculator.min(self.whole, one, other)
    }

    /// Adds each queue's pending work to its parent's, and works out how much of each queue's excess is untouchable.
    fn sum_upwards(&mut self) {
        let mut preemptable = vec![ResourceSize::ZERO; self.inputs.len()];
        for (queue, settings) in self.config.queues.iter().enumerate().rev() {
            let input = self.inputs[queue];
            let extra = if self.exceeds(input.used, input.guaranteed) {
                (input.used - input.guaranteed).max_each(ResourceSize::ZERO)
            } else {
                ResourceSize::ZERO
            };
            let available = if settings.is_leaf() && settings.is_preemptable { extra } else { preemptable[queue] };
            self.untouchable[queue] = (extra - available).max_each(ResourceSize::ZERO);
            if let Some(parent) = settings.parent {
                preemptable[parent] += self.lesser(extra, available);
                self.inputs[parent].pending += input.pending;
                self.inputs[parent].unreserved += input.unreserved;
            }
        }
    }

    /// Divides a parent's ideal allocation among its children. Those with no guarantee come last.
    fn divide(&mut self, parent: usize) {
        self.whole = self.ideals[parent];
        let children = self.config.queues[parent].children.iter().copied();
        let (with_guarantee, others) =
            children.partition(|child| self.config.calculator.is_above_zero(self.inputs[*child].guaranteed));
        let left = self.distribute(parent, self.ideals[parent], with_guarantee);
        if self.config.calculator.is_above_zero(left) {
            self.distribute(parent, left, others);
        }
    }

    /// Divides `pool` among `children`. Returns what was left of it after the first offer, because YARN passes that on
    /// to the children without a guarantee, and not what is left at the end.
    ///
    /// Each child first keeps what it uses within its guarantee, and what is untouchable. The rest is offered again and
    /// again to the most underserved children, in proportion to their guarantees.
    fn distribute(&mut self, parent: usize, mut pool: ResourceSize, mut children: Vec<usize>) -> ResourceSize {
        let calculator = self.config.calculator;
        for &child in &children {
            let PreemptionInput { guaranteed, used, .. } = self.inputs[child];
            self.ideals[child] =
                if self.exceeds(used, guaranteed) { guaranteed.min_each(used) + self.untouchable[child] } else { used };
            pool -= self.ideals[child];
        }
        children
            .retain(|&child| self.exceeds(self.inputs[child].used + self.inputs[child].pending, self.ideals[child]));
        children.sort_by_key(|child| self.service_key(parent, *child));
        self.underserved.extend(children.iter().filter(|child| self.config.queues[**child].is_leaf()));
        let mut left_after_first_offer = None;
        while calculator.is_above_zero(pool)
            && let Some(most_underserved) = children.iter().map(|child| self.service_key(parent, *child)).min()
        {
            let pool_before = pool.max_each(ResourceSize::ZERO);
            let child_count = children.len();
            let guarantees: ResourceSize = children.iter().map(|child| self.inputs[*child].guaranteed).sum();
            children.retain(|&child| {
                if self.service_key(parent, child) != most_underserved {
                    return true;
                }
                let offered = self.proportional_part(child, pool_before, guarantees, child_count).min_each(pool);
                let accepted = self.accepted(child, offered);
                self.ideals[child] += accepted;
                pool -= accepted;
                left_after_first_offer.get_or_insert(pool);
                calculator.is_above_zero(accepted)
            });
        }
        left_after_first_offer.unwrap_or(pool)
    }

    /// The part of `pool` that corresponds to a child's part of its and its siblings' `guarantees`, in each resource. A
    /// resource that none of them is guaranteed is divided evenly.
    fn proportional_part(
        &self,
        child: usize,
        pool: ResourceSize,
        guarantees: ResourceSize,
        child_count: usize,
    ) -> ResourceSize {
        let own = self.inputs[child].guaranteed.amounts();
        ResourceSize::from_amounts(std::array::from_fn(|resource| {
            let part = match guarantees.amounts()[resource] {
                0 => 1.0 / child_count as f32,
                all => own[resource] as f32 / all as f32,
            };
            self.config.calculator.multiply_and_round_up(pool, part.into(), WHOLE_UNITS).amounts()[resource]
        }))
    }

    /// A sort key for the children of `parent`. The most underserved child has the lowest key.
    fn service_key(&self, parent: usize, child: usize) -> (bool, Reverse<i32>, u64) {
        let calculator = self.config.calculator;
        let guaranteed = self.inputs[child].guaranteed;
        let served = if calculator.is_above_zero(guaranteed) {
            calculator.ratio(self.whole, self.ideals[child], guaranteed)
        } else {
            f32::MAX
        };
        let by_priority = matches!(
            self.config.queues[parent].kind,
            CapacityQueueKind::Parent(QueueOrder::PriorityThenUtilisation, _)
        );
        (
            served >= 1.0,
            Reverse(if by_priority { self.config.queues[child].priority } else { 0 }),
            sortable(served.into()),
        )
    }

    /// How much of `offered` a queue adds to its ideal allocation. Nothing is preempted to lift a leaf above its
    /// guarantee.
    fn accepted(&self, queue: usize, offered: ResourceSize) -> ResourceSize {
        let input = &self.inputs[queue];
        let up_to = |bound: ResourceSize| (bound - self.ideals[queue]).max_each(ResourceSize::ZERO);
        let mut accepted =
            up_to(input.max).min_each(self.lesser(offered, input.used + input.unreserved - self.ideals[queue]));
        if self.config.queues[queue].is_leaf() {
            accepted =
                self.lesser(accepted, up_to(self.config.calculator.max(self.whole, input.guaranteed, input.used)));
        }
        accepted.min_each(offered).max_each(ResourceSize::ZERO)
    }

    /// The factor by which the siblings' excess must shrink to fit one round's budget.
    fn budget_factor(&self, budget: ResourceSize, siblings: &[usize]) -> f64 {
        let over = siblings.iter().filter(|child| self.exceeds(self.inputs[**child].used, self.ideals[**child]));
        let wanted: ResourceSize = over.map(|child| self.inputs[*child].used - self.ideals[*child]).sum();
        if self.exceeds(wanted, budget) { self.config.calculator.ratio(self.whole, budget, wanted).into() } else { 1.0 }
    }

    /// How much a leaf uses beyond what it may keep. Its killable tasks count as already gone.
    fn excess(&self, input: &PreemptionInput, ideal: ResourceSize) -> ResourceSize {
        let kept =
            self.config.calculator.max(self.whole, self.lesser(input.used + input.pending, input.guaranteed), ideal);
        let held = input.used - input.killable;
        if self.exceeds(held, kept) { (held - kept).max_each(ResourceSize::ZERO) } else { ResourceSize::ZERO }
    }
}
