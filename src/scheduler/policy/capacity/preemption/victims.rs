//! Whom a leaf gives up: borrowers, then its last-served apps' reservations and newest tasks, then masters.

use std::cmp::Reverse;

use crate::model::app::AskPriority;
use crate::model::task::Role;
use crate::model::time::Time;
use crate::scheduler::keys::{AppKey, NodeKey, RunKey, TaskNumber};
use crate::scheduler::policy::capacity::Capacity;
use crate::scheduler::policy::capacity::order::app_rank;
use crate::scheduler::policy::line::Rank;
use crate::scheduler::state::State;
use crate::scheduler::state::run::Phase;
use crate::scheduler::state::size::Size;

#[derive(Clone, Copy)]
pub enum Victim {
    Reservation(NodeKey),
    Task(RunKey),
}

type Age = (Time, TaskNumber);

/// The least is taken first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Borrower(Reverse<Age>),
    /// With no task, it is a reservation.
    Own(Reverse<Rank>, Option<Reverse<(AskPriority, Age)>>),
    Master(Reverse<Rank>),
}

struct Candidate {
    leaf: usize,
    turn: Turn,
    size: Size,
    victim: Victim,
}

impl Capacity {
    /// Whole tasks are taken while a leaf's target is above zero, so the last may overshoot it.
    pub(super) fn victims(&self, state: &State, partition: usize, targets: &[Size], budget: &mut Size) -> Vec<Victim> {
        let calculator = self.config.calculator;
        let mut candidates = self.candidates(state, partition, |leaf| calculator.is_something(targets[leaf]));
        candidates.sort_by_key(|candidate| (candidate.leaf, candidate.turn));
        let mut victims = Vec::new();
        for of_leaf in candidates.chunk_by(|one, next| one.leaf == next.leaf) {
            let lane = &self.lanes[partition][of_leaf[0].leaf];
            let mut target = targets[of_leaf[0].leaf];
            let is_master = |candidate: &&Candidate| matches!(candidate.turn, Turn::Master(_));
            let mut masters: Size = of_leaf.iter().filter(is_master).map(|master| master.size).sum();
            let masters_kept = lane.due.guaranteed.scaled(lane.master_fraction.into());
            for candidate in of_leaf {
                let must_keep =
                    is_master(&candidate) && calculator.compare(self.total(partition), masters, masters_kept).is_le();
                if must_keep || !calculator.is_something(target) {
                    break;
                }
                if calculator.fits(candidate.size, *budget) {
                    target = target - candidate.size;
                    *budget = *budget - candidate.size;
                    masters -= if is_master(&candidate) { candidate.size } else { Size::ZERO };
                    victims.push(candidate.victim);
                }
            }
        }
        victims
    }

    fn candidates(&self, state: &State, partition: usize, is_over: impl Fn(usize) -> bool) -> Vec<Candidate> {
        if !(0..self.branches.len()).any(&is_over) {
            return Vec::new();
        }
        // A task on a node that is out of service was promised that it may go on.
        let owner = |app: AppKey, node: NodeKey| {
            let is_here = state.nodes[node].partition.index() == partition && state.nodes[node].is_in_service();
            let tenant = Some(&self.tenants[&app]).filter(|tenant| is_here && is_over(tenant.leaf))?;
            Some((tenant, Reverse(app_rank(&self.config, app, tenant))))
        };
        let reservations = state.reservations.iter().filter_map(|&(app, node)| {
            let (tenant, rank) = owner(app, node)?;
            let size = state.nodes[node].reservation.as_ref()?.size;
            Some(Candidate { leaf: tenant.leaf, turn: Turn::Own(rank, None), size, victim: Victim::Reservation(node) })
        });
        let tasks = state.runs.iter().filter(|(_, run)| run.phase != Phase::Killable).filter_map(|(key, run)| {
            let (tenant, rank) = owner(run.request.app, run.node)?;
            let age = (run.started, run.number);
            let turn = match run.request.role {
                _ if tenant.partition != partition => Turn::Borrower(Reverse(age)),
                Role::Master => Turn::Master(rank),
                Role::Worker | Role::Unknown => Turn::Own(rank, Some(Reverse((run.request.priority, age)))),
            };
            Some(Candidate { leaf: tenant.leaf, turn, size: run.request.size, victim: Victim::Task(key) })
        });
        reservations.chain(tasks).collect()
    }
}
