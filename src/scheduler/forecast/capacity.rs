//! Capacity's preemption monitor, played round after round until it takes nothing more.
//!
//! How much each queue must give up is the engine's own arithmetic. Nothing is placed between rounds,
//! because that arithmetic already counts free room and pending work towards each queue's ideal.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::shares::Bounds;
use super::{Allocation, Holder, Losses, Occupancy, size_of};
use crate::model::queue::{Limit, Queue, QueueKind};
use crate::model::resources::Partition;
use crate::model::task::Role;
use crate::scheduler::policy::calculator::Calculator;
use crate::scheduler::policy::capacity::config::{self, Config, Creation, Kind, Preemption, QueueOrder};
use crate::scheduler::policy::capacity::preemption::ideal::{Claim, Division};
use crate::scheduler::state::size::Size;

/// Each round takes a fifth of the excess by default, so even a large one is gone in far fewer.
const MOST_ROUNDS: usize = 2_000;

/// The monitor's settings on one cluster.
#[derive(Clone, Copy, Debug)]
pub struct Monitor {
    pub rule: Preemption,
    pub calculator: Calculator,
}

impl Monitor {
    /// Preempts in `occupancy` until the monitor is content, and adds what that takes to `losses`.
    pub fn settle(&self, occupancy: &mut Occupancy, losses: &mut Losses) {
        let partitions: BTreeSet<_> = occupancy.queues.iter().map(|queue| queue.partition.clone()).collect();
        let roots = occupancy.queues.iter().filter(|queue| queue.path.depth() == 0);
        let cluster: Size = roots.map(|root| Bounds::of(root).guaranteed).sum();
        let budget = cluster.scaled(self.rule.share_per_round.into());
        for partition in &partitions {
            let (tree, rows) = self.tree(&occupancy.queues, partition);
            for _ in 0..MOST_ROUNDS {
                if rows.is_empty() || !self.round(occupancy, &tree, &rows, budget, losses) {
                    break;
                }
            }
        }
    }

    /// The queues of one partition as the engine knows them, and where each is in `queues`.
    fn tree(&self, queues: &[Queue], partition: &Partition) -> (Config, Vec<usize>) {
        let mut tree = Config { calculator: self.calculator, ..Config::default() };
        let mut rows = Vec::new();
        for (row, queue) in queues.iter().enumerate().filter(|(_, queue)| queue.partition == *partition) {
            let mut entry = config::Queue { path: queue.path.clone(), ..config::Queue::root() };
            entry.parent = queue.path.raw().rsplit_once('.').and_then(|(parent, _)| tree.find(parent));
            entry.is_preemptable = queue.preemptable != Some(false);
            if queue.kind == QueueKind::Parent {
                entry.kind = Kind::Parent(QueueOrder::Utilisation, Creation::Never);
            }
            tree.add(entry);
            rows.push(row);
        }
        (tree, rows)
    }

    /// Whether the round took anything.
    fn round(
        &self,
        occupancy: &mut Occupancy,
        tree: &Config,
        rows: &[usize],
        budget: Size,
        losses: &mut Losses,
    ) -> bool {
        let total = Bounds::of(&occupancy.queues[rows[0]]).guaranteed;
        let claims = rows.iter().map(|row| self.claim(occupancy, &occupancy.queues[*row], total)).collect();
        let division = Division::of(tree, claims, budget, self.rule.termination_factor);
        let mut round = Round { monitor: self, total, budget, target: Size::ZERO, losses };
        for (row, target) in rows.iter().zip(division.targets) {
            if self.calculator.is_something(target) {
                round.target = target;
                round.take_from(&occupancy.queues[*row].clone(), occupancy);
            }
        }
        round.budget != budget
    }

    fn claim(&self, occupancy: &Occupancy, queue: &Queue, total: Size) -> Claim {
        let Bounds { guaranteed, max } = Bounds::of(queue);
        let used = size_of(queue.used.as_ref());
        let is_leaf = queue.kind == QueueKind::Leaf;
        let pending = if is_leaf { demand(occupancy, queue) } else { Size::ZERO };
        let is_far_over = self.calculator.compare(total, used, guaranteed.scaled(1.0 + self.rule.dead_zone)).is_gt();
        Claim {
            guaranteed,
            // A queue that holds tasks where it may have none is borrowing idle nodes, up to all of them.
            max: if max == Size::ZERO && !queue.partition.is_default() { total } else { max },
            used,
            killable: Size::ZERO,
            pending,
            unreserved: (pending - size_of(queue.reserved.as_ref())).most(Size::ZERO),
            may_lose: is_leaf && queue.preemptable != Some(false) && is_far_over,
        }
    }
}

/// What a leaf's apps ask for, as far as the limit on each user allows.
fn demand(occupancy: &Occupancy, leaf: &Queue) -> Size {
    let factor = leaf.settings.get(&Limit::UserFactor).and_then(|setting| setting.value).filter(|factor| *factor > 0.0);
    let limit = factor.map_or(Size::UNLIMITED, |factor| Bounds::of(leaf).guaranteed.scaled(factor.min(1e3)));
    let mut by_user = BTreeMap::<_, (Size, Size)>::new();
    for holder in occupancy.holders.iter().filter(|holder| holder.app.queue == leaf.path) {
        let (used, pending) = by_user.entry(&holder.app.user).or_insert((Size::ZERO, Size::ZERO));
        *used += holder.allocations.iter().filter(|held| held.partition == leaf.partition).map(|held| held.size).sum();
        *pending += holder.pending(&leaf.partition);
    }
    by_user.into_values().map(|(used, pending)| pending.least((limit - used).most(Size::ZERO))).sum()
}

/// One round's choice of victims in one partition.
struct Round<'a> {
    monitor: &'a Monitor,
    total: Size,
    /// What the round may still take from all queues. A task that is larger is passed over.
    budget: Size,
    /// What it still has to take from the leaf in hand.
    target: Size,
    losses: &'a mut Losses,
}

impl Round<'_> {
    /// The last-served app's reservations and workers go first, then the next one's, and masters only after them all.
    fn take_from(&mut self, leaf: &Queue, occupancy: &mut Occupancy) {
        let order = preemption_order(&occupancy.holders, leaf);
        for &holder in &order {
            let reserved = occupancy.holders[holder].reserved.least(size_of(leaf.reserved.as_ref()));
            if reserved != Size::ZERO && self.spend(reserved) {
                occupancy.holders[holder].reserved = Size::ZERO;
                occupancy.charge(&leaf.path, &leaf.partition, Size::ZERO - reserved);
            }
            for position in (0..occupancy.holders[holder].allocations.len()).rev() {
                let allocation = &occupancy.holders[holder].allocations[position];
                if allocation.role != Role::Master
                    && allocation.partition == leaf.partition
                    && self.spend(allocation.size)
                {
                    let allocation = occupancy.holders[holder].allocations.remove(position);
                    self.preempt(occupancy, holder, allocation);
                }
            }
        }
        let master = |holder: &Holder| {
            let is_master = |held: &&Allocation| held.role == Role::Master && held.partition == leaf.partition;
            holder.allocations.first().filter(is_master).map(|held| held.size)
        };
        let share = leaf.settings.get(&Limit::MastersShare).and_then(|setting| setting.value).unwrap_or(0.1);
        let kept = Bounds::of(leaf).guaranteed.scaled(share.clamp(0.0, 1.0));
        let mut masters: Size = order.iter().filter_map(|holder| master(&occupancy.holders[*holder])).sum();
        for holder in order {
            let Some(size) = master(&occupancy.holders[holder]) else { continue };
            if self.monitor.calculator.compare(self.total, masters, kept).is_gt() && self.spend(size) {
                masters -= size;
                for allocation in std::mem::take(&mut occupancy.holders[holder].allocations) {
                    self.preempt(occupancy, holder, allocation);
                }
            }
        }
    }

    /// Whether `size` is wanted and within the budget, in which case it is counted against both.
    fn spend(&mut self, size: Size) -> bool {
        let calculator = self.monitor.calculator;
        let is_taken = calculator.is_something(self.target) && calculator.fits(size, self.budget);
        if is_taken {
            self.target -= size;
            self.budget -= size;
        }
        is_taken
    }

    fn preempt(&mut self, occupancy: &mut Occupancy, holder: usize, allocation: Allocation) {
        occupancy.release(holder, &allocation);
        self.losses.entry(occupancy.holders[holder].loser()).or_default().push(allocation);
    }
}

/// The reverse of the order in which `leaf` serves its apps. Hidden apps may be anywhere in it, so they are put first.
fn preemption_order(holders: &[Holder], leaf: &Queue) -> Vec<usize> {
    let is_fair = leaf.order.as_ref().is_some_and(|order| order.raw().to_lowercase().starts_with("fair"));
    let mut order: Vec<_> = (0..holders.len()).filter(|holder| holders[*holder].app.queue == leaf.path).collect();
    order.sort_by_cached_key(|holder| {
        let Holder { app, is_visible, .. } = &holders[*holder];
        let rank = if is_fair { -holders[*holder].used().memory_mb } else { app.priority.unwrap_or_default().0.into() };
        // The number at the end of an id grows longer, so ids of one length are compared as text.
        (*is_visible, rank, Reverse((app.id.raw().len(), app.id.clone())))
    });
    order
}
