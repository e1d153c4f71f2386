//! What each queue, user and app holds, kept in step with the engine.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::Capacity;
use super::config::Entitlement;
use super::request::Counts;
use crate::model::app::AppPriority;
use crate::model::text::Text;
use crate::scheduler::keys::{AppKey, NodeKey};
use crate::scheduler::policy::gate::Caps;
use crate::scheduler::policy::groups::Groups;
use crate::scheduler::policy::line::{Line, Rank};
use crate::scheduler::policy::{Notice, room};
use crate::scheduler::state::State;
use crate::scheduler::state::ask::Request;
use crate::scheduler::state::node::Reservation;
use crate::scheduler::state::run::{Phase, Run};
use crate::scheduler::state::size::Size;

/// One queue in one partition.
#[derive(Default)]
pub(super) struct Lane {
    pub due: Entitlement,
    /// Its reservations included.
    pub used: Size,
    pub reserved: Size,
    pub killable: Size,
    pub pending_tasks: u64,
    /// Its children, or its active apps, that have pending tasks here.
    pub line: Line,
    pub seat: Option<Rank>,
    /// What its parent last passed down, up to its own maximum.
    pub limit: Size,
    pub masters: Size,
    pub master_fraction: f32,
    /// By user.
    pub holdings: Vec<Holding>,
    pub used_by_active_users: Size,
    /// No user limit is ever below this, so most walks need not work one out.
    pub lowest_user_limit: Size,
}

/// One user in one lane.
#[derive(Clone, Default)]
pub(super) struct Holding {
    pub used: Size,
    pub masters: Size,
    pub apps_in_line: usize,
    /// The last walk that found the user over the limit.
    pub refused_in: u64,
}

/// One queue, in all partitions.
#[derive(Default)]
pub(super) struct Branch {
    pub apps: u64,
    pub active_apps: u64,
    /// Those that a limit on masters holds back, the next first.
    pub waiting: BTreeSet<(Reverse<AppPriority>, AppKey)>,
    /// No master that was ever submitted here is smaller.
    pub smallest_master: Option<Size>,
    pub users: Vec<User>,
    pub users_by_name: FxHashMap<Text, usize>,
    pub active_users: u32,
    pub active_weight: f32,
}

pub(super) struct User {
    pub name: Text,
    pub weight: f32,
    pub apps: u64,
    pub active_apps: u64,
    /// The user is active while any app counts here.
    pub asking_apps: u64,
}

pub(super) struct Tenant {
    pub leaf: usize,
    pub user: usize,
    pub partition: usize,
    pub priority: AppPriority,
    /// What it counts for against the limits on masters, if they apply to it.
    pub master: Option<Size>,
    pub standing: Standing,
    /// Whether it counts among its user's `asking_apps`.
    pub is_asking: bool,
    pub used: Size,
    pub reserved: Size,
    pub pending_tasks: u64,
    pub groups: Groups<Counts>,
    pub seat: Option<Rank>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    /// Held by a limit on parallel apps.
    Parked,
    /// Held by a limit on masters.
    Waiting,
    Active,
}

impl Tenant {
    pub fn pending(&self) -> Size {
        self.groups.iter().map(|group| group.size.times(group.pending as i64)).sum()
    }
}

/// A change to one app's account.
#[derive(Clone, Copy, Default)]
struct Entry {
    used: Size,
    reserved: Size,
    pending_tasks: i64,
}

impl Capacity {
    /// Works the entitlements out again if the nodes or the queues have changed: once for a batch of changes.
    pub(super) fn catch_up(&mut self, state: &State) {
        if self.generation.replace(state.nodes.generation()) == Some(state.nodes.generation()) {
            return;
        }
        let queues = self.config.queues.len();
        self.branches.resize_with(queues, Branch::default);
        self.lanes.resize_with(state.nodes.partitions().count(), Vec::new);
        self.stuck_at.resize(self.lanes.len(), None);
        self.largest_node = room::largest_node(state);
        for key in state.nodes.partitions() {
            let partition = key.index();
            let pool = &state.nodes[key];
            self.lanes[partition].resize_with(queues, Lane::default);
            for (queue, due) in self.config.entitlements(&pool.name, pool.size).into_iter().enumerate() {
                let lane = &mut self.lanes[partition][queue];
                lane.due = due;
                let settings = &self.config.queues[queue];
                lane.master_fraction = settings.share(&pool.name).master_fraction.unwrap_or(settings.master_fraction);
                lane.holdings.resize(self.branches[queue].users.len(), Holding::default());
                self.review_limits(partition, queue);
                self.reseat_queue(partition, queue);
            }
        }
        (0..queues).for_each(|leaf| self.activate(leaf));
        self.note_change(state);
    }

    pub(super) fn note_change(&mut self, state: &State) {
        self.version += 1;
        if let Some(rule) = self.config.preemption.filter(|_| self.next_round.is_none()) {
            self.next_round = Some(state.now.next_multiple_of(rule.interval));
        }
    }

    pub(super) fn enter(&mut self, state: &State, notice: Notice) {
        self.note_change(state);
        match notice {
            Notice::AppLeaving(app) => self.let_go(state, app),
            Notice::AskAdded(key) => {
                let ask = &state.asks[key];
                let app = state.asks[key].request.app;
                let Some(tenant) = self.tenants.get_mut(&app) else { return };
                let was_idle = tenant.groups.of(ask.request.priority, ask.request.size).pending == 0;
                tenant.groups.add(state, key);
                // YARN makes a user active only as a request appears, and only if an app of theirs is.
                if was_idle && self.branches[tenant.leaf].users[tenant.user].active_apps > 0 {
                    self.set_asking(app, true);
                }
                self.post(app, None, Entry { pending_tasks: ask.pending() as i64, ..Entry::default() });
            }
            Notice::AskEmptied(key) => {
                let ask = &state.asks[key];
                self.tenants.entry(ask.request.app).and_modify(|tenant| tenant.groups.remove(ask));
            }
            Notice::Cancelled(key) => self.dequeue(&state.asks[key].request, None, Size::ZERO),
            Notice::Started(key) => {
                let run = &state.runs[key];
                let partition = state.nodes[run.node].partition.index();
                self.dequeue(&run.request, Some(partition), run.request.size);
                self.enforce_maximums(state, run.request.app, partition);
            }
            Notice::PhaseChanged(key, before) => {
                self.count_killable(state, &state.runs[key], before, state.runs[key].phase)
            }
            Notice::Ended(_, run) => {
                self.count_killable(state, run, run.phase, Phase::Running);
                let partition = state.nodes[run.node].partition.index();
                self.post(
                    run.request.app,
                    Some(partition),
                    Entry { used: Size::ZERO - run.request.size, ..Entry::default() },
                );
            }
            Notice::Reserved(node, held) | Notice::Unreserved(node, held) => self.count_reservation(state, node, held),
            Notice::NodeChanged(_) => {}
        }
    }

    fn dequeue(&mut self, request: &Request, partition: Option<usize>, used: Size) {
        let Some(tenant) = self.tenants.get_mut(&request.app) else { return };
        tenant.groups.of(request.priority, request.size).pending -= 1;
        if tenant.pending_tasks == 1 {
            self.set_asking(request.app, false);
        }
        self.post(request.app, partition, Entry { used, pending_tasks: -1, ..Entry::default() });
    }

    fn count_reservation(&mut self, state: &State, node: NodeKey, held: &Reservation) {
        let Some(tenant) = self.tenants.get_mut(&held.app) else { return };
        tenant.groups.of(held.priority, held.size).memo.re_reservations = 0;
        let reserved = tenant.groups.note_reservation(state, node, held);
        self.post(held.app, Some(state.nodes[node].partition.index()), Entry { reserved, ..Entry::default() });
    }

    fn count_killable(&mut self, state: &State, run: &Run, before: Phase, after: Phase) {
        let change = match (before, after) {
            (_, Phase::Killable) => run.request.size,
            (Phase::Killable, _) => Size::ZERO - run.request.size,
            _ => return,
        };
        let lanes = &mut self.lanes[state.nodes[run.node].partition.index()];
        self.config.upwards(self.tenants[&run.request.app].leaf).for_each(|queue| lanes[queue].killable += change);
    }

    /// Usage goes to the node's `partition`, which is not the app's own when it borrows.
    fn post(&mut self, app: AppKey, partition: Option<usize>, entry: Entry) {
        let Some(tenant) = self.tenants.get_mut(&app) else { return };
        tenant.used += entry.used;
        tenant.reserved += entry.reserved;
        tenant.pending_tasks = tenant.pending_tasks.wrapping_add_signed(entry.pending_tasks);
        let leaf = tenant.leaf;
        let user = tenant.user;
        let own = tenant.partition;
        let charge = entry.used + entry.reserved;
        let partition = partition.unwrap_or(own);
        let lane = &mut self.lanes[partition][leaf];
        lane.holdings[user].used += charge;
        if self.branches[leaf].users[user].asking_apps > 0 {
            lane.used_by_active_users += charge;
        }
        for queue in self.config.upwards(leaf) {
            self.lanes[partition][queue].used += charge;
            self.lanes[partition][queue].reserved += entry.reserved;
            let pending = &mut self.lanes[own][queue].pending_tasks;
            *pending = pending.wrapping_add_signed(entry.pending_tasks);
        }
        self.reseat_app(app);
        if partition != own {
            self.reseat_upwards(partition, leaf);
        }
    }

    fn set_asking(&mut self, app: AppKey, is_asking: bool) {
        let Some(tenant) = self.tenants.get_mut(&app).filter(|tenant| tenant.is_asking != is_asking) else { return };
        tenant.is_asking = is_asking;
        let branch = &mut self.branches[tenant.leaf];
        let user = &mut branch.users[tenant.user];
        user.asking_apps = if is_asking { user.asking_apps + 1 } else { user.asking_apps - 1 };
        if user.asking_apps != u64::from(is_asking) {
            return;
        }
        let active = || branch.users.iter().filter(|user| user.asking_apps > 0);
        branch.active_users = active().count() as u32;
        branch.active_weight = active().map(|user| user.weight).sum();
        for lane in self.lanes.iter_mut().map(|lanes| &mut lanes[tenant.leaf]) {
            let held = lane.holdings[tenant.user].used;
            lane.used_by_active_users += if is_asking { held } else { Size::ZERO - held };
        }
    }
}
