//! Tracks what each queue, user and app uses, and updates it as the engine reports changes.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::CapacityPolicy;
use super::app_allocator::RequestCounters;
use super::config::Entitlement;
use crate::model::app::AppPriority;
use crate::model::text::Text;
use crate::scheduler::ids::{AppKey, NodeKey};
use crate::scheduler::policy::request_groups::RequestGroups;
use crate::scheduler::policy::running_app_limits::LimitedQueueTree;
use crate::scheduler::policy::serving_order::{Rank, ServingOrder};
use crate::scheduler::policy::{PolicyNotice, node_fit};
use crate::scheduler::state::SchedulerState;
use crate::scheduler::state::ask::TaskRequest;
use crate::scheduler::state::node::NodeReservation;
use crate::scheduler::state::resource_size::ResourceSize;
use crate::scheduler::state::task_run::{RunPhase, TaskRun};

/// The usage and limits of one queue in one partition.
#[derive(Default)]
pub(super) struct PartitionUsage {
    pub entitlement: Entitlement,
    /// What the queue's tasks use, plus what it has reserved.
    pub used: ResourceSize,
    pub reserved: ResourceSize,
    /// What its tasks use that lazy preemption has marked as killable.
    pub killable: ResourceSize,
    pub pending_tasks: u64,
    /// The queue's children, or a leaf's active apps, that have pending tasks in this partition.
    pub serving_order: ServingOrder,
    /// The queue's rank in its parent's serving order, while it is in it.
    pub rank: Option<Rank>,
    /// The limit that the queue's parent last passed down to it, and no more than its own maximum.
    pub limit: ResourceSize,
    /// What the masters of a leaf's active apps count for.
    pub masters: ResourceSize,
    /// The `maximum-am-resource-percent` that applies in this partition.
    pub master_fraction: f32,
    /// In the same order as [`CapacityQueueState::users`].
    pub by_user: Vec<UserUsage>,
    pub used_by_active_users: ResourceSize,
    /// A lower bound on the user limit, which saves most walks from calculating the limit itself.
    pub lowest_user_limit: ResourceSize,
}

/// What one user uses in one leaf and partition.
#[derive(Clone, Default)]
pub(super) struct UserUsage {
    pub used: ResourceSize,
    pub masters: ResourceSize,
    /// How many of the user's apps are in the leaf's serving order.
    pub ranked_apps: usize,
    /// The number of the last walk that found the user over the user limit.
    pub refused_in_walk: u64,
}

/// The apps and users of one queue, over all partitions.
#[derive(Default)]
pub(super) struct CapacityQueueState {
    pub apps: u64,
    pub active_apps: u64,
    /// The apps that a limit on masters holds back, in the order in which they are considered for activation.
    pub waiting: BTreeSet<(Reverse<AppPriority>, AppKey)>,
    /// A lower bound on the size of every master that was ever submitted to this leaf.
    pub smallest_master: Option<ResourceSize>,
    pub users: Vec<LeafUser>,
    pub users_by_name: FxHashMap<Text, usize>,
    pub active_users: u32,
    /// The sum of the active users' weights.
    pub active_weight: f32,
}

/// One user of a leaf.
pub(super) struct LeafUser {
    pub name: Text,
    pub weight: f32,
    pub apps: u64,
    pub active_apps: u64,
    /// How many of the user's apps ask for resources. YARN calls a user active while this is above zero.
    pub asking_apps: u64,
}

/// What the Capacity policy keeps about one app.
pub(super) struct CapacityAppState {
    pub leaf: usize,
    /// The position of the app's user in [`CapacityQueueState::users`].
    pub user: usize,
    /// The partition that the app asks for.
    pub partition: usize,
    pub priority: AppPriority,
    /// What the app counts for against the limits on masters. `None` if those limits do not apply to it.
    pub master: Option<ResourceSize>,
    /// The partition whose limits on masters apply. An unmanaged master counts in the one without a label.
    pub master_partition: usize,
    pub status: CapacityAppStatus,
    /// Whether the app is counted in its user's `asking_apps`.
    pub is_asking: bool,
    pub used: ResourceSize,
    pub reserved: ResourceSize,
    pub pending_tasks: u64,
    pub groups: RequestGroups<RequestCounters>,
    /// The app's rank in its leaf's serving order, while it is in it.
    pub rank: Option<Rank>,
}

/// How far an app has come towards being scheduled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CapacityAppStatus {
    /// A `max-parallel-apps` limit holds the app back.
    NonRunnable,
    /// A limit on masters holds the app back.
    Waiting,
    /// The app's tasks may be placed.
    Active,
}

impl CapacityAppState {
    /// What the app has reserved on the nodes of one partition.
    pub fn reserved_in(&self, state: &SchedulerState, partition: usize) -> ResourceSize {
        if self.reserved == ResourceSize::ZERO {
            return ResourceSize::ZERO;
        }
        let is_there = |node: &&NodeKey| state.nodes[**node].partition.index() == partition;
        self.groups.iter().map(|group| group.size.times(group.reserved.iter().filter(is_there).count() as i64)).sum()
    }

    pub fn pending(&self) -> ResourceSize {
        self.groups.iter().map(|group| group.size.times(group.pending as i64)).sum()
    }
}

/// A change to what one app uses, reserves and asks for.
#[derive(Clone, Copy, Default)]
struct UsageChange {
    used: ResourceSize,
    reserved: ResourceSize,
    pending_tasks: i64,
}

impl CapacityPolicy {
    /// Recalculates the entitlements if the nodes or the queues have changed. It is called only when they are needed,
    /// so a batch of changes costs one calculation.
    pub(super) fn refresh_entitlements(&mut self, state: &SchedulerState) {
        if self.generation.replace(state.nodes.generation()) == Some(state.nodes.generation()) {
            return;
        }
        let queue_count = self.config.queues.len();
        self.queues.resize_with(queue_count, CapacityQueueState::default);
        self.usage.resize_with(state.nodes.partitions().count(), Vec::new);
        self.failed_at_version.resize(self.usage.len(), None);
        self.largest_node = node_fit::largest_node(state);
        for key in state.nodes.partitions() {
            let partition = key.index();
            let pool = &state.nodes[key];
            self.usage[partition].resize_with(queue_count, PartitionUsage::default);
            for (queue, entitlement) in self.config.entitlements(&pool.name, pool.size).into_iter().enumerate() {
                let usage = &mut self.usage[partition][queue];
                usage.entitlement = entitlement;
                let settings = &self.config.queues[queue];
                usage.master_fraction = settings.share(&pool.name).master_fraction.unwrap_or(settings.master_fraction);
                usage.by_user.resize(self.queues[queue].users.len(), UserUsage::default());
                self.recompute_limits(partition, queue);
                self.rerank_queue(partition, queue);
            }
        }
        (0..queue_count).for_each(|leaf| self.activate_apps(leaf));
        self.note_change(state);
    }

    /// Records that something has changed, so that failed walks are tried again and the preemption monitor runs again.
    pub(super) fn note_change(&mut self, state: &SchedulerState) {
        self.version += 1;
        if let Some(preemption) = self.config.preemption.filter(|_| self.next_round.is_none()) {
            self.next_round = Some(state.now.next_multiple_of(preemption.interval));
        }
    }

    /// Updates the usage for a change that the engine has made.
    pub(super) fn track_change(&mut self, state: &SchedulerState, notice: PolicyNotice) {
        self.note_change(state);
        match notice {
            PolicyNotice::AppLeaving(app) => self.remove_app(state, app),
            PolicyNotice::AskAdded(key) => {
                let ask = &state.asks[key];
                let app = ask.request.app;
                let Some(app_state) = self.apps.get_mut(&app) else { return };
                let was_idle = app_state.groups.get_or_insert(ask.request.priority, ask.request.size).pending == 0;
                app_state.groups.add(state, key);
                // YARN makes a user active only when a new request appears, and only if one of their apps is active.
                if was_idle && self.queues[app_state.leaf].users[app_state.user].active_apps > 0 {
                    self.set_asking(app, true);
                }
                let change = UsageChange { pending_tasks: ask.pending() as i64, ..UsageChange::default() };
                self.apply_change(app, None, change);
            }
            PolicyNotice::AskEmptied(key) => {
                let ask = &state.asks[key];
                self.apps.entry(ask.request.app).and_modify(|app_state| app_state.groups.remove(ask));
            }
            PolicyNotice::Cancelled(key) => {
                self.remove_pending_task(&state.asks[key].request, None, ResourceSize::ZERO)
            }
            PolicyNotice::Started(key) => {
                let run = &state.runs[key];
                let partition = state.nodes[run.node].partition.index();
                self.remove_pending_task(&run.request, Some(partition), run.request.size);
                self.enforce_maximums(state, run.request.app, partition);
            }
            PolicyNotice::PhaseChanged(key, before) => {
                self.count_killable(state, &state.runs[key], before, state.runs[key].phase)
            }
            PolicyNotice::Ended(_, run) => {
                self.count_killable(state, run, run.phase, RunPhase::Running);
                let partition = state.nodes[run.node].partition.index();
                let change = UsageChange { used: ResourceSize::ZERO - run.request.size, ..UsageChange::default() };
                self.apply_change(run.request.app, Some(partition), change);
            }
            PolicyNotice::Reserved(node, held) | PolicyNotice::Unreserved(node, held) => {
                self.count_reservation(state, node, held)
            }
            PolicyNotice::NodeChanged(_) => {}
        }
    }

    /// Accounts for one pending task that has started or was cancelled. `used` is what it now uses in `partition`.
    fn remove_pending_task(&mut self, request: &TaskRequest, partition: Option<usize>, used: ResourceSize) {
        let Some(app_state) = self.apps.get_mut(&request.app) else { return };
        app_state.groups.get_or_insert(request.priority, request.size).pending -= 1;
        if app_state.pending_tasks == 1 {
            self.set_asking(request.app, false);
        }
        self.apply_change(request.app, partition, UsageChange { used, pending_tasks: -1, ..UsageChange::default() });
    }

    fn count_reservation(&mut self, state: &SchedulerState, node: NodeKey, held: &NodeReservation) {
        let Some(app_state) = self.apps.get_mut(&held.app) else { return };
        app_state.groups.get_or_insert(held.priority, held.size).policy_data.re_reservations = 0;
        let reserved = app_state.groups.note_reservation(state, node, held);
        let partition = state.nodes[node].partition.index();
        self.apply_change(held.app, Some(partition), UsageChange { reserved, ..UsageChange::default() });
    }

    /// Charges all that an app holds and asks for to its present leaf and user, `times` times. With -1, it takes that
    /// charge away.
    pub(super) fn charge_app(&mut self, state: &SchedulerState, app: AppKey, times: i64) {
        for run in state.runs.values().filter(|run| run.request.app == app) {
            let partition = state.nodes[run.node].partition.index();
            self.apply_change(
                app,
                Some(partition),
                UsageChange { used: run.request.size.times(times), ..UsageChange::default() },
            );
            let [before, after] =
                if times > 0 { [RunPhase::Running, run.phase] } else { [run.phase, RunPhase::Running] };
            self.count_killable(state, run, before, after);
        }
        for node in state.reserved_by(app).map(|node| &state.nodes[node]) {
            let reserved = node.reservation.as_ref().map_or(ResourceSize::ZERO, |held| held.size.times(times));
            self.apply_change(app, Some(node.partition.index()), UsageChange { reserved, ..UsageChange::default() });
        }
        let pending_tasks = state.apps[&app].account.pending as i64 * times;
        self.apply_change(app, None, UsageChange { pending_tasks, ..UsageChange::default() });
    }

    fn count_killable(&mut self, state: &SchedulerState, run: &TaskRun, before: RunPhase, after: RunPhase) {
        let change = match (before, after) {
            (_, RunPhase::Killable) => run.request.size,
            (RunPhase::Killable, _) => ResourceSize::ZERO - run.request.size,
            _ => return,
        };
        let by_queue = &mut self.usage[state.nodes[run.node].partition.index()];
        self.config.upwards(self.apps[&run.request.app].leaf).for_each(|queue| by_queue[queue].killable += change);
    }

    /// Applies a change to an app, its user and its queues, and updates their ranks.
    ///
    /// Usage is charged to `partition`, which is that of the node. It differs from the app's own partition when the app
    /// borrows a node. `None` means the app's own.
    fn apply_change(&mut self, app: AppKey, partition: Option<usize>, change: UsageChange) {
        let Some(app_state) = self.apps.get_mut(&app) else { return };
        app_state.used += change.used;
        app_state.reserved += change.reserved;
        app_state.pending_tasks = app_state.pending_tasks.wrapping_add_signed(change.pending_tasks);
        let leaf = app_state.leaf;
        let user = app_state.user;
        let own_partition = app_state.partition;
        let charge = change.used + change.reserved;
        let partition = partition.unwrap_or(own_partition);
        let usage = &mut self.usage[partition][leaf];
        usage.by_user[user].used += charge;
        if self.queues[leaf].users[user].asking_apps > 0 {
            usage.used_by_active_users += charge;
        }
        for queue in self.config.upwards(leaf) {
            self.usage[partition][queue].used += charge;
            self.usage[partition][queue].reserved += change.reserved;
            let pending = &mut self.usage[own_partition][queue].pending_tasks;
            *pending = pending.wrapping_add_signed(change.pending_tasks);
        }
        self.rerank_app(app);
        if partition != own_partition {
            self.rerank_upwards(partition, leaf);
        }
    }

    /// Records whether an app asks for resources, and updates the leaf's active users if that changes them.
    pub(super) fn set_asking(&mut self, app: AppKey, is_asking: bool) {
        let Some(app_state) = self.apps.get_mut(&app).filter(|app_state| app_state.is_asking != is_asking) else {
            return;
        };
        app_state.is_asking = is_asking;
        let queue_state = &mut self.queues[app_state.leaf];
        let user = &mut queue_state.users[app_state.user];
        user.asking_apps = if is_asking { user.asking_apps + 1 } else { user.asking_apps - 1 };
        if user.asking_apps != u64::from(is_asking) {
            return;
        }
        let active = || queue_state.users.iter().filter(|user| user.asking_apps > 0);
        queue_state.active_users = active().count() as u32;
        queue_state.active_weight = active().map(|user| user.weight).sum();
        for usage in self.usage.iter_mut().map(|by_queue| &mut by_queue[app_state.leaf]) {
            let held = usage.by_user[app_state.user].used;
            usage.used_by_active_users += if is_asking { held } else { ResourceSize::ZERO - held };
        }
    }
}
