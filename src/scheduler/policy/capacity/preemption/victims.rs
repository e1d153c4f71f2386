//! Chooses what to preempt from a leaf.
//!
//! Tasks that borrow a node of another partition go first. Next come the reservations and the newest tasks of the apps
//! that are served last. Masters go last.

use std::cmp::Reverse;

use crate::model::app::AskPriority;
use crate::model::task::Role;
use crate::model::time::Time;
use crate::scheduler::ids::{AppKey, NodeKey, RunKey, TaskNumber};
use crate::scheduler::policy::capacity::CapacityPolicy;
use crate::scheduler::policy::capacity::order::app_rank;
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

/// Sorts tasks by when they started, and then by when they were submitted.
type TaskAge = (Time, TaskNumber);

/// The sort key of a candidate within its leaf. The lowest is preempted first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum VictimOrder {
    /// A task on a node outside the partition that its app asked for.
    Borrower(Reverse<TaskAge>),
    /// A worker or a reservation, by the rank of its app. A reservation has `None`, so it goes before the app's tasks.
    Own(Reverse<Rank>, Option<Reverse<(AskPriority, TaskAge)>>),
    /// A master, by the rank of its app.
    Master(Reverse<Rank>),
}

/// A task or a reservation that may be preempted.
struct Candidate {
    leaf: usize,
    order: VictimOrder,
    size: ResourceSize,
    victim: Victim,
}

impl CapacityPolicy {
    /// Chooses the victims in one partition, and subtracts them from `budget`. Whole tasks are taken while a leaf's
    /// target is above zero, so the last one may overshoot it.
    pub(super) fn victims(
        &self,
        state: &SchedulerState,
        partition: usize,
        targets: &[ResourceSize],
        budget: &mut ResourceSize,
    ) -> Vec<Victim> {
        let calculator = self.config.calculator;
        let mut candidates = self.candidates(state, partition, |leaf| calculator.is_above_zero(targets[leaf]));
        candidates.sort_by_key(|candidate| (candidate.leaf, candidate.order));
        let mut victims = Vec::new();
        for of_leaf in candidates.chunk_by(|one, next| one.leaf == next.leaf) {
            let usage = &self.usage[partition][of_leaf[0].leaf];
            let mut target = targets[of_leaf[0].leaf];
            let is_master = |candidate: &&Candidate| matches!(candidate.order, VictimOrder::Master(_));
            let mut masters: ResourceSize = of_leaf.iter().filter(is_master).map(|master| master.size).sum();
            let masters_kept = usage.entitlement.guaranteed.scaled(usage.master_fraction.into());
            for candidate in of_leaf {
                let must_keep =
                    is_master(&candidate) && calculator.compare(self.total(partition), masters, masters_kept).is_le();
                if must_keep || !calculator.is_above_zero(target) {
                    break;
                }
                if calculator.fits(candidate.size, *budget) {
                    target -= candidate.size;
                    *budget -= candidate.size;
                    masters -= if is_master(&candidate) { candidate.size } else { ResourceSize::ZERO };
                    victims.push(candidate.victim);
                }
            }
        }
        victims
    }

    /// The tasks and reservations in `partition` of the leaves for which `is_over` is true.
    fn candidates(&self, state: &SchedulerState, partition: usize, is_over: impl Fn(usize) -> bool) -> Vec<Candidate> {
        if !(0..self.queues.len()).any(&is_over) {
            return Vec::new();
        }
        // A task on a node that is out of service was promised that it may go on.
        let owner = |app: AppKey, node: NodeKey| {
            let is_here = state.nodes[node].partition.index() == partition && state.nodes[node].is_in_service();
            let app_state = Some(&self.apps[&app]).filter(|app_state| is_here && is_over(app_state.leaf))?;
            Some((app_state, Reverse(app_rank(&self.config, app, app_state))))
        };
        let reservations = state.reservations.iter().filter_map(|&(app, node)| {
            let (app_state, rank) = owner(app, node)?;
            let size = state.nodes[node].reservation.as_ref()?.size;
            Some(Candidate {
                leaf: app_state.leaf,
                order: VictimOrder::Own(rank, None),
                size,
                victim: Victim::Reservation(node),
            })
        });
        let tasks = state.runs.iter().filter(|(_, run)| run.phase != RunPhase::Killable).filter_map(|(key, run)| {
            let (app_state, rank) = owner(run.request.app, run.node)?;
            let age = (run.started, run.number);
            let order = match run.request.role {
                _ if app_state.partition != partition => VictimOrder::Borrower(Reverse(age)),
                Role::Master => VictimOrder::Master(rank),
                Role::Worker | Role::Unknown => VictimOrder::Own(rank, Some(Reverse((run.request.priority, age)))),
            };
            Some(Candidate { leaf: app_state.leaf, order, size: run.request.size, victim: Victim::Task(key) })
        });
        reservations.chain(tasks).collect()
    }
}
