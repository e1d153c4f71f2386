//! YARN's Fair Scheduler: weighted shares among the queues that are busy.

#[cfg(test)]
mod audit;
mod books;
pub mod config;
mod delay;
mod explain;
mod order;
mod rows;
mod starvation;
mod update;
mod victims;
mod walk;

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use self::books::{Branch, Tenant};
use self::config::Config;
use self::starvation::Patrol;
use self::update::Backlog;
use self::victims::Takings;
use self::walk::{Sweep, Turn};
use super::calculator::Calculator;
use super::gate::Gate;
use super::{Appetite, Notice, Policy, Proposal, Trigger, room};
use crate::model::queue::Queue;
use crate::model::time::Time;
use crate::scheduler::admission::{Admission, Rejection, Submission};
use crate::scheduler::keys::{AppKey, AskKey, NodeKey};
use crate::scheduler::state::State;
use crate::scheduler::state::ask::{Request, Spread};
use crate::scheduler::state::node::{Capacity, NodeSpec};
use crate::scheduler::state::size::Size;
use crate::scheduler::wait::Wait;

const ROOT: usize = 0;

pub struct Fair {
    config: Config,
    /// That of the nodes, when `cluster` was last read.
    generation: Option<u64>,
    cluster: Size,
    largest_node: Option<Size>,
    /// By queue.
    branches: Vec<Branch>,
    tenants: FxHashMap<AppKey, Tenant>,
    gate: Gate,
    backlog: Backlog,
    patrol: Patrol,
    takings: Takings,
    turn: Turn,
    sweep: Sweep,
    /// Pending tasks to which a full node matters, since they may reserve it or count it as an offer.
    eager_tasks: u64,
    /// What the walks have shown since the books last changed.
    appetite: Appetite,
    is_stirred: bool,
    /// What waits for the next pass.
    outbox: VecDeque<Proposal>,
    relaxed: VecDeque<(AskKey, Spread)>,
}

impl Fair {
    pub fn new(config: Config) -> Self {
        Self {
            patrol: Patrol::new(&config),
            config,
            generation: None,
            cluster: Size::ZERO,
            largest_node: None,
            branches: Vec::new(),
            tenants: FxHashMap::default(),
            gate: Gate::default(),
            backlog: Backlog::default(),
            takings: Takings::default(),
            turn: Turn::default(),
            sweep: Sweep::default(),
            eager_tasks: 0,
            appetite: Appetite::EveryNode,
            is_stirred: false,
            outbox: VecDeque::new(),
            relaxed: VecDeque::new(),
        }
    }

    fn normalise_in(&self, state: &State, leaf: usize, asked: Size) -> Result<Size, Rejection> {
        let queue = &self.config.queues[leaf];
        let ceiling = room::ceiling_for(state, asked, queue.max_allocation, self.largest_node)?;
        let size =
            Calculator::Dominant.up(asked.most(self.config.min_allocation), self.config.increment).least(ceiling);
        if !self.config.could_ever_hold(leaf, size) {
            return Err(Rejection::new(format!(
                "it needs a resource of which {} may hold none; raise its maxResources",
                queue.path
            )));
        }
        Ok(size)
    }
}

impl Policy for Fair {
    fn name(&self) -> &'static str {
        "fair"
    }

    fn trigger(&self) -> Trigger {
        Trigger::Heartbeat
    }

    fn capacity(&self, _node: &NodeSpec) -> Capacity {
        Capacity::everything_from(self.config.min_allocation)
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
        self.outbox.pop_front().or_else(|| self.takings.next_kill(state)).or_else(|| self.next_of_sweep(state))
    }

    fn offer(&mut self, state: &State, node: NodeKey, made: u32) -> Option<Proposal> {
        self.catch_up(state);
        self.next_for(state, node, made)
    }

    fn appetite(&self, state: &State) -> Appetite {
        let wanted = match self.branches.first() {
            // An update comes first, and may put apps in line.
            _ if self.is_behind(state) => return Appetite::EveryNode,
            Some(root) if root.line.is_empty() => Appetite::NoNode,
            _ if self.eager_tasks > 0 => Appetite::EveryNode,
            _ => Appetite::Promising,
        };
        wanted.min(self.appetite).max(if state.reservations.is_empty() {
            Appetite::NoNode
        } else {
            Appetite::Promising
        })
    }

    fn take_stirred(&mut self) -> bool {
        std::mem::take(&mut self.is_stirred)
    }

    fn next_alarm(&self) -> Option<Time> {
        [self.backlog.due, self.takings.next_deadline(), self.sweep.due].into_iter().flatten().min()
    }

    fn relax(&mut self, _state: &State) -> Option<(AskKey, Spread)> {
        self.relaxed.pop_front()
    }

    fn queues(&self, state: &State) -> Vec<Queue> {
        self.rows(state)
    }

    fn headroom(&self, state: &State, app: AppKey) -> Option<Size> {
        Some(self.headroom_of(state, app, self.tenants.get(&app)?))
    }

    fn explain(&self, state: &State, ask: AskKey) -> Wait {
        self.why(state, &state.asks[ask])
    }

    #[cfg(test)]
    fn audit(&self, state: &State) -> Result<(), String> {
        audit::check(self, state)
    }
}
