//! Chooses what to preempt from a leaf.
//!
//! Tasks that borrow a node of another partition go first. Next come the reservations and the newest tasks of the apps
//! that are served last. Masters go last.

use std::cmp::Reverse;

use crate::model::app::AskPriority;
use crate::model::task::Role;
use crate::scheduler::ids::{AppKey, NodeKey, RunKey};
use crate::scheduler::policy::capacity::order::app_rank;
use crate::scheduler::policy::capacity::{CapacityPolicy, UNLABELLED};
use crate::scheduler::policy::serving_order::Rank;
use crate::scheduler::state::SchedulerState;
use crate::scheduler::state::resource_size::ResourceSize;
use crate::scheduler::state::task_run::RunPhase;

/// Something that preemption can take from an app.
#[derive(Clone, Copy)]
pub enum Victim {
    Reservation(NodeKey),
    Task(RunKey),
}

impl Victim {
    pub fn task(self) -> Option<RunKey> {
        match self {
            Self::Task(run) => Some(run),
            Self::Reservation(_) => None,
        }
    }
}

/// The sort key of a candidate within its leaf. The lowest is preempted first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum VictimOrder {
    /// A task on a node outside the partition that its app asked for, by its app and its serial number.
    Borrower(Reverse<(AppKey, u64)>),
    /// A worker or a reservation, by the rank of its app. A reservation has `None`, so it goes before the app's tasks.
    Own(Reverse<Rank>, Option<Reverse<(AskPriority, u64)>>),
    /// A master, by the rank of its app.
    Master(Reverse<Rank>),
}

/// A task or a reservation that may be preempted.
struct Candidate {
    leaf: usize,
    /// The partition of its node.
    partition: usize,
    order: VictimOrder,
    size: ResourceSize,
    victim: Victim,
}

impl CapacityPolicy {
    /// Chooses the victims, each with its partition, and subtracts them from `budget`. `target` gives the amount to take
    /// in a partition from a leaf. Whole tasks are taken while that is above zero, so the last one may overshoot it.
    pub(super) fn victims(
        &self,
        state: &SchedulerState,
        target: impl Fn(usize, usize) -> ResourceSize,
        budget: &mut ResourceSize,
    ) -> Vec<(usize, Victim)> {
        let calculator = self.config.calculator;
        let targets_of = |leaf: usize| (0..self.usage.len()).map(|partition| target(partition, leaf)).collect();
        let mut targets: Vec<Vec<_>> = (0..self.queues.len()).map(targets_of).collect();
        let is_over = |targets: &[ResourceSize]| targets.iter().any(|target| calculator.is_above_zero(*target));
        let mut candidates = self.candidates(state, |leaf| is_over(&targets[leaf]));
        candidates.sort_by_key(|candidate| (candidate.leaf, candidate.order));
        let mut victims = Vec::new();
        for of_leaf in candidates.chunk_by(|one, next| one.leaf == next.leaf) {
            let usage = &self.usage[UNLABELLED][of_leaf[0].leaf];
            let targets = &mut targets[of_leaf[0].leaf];
            let is_master = |candidate: &&Candidate| matches!(candidate.order, VictimOrder::Master(_));
            let mut masters: ResourceSize = of_leaf.iter().filter(is_master).map(|master| master.size).sum();
            let masters_kept = usage.entitlement.guaranteed.scaled(usage.master_fraction.into());
            for candidate in of_leaf {
                let must_keep =
                    is_master(&candidate) && calculator.compare(self.cluster_size(), masters, masters_kept).is_le();
                if must_keep || !is_over(targets) {
                    break;
                }
                let target = &mut targets[candidate.partition];
                if calculator.is_above_zero(*target) && calculator.fits(candidate.size, *budget) {
                    *target -= candidate.size;
                    *budget -= candidate.size;
                    masters -= if is_master(&candidate) { candidate.size } else { ResourceSize::ZERO };
                    victims.push((candidate.partition, candidate.victim));
                } else if matches!(candidate.victim, Victim::Reservation(_)) {
                    // YARN drops even a reservation that is of no use to the round, and does not count it.
                    victims.push((candidate.partition, candidate.victim));
                }
            }
        }
        victims
    }

    /// The tasks and reservations of the leaves for which `is_over` is true.
    fn candidates(&self, state: &SchedulerState, is_over: impl Fn(usize) -> bool) -> Vec<Candidate> {
        if !(0..self.queues.len()).any(&is_over) {
            return Vec::new();
        }
        // A task on a node that is out of service was promised that it may go on.
        let owner = |app: AppKey, node: NodeKey| {
            let is_in_service = state.nodes[node].is_in_service();
            let app_state = Some(&self.apps[&app]).filter(|app_state| is_in_service && is_over(app_state.leaf))?;
            Some((app_state, Reverse(app_rank(&self.config, app, app_state))))
        };
        let reservations = state.reservations.iter().filter_map(|&(app, node)| {
            let (app_state, rank) = owner(app, node)?;
            let size = state.nodes[node].reservation.as_ref()?.size;
            Some(Candidate {
                leaf: app_state.leaf,
                partition: state.nodes[node].partition.index(),
                order: VictimOrder::Own(rank, None),
                size,
                victim: Victim::Reservation(node),
            })
        });
        let tasks = state.runs.iter().filter_map(|(key, run)| {
            let (app_state, rank) = owner(run.request.app, run.node)?;
            let partition = state.nodes[run.node].partition.index();
            let order = match run.request.role {
                _ if app_state.partition != partition => VictimOrder::Borrower(Reverse((run.request.app, run.serial))),
                // YARN counts a killable borrower as a victim again in each round, but no other killable task.
                _ if run.phase == RunPhase::Killable => return None,
                Role::Master => VictimOrder::Master(rank),
                Role::Worker | Role::Unknown => {
                    VictimOrder::Own(rank, Some(Reverse((run.request.priority, run.serial))))
                }
            };
            Some(Candidate {
                leaf: app_state.leaf,
                partition,
                order,
                size: run.request.size,
                victim: Victim::Task(key),
            })
        });
        reservations.chain(tasks).collect()
    }
}
