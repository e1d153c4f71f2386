//! A model of YARN's Capacity Scheduler: a tree of queues with guarantees and maximums, and limits on each user.

mod admission;
mod app_allocator;
mod assignment;
#[cfg(test)]
mod audit;
pub mod config;
mod explain;
mod limits;
mod operator;
mod order;
pub mod preemption;
mod rows;
mod usage;

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;

use self::assignment::CapacityHeartbeat;
use self::config::CapacityConfig;
use self::usage::{CapacityAppState, CapacityQueueState, PartitionUsage};
use super::calculator::Calculator;
use super::running_app_limits::RunningAppLimits;
use super::{NewQueueBounds, OfferInterest, OperatorChange, Policy, PolicyNotice, Proposal, StaleReason, Trigger};
use crate::model::action::Verb;
use crate::model::cluster::Ranking;
use crate::model::queue::Queue;
use crate::model::time::Time;
use crate::scheduler::admission::{AdmittedApp, Rejection, Submission};
use crate::scheduler::ids::{AppKey, AskKey, NodeKey};
use crate::scheduler::state::SchedulerState;
use crate::scheduler::state::ask::{LocalityScope, TaskRequest};
use crate::scheduler::state::node::{self, NodeSpec};
use crate::scheduler::state::resource_size::ResourceSize;
use crate::scheduler::wait::WaitReason;

/// The position of the root queue.
const ROOT: usize = 0;
/// The position of the partition that has no label.
const UNLABELLED: usize = 0;

/// The Capacity policy. Queues, partitions and the users of a leaf are identified by their positions in its lists.
pub struct CapacityPolicy {
    config: CapacityConfig,
    /// The generation of the nodes when the entitlements were last calculated. `None` forces a new calculation.
    generation: Option<u64>,
    largest_node: Option<ResourceSize>,
    /// Indexed by partition, then by queue.
    usage: Vec<Vec<PartitionUsage>>,
    /// In the same order as the queues of `config`.
    queues: Vec<CapacityQueueState>,
    apps: FxHashMap<AppKey, CapacityAppState>,
    running_apps: RunningAppLimits,
    heartbeat: CapacityHeartbeat,
    /// The heartbeats that wait for the tasks that they have evicted to stop.
    interrupted_heartbeats: BTreeMap<NodeKey, CapacityHeartbeat>,
    /// The node whose interrupted heartbeat is going on, and the `version` at its last proposal.
    resumed_heartbeat: Option<(NodeKey, u64)>,
    /// Goes up by one whenever the policy's view of the cluster changes.
    version: u64,
    /// For each partition, the `version` at which a walk of the tree failed for reasons that hold on every node. No
    /// other node of the partition needs a walk until the version changes.
    failed_at_version: Vec<Option<u64>>,
    /// The app and size of the first task that was too large for its headroom in the last walk, if that walk then found
    /// nothing.
    blocker: Option<(AppKey, ResourceSize)>,
    /// How many walks of the tree have started, which also identifies the current one.
    walks: u64,
    /// See [`Policy::take_dirty`].
    is_dirty: bool,
    /// When the preemption monitor runs next.
    next_round: Option<Time>,
    /// The proposals that the next pass returns.
    outbox: VecDeque<Proposal>,
    /// The asks whose locality delay has run out, until [`Policy::relax`] reports them.
    relaxed: VecDeque<(AskKey, LocalityScope)>,
}

impl CapacityPolicy {
    pub fn new(config: CapacityConfig) -> Self {
        Self {
            config,
            generation: None,
            largest_node: None,
            usage: Vec::new(),
            queues: Vec::new(),
            apps: FxHashMap::default(),
            running_apps: RunningAppLimits::default(),
            heartbeat: CapacityHeartbeat::default(),
            interrupted_heartbeats: BTreeMap::new(),
            resumed_heartbeat: None,
            version: 0,
            failed_at_version: Vec::new(),
            blocker: None,
            walks: 0,
            is_dirty: false,
            next_round: None,
            outbox: VecDeque::new(),
            relaxed: VecDeque::new(),
        }
    }
}

impl Policy for CapacityPolicy {
    fn name(&self) -> &'static str {
        "capacity"
    }

    fn trigger(&self) -> Trigger {
        Trigger::Heartbeat
    }

    fn ranking(&self) -> Ranking {
        Ranking::ByApp
    }

    fn capacity(&self, _node: &NodeSpec) -> node::NodeCapacity {
        match self.config.calculator {
            Calculator::Memory => node::NodeCapacity::Memory { smallest_task_mb: self.config.min_allocation.memory_mb },
            Calculator::Dominant => node::NodeCapacity::everything_from(self.config.min_allocation),
        }
    }

    fn admit(
        &mut self,
        state: &SchedulerState,
        app: AppKey,
        submission: &Submission,
    ) -> Result<AdmittedApp, Rejection> {
        self.admit_app(state, app, submission)
    }

    fn normalise(&self, state: &SchedulerState, request: &TaskRequest) -> Result<ResourceSize, Rejection> {
        self.normalise_in(state, self.apps[&request.app].leaf, request.size)
    }

    fn on_change(&mut self, state: &SchedulerState, notice: PolicyNotice) {
        self.track_change(state, notice);
    }

    fn verbs(&self) -> &'static [Verb] {
        &[Verb::MoveApp, Verb::Reprioritise, Verb::StopQueue, Verb::StartQueue, Verb::ResizeQueue]
    }

    fn check_operator_change(
        &self,
        state: &SchedulerState,
        change: &OperatorChange,
    ) -> Result<Vec<NewQueueBounds>, Rejection> {
        self.check_change(state, change)
    }

    fn apply_operator_change(&mut self, state: &SchedulerState, change: &OperatorChange) {
        self.make_change(state, change);
    }

    fn pass(&mut self, state: &SchedulerState) -> Option<Proposal> {
        self.refresh_entitlements(state);
        if self.next_round.take_if(|time| *time <= state.now).is_some() {
            self.run_preemption_round(state);
        }
        self.outbox.pop_front().or_else(|| self.resume_heartbeat(state))
    }

    fn offer(&mut self, state: &SchedulerState, node: NodeKey, made: u32) -> Option<Proposal> {
        self.refresh_entitlements(state);
        self.next_proposal(state, node, made)
    }

    fn offer_interest(&self, state: &SchedulerState) -> OfferInterest {
        let may_assign = self.generation != Some(state.nodes.generation())
            || !state.reservations.is_empty()
            || state.nodes.partitions().any(|partition| self.is_worth_walking(state, partition));
        if may_assign { OfferInterest::WorthOffering } else { OfferInterest::NoNode }
    }

    fn take_dirty(&mut self) -> bool {
        std::mem::take(&mut self.is_dirty)
    }

    fn recheck(&self, state: &SchedulerState, proposal: Proposal) -> Result<(), StaleReason> {
        self.check_limits(state, proposal)
    }

    fn next_wake(&self) -> Option<Time> {
        self.next_round
    }

    fn relax(&mut self, _state: &SchedulerState) -> Option<(AskKey, LocalityScope)> {
        self.relaxed.pop_front()
    }

    fn queues(&self, state: &SchedulerState) -> Vec<Queue> {
        self.rows(state)
    }

    fn headroom(&self, _state: &SchedulerState, app: AppKey) -> Option<ResourceSize> {
        self.apps.get(&app).map(|app_state| self.headroom_of(app_state))
    }

    fn explain(&self, state: &SchedulerState, ask: AskKey) -> WaitReason {
        self.wait_reason(state, &state.asks[ask])
    }

    #[cfg(test)]
    fn audit(&self, state: &SchedulerState) -> Result<(), String> {
        audit::check(self, state)
    }
}
