//! The monitor: each round works out what every queue should hold, and takes back what is over.

pub mod ideal;
mod victims;

use rustc_hash::FxHashMap;

use self::ideal::{Claim, Division};
use self::victims::Victim;
use super::config::{Enforcement, Preemption};
use super::limits::Rivals;
use super::{Capacity, ROOT};
use crate::model::preemption::Stage;
use crate::scheduler::event::Release;
use crate::scheduler::keys::AppKey;
use crate::scheduler::policy::Proposal;
use crate::scheduler::policy::gate::Caps;
use crate::scheduler::state::State;
use crate::scheduler::state::run::{Beneficiary, Phase};
use crate::scheduler::state::size::Size;

impl Capacity {
    /// A round that chooses nobody is not repeated until something changes.
    pub(super) fn monitor(&mut self, state: &State) {
        let Some(rule) = self.config.preemption.filter(|rule| rule.enforcement != Enforcement::Observe) else { return };
        let cluster: Size = (0..self.lanes.len()).map(|partition| self.total(partition)).sum();
        let mut budget = cluster.scaled(rule.share_per_round.into());
        let divisions: Vec<_> = (0..self.lanes.len()).map(|partition| self.division(partition, rule, budget)).collect();
        for (partition, division) in divisions.iter().enumerate() {
            let Some(division) = division else { continue };
            let starved =
                division.most_starved().and_then(|leaf| state.leaves_by_path.get(&self.config.queues[leaf].path));
            let serves = starved.map_or(Beneficiary::Maximum, |leaf| Beneficiary::Queue(*leaf));
            for victim in self.victims(state, partition, &division.targets, &mut budget) {
                self.outbox.extend(next_step(state, rule, victim, serves));
            }
        }
        for (victim, warning) in state.preemptions.iter().filter(|(_, open)| open.stage == Stage::Warned) {
            let is_moving_on = |step: &Proposal| matches!(step, Proposal::Preempt { victim: other, .. } | Proposal::MakeKillable { victim: other, .. } if other == victim);
            if state.now.since(warning.since) > rule.wait_before_kill * 2 && !self.outbox.iter().any(is_moving_on) {
                self.outbox.push_back(Proposal::Spare(*victim));
            }
            self.next_round = Some(state.now.next_multiple_of(rule.interval));
        }
    }

    /// `None` if no leaf is far enough above its guarantee to lose anything.
    fn division(&self, partition: usize, rule: Preemption, budget: Size) -> Option<Division> {
        let lanes = &self.lanes[partition];
        let total = self.total(partition);
        let is_far_over = |queue: usize| {
            let tolerated = lanes[queue].due.guaranteed.scaled(1.0 + rule.dead_zone);
            let settings = &self.config.queues[queue];
            settings.is_leaf()
                && settings.is_preemptable
                && self.config.calculator.compare(total, lanes[queue].used, tolerated).is_gt()
        };
        (0..lanes.len()).find(|queue| is_far_over(*queue))?;
        let claim = |queue: usize| {
            let lane = &lanes[queue];
            let (pending, unreserved) = self.demand(partition, queue);
            let guaranteed = lane.due.guaranteed;
            let max = lane.due.max;
            Claim {
                guaranteed,
                max,
                used: lane.used,
                killable: lane.killable,
                pending,
                unreserved,
                may_lose: is_far_over(queue),
            }
        };
        Some(Division::of(&self.config, (0..lanes.len()).map(claim).collect(), budget, rule.termination_factor))
    }

    /// What a leaf's users could still take: in all, and beyond what they have reserved.
    fn demand(&self, partition: usize, leaf: usize) -> (Size, Size) {
        if !self.config.queues[leaf].is_leaf() {
            return (Size::ZERO, Size::ZERO);
        }
        let lane = &self.lanes[partition][leaf];
        let mut by_user: FxHashMap<usize, (Size, Size, Size)> = FxHashMap::default();
        for tenant in lane.line.iter().map(|rank| &self.tenants[&AppKey(rank.id)]) {
            let room =
                || (self.user_limit(tenant, partition, Rivals::All) - lane.holdings[tenant.user].used).most(Size::ZERO);
            let (_, pending, unreserved) =
                by_user.entry(tenant.user).or_insert_with(|| (room(), Size::ZERO, Size::ZERO));
            *pending += tenant.pending();
            *unreserved += (tenant.pending() - tenant.reserved).most(Size::ZERO);
        }
        let capped =
            by_user.values().map(|(room, pending, unreserved)| (pending.least(*room), unreserved.least(*room)));
        capped.fold((Size::ZERO, Size::ZERO), |sum, each| (sum.0 + each.0, sum.1 + each.1))
    }

    /// A walk counts a parent's killable tasks as gone, so a placement may leave it above its maximum.
    pub(super) fn enforce_maximums(&mut self, state: &State, app: AppKey, partition: usize) {
        let lanes = &self.lanes[partition];
        if lanes[ROOT].killable == Size::ZERO {
            return;
        }
        for parent in self.config.upwards(self.tenants[&app].leaf).skip(1) {
            let mut over = lanes[parent].used - lanes[parent].due.max;
            for (&victim, run) in state.preemptions.keys().map(|key| (key, &state.runs[*key])) {
                let is_below = || self.config.upwards(self.tenants[&run.request.app].leaf).any(|queue| queue == parent);
                let is_here = run.phase != Phase::Warned && state.nodes[run.node].partition.index() == partition;
                if is_here && self.config.calculator.is_something(over) && is_below() {
                    over -= run.request.size;
                    let step = Proposal::Preempt { victim, serves: Beneficiary::Maximum };
                    if run.phase == Phase::Killable && !self.outbox.contains(&step) {
                        self.outbox.push_back(step);
                    }
                }
            }
        }
    }
}

/// A task is warned first, and stopped only when a round chooses it again after the wait.
fn next_step(state: &State, rule: Preemption, victim: Victim, serves: Beneficiary) -> Option<Proposal> {
    let victim = match victim {
        Victim::Reservation(node) => return Some(Proposal::Unreserve(node, Release::Preempted)),
        Victim::Task(run) => run,
    };
    match state.preemptions.get(&victim) {
        None => Some(Proposal::Warn { victim, serves, deadline: state.now + rule.wait_before_kill }),
        Some(open) if open.deadline.is_none_or(|deadline| deadline > state.now) => None,
        Some(_) if rule.enforcement == Enforcement::Lazy => Some(Proposal::MakeKillable { victim, serves }),
        Some(_) => Some(Proposal::Preempt { victim, serves }),
    }
}
