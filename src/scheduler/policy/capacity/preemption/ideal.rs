//! What each queue of one partition should hold, and so how much to take from each leaf.

use std::cmp::Reverse;

use crate::scheduler::policy::capacity::ROOT;
use crate::scheduler::policy::capacity::config::{Config, Kind, QueueOrder};
use crate::scheduler::policy::line::sortable;
use crate::scheduler::state::size::Size;

const WHOLE_UNITS: Size = Size::new(1, 1);

/// One queue, as a round starts.
#[derive(Clone, Copy)]
pub struct Claim {
    pub guaranteed: Size,
    pub max: Size,
    pub used: Size,
    pub killable: Size,
    /// Of a leaf. A parent's is summed here.
    pub pending: Size,
    /// The part of `pending` that no reservation covers.
    pub unreserved: Size,
    /// It is a leaf that may be preempted, and is beyond the dead zone.
    pub may_lose: bool,
}

pub struct Division {
    /// By queue, what this round should take.
    pub targets: Vec<Size>,
    /// By leaf, the memory that it is short of its ideal.
    shortfalls: Vec<i64>,
}

struct Sharing<'a> {
    config: &'a Config,
    total: Size,
    claims: Vec<Claim>,
    /// Above its guarantee, and protected from preemption.
    untouchable: Vec<Size>,
    ideals: Vec<Size>,
}

impl Division {
    pub fn of(config: &Config, claims: Vec<Claim>, budget: Size, termination_factor: f64) -> Self {
        let total = claims[ROOT].guaranteed;
        let none = vec![Size::ZERO; claims.len()];
        let mut sharing = Sharing { config, total, claims, untouchable: none.clone(), ideals: none.clone() };
        sharing.sum_upwards();
        sharing.ideals[ROOT] = total;
        let mut division = Self { shortfalls: vec![0; none.len()], targets: none };
        for (parent, settings) in config.queues.iter().enumerate().filter(|(_, queue)| !queue.is_leaf()) {
            sharing.divide(parent);
            let scale = sharing.scale_to(budget, &settings.children);
            for &leaf in settings.children.iter().filter(|child| config.queues[**child].is_leaf()) {
                let claim = &sharing.claims[leaf];
                let ideal = sharing.ideals[leaf];
                division.shortfalls[leaf] = ideal.memory_mb - claim.used.memory_mb;
                if claim.may_lose {
                    let over = sharing.over(claim, ideal).scaled(scale);
                    division.targets[leaf] = config.calculator.scale_up(over, termination_factor, WHOLE_UNITS);
                }
            }
        }
        division
    }

    pub fn most_starved(&self) -> Option<usize> {
        let short = self.shortfalls.iter().enumerate().filter(|(_, shortfall)| **shortfall > 0);
        short.min_by_key(|(_, shortfall)| Reverse(**shortfall)).map(|(leaf, _)| leaf)
    }
}

impl Sharing<'_> {
    fn exceeds(&self, one: Size, other: Size) -> bool {
        self.config.calculator.compare(self.total, one, other).is_gt()
    }

    fn lesser(&self, one: Size, other: Size) -> Size {
        self.config.calculator.min(self.total, one, other)
    }

    fn sum_upwards(&mut self) {
        let mut preemptable = vec![Size::ZERO; self.claims.len()];
        for (queue, settings) in self.config.queues.iter().enumerate().rev() {
            let claim = self.claims[queue];
            let extra = if self.exceeds(claim.used, claim.guaranteed) {
                (claim.used - claim.guaranteed).most(Size::ZERO)
            } else {
                Size::ZERO
            };
            let available = if settings.is_leaf() && settings.is_preemptable { extra } else { preemptable[queue] };
            self.untouchable[queue] = (extra - available).most(Size::ZERO);
            if let Some(parent) = settings.parent {
                preemptable[parent] += self.lesser(extra, available);
                self.claims[parent].pending += claim.pending;
                self.claims[parent].unreserved += claim.unreserved;
            }
        }
    }

    /// Children with no guarantee share only what the others leave.
    fn divide(&mut self, parent: usize) {
        let children = self.config.queues[parent].children.iter().copied();
        let (assured, others) =
            children.partition(|child| self.config.calculator.is_something(self.claims[*child].guaranteed));
        let left = self.share_out(parent, self.ideals[parent], assured);
        if self.config.calculator.is_something(left) {
            self.share_out(parent, left, others);
        }
    }

    /// Returns what nobody wanted.
    fn share_out(&mut self, parent: usize, mut pool: Size, mut hungry: Vec<usize>) -> Size {
        let calculator = self.config.calculator;
        for &child in &hungry {
            let Claim { guaranteed, used, .. } = self.claims[child];
            self.ideals[child] =
                if self.exceeds(used, guaranteed) { (guaranteed + self.untouchable[child]).least(used) } else { used };
            pool -= self.ideals[child];
        }
        hungry
            .retain(|&child| self.exceeds(self.claims[child].used + self.claims[child].unreserved, self.ideals[child]));
        while calculator.is_something(pool)
            && let Some(neediest) = hungry.iter().map(|child| self.need(parent, *child)).min()
        {
            let pool_before = pool.most(Size::ZERO);
            let rivals = hungry.len();
            let guarantees: Size = hungry.iter().map(|child| self.claims[*child].guaranteed).sum();
            hungry.retain(|&child| {
                if self.need(parent, child) != neediest {
                    return true;
                }
                let part = match calculator.is_something(guarantees) {
                    true => calculator.ratio(self.total, self.claims[child].guaranteed, guarantees),
                    false => 1.0 / rivals as f32,
                };
                let offered = calculator.scale_up(pool_before, part.into(), WHOLE_UNITS).least(pool);
                let accepted = self.accepted(child, offered);
                self.ideals[child] += accepted;
                pool -= accepted;
                calculator.is_something(accepted)
            });
        }
        pool
    }

    /// The least goes first.
    fn need(&self, parent: usize, child: usize) -> (bool, Reverse<i32>, u64) {
        let calculator = self.config.calculator;
        let guaranteed = self.claims[child].guaranteed;
        let served = if calculator.is_something(guaranteed) {
            calculator.ratio(self.total, self.ideals[child], guaranteed)
        } else {
            f32::MAX
        };
        let by_priority =
            matches!(self.config.queues[parent].kind, Kind::Parent(QueueOrder::PriorityThenUtilisation, _));
        (
            served >= 1.0,
            Reverse(if by_priority { self.config.queues[child].priority } else { 0 }),
            sortable(served.into()),
        )
    }

    /// Nothing is preempted to lift a leaf above its guarantee.
    fn accepted(&self, queue: usize, offered: Size) -> Size {
        let claim = &self.claims[queue];
        let up_to = |bound: Size| (bound - self.ideals[queue]).most(Size::ZERO);
        let mut accepted = self.lesser(up_to(claim.max), self.lesser(offered, up_to(claim.used + claim.unreserved)));
        if self.config.queues[queue].is_leaf() {
            accepted =
                self.lesser(accepted, up_to(self.config.calculator.max(self.total, claim.guaranteed, claim.used)));
        }
        accepted.least(offered).most(Size::ZERO)
    }

    /// By how much the siblings' excess must shrink to fit one round's budget.
    fn scale_to(&self, budget: Size, siblings: &[usize]) -> f64 {
        let over = siblings.iter().filter(|child| self.exceeds(self.claims[**child].used, self.ideals[**child]));
        let wanted: Size = over.map(|child| self.claims[*child].used - self.ideals[*child]).sum();
        if self.exceeds(wanted, budget) { self.config.calculator.ratio(self.total, budget, wanted).into() } else { 1.0 }
    }

    fn over(&self, claim: &Claim, ideal: Size) -> Size {
        let kept =
            self.config.calculator.max(self.total, self.lesser(claim.used + claim.pending, claim.guaranteed), ideal);
        let held = claim.used - claim.killable;
        if self.exceeds(held, kept) { (held - kept).most(Size::ZERO) } else { Size::ZERO }
    }
}
