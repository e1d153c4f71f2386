//! YARN's Capacity Scheduler: a tree of guarantees and maximums, with limits on each user.

mod admission;
#[cfg(test)]
mod audit;
mod books;
pub mod config;
mod explain;
mod limits;
mod order;
pub mod preemption;
mod request;
mod rows;
mod walk;

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use self::books::{Branch, Lane, Tenant};
use self::config::Config;
use self::walk::Turn;
use super::calculator::Calculator;
use super::gate::Gate;
use super::{Appetite, Notice, Policy, Proposal, Stale, Trigger};
use crate::model::cluster::Ranking;
use crate::model::queue::Queue;
use crate::model::time::Time;
use crate::scheduler::admission::{Admission, Rejection, Submission};
use crate::scheduler::keys::{AppKey, AskKey, NodeKey};
use crate::scheduler::state::ask::{Request, Spread};
use crate::scheduler::state::node::NodeSpec;
use crate::scheduler::state::size::Size;
use crate::scheduler::state::{State, node};
use crate::scheduler::wait::Wait;

const ROOT: usize = 0;
/// The position of the partition that has no label.
const UNLABELLED: usize = 0;

pub struct Capacity {
    config: Config,
    /// That of the nodes, when the entitlements were last worked out.
    generation: Option<u64>,
    largest_node: Option<Size>,
    /// By partition, then by queue.
    lanes: Vec<Vec<Lane>>,
    /// By queue.
    branches: Vec<Branch>,
    tenants: FxHashMap<AppKey, Tenant>,
    gate: Gate,
    turn: Turn,
    /// Counts changes to the books.
    version: u64,
    /// By partition, the version at which a walk failed for reasons that hold on every node.
    stuck_at: Vec<Option<u64>>,
    /// The first task that was too large for its headroom, if the last walk then found nothing.
    blocker: Option<(AppKey, Size)>,
    walks: u64,
    is_stirred: bool,
    next_round: Option<Time>,
    /// What waits for the next pass.
    outbox: VecDeque<Proposal>,
    relaxed: VecDeque<(AskKey, Spread)>,
}

impl Capacity {
    pub fn new(config: Config) -> Self {
        Self {
            config,
            generation: None,
            largest_node: None,
            lanes: Vec::new(),
            branches: Vec::new(),
            tenants: FxHashMap::default(),
            gate: Gate::default(),
            turn: Turn::default(),
            version: 0,
            stuck_at: Vec::new(),
            blocker: None,
            walks: 0,
            is_stirred: false,
            next_round: None,
            outbox: VecDeque::new(),
            relaxed: VecDeque::new(),
        }
    }
}

impl Policy for Capacity {
    fn name(&self) -> &'static str {
        "capacity"
    }

    fn trigger(&self) -> Trigger {
        Trigger::Heartbeat
    }

    fn ranking(&self) -> Ranking {
        Ranking::ByApp
    }

    fn capacity(&self, _node: &NodeSpec) -> node::Capacity {
        match self.config.calculator {
            Calculator::Memory => node::Capacity::Memory { smallest_task_mb: self.config.min_allocation.memory_mb },
            Calculator::Dominant => node::Capacity::everything_from(self.config.min_allocation),
        }
    }

    fn admit(&mut self, state: &State, app: AppKey, submission: &Submission) -> Result<Admission, Rejection> {
        self.take_in(state, app, submission)
    }

    fn normalise(&self, state: &State, request: &Request) -> Result<Size, Rejection> {
        self.normalise_in(state, self.tenants[&request.app].leaf, request.size)
    }

    fn notice(&mut self, state: &State, notice: Notice) {
        self.enter(state, notice);
    }

    fn pass(&mut self, state: &State) -> Option<Proposal> {
        self.catch_up(state);
        if self.next_round.take_if(|due| *due <= state.now).is_some() {
            self.monitor(state);
        }
        self.outbox.pop_front()
    }

    fn offer(&mut self, state: &State, node: NodeKey, made: u32) -> Option<Proposal> {
        self.catch_up(state);
        self.next_for(state, node, made)
    }

    fn appetite(&self, state: &State) -> Appetite {
        let has_hope = self.generation != Some(state.nodes.generation())
            || !state.reservations.is_empty()
            || state.nodes.partitions().any(|partition| self.is_worth_walking(state, partition));
        if has_hope { Appetite::Promising } else { Appetite::NoNode }
    }

    fn take_stirred(&mut self) -> bool {
        std::mem::take(&mut self.is_stirred)
    }

    fn vet(&self, state: &State, proposal: Proposal) -> Result<(), Stale> {
        self.recheck(state, proposal)
    }

    fn next_alarm(&self) -> Option<Time> {
        self.next_round
    }

    fn relax(&mut self, _state: &State) -> Option<(AskKey, Spread)> {
        self.relaxed.pop_front()
    }

    fn queues(&self, state: &State) -> Vec<Queue> {
        self.rows(state)
    }

    fn headroom(&self, _state: &State, app: AppKey) -> Option<Size> {
        self.tenants.get(&app).map(|tenant| self.headroom_of(tenant))
    }

    fn explain(&self, state: &State, ask: AskKey) -> Wait {
        self.why(state, &state.asks[ask])
    }

    #[cfg(test)]
    fn audit(&self, state: &State) -> Result<(), String> {
        audit::check(self, state)
    }
}
